/*
 * advise.c
 *    aisle advise: prints the rows of aisle.advise() as an SQL script with comments, and may run it.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/figure.h"
#include "cli/readiness.h"

#define GAINS_SHOWN 3

/* A row for each statement and each query of each proposal, after a row for the proposal itself. */
static const char advice_query[] =
    "SELECT line.kind, line.text, line.speedup, step, advice.kind, subject, saved_ms, saved_percent, bytes, "
    "bytes_allowed,"
    "       bytes_rewritten, percent_read_before, percent_read_after"
    " FROM aisle.advise($1, $2, $3) AS advice, LATERAL ("
    "     SELECT 0, 0::pg_catalog.int8, reason, NULL::pg_catalog.float8"
    "     UNION ALL SELECT 1, place, query, speedup FROM ROWS FROM (pg_catalog.unnest(queries), "
    "pg_catalog.unnest(speedups))"
    "         WITH ORDINALITY AS effect (query, speedup, place)"
    "     UNION ALL SELECT 2, place, statement, NULL FROM pg_catalog.unnest(statements) WITH ORDINALITY AS "
    "own (statement, place)"
    " ) AS line (kind, place, text, speedup) ORDER BY step, line.kind, line.place";

typedef enum LineKind {
    LINE_PROPOSAL,
    LINE_EFFECT,
    LINE_STATEMENT
} LineKind;

typedef enum Field {
    LINE_KIND,
    TEXT,
    SPEEDUP,
    STEP,
    KIND,
    SUBJECT,
    SAVED_MS,
    SAVED_PERCENT,
    BYTES,
    BYTES_ALLOWED,
    BYTES_REWRITTEN,
    READ_BEFORE,
    READ_AFTER
} Field;

typedef struct Line {
    const PGresult *advice;
    int row;
} Line;

static const char *text_of(Line line, Field field)
{
    return PQgetvalue(line.advice, line.row, (int)field);
}

static double number_of(Line line, Field field)
{
    return strtod(text_of(line, field), NULL);
}

static bool is_line(Line line, LineKind kind)
{
    return line.row < PQntuples(line.advice) && number_of(line, LINE_KIND) == kind;
}

/* On one line, so that nothing in it can end the comment.  Past `most` bytes it is cut at a space. */
static void print_in_comment(const char *text, size_t most)
{
    size_t printed = 0;
    bool is_after_space = true;

    for (; *text; text++) {
        bool is_space = (unsigned char)*text <= ' ' || *text == '\x7f';

        if (is_space && printed >= most) {
            fputs(" ...", stdout);
            return;
        }
        if (!is_space || !is_after_space)
            printed += putchar(is_space ? ' ' : *text) != EOF;
        is_after_space = is_space;
    }
}

static void print_cost(Line line)
{
    double bytes = number_of(line, BYTES), rewritten = number_of(line, BYTES_REWRITTEN);

    printf("-- Cost: %s %s", bytes < 0 ? "frees" : "adds",
           bytes != 0 ? bytes_figure(fabs(bytes)).text : "no space");
    if (strcmp(text_of(line, KIND), "total") == 0)
        printf(" (the budget leaves %s)", bytes_figure(number_of(line, BYTES_ALLOWED)).text);
    if (rewritten > 0)
        printf(", and rewrites %s", bytes_figure(rewritten).text);
    puts(".");
}

static void print_figures(Line line)
{
    double saved = number_of(line, SAVED_MS);

    printf("-- Gain: %s %s, or %.1f%% of the log's time.\n", saved < 0 ? "loses" : "saves",
           time_figure(fabs(saved)).text, fabs(number_of(line, SAVED_PERCENT)));
    print_cost(line);
}

static void print_heading(Line line, bool has_figures)
{
    if (*text_of(line, SUBJECT)) {
        printf("-- %s. %s ", text_of(line, STEP), text_of(line, KIND));
        print_in_comment(text_of(line, SUBJECT), SIZE_MAX);
    } else {
        fputs(has_figures ? "-- In all" : "-- Nothing to change", stdout);
    }
    fputs("\n-- ", stdout);
    print_in_comment(text_of(line, TEXT), SIZE_MAX);
    putchar('\n');
    if (*text_of(line, READ_AFTER) && has_figures)
        printf("-- Blocks read: %.3g%% now, %.3g%% after.\n", number_of(line, READ_BEFORE),
               number_of(line, READ_AFTER));
    else if (*text_of(line, READ_AFTER))
        printf("-- Blocks read: %.3g%%.\n", number_of(line, READ_AFTER));
    if (has_figures)
        print_figures(line);
}

/* Every query that is slowed, and the first few that gain. */
static void print_effects(Line line, int gains_shown)
{
    int gains = 0, losses = 0;

    for (; is_line(line, LINE_EFFECT); line.row++) {
        double speedup = number_of(line, SPEEDUP);

        losses += speedup < 1;
        if (speedup >= 1 && ++gains > gains_shown)
            continue;
        printf("--   %.1fx %s: ", speedup < 1 ? 1 / speedup : speedup, speedup < 1 ? "slower" : "faster");
        print_in_comment(text_of(line, TEXT), 90);
        putchar('\n');
    }
    printf("-- Query shapes: %d faster, %d slower.\n", gains, losses);
}

/* Returns the number of statements. */
static int print_advice(const PGresult *advice)
{
    int statements = 0;

    for (Line line = {advice}; line.row < PQntuples(advice);) {
        bool is_total = strcmp(text_of(line, KIND), "total") == 0;
        Line after = {advice, line.row + 1};

        while (is_line(after, LINE_EFFECT))
            after.row++;

        bool has_figures = is_total ? statements > 0 : is_line(after, LINE_STATEMENT);

        print_heading(line, has_figures);
        if (has_figures)
            print_effects((Line){advice, line.row + 1}, is_total ? 0 : GAINS_SHOWN);
        /* The user's own statement may end in a comment. */
        for (line = after; is_line(line, LINE_STATEMENT); line.row++, statements++)
            printf("%s%s;\n", text_of(line, TEXT), strstr(text_of(line, TEXT), "--") ? "\n" : "");
        if (!is_total)
            putchar('\n');
    }
    fflush(stdout);
    return statements;
}

static double size_of(PGconn *conn, const char *relation)
{
    PGresult *size = run_query(conn, "SELECT bytes FROM aisle.table_summary($1)", 1, &relation);
    double bytes = PQntuples(size) > 0 ? strtod(PQgetvalue(size, 0, 0), NULL) : 0;

    PQclear(size);
    return bytes;
}

/* Each statement is a transaction.  An index's size was a guess, so the budget is held to its real one. */
static void apply_advice(PGconn *conn, const PGresult *advice, bool keeps_budget)
{
    double added = 0;

    for (Line line = {advice}; line.row < PQntuples(advice); line.row++) {
        if (!is_line(line, LINE_STATEMENT))
            continue;
        run_sql(conn, text_of(line, TEXT));
        if (is_line((Line){advice, line.row + 1}, LINE_STATEMENT))
            continue;

        bool is_index = strcmp(text_of(line, KIND), "join index") == 0;
        double bytes = is_index ? size_of(conn, text_of(line, SUBJECT)) : number_of(line, BYTES);

        if (is_index && keeps_budget && added + bytes > number_of(line, BYTES_ALLOWED)) {
            char *drop = format_text("DROP MATERIALIZED VIEW %s", text_of(line, SUBJECT));

            run_sql(conn, drop);
            free(drop);
            note("step %s undone: %s came to %s, which is past the budget", text_of(line, STEP),
                 text_of(line, SUBJECT), bytes_figure(bytes).text);
            continue;
        }
        added += bytes;
        note("step %s done: %s %s", text_of(line, STEP), text_of(line, KIND), text_of(line, SUBJECT));
    }
    note("the design is in effect, and %s %s", added < 0 ? "frees" : "adds",
         added != 0 ? bytes_figure(fabs(added)).text : "no space");
}

static int run_advise(int argc, char **argv)
{
    static const struct option options[] = {{"apply", no_argument, NULL, 'a'},
                                            {"node-rows", required_argument, NULL, 'n'},
                                            {"space", required_argument, NULL, 's'},
                                            {"what-if", required_argument, NULL, 'w'},
                                            {0}};
    const char *space = "30", *node_rows = "50000000";
    char *what_if = NULL;
    bool applies = false;

    for (int option; (option = next_option(argc, argv, "", options)) != -1;) {
        char *before = what_if;

        if (option == 'a') {
            applies = true;
        } else if (option == 's') {
            integer_option("--space", space = optarg, 0, 10000);
        } else if (option == 'n') {
            integer_option("--node-rows", node_rows = optarg, 1, INT64_MAX);
        } else {
            what_if = format_text("%s%s%s", before ? before : "", before ? "\n;" : "", optarg);
            free(before);
        }
    }
    if (optind < argc)
        usage_error("unexpected argument \"%s\"", argv[optind]);

    PGconn *conn = connect_to_target();

    keep_text_native(conn);
    require_extension(conn);
    cancel_on_interrupt(conn);
    /* The advisor's own SQL names every schema but this one. */
    if (!what_if)
        run_sql(conn, "SET search_path = pg_catalog");
    /* Options that await a move each raise a notice. */
    run_sql(conn, "SET client_min_messages = warning");

    PGresult *advice = run_query(conn, advice_query, 3, (const char *[]){space, what_if, node_rows});

    if (print_advice(advice) > 0 && applies)
        apply_advice(conn, advice, !what_if);
    PQclear(advice);
    PQfinish(conn);
    free(what_if);
    return 0;
}

const Command advise_command = {
    .name = "advise",
    .arguments = "[--space PERCENT] [--node-rows N] [--what-if SQL]... [--apply]",
    .summary = "propose a physical design from the query log",
    .help = "Prints join indexes, keys, placement and replicas for the logged queries, as an SQL script.\n"
            "Comments give each step's predicted gain, its cost, and the queries that it would slow.\n"
            "Without --apply nothing changes.\n\n"
            "  --space PERCENT   what join indexes may add to the tables' size (default: 30)\n"
            "  --node-rows N     a node should have from a fifth of N rows to N (default: 50000000)\n"
            "  --what-if SQL     judge these statements instead: creating or dropping a join index,\n"
            "                    setting organize_on, placing a table or replicating one\n"
            "  --apply           run the script beside readers and writers; return when it is in effect\n",
    .run = run_advise,
};
