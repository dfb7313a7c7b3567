/*
 * shared.c
 *    Keeps a step's rows in a table, and streams them from there.
 */
#include "engine/step/shared.h"
#include "engine/step/table.h"

#define ROWS_A_MORSEL (16 * VECTOR_ROWS)

struct SharedRows {
    Job *job;
    ColumnList columns;
    Collector **collectors;
    Table *table;
};

typedef struct ReadStep {
    Step step;
    const Table *table;
    const TableColumn **sources; /* for each of the step's columns */
    Morsels morsels;
} ReadStep;

typedef struct ReadStream {
    Stream stream;
    uint32_t next, end;
    VectorBuffer *buffers;
} ReadStream;

static void collect(void *context, int worker, Stream *stream, uint32_t count)
{
    SharedRows *rows = context;

    if (!rows->collectors[worker])
        rows->collectors[worker] = collector_create(rows->job->arena, &rows->columns);
    collector_add(rows->collectors[worker], stream->worker->batch, count);
}

SharedRows *shared_rows_collect(Step *step, ColumnList columns)
{
    Job *job = step->job;
    SharedRows *rows = ARENA_NEW(job->arena, SharedRows);

    *rows = (SharedRows){job, columns, ARENA_ZEROS(job->arena, Collector *, job->threads)};
    step_prepare(step, &rows->columns);
    step_drain(step, job->threads, collect, rows);
    rows->table =
        table_freeze(job->arena, &rows->columns, rows->collectors, job->threads, job->threads, false);
    return rows;
}

static void read_prepare(Step *step)
{
    ReadStep *self = (ReadStep *)step;

    morsels_init(&self->morsels, ((size_t)self->table->rows + ROWS_A_MORSEL - 1) / ROWS_A_MORSEL,
                 step->job->threads);
}

static uint32_t read_next(Stream *stream)
{
    ReadStream *self = (ReadStream *)stream;
    ReadStep *read = (ReadStep *)stream->step;
    const ColumnList *outputs = &read->step.outputs;

    if (self->next == self->end) {
        if (!morsels_claim(&read->morsels, stream->worker))
            return 0;
        self->next = (uint32_t)stream->worker->morsel * ROWS_A_MORSEL;
        self->end = (uint32_t)LESSER((size_t)self->next + ROWS_A_MORSEL, read->table->rows);
    }

    uint32_t count = LESSER(VECTOR_ROWS, self->end - self->next);
    for (int i = 0; i < outputs->count; i++) {
        int slot = outputs->items[i]->slot;

        stream->worker->batch[slot] = table_read(read->sources[slot - read->step.columns.items[0]->slot],
                                                 self->next + 1, count, &self->buffers[i]);
    }
    self->next += count;
    return count;
}

static Stream *read_open(Step *step, Worker *worker)
{
    ReadStream *self = stream_create(step, worker, sizeof *self, read_next, false);

    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, step->outputs.count);
    return &self->stream;
}

static Morsels *read_morsels(Step *step)
{
    return &((ReadStep *)step)->morsels;
}

Step *shared_read_create(Job *job, const SharedRows *rows, ColumnList columns)
{
    static const StepMethods methods = {.prepare = read_prepare, .open = read_open, .morsels = read_morsels};
    ReadStep *self = step_create(job, sizeof *self, &methods, NULL);

    self->table = rows->table;
    self->step.row_bound = rows->table->rows;
    self->sources = ARENA_ARRAY(job->arena, const TableColumn *, columns.count);
    for (int i = 0; i < columns.count; i++) {
        Column *column = column_create(job, columns.items[i]->shape);

        self->sources[i] = table_column(rows->table, columns.items[i]);
        column->shape.nullable = self->sources[i]->nulls != NULL;
        column_describe(column, self->sources[i]);
        column_list_append(job, &self->step.columns, column);
    }
    return &self->step;
}
