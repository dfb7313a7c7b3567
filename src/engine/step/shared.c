/*
 * shared.c
 *    Keeps a step's rows in a table, or on disk if they do not fit, and streams them from there.
 */
#include "engine/step/shared.h"
#include "engine/step/spool.h"

#define ROWS_A_MORSEL (16 * VECTOR_ROWS)

typedef struct Keeper {
    Arena *arena;
    SpoolWriter *writer;
    Spool spool;
} Keeper;

struct SharedRows {
    Step owner; /* of the memory and the file; it never runs */
    ColumnList columns;
    Collector **collectors; /* these two have one for each worker */
    Keeper *keepers;
    atomic_bool spills;

    Table *table; /* NULL if the rows are in the spool */
    SpoolFormat *format;
    Spool spool;
};

typedef struct ReadStep {
    Step step;
    const SharedRows *rows;
    ColumnList sources; /* for each of the step's columns */
    Morsels morsels;
} ReadStep;

typedef struct ReadStream {
    Stream stream;
    uint32_t next, end;
    VectorBuffer *buffers;
    Vector *block; /* a batch of its own, since other steps may read the same rows */
    Arena *block_arena;
} ReadStream;

static void write_collected(SharedRows *rows, int worker)
{
    Keeper *keeper = &rows->keepers[worker];

    if (!keeper->writer) {
        keeper->arena = arena_create_child(rows->owner.arena);
        keeper->writer = spool_writer_create(rows->format, keeper->arena);
    }
    if (rows->collectors[worker]) {
        spool_write_collected(keeper->writer, &keeper->spool, rows->collectors[worker],
                              rows->owner.job->column_count);
        collector_destroy(rows->collectors[worker]);
        rows->collectors[worker] = NULL;
    }
}

static void collect(void *context, int worker, Stream *stream, uint32_t count)
{
    SharedRows *rows = context;

    if (rows->spills) {
        write_collected(rows, worker);
        spool_write(rows->keepers[worker].writer, &rows->keepers[worker].spool, stream->worker->batch, NULL,
                    count);
        return;
    }
    if (!rows->collectors[worker])
        rows->collectors[worker] = collector_create(rows->owner.arena, &rows->columns);
    collector_add(rows->collectors[worker], stream->worker->batch, count);
    if (step_is_full(&rows->owner, arena_held(rows->owner.arena)) ||
        rows->collectors[worker]->rows > (size_t)(INT32_MAX / rows->owner.job->threads))
        rows->spills = true;
}

SharedRows *shared_rows_collect(Step *step, ColumnList columns)
{
    Job *job = step->job;
    SharedRows *rows = step_create(job, sizeof *rows, NULL, NULL);

    rows->columns = columns;
    rows->collectors = ARENA_ZEROS(job->arena, Collector *, job->threads);
    rows->keepers = ARENA_ZEROS(job->arena, Keeper, job->threads);
    step_prepare(step, &rows->columns);
    rows->format = spool_format(&rows->owner, &rows->columns, false);
    step_drain(step, job->threads, collect, rows);
    if (!rows->spills)
        rows->table = table_freeze(rows->owner.arena, &rows->columns, rows->collectors, job->threads,
                                   job->threads, false);
    for (int worker = 0; rows->spills && worker < job->threads; worker++) {
        write_collected(rows, worker);
        spool_append(&rows->spool, &rows->keepers[worker].spool, rows->owner.arena);
        spool_writer_destroy(rows->keepers[worker].writer);
        arena_destroy(rows->keepers[worker].arena);
    }
    return rows;
}

uint64_t shared_rows_spilled(const SharedRows *rows)
{
    return rows->owner.file.used;
}

static void read_prepare(Step *step)
{
    ReadStep *self = (ReadStep *)step;
    const SharedRows *rows = self->rows;

    morsels_init(&self->morsels,
                 rows->table ? ((size_t)rows->table->rows + ROWS_A_MORSEL - 1) / ROWS_A_MORSEL
                             : (size_t)rows->spool.count,
                 rows->table || rows->spool.rows > ROWS_A_MORSEL ? step->job->threads : 1);
}

static const Column *source_of(const ReadStep *read, const Column *column)
{
    return read->sources.items[column->slot - read->step.columns.items[0]->slot];
}

static uint32_t read_spilled(Stream *stream)
{
    ReadStream *self = (ReadStream *)stream;
    ReadStep *read = (ReadStep *)stream->step;
    const ColumnList *outputs = &read->step.outputs;

    if (!morsels_claim(&read->morsels, stream->worker))
        return 0;
    arena_reset(self->block_arena);

    uint32_t count = spool_read(read->rows->format, &read->rows->spool.blocks[stream->worker->morsel],
                                self->block, self->block_arena);
    for (int i = 0; i < outputs->count; i++)
        stream->worker->batch[outputs->items[i]->slot] =
            self->block[source_of(read, outputs->items[i])->slot];
    return count;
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
        self->end = (uint32_t)LESSER((size_t)self->next + ROWS_A_MORSEL, read->rows->table->rows);
    }

    uint32_t count = LESSER(VECTOR_ROWS, self->end - self->next);
    for (int i = 0; i < outputs->count; i++)
        stream->worker->batch[outputs->items[i]->slot] =
            table_read(table_column(read->rows->table, source_of(read, outputs->items[i])), self->next + 1,
                       count, &self->buffers[i]);
    self->next += count;
    return count;
}

static Stream *read_open(Step *step, Worker *worker)
{
    bool spills = ((ReadStep *)step)->rows->spills;
    ReadStream *self = stream_create(step, worker, sizeof *self, spills ? read_spilled : read_next, false);

    if (spills) {
        self->block = ARENA_ARRAY(worker->arena, Vector, step->job->column_count);
        self->block_arena = arena_create_child(worker->arena);
    } else {
        self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, step->outputs.count);
    }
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

    self->rows = rows;
    self->step.row_bound = (double)(rows->table ? rows->table->rows : rows->spool.rows);
    for (int i = 0; i < columns.count; i++) {
        Column *column = column_create(job, columns.items[i]->shape);

        if (rows->table) {
            const TableColumn *source = table_column(rows->table, columns.items[i]);

            column->shape.nullable = source->nulls != NULL;
            column_describe(column, source);
        }
        column_list_append(job, &self->sources, columns.items[i]);
        column_list_append(job, &self->step.columns, column);
    }
    return &self->step;
}
