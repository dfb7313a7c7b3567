/*
 * cli.h
 *    What every command of the aisle program shares: options, connections, messages and memory.
 *
 * Results go to standard output, notes to standard error.  A function here that fails does not return:
 * it prints why and exits with status 1 (2 for a mistake in the command line).
 */
#pragma once

#include <getopt.h>
#include <libpq-fe.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdnoreturn.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* A command is defined in its own file, declared here, and listed in main.c. */
typedef struct Command {
    const char *name;
    const char *arguments;             /* what follows "aisle NAME" on the usage line */
    const char *summary;               /* one line, for "aisle --help" */
    const char *help;                  /* the rest of "aisle NAME --help"; the common options are added */
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
} Command;

extern const Command start_command, stop_command, status_command, url_command, sql_command, load_command,
    check_command, gateway_command, nzload_command, unload_command, run_script_command, translate_command,
    advise_command, demo_command, report_command, completion_command, backup_command, restore_command;

/* main.c */

extern const Command *const commands[]; /* ends with NULL */

/* NULL if there is none. */
const Command *command_named(const char *name);

/* options.c */

/* The server that the user named.  With url set, no private warehouse is involved. */
typedef struct Target {
    const char *dir; /* -D, or NULL for the default */
    const char *url; /* --url, or NULL */
} Target;

extern Target target;
extern const Command *current_command;

/* For completion: --help prints just the names of the command's long options. */
extern bool help_lists_options;

/*
 * getopt_long() for a command: handles -D, --url, --help and mistakes itself, and returns the command's
 * own options, then -1.  Operands start at argv[optind].  long_options may be NULL.
 */
int next_option(int argc, char **argv, const char *short_options, const struct option *long_options);

/* How many arguments the -D or --url that starts at this one takes up; 0 if it is neither. */
int target_option_span(const char *argument);

/* The value of a whole-number option. */
long long integer_option(const char *name, const char *text, long long min, long long max);

noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

/* connect.c */

/* The target's connection string.  Starts the private warehouse if it is down. */
const char *target_url(void);

/* The same for the private warehouse's gateway. */
const char *private_gateway_url(void);

/* A new connection to target_url(). */
PGconn *connect_to_target(void);

/* If the connection is to a gateway, stops that from reading our SQL as a vendor's. */
void keep_text_native(PGconn *conn);

/* From now on SIGINT and SIGTERM cancel the running statement before they end the program. */
void cancel_on_interrupt(PGconn *conn);

/* A file to remove then, or NULL. */
extern char *volatile unfinished_file;

/* Runs SQL that must succeed.  The caller of run_query() frees the result with PQclear(). */
PGresult *run_query(PGconn *conn, const char *sql, int param_count, const char *const *params);
void run_sql(PGconn *conn, const char *sql);
bool has_rows(PGconn *conn, const char *sql);

/* Of the first value, which is "" without a row.  `parameter` is $1, or NULL.  The caller frees the text. */
char *query_value(PGconn *conn, const char *sql, const char *parameter);
bool query_holds(PGconn *conn, const char *sql, const char *parameter);

/* util.c */

/* Both add "aisle: " and a newline.  %m stands for errno's message. */
noreturn void fatal(const char *format, ...) PRINTF_LIKE(1);
void note(const char *format, ...) PRINTF_LIKE(1);

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* In $TMPDIR, and gone when it is closed. */
FILE *open_temporary_file(void);

/* A stream that writes to memory.  The text is complete after close_text(), and the caller frees it. */
FILE *open_text(char **text, size_t *length);
void close_text(FILE *stream);
