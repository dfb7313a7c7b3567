/*
 * bench.h
 *    The program behind bench/run that times queries on both systems and compares their answers.
 */
#pragma once

#include <sys/types.h>

#include "cli/cli.h"

/* client.c */

/*
 * A system's own command-line client, driven through pipes and answering in CSV.  Both systems are timed the
 * same way: from writing the query to reading a marker that the client prints after the last row.
 */
typedef struct Client {
    char **command;
    const char *echo; /* the client's command that prints a line */
    pid_t pid;        /* 0 until the first query, and after a failed one */
    FILE *requests;
    FILE *replies;
} Client;

/* The rows as CSV, or NULL if the query failed.  Connects first, off the clock, if need be. */
char *client_query(Client *client, const char *sql, double *milliseconds);
void client_close(Client *client);

/* sql.c */

/* Cuts the next statement out of a script, without its semicolon.  NULL at the end. */
char *next_statement(const char **script);

enum {
    MAX_SORT_KEYS = 64
};

typedef struct Ordering {
    int key_count; /* the leading ORDER BY keys that are output columns */
    int keys[MAX_SORT_KEYS];
    bool hidden_keys;      /* more keys follow that are not */
    size_t unlimited_size; /* the query's length without LIMIT and OFFSET */
    bool is_cut;           /* it has one of those */
} Ordering;

Ordering find_ordering(const char *sql, char *const *column_names, int column_count);

/* main.c */

char *read_whole(const char *path);

/* answer.c */

/* Unquotes the next field of CSV in place, and returns the byte that ended it. */
char cut_field(char **text);
void drop_trailing(char *text, char byte);

/* Checks Aisle's answer against DuckDB's, asking DuckDB for more where ties make both valid. */
bool answers_agree(Client *duckdb, const char *sql, char *aisle_csv, char *duckdb_csv, const char **verdict);

/* official.c */

/* Whether the rows are the file's, in its order.  The first difference goes to standard error. */
bool is_official_answer(const char *path, const char *aisle_csv);
