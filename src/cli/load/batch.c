/*
 * batch.c
 *    Loads the good rows of a file that has bad ones.
 *
 * Only the server knows whether a row is good, and its first complaint ends a COPY.  So each COPY runs under
 * a savepoint, and is tried again without that row.  The number of rows in one follows the distance between
 * bad rows, which keeps the total sent within a small multiple of the file.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"

#define BATCH_ROWS 262144
#define BATCH_BYTES (64 << 20)
#define LEAST_WINDOW 16
#define MOST_SHOWN 100 /* without a file for the rejects, all are shown */

typedef struct Row {
    size_t csv_start, text_start;
    int64_t line;
    char *complaint; /* or NULL */
} Row;

struct Batch {
    const Copy *copy;
    Rejects *rejects;
    Buffer header, csv, text;
    size_t count, window;
    size_t pending_rejects;
    int64_t loaded;
    Row rows[BATCH_ROWS + 1]; /* one past the last marks where it ends */
};

Batch *batch_create(const Copy *copy, Rejects *rejects, const char *header, size_t header_size)
{
    Batch *batch = xcalloc(1, sizeof *batch);

    batch->copy = copy;
    batch->rejects = rejects;
    batch->window = BATCH_ROWS;
    buffer_add(&batch->header, header, header_size);
    buffer_reserve(&batch->csv, 0);
    return batch;
}

/* In the file's order, whichever side found them. */
static void write_rejects(Batch *batch)
{
    Rejects *rejects = batch->rejects;

    for (Row *row = batch->rows; row < batch->rows + batch->count; row++) {
        if (!row->complaint)
            continue;
        if (++rejects->count <= MOST_SHOWN || !rejects->file)
            note("%s", row->complaint);
        else if (rejects->count == MOST_SHOWN + 1)
            note("further bad rows only go to %s", rejects->path);
        if (rejects->file) {
            fwrite(batch->header.bytes, 1, batch->header.size, rejects->file);
            fwrite(batch->text.bytes + row->text_start, 1, row[1].text_start - row->text_start,
                   rejects->file);
            batch->header.size = 0;
        }
        free(row->complaint);
    }
    batch->pending_rejects = 0;
    if (rejects->file && (fflush(rejects->file) != 0 || ferror(rejects->file)))
        fatal("could not write %s: %m; nothing was loaded", rejects->path);
}

static void reject(Batch *batch, Row *row, Failure failure)
{
    Rejects *rejects = batch->rejects;

    row->complaint = failure.message;
    batch->pending_rejects++;
    if (rejects->limit != NO_LIMIT && rejects->count + (int64_t)batch->pending_rejects > rejects->limit) {
        write_rejects(batch);
        fatal("more than %lld bad row%s; nothing was loaded%s", (long long)rejects->limit,
              rejects->limit == 1 ? "" : "s", failure.advice);
    }
    free(failure.advice);
}

static PGresult *try_rows(Batch *batch, size_t from, size_t to)
{
    const Copy *copy = batch->copy;
    const Row *rows = batch->rows;

    copy_begin(copy);
    for (size_t end; from < to; from = end + 1) {
        for (end = from; end < to && !rows[end].complaint;)
            end++;
        copy_send(copy, batch->csv.bytes + rows[from].csv_start, rows[end].csv_start - rows[from].csv_start);
    }

    PGresult *error = copy_end(copy, &batch->loaded);

    if (error && !error_is_about_row(error))
        fail_load(failure_from_server(copy->file_name, 0, error));
    run_sql(copy->conn, error ? "ROLLBACK TO batch" : "RELEASE batch; SAVEPOINT batch");
    return error;
}

/* The row that the error is about, or NULL if it does not say, as a foreign key's does not. */
static Row *blamed_row(Batch *batch, size_t from, size_t to, const PGresult *error)
{
    int64_t wanted = error_copy_line(error), line = 0;
    Row *only = NULL;
    size_t sent = 0;

    for (Row *row = batch->rows + from; row < batch->rows + to; row++) {
        if (row->complaint)
            continue;

        size_t size = row[1].csv_start - row->csv_start - 1 - batch->copy->layout->crlf;

        line += 1 + (int64_t)count_byte(batch->csv.bytes + row->csv_start, size,
                                        copy_counted_break(batch->copy, sent++ == 0));
        only = row;
        if (wanted > 0 && line >= wanted)
            return row;
    }
    if (sent == 0)
        fail_load(failure_from_server(batch->copy->file_name, 0, error));
    return sent == 1 ? only : NULL;
}

static void flush(Batch *batch)
{
    run_sql(batch->copy->conn, "SAVEPOINT batch");
    for (size_t from = 0, to; from < batch->count; from = to) {
        to = batch->count - from > batch->window ? from + batch->window : batch->count;
        for (PGresult *error; (error = try_rows(batch, from, to)); PQclear(error)) {
            Row *row = blamed_row(batch, from, to, error);

            if (row)
                reject(batch, row, failure_from_server(batch->copy->file_name, row->line, error));
            to = row ? (size_t)(row - batch->rows) + 1 : from + (to - from) / 2;
            batch->window = to - from > LEAST_WINDOW ? to - from : LEAST_WINDOW;
        }
        batch->window *= batch->window < BATCH_ROWS ? 2 : 1;
    }
    run_sql(batch->copy->conn, "RELEASE batch");
    write_rejects(batch);
    batch->count = batch->csv.size = batch->text.size = 0;
    batch->rows[0] = (Row){0};
}

void batch_add(Batch *batch, const char *text, size_t size, int64_t line, const Field *values,
               Failure failure)
{
    Row *row = &batch->rows[batch->count++];

    if (batch->rejects->file)
        buffer_add(&batch->text, text, size);
    if (values)
        copy_put_row(batch->copy, &batch->csv, values);
    row->line = line;
    row[1] = (Row){batch->csv.size, batch->text.size};
    if (!values)
        reject(batch, row, failure);
    if (batch->count == BATCH_ROWS || batch->csv.size + batch->text.size >= BATCH_BYTES)
        flush(batch);
}

int64_t batch_finish(Batch *batch)
{
    flush(batch);

    int64_t loaded = batch->loaded;

    free(batch->header.bytes);
    free(batch->csv.bytes);
    free(batch->text.bytes);
    free(batch);
    return loaded;
}
