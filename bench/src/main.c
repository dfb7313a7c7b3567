/*
 * main.c
 *    Times each query on both systems, and prints the table of ratios.
 *
 *    time-queries RUNS PATTERN ANSWERS FILE... -- PSQL-COMMAND... -- DUCKDB-COMMAND...
 *
 * ANSWERS is a folder of official answers, or is empty.
 */
#include <math.h>
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum {
    FRESH_RUNS = 3
};

typedef struct Summary {
    double log_sum;
    double worst;
    char worst_query[64];
} Summary;

typedef struct Bench {
    Client aisle;
    Client duckdb;
    int runs;
    regex_t filter;
    const char *answers;
    int timed;
    int failed;
    Summary aisle_time, duckdb_time, ratio, fresh_time, fresh_ratio;
} Bench;

/* The best time of some runs, and the last one's answer.  NULL if any failed. */
static char *best_of(Client *client, const char *sql, int runs, bool reconnect, double *best)
{
    char *answer = NULL;

    *best = INFINITY;
    for (int run = 0; run < runs && (run == 0 || answer); run++) {
        double milliseconds;

        free(answer);
        answer = client_query(client, sql, &milliseconds);
        *best = fmin(*best, milliseconds);
        if (reconnect)
            client_close(client);
    }
    return answer;
}

static void add_figure(Summary *summary, double figure, const char *query)
{
    summary->log_sum += log(figure);
    if (summary->worst == 0 || figure < summary->worst) {
        summary->worst = figure;
        snprintf(summary->worst_query, sizeof summary->worst_query, "%s", query);
    }
}

char *read_whole(const char *path)
{
    FILE *file = fopen(path, "r");
    char *text = NULL;
    size_t capacity = 0;

    if (!file || getdelim(&text, &capacity, '\0', file) < 0)
        fatal("could not read %s", path);
    fclose(file);
    return text;
}

static bool has_official_answer(const Bench *bench, const char *name, const char *csv)
{
    char *path = format_text("%s/%s.out", bench->answers, name);
    bool matches = is_official_answer(path, csv);

    free(path);
    return matches;
}

static void run_one(Bench *bench, const char *name, const char *sql)
{
    Client newcomer = {.command = bench->aisle.command, .echo = bench->aisle.echo};
    double aisle_ms;
    double duckdb_ms;
    double fresh_ms;
    /* One run more than asked for: the first warms the caches. */
    char *aisle = best_of(&bench->aisle, sql, bench->runs + 1, false, &aisle_ms);
    int fresh_runs = bench->runs < FRESH_RUNS ? bench->runs : FRESH_RUNS;
    char *fresh = aisle ? best_of(&newcomer, sql, fresh_runs, true, &fresh_ms) : NULL;
    char *duckdb = fresh ? best_of(&bench->duckdb, sql, bench->runs + 1, false, &duckdb_ms) : NULL;

    if (duckdb) {
        const char *verdict;
        bool is_official = !*bench->answers || has_official_answer(bench, name, aisle);

        bench->failed += !answers_agree(&bench->duckdb, sql, aisle, duckdb, &verdict) || !is_official;
        bench->timed++;
        printf("%-24s %10.2f %10.2f %7.2fx %10.2f %7.2fx  %s%s\n", name, aisle_ms, duckdb_ms,
               duckdb_ms / aisle_ms, fresh_ms, duckdb_ms / fresh_ms, verdict,
               !*bench->answers ? ""
               : is_official    ? "; official"
                                : "; NOT OFFICIAL");
        add_figure(&bench->aisle_time, aisle_ms, name);
        add_figure(&bench->duckdb_time, duckdb_ms, name);
        add_figure(&bench->ratio, duckdb_ms / aisle_ms, name);
        add_figure(&bench->fresh_time, fresh_ms, name);
        add_figure(&bench->fresh_ratio, duckdb_ms / fresh_ms, name);
    } else {
        bench->failed++;
        printf("%-24s FAILED on %s\n", name, fresh ? "DuckDB" : "Aisle");
    }
    free(aisle);
    free(fresh);
    free(duckdb);
}

/* A query is named after its file, and numbered if the file has several. */
static void run_file(Bench *bench, const char *path)
{
    char *script = read_whole(path);
    const char *stem = basename(path);
    int stem_length = (int)(strlen(stem) - strlen(".sql"));
    const char *rest = script;
    char *sql = next_statement(&rest);

    for (int number = 1; sql; number++) {
        char *next = next_statement(&rest);
        char *name = next || number > 1 ? format_text("%.*s:%d", stem_length, stem, number)
                                        : format_text("%.*s", stem_length, stem);

        if (regexec(&bench->filter, name, 0, NULL, 0) == 0)
            run_one(bench, name, sql);
        free(name);
        free(sql);
        sql = next;
    }
    free(script);
}

static double mean(const Bench *bench, const Summary *summary)
{
    return exp(summary->log_sum / bench->timed);
}

static void print_summary(Bench *bench)
{
    double aisle_floor;
    double duckdb_floor;

    printf("\n%-24s %10.2f %10.2f %7.2fx %10.2f %7.2fx\n", "geometric mean", mean(bench, &bench->aisle_time),
           mean(bench, &bench->duckdb_time), mean(bench, &bench->ratio), mean(bench, &bench->fresh_time),
           mean(bench, &bench->fresh_ratio));
    printf("%-46s %7.2fx %18.2fx  %s; fresh: %s\n", "worst", bench->ratio.worst, bench->fresh_ratio.worst,
           bench->ratio.worst_query, bench->fresh_ratio.worst_query);
    free(best_of(&bench->aisle, "SELECT 1", 20, false, &aisle_floor));
    free(best_of(&bench->duckdb, "SELECT 1", 20, false, &duckdb_floor));
    printf("%-24s %10.2f %10.2f\n", "SELECT 1, for scale", aisle_floor, duckdb_floor);
}

/* Ends a list of arguments at "--", and returns the list that follows. */
static char **split_arguments(char **arguments)
{
    while (*arguments && strcmp(*arguments, "--") != 0)
        arguments++;
    if (!*arguments || !arguments[1])
        fatal("this program is run by bench/run");
    *arguments = NULL;
    return arguments + 1;
}

int main(int argc, char **argv)
{
    Bench bench = {.aisle.echo = "\\echo", .duckdb.echo = ".print"};

    bench.aisle.command = split_arguments(argv + (argc < 4 ? argc : 4));
    bench.duckdb.command = split_arguments(bench.aisle.command);
    bench.answers = argv[3];
    bench.runs = (int)integer_option("--runs", argv[1], 1, 10000);
    if (regcomp(&bench.filter, argv[2], REG_EXTENDED | REG_NOSUB) != 0)
        fatal("\"%s\" is not a regular expression", argv[2]);
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);

    printf("%-24s %10s %10s %8s %10s %8s  %s\n", "query", "Aisle ms", "DuckDB ms", "ratio", "fresh ms",
           "ratio", "answers");
    for (char **path = argv + 4; *path; path++)
        run_file(&bench, *path);
    if (bench.timed > 0)
        print_summary(&bench);
    client_close(&bench.aisle);
    client_close(&bench.duckdb);
    regfree(&bench.filter);
    if (bench.failed > 0)
        fatal("%d of the queries failed or gave different answers", bench.failed);
    if (bench.timed == 0)
        fatal("no query matches \"%s\"", argv[2]);
    return 0;
}
