/*
 * unload.c
 *    aisle unload: writes a table or a query as CSV that "aisle load" reads back exactly.
 *
 * Every value is quoted, so that none can be taken for a null, a separator or an empty row.  The file appears
 * under its name only when it is whole.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "cli/encoding.h"
#include "cli/load/load.h"
#include "dialect/lexer.h"

typedef struct Output {
    const char *name;
    char *path; /* to give the file at the end; or NULL, if it is written in place */
    int fd;
    gzFile gzip;
    ZSTD_CCtx *zstd;
    Buffer pending;
} Output;

static void remove_draft(void)
{
    if (unfinished_file)
        unlink(unfinished_file);
}

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) > strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

static int open_draft(Output *output, const struct stat *existing)
{
    mode_t mask = umask(0);

    umask(mask);
    output->path = existing ? realpath(output->name, NULL) : format_text("%s", output->name);
    if (!output->path)
        return -1;

    char *draft = format_text("%s.XXXXXX", output->path);
    int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0 || fchmod(fd, existing ? existing->st_mode & 0777 : 0666 & ~mask) != 0)
        fatal("could not create %s: %m", output->name);
    unfinished_file = draft;
    atexit(remove_draft);
    return fd;
}

static Output output_open(const char *path)
{
    bool is_stdout = strcmp(path, "-") == 0;
    Output output = {is_stdout ? "standard output" : path};
    struct stat status;
    bool exists = stat(path, &status) == 0;

    if (is_stdout)
        output.fd = dup(STDOUT_FILENO);
    else if (exists && (!S_ISREG(status.st_mode) || strncmp(path, "/dev/", 5) == 0))
        output.fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    else
        output.fd = open_draft(&output, exists ? &status : NULL);
    if (output.fd < 0)
        fatal("could not open %s: %m", output.name);
    if ((ends_with(path, ".gz") && !(output.gzip = gzdopen(dup(output.fd), "w"))) ||
        (ends_with(path, ".zst") && !(output.zstd = ZSTD_createCCtx())))
        fatal("out of memory");
    if (output.zstd)
        ZSTD_CCtx_setParameter(output.zstd, ZSTD_c_checksumFlag, true);
    return output;
}

static void write_all(const Output *output, const char *bytes, size_t size)
{
    for (ssize_t written; size > 0; bytes += written, size -= written) {
        if ((written = write(output->fd, bytes, size)) < 0)
            fatal("could not write %s: %m", output->name);
    }
}

static void write_zstd(const Output *output, bool is_last)
{
    static char bytes[CHUNK_BYTES];
    ZSTD_inBuffer input = {output->pending.bytes, output->pending.size};
    size_t left;

    do {
        ZSTD_outBuffer compressed = {bytes, sizeof bytes};

        left =
            ZSTD_compressStream2(output->zstd, &compressed, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left))
            fatal("could not compress %s: %s", output->name, ZSTD_getErrorName(left));
        write_all(output, bytes, compressed.pos);
    } while (is_last ? left > 0 : input.pos < input.size);
}

static void output_flush(Output *output, bool is_last)
{
    Buffer *pending = &output->pending;

    if (output->zstd)
        write_zstd(output, is_last);
    else if (!output->gzip)
        write_all(output, pending->bytes, pending->size);
    else if (gzfwrite(pending->bytes, 1, pending->size, output->gzip) != pending->size ||
             (is_last && gzclose(output->gzip) != Z_OK))
        fatal("could not write %s: %m", output->name);
    pending->size = 0;
}

static void output_close(Output *output)
{
    output_flush(output, true);
    if ((output->path && (fsync(output->fd) != 0 || rename(unfinished_file, output->path) != 0)) ||
        close(output->fd) != 0)
        fatal("could not write %s: %m", output->name);
    char *draft = unfinished_file;

    unfinished_file = NULL;
    free(draft);
    ZSTD_freeCCtx(output->zstd);
    free(output->pending.bytes);
    free(output->path);
}

/* The caller frees it.  A table gives the columns that a load can fill. */
static char *query_for(PGconn *conn, const char *argument)
{
    Lexer lexer = {argument, argument + strlen(argument)};
    const char *end = argument;
    char *text;
    size_t size;

    if (token_among(lexer_next(&(Lexer){lexer.at, lexer.end}), "SELECT|WITH|VALUES|TABLE|(")) {
        for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;)
            end = token_is(token, ";") ? end : lexer.at;
        return format_text("%.*s", (int)(end - argument), argument);
    }

    Table table = table_open(conn, argument);
    FILE *sql = open_text(&text, &size);

    for (int i = 0; i < table.column_count; i++)
        fprintf(sql, "%s%s", i ? ", " : "SELECT ", table.columns[i].sql_name);
    fprintf(sql, " FROM %s", table.sql_name);
    close_text(sql);
    table_close(&table);
    return text;
}

/* Also proves that the text is one whole query, before it goes between COPY's brackets. */
static PGresult *describe(PGconn *conn, const char *query)
{
    PGresult *result = PQprepare(conn, "", query, 0, NULL);

    if (PQresultStatus(result) == PGRES_COMMAND_OK) {
        PQclear(result);
        result = PQdescribePrepared(conn, "");
    }
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        fatal("%s", PQerrorMessage(conn));
    return result;
}

/* Spreadsheets take a cell that starts with one of these for a formula, unless an apostrophe comes first. */
static const char formula_starts[] = "=+-@\t\r";

static bool is_number_type(Oid type)
{
    static const Oid numbers[] = {20, 21, 23, 700, 701, 790, 1186, 1700}; /* with money and interval */

    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        if (type == numbers[i])
            return true;
    return false;
}

/* Every value is in quotes, and a null has none. */
static void put_guarded_row(Buffer *out, const PGresult *description, const char *row, size_t length,
                            char delimiter)
{
    bool is_quoted = false;
    int column = 0;

    for (const char *at = row; at < row + length; at++) {
        bool opens = *at == '"' && !is_quoted && (at == row || at[-1] == delimiter);

        buffer_add(out, at, 1);
        is_quoted ^= *at == '"';
        column += !is_quoted && *at == delimiter;
        if (opens && at[1] && strchr(formula_starts, at[1]) && !is_number_type(PQftype(description, column)))
            buffer_add(out, "'", 1);
    }
}

static void put_header(Buffer *out, const PGresult *description, char delimiter, bool for_spreadsheet)
{
    for (int i = 0; i < PQnfields(description); i++) {
        buffer_add(out, &delimiter, i > 0);
        buffer_add(out, "\"'", 1 + (for_spreadsheet && strspn(PQfname(description, i), formula_starts) > 0));
        for (const char *at = PQfname(description, i); *at; at++)
            buffer_add(out, *at == '"' ? "\"\"" : at, 1 + (*at == '"'));
        buffer_add(out, "\"", 1);
    }
    buffer_add(out, "\n", 1);
}

/* With the description of its columns as `guarded`, the rows are for a spreadsheet. */
static long long copy_out(PGconn *conn, const char *query, char delimiter, const char *null_text,
                          const PGresult *guarded, Output *output)
{
    char *statement, *row;
    size_t size;
    FILE *sql = open_text(&statement, &size);

    fprintf(sql, "COPY (%s) TO STDOUT (format csv, force_quote *", query);
    write_copy_option(sql, conn, "delimiter", &delimiter, 1);
    write_copy_option(sql, conn, "null", null_text, strlen(null_text));
    fputc(')', sql);
    close_text(sql);
    PQclear(run_query(conn, statement, 0, NULL));
    free(statement);
    for (int length; (length = PQgetCopyData(conn, &row, false)) > 0; PQfreemem(row)) {
        if (guarded)
            put_guarded_row(&output->pending, guarded, row, length, delimiter);
        else
            buffer_add(&output->pending, row, length);
        if (output->pending.size >= CHUNK_BYTES)
            output_flush(output, false);
    }

    PGresult *result = PQgetResult(conn);

    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        fatal("%s", PQerrorMessage(conn));

    long long rows = strtoll(PQcmdTuples(result), NULL, 10);

    PQclear(result);
    PQclear(PQgetResult(conn));
    return rows;
}

static int run_unload(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},    {"delimiter", required_argument, NULL, 'd'},
        {"null", required_argument, NULL, 'n'},      {"no-header", no_argument, NULL, 'N'},
        {"for-spreadsheet", no_argument, NULL, 's'}, {0},
    };
    const char *path = "-", *null_text = "";
    char delimiter = ',';
    bool has_header = true, for_spreadsheet = false;

    for (int code; (code = next_option(argc, argv, "o:d:", options)) != -1;) {
        if (code == 'o')
            path = optarg;
        else if (code == 'd')
            delimiter = delimiter_option(optarg);
        else if (code == 'n')
            null_text = optarg;
        else if (code == 's')
            for_spreadsheet = true;
        else
            has_header = false;
    }
    if (argc - optind != 1)
        usage_error("give one table or one query");

    PGconn *conn = connect_to_target();

    cancel_on_interrupt(conn);
    run_sql(conn, "SET client_encoding = 'UTF8'; SET DateStyle = ISO; SET IntervalStyle = postgres; SET "
                  "extra_float_digits = 3");

    char *query = query_for(conn, argv[optind]);
    PGresult *description = describe(conn, query);
    Output output = output_open(path);

    if (for_spreadsheet)
        buffer_add(&output.pending, UTF8_MARK, strlen(UTF8_MARK));
    if (has_header)
        put_header(&output.pending, description, delimiter, for_spreadsheet);

    long long rows =
        copy_out(conn, query, delimiter, null_text, for_spreadsheet ? description : NULL, &output);

    output_close(&output);
    note("unloaded %lld row%s", rows, rows == 1 ? "" : "s");
    PQclear(description);
    free(query);
    PQfinish(conn);
    return 0;
}

const Command unload_command = {
    .name = "unload",
    .arguments = "[OPTION...] TABLE-OR-QUERY [-o FILE]",
    .summary = "write a table or a query's rows to a CSV file",
    .help = "Writes UTF-8 CSV with a header, from which \"aisle load\" restores every value.\n\n"
            "  -o, --output FILE   instead of standard output; a name in .gz or .zst is compressed\n"
            "  -d, --delimiter C   the separator (default: a comma)\n"
            "      --null TEXT     what stands for NULL (default: an empty field)\n"
            "      --no-header     leave out the column names\n"
            "      --for-spreadsheet   put ' before text that would be taken for a formula, and a byte-order "
            "mark first\n",
    .run = run_unload,
};
