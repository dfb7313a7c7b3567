/*
 * sql.c
 *    aisle sql: psql on the target.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gateway/gateway.h"

/* Whether the next argument is this psql option's value, and so not an option of ours. */
static bool psql_value_follows(const char *argument)
{
    static const char *const long_options[] = {
        "--command",  "--dbname",           "--file",       "--set",
        "--variable", "--log-file",         "--output",     "--field-separator",
        "--pset",     "--record-separator", "--table-attr", "--host",
        "--port",     "--username"};

    for (size_t i = 0; i < ARRAY_LENGTH(long_options); i++) {
        if (strcmp(argument, long_options[i]) == 0)
            return true;
    }
    if (argument[0] != '-' || argument[1] == '-')
        return false;

    const char *letter = strpbrk(argument, "cdfvLoFPRThpU");

    return letter && !letter[1];
}

/*
 * The connection goes into the environment, so that psql's -d and -U still choose a database and a role on
 * this server.  False if some part of it has no variable.
 */
static bool export_connection(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool complete = options != NULL;

    /* Either could override the URL's host. */
    unsetenv("PGHOSTADDR");
    unsetenv("PGSERVICE");
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (option->val && option->envvar)
            setenv(option->envvar, option->val, true);
        else if (option->val)
            complete = false;
    }
    PQconninfoFree(options);
    return complete;
}

static int run_psql(int argc, char **argv)
{
    static const struct option options[] = {
        {"direct", no_argument, NULL, 'd'},
        {0},
    };
    enum {
        RESERVED = 3
    }; /* for "psql -d URL" */
    char **ours = xcalloc(argc + 1, sizeof *ours);
    const char **theirs = xcalloc(RESERVED + argc, sizeof *theirs);
    int our_count = 1, their_count = RESERVED;
    bool direct = false;

    ours[0] = argv[0];
    for (int at = 1; at < argc;) {
        int span = strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "--direct") == 0
                       ? 1
                       : target_option_span(argv[at]);

        if (span > 0) {
            while (span-- > 0 && at < argc)
                ours[our_count++] = argv[at++];
        } else {
            for (span = psql_value_follows(argv[at]) ? 2 : 1; span > 0 && at < argc; span--)
                theirs[their_count++] = argv[at++];
        }
    }
    while (next_option(our_count, ours, "", options) != -1)
        direct = true;

    const char *url = direct || target.url ? target_url() : private_gateway_url();
    int first = export_connection(url) ? RESERVED - 1 : 0;

    if (target.url && !direct) {
        gateway_interpose(url);
        first = RESERVED - 1;
    }
    theirs[1] = "-d";
    theirs[2] = url;
    theirs[first] = PG_BINDIR "/psql";
    execv(theirs[first], (char *const *)theirs + first);
    fatal("could not run %s: %m", theirs[first]);
}

const Command sql_command = {
    .name = "sql",
    .arguments = "[--direct] [PSQL-ARGUMENT]...",
    .summary = "run psql on the warehouse, starting it if it is down",
    .help = "Runs psql through the gateway, and starts the warehouse first if it is down.  For example:\n\n"
            "  aisle sql -c 'SELECT * FROM aisle.tables'\n"
            "  aisle sql -d other_database -U other_role -f script.sql\n\n"
            "      --direct   go to the server itself, which takes only PostgreSQL's syntax\n",
    .run = run_psql,
};
