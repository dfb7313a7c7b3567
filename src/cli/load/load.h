/*
 * load.h
 *    The parts of "aisle load".  A file passes through them in this order:
 *
 *    source -> input -> detect, survey (once) -> stream -> COPY
 *                                                   \-> batch -> COPY   (if bad rows are tolerated)
 *
 * Invariant: COPY receives only rows that it reads exactly as dialect/file does.  Its own CSV reader differs:
 * it ends the data at a line "\.", and opens a quote in the middle of a field.
 */
#pragma once

#include <sys/types.h>

#include "cli/cli.h"
#include "cli/progress.h"
#include "dialect/file/row.h"

enum {
    CHUNK_BYTES = 256 * 1024,
    MICROSECOND_DIGITS = 6,
};

typedef enum HeaderChoice {
    HEADER_DETECT,
    HEADER_PRESENT,
    HEADER_ABSENT
} HeaderChoice;

typedef struct LoadOptions {
    Rules rules; /* with a delimiter of 0, that is detected */
    HeaderChoice header;
    bool names_null_text;
    bool skips_unknown; /* fields that the header names and the table lacks */
    bool creates;
    const char *rejects_path; /* or NULL */
} LoadOptions;

/* load.c */

typedef struct Totals {
    int64_t loaded, rejected;
} Totals;

/* Loads the files in one transaction.  A failure is fatal. */
Totals load_files(const LoadOptions *options, const char *table_name, char *const *paths, int path_count);

/* command.c */

/* The value of --delimiter. */
char delimiter_option(const char *text);

/* nzload.c */

/* Whether the arguments of "aisle load" are nzload's. */
bool has_nzload_arguments(int argc, char **argv);

/* table.c */

typedef struct Column {
    const char *name;
    const char *sql_name; /* NULL for a field that is not loaded */
    Slot slot;
    bool is_money; /* the server would take 1,5 for 15 */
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
    EVIDENCE_VALUE, /* looks like a value of the kind */
    EVIDENCE_LABEL  /* is a word, which the kind cannot hold */
} Evidence;

Evidence weigh_field(ValueKind kind, Field field);

/* source.c */

/* A file that the user named; "-" is standard input. */
typedef struct File {
    const char *path;
    FILE *spool; /* or NULL: the text of a pipe, kept to be read again */
} File;

/* A file's text: decompressed, and in UTF-8. */
typedef struct Source Source;

Source *source_open(const File *file, const char *encoding, Progress *progress);
void source_close(Source *source);

/* Returns 0 at the end.  The room is at least 8 bytes.  A byte that does not convert becomes 0xFF. */
size_t source_read(Source *source, char *out, size_t room);

bool source_is_repeatable(const Source *source);
const char *file_name(const File *file);

/* input.c */

/* The unread bytes are [start, end).  At the end of the input they finish with a newline. */
typedef struct Input {
    File *file;
    const char *name;
    const Rules *rules;
    Source *source;
    char *buffer;
    size_t capacity;
    char *start;
    char *end;
    bool finished;
    char newline;
} Input;

/* Reads the first chunk.  The progress may be NULL. */
Input input_open(File *file, const Rules *rules, Progress *progress);
void input_close(Input *input);

/* Keeps the unread bytes and adds more.  False at the end, and once they exceed any possible row. */
bool input_read_more(Input *input);

/* Consumes bytes, which may lie beyond those read so far. */
void input_skip(Input *input, size_t size);

/* Lets the file be opened again, even if it is a pipe.  Call before any byte is consumed. */
void input_keep(Input *input);

/* detect.c */

typedef struct Layout {
    Rules rules;
    bool crlf;
    bool skips_fields;
    size_t header_offset; /* past the title */
    size_t skipped_size;  /* the title and header */
    size_t skipped_lines;
    int column_count;
    const Column *columns[MAX_FIELDS]; /* in the file's order */

    /* The rest is for survey_spellings() to set. */
    Slot slots[MAX_FIELDS];
    bool respelled[MAX_FIELDS]; /* the server cannot be left to read the column */
    uint8_t server_order;       /* for DateStyle */
    bool quotes_typed_values;
} Layout;

/* Works out the layout from the input's first rows, consuming none.  Ambiguity is fatal. */
void detect_layout(Input *input, const Table *table, const LoadOptions *options, Layout *layout);

/* The same with no table to go by; it sets no columns.  False if there is no header to put in the record. */
bool detect_bare_layout(Input *input, const LoadOptions *options, Layout *layout, Record *header);

/* survey.c */

/* What a column's values show about their spelling. */
typedef struct Census {
    int64_t recognized;
    int64_t votes[MOST_READINGS]; /* the values that fit each reading */
    bool foreign;                 /* the server cannot read some value, or only slowly */
    bool grouped, year_last, undotted;
    int64_t ambiguous_line; /* of the first value that nothing may be presumed of; or 0 */
    char ambiguous_text[RESPELLED_BYTES];
} Census;

/* Counts a decoded field that is not null. */
Shape census_add(Census *census, const Rules *rules, const Slot *slot, Field field, int64_t line);

/* The readings that the most values fit. */
uint8_t census_readings(const Census *census, uint8_t allowed);

/* Calls back for each row that has the layout's columns: in the whole input, which it consumes, or the
 * buffer. */
typedef void RowVisitor(void *context, const Field *decoded, int64_t line);
void visit_rows(Input *input, const Layout *layout, bool whole, RowVisitor *visit, void *context);

/*
 * Settles each column's decimal mark or order of dates.  It looks at the first chunk, and at the whole file
 * if told to or if that leaves a doubt.  It consumes nothing.  Ambiguity is fatal.
 */
void survey_spellings(Input *input, const LoadOptions *options, bool whole, Layout *layout);

/* create.c */

/* Makes a table that holds every value of the files, and gives each file's layout. */
Table create_table_for(PGconn *conn, const char *name, const LoadOptions *options, File *files,
                       int file_count, Layout *layouts);

/* copy.c */

typedef struct Buffer {
    char *bytes;
    size_t size, capacity;
} Buffer;

/* Returns the place for this many more bytes. */
char *buffer_reserve(Buffer *buffer, size_t size);
void buffer_add(Buffer *buffer, const char *bytes, size_t size);

/* One file's COPY, which can be run many times. */
typedef struct Copy {
    PGconn *conn;
    const char *file_name;
    const Layout *layout;
    char *statement;
    char quote;
    size_t null_length;
    bool needs_quotes[256];
    bool server_trims;       /* COPY takes the trailing separator */
    bool server_skips_blank; /* and blank lines */
} Copy;

/* Writes ", option 'text'". */
void write_copy_option(FILE *sql, PGconn *conn, const char *option, const char *text, size_t length);

/* Sets DateStyle too.  The caller frees the statement. */
Copy copy_prepare(PGconn *conn, const char *file_name, const Table *table, const Layout *layout);
void copy_begin(const Copy *copy);
void copy_send(const Copy *copy, const char *bytes, size_t size);

/* Adds to the rows loaded and returns NULL, or returns the error. */
PGresult *copy_end(const Copy *copy, int64_t *rows);

void copy_put_value(const Copy *copy, Buffer *out, Field value);
void copy_put_row(const Copy *copy, Buffer *out, const Field *values);

/* The line break that COPY counts as a line of its own inside quotes. */
char copy_counted_break(const Copy *copy, bool is_first_row);

/* report.c */

/* Maps COPY's line numbers to the file's.  It lives in a temporary file, as it can be as long as the input.
 */
typedef struct LineMap {
    FILE *shifts;
    int64_t shift; /* the latest: file line minus COPY line */
} LineMap;

/* Lines must be given in order.  Those between two given lines follow the earlier one. */
void line_map_add(LineMap *map, int64_t copy_line, int64_t file_line);
int64_t line_map_find(LineMap *map, int64_t copy_line);
void line_map_close(LineMap *map);

/* A bad row, or another reason why a load stopped. */
typedef struct Failure {
    char *message; /* with its place; NULL if all is well */
    char *advice;  /* lines, each after a line break */
    bool may_be_spelling;
} Failure;

/* The line that the error names, as COPY counts; or 0. */
int64_t error_copy_line(const PGresult *error);

/* Whether a row, and not the table or the server, is at fault. */
bool error_is_about_row(const PGresult *error);

/* A line of 0 is unknown. */
Failure failure_from_server(const char *file, int64_t line, const PGresult *error);
Failure failure_from_problem(const char *file, int64_t line, const Layout *layout, const Problem *problem);
void failure_free(Failure *failure);
noreturn void fail_load(Failure failure);

/* batch.c */

/* The bad rows of all the files. */
typedef struct Rejects {
    FILE *file; /* or NULL */
    const char *path;
    int64_t count, limit;
} Rejects;

/* Rows that wait to be sent.  A bad one is set aside, and the others are sent again. */
typedef struct Batch Batch;

/* The header goes above the file's first rejected row. */
Batch *batch_create(const Copy *copy, Rejects *rejects, const char *header, size_t header_size);

/* Takes a row's values; or with none, its failure.  One bad row too many is fatal. */
void batch_add(Batch *batch, const char *text, size_t size, int64_t line, const Field *values,
               Failure failure);

/* Returns the rows loaded. */
int64_t batch_finish(Batch *batch);

/* stream.c */

/* Sends the rest of the input, and adds to the rows loaded.  With no rejects, a bad row is a failure. */
Failure stream_rows(const Copy *copy, Input *input, Rejects *rejects, int64_t *rows);
