/*
 * load.h
 *    The parts of "aisle load".  A file passes through them in this order:
 *
 *    input -> detect (once, on the first bytes) -> screen -> COPY
 *                                                    \-> record -> COPY   (chunks that fail the screen)
 *
 * Invariant: COPY receives only rows that it reads exactly as split_record() does.  Its own CSV reader
 * differs: it ends the data at a line "\.", and opens a quote in the middle of a field.
 */
#pragma once

#include <stdint.h>

#include "cli/cli.h"
#include "cli/load_syntax.h"
#include "cli/progress.h"

enum {
    CHUNK_BYTES = 256 * 1024,
};

typedef enum HeaderChoice {
    HEADER_DETECT,
    HEADER_PRESENT,
    HEADER_ABSENT
} HeaderChoice;

typedef struct LoadOptions {
    char delimiter; /* or 0 to detect it */
    HeaderChoice header;
    bool no_quotes;
    bool keep_empty_rows;
    const char *null_text;  /* or NULL: the empty field */
    const char *date_order; /* or NULL: dates that need one are refused */
} LoadOptions;

/* load_table.c */

typedef enum ValueKind {
    KIND_ANY,
    KIND_NUMBER,
    KIND_DATE,
    KIND_TIME,
    KIND_BOOLEAN,
    KIND_UUID
} ValueKind;

typedef struct Column {
    const char *name;
    const char *sql_name;
    ValueKind kind;
} Column;

typedef struct Table {
    const char *sql_name;
    bool is_aisle;
    int column_count; /* generated columns are left out */
    Column *columns;
    PGresult *catalog_rows; /* owns the names */
} Table;

Table table_open(PGconn *conn, const char *name);
void table_close(Table *table);

/* The column that a header's field names, or NULL. */
const Column *table_column_named(const Table *table, Field name);

typedef enum Evidence {
    EVIDENCE_NONE,
    EVIDENCE_VALUE, /* looks like a value of the column's type */
    EVIDENCE_LABEL  /* is a word, which the type cannot hold */
} Evidence;

Evidence weigh_field(const Column *column, Field field);

/* A date such as 03/04/2024, whose meaning depends on the order of day, month and year. */
bool date_needs_order(Field field);

/* load_input.c */

/* The unread bytes are [start, end).  At the end of the input they finish with a newline. */
typedef struct Input {
    const char *name;
    int fd;
    char *buffer;
    size_t capacity;
    char *start;
    char *end;
    bool finished;
    char newline;
    Progress *progress;
} Input;

/* Opens a file, or standard input for "-", and reads its first chunk. */
Input input_open(const char *path, Progress *progress);
void input_close(Input *input);

/* Keeps the unread bytes and adds more.  False at the end, and once they exceed any possible row. */
bool input_read_more(Input *input);

/* load_detect.c */

typedef struct Layout {
    Syntax syntax;
    bool crlf;
    bool quotes_all;     /* even numbers and dates are quoted, so "" in such a column is NULL */
    int trailing;        /* extra separators that end each row */
    size_t skipped_size; /* the title and header */
    size_t skipped_lines;
    int column_count;
    const Column *columns[MAX_FIELDS]; /* in the file's order */
} Layout;

/* Works out the layout from the input's first rows, consuming none.  Ambiguity is fatal. */
void detect_layout(Input *input, const Table *table, const LoadOptions *options, Layout *layout);

const char *delimiter_name(char delimiter);

/* load_report.c */

/* Maps COPY's line numbers to the file's.  It lives in a temporary file, as it can be as long as the input.
 */
typedef struct LineMap {
    FILE *shifts;
    int64_t shift; /* the latest: file line minus COPY line */
} LineMap;

/* Lines must be given in order.  Those between two given lines follow the earlier one. */
void line_map_add(LineMap *map, int64_t copy_line, int64_t file_line);
void line_map_close(LineMap *map);

/* Prints the server's error with the file's own line, and exits. */
noreturn void fail_with_server_error(const char *file, const PGresult *result, LineMap *map);

/* load_stream.c */

/* Sends the rest of the input through one COPY, and returns the rows loaded.  A bad row is fatal. */
int64_t stream_rows(PGconn *conn, Input *input, const Table *table, const LoadOptions *options,
                    const Layout *layout);
