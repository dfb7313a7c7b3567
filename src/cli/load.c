/*
 * load.c
 *    The "aisle load" command.  All files go in one transaction, and a failure exits without committing.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/load.h"

static char parse_delimiter(const char *text)
{
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        return '\t';
    if (strlen(text) != 1 || !isascii(*text) || isalnum(*text) || strchr("\r\n\"\\.", *text))
        usage_error("--delimiter takes \"tab\" or one ASCII character that is not a letter, digit, dot, "
                    "backslash, double quote or line break");
    return *text;
}

static LoadOptions parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"delimiter", required_argument, NULL, 'd'}, {"header", no_argument, NULL, 'H'},
        {"no-header", no_argument, NULL, 'N'},       {"no-quotes", no_argument, NULL, 'Q'},
        {"null", required_argument, NULL, 'n'},      {"date-order", required_argument, NULL, 'o'},
        {"keep-empty-rows", no_argument, NULL, 'k'}, {0},
    };
    LoadOptions options = {0};
    int option;

    while ((option = next_option(argc, argv, "d:", known)) != -1) {
        switch (option) {
        case 'd':
            options.delimiter = parse_delimiter(optarg);
            break;
        case 'H':
            options.header = HEADER_PRESENT;
            break;
        case 'N':
            options.header = HEADER_ABSENT;
            break;
        case 'Q':
            options.no_quotes = true;
            break;
        case 'n':
            options.null_text = optarg;
            break;
        case 'o':
            if (strcmp(optarg, "dmy") != 0 && strcmp(optarg, "mdy") != 0 && strcmp(optarg, "ymd") != 0)
                usage_error("--date-order takes dmy, mdy or ymd");
            options.date_order = optarg;
            break;
        default:
            options.keep_empty_rows = true;
        }
    }
    if (argc - optind < 2)
        usage_error("give a table and at least one file");
    return options;
}

/* 0 if any input is a pipe.  A missing file is found here, before the others have been loaded. */
static uint64_t total_size(char **paths, int count)
{
    uint64_t total = 0;
    bool known = true;

    for (int i = 0; i < count; i++) {
        struct stat status;

        if (strcmp(paths[i], "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(paths[i], &status))
            fatal("could not open %s: %m", paths[i]);
        known &= S_ISREG(status.st_mode);
        total += status.st_size;
    }
    return known ? total : 0;
}

static void begin_load(PGconn *conn, const LoadOptions *options)
{
    /* With the year first, the server refuses 03/04/2024 wherever in the file it stands. */
    const char *date_order = options->date_order ? options->date_order : "ymd";
    struct sockaddr address = {0};
    socklen_t address_size = sizeof address;
    int buffer_size = 16 * CHUNK_BYTES;

    /* A local socket's default buffer is smaller than a chunk.  TCP sizes its own. */
    if (getsockname(PQsocket(conn), &address, &address_size) == 0 && address.sa_family == AF_UNIX)
        setsockopt(PQsocket(conn), SOL_SOCKET, SO_SNDBUF, &buffer_size, sizeof buffer_size);
    run_sql(conn, "SET client_encoding = 'UTF8'; BEGIN");
    PQclear(run_query(conn, "SELECT set_config('DateStyle', $1, true)", 1, &date_order));
}

static int run_load(int argc, char **argv)
{
    LoadOptions options = parse_options(argc, argv);
    char **paths = argv + optind + 1;
    int path_count = argc - optind - 1;
    uint64_t size = total_size(paths, path_count);
    PGconn *conn = connect_to_target();
    int64_t rows = 0;

    begin_load(conn, &options);

    Table table = table_open(conn, argv[optind]);
    Progress progress = progress_start(table.sql_name, "B", size);

    for (int i = 0; i < path_count; i++) {
        Input input = input_open(paths[i], &progress);
        Layout layout;

        detect_layout(&input, &table, &options, &layout);
        rows += stream_rows(conn, &input, &table, &options, &layout);
        input_close(&input);
    }
    run_sql(conn, "COMMIT");
    progress_erase();
    printf("loaded %lld row%s into %s\n", (long long)rows, rows == 1 ? "" : "s", table.sql_name);
    table_close(&table);
    PQfinish(conn);
    return 0;
}

const Command load_command = {
    .name = "load",
    .arguments = "[OPTION...] TABLE FILE...",
    .summary = "load delimited text files into a table, all or nothing",
    .help = "A FILE of - is standard input.  The separator and the header are found in each file.\n\n"
            "  -d, --delimiter C       the separator: one character, or \"tab\"\n"
            "  --header, --no-header   whether the first row names the columns\n"
            "  --no-quotes             double quotes are ordinary characters\n"
            "  --null TEXT             the unquoted text that means NULL (default: an empty field)\n"
            "  --date-order ORDER      dmy, mdy or ymd, for dates such as 03/04/2024\n"
            "  --keep-empty-rows       load a row of empty fields as NULLs, instead of skipping it\n",
    .run = run_load,
};
