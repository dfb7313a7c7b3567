/*
 * spool_scan.c
 *    A source whose morsels are a spool's blocks.
 */
#include "engine/step/spool.h"

typedef struct SpoolScan {
    Step step;
    const SpoolFormat *format;
    const Column *row_number;
    Spool spool;
    Morsels morsels;
} SpoolScan;

typedef struct SpoolStream {
    Stream stream;
    Arena *block_arena;
    int64_t row_numbers[VECTOR_ROWS];
} SpoolStream;

static uint32_t spool_scan_next(Stream *stream)
{
    SpoolStream *self = (SpoolStream *)stream;
    SpoolScan *scan = (SpoolScan *)stream->step;
    Worker *worker = stream->worker;

    if (!morsels_claim(&scan->morsels, worker))
        return 0;
    arena_reset(self->block_arena);

    uint32_t count =
        spool_read(scan->format, &scan->spool.blocks[worker->morsel], worker->batch, self->block_arena);
    if (scan->row_number) {
        for (uint32_t row = 0; row < count; row++)
            self->row_numbers[row] = (int64_t)(worker->morsel * VECTOR_ROWS + row);
        worker->batch[scan->row_number->slot] = (Vector){.ints = self->row_numbers};
    }
    return count;
}

static Stream *spool_scan_open(Step *step, Worker *worker)
{
    SpoolStream *self = stream_create(step, worker, sizeof *self, spool_scan_next, false);

    self->block_arena = arena_create_child(worker->arena);
    return &self->stream;
}

static void spool_scan_prepare(Step *step) {}

static Morsels *spool_scan_morsels(Step *step)
{
    return &((SpoolScan *)step)->morsels;
}

Step *spool_scan_create(Job *job, const SpoolFormat *format, Column *row_number)
{
    static const StepMethods methods = {
        .prepare = spool_scan_prepare, .open = spool_scan_open, .morsels = spool_scan_morsels};
    SpoolScan *self = step_create(job, sizeof *self, &methods, NULL);

    self->format = format;
    self->row_number = row_number;
    column_list_add_all(job, &self->step.columns, format->columns);
    if (row_number)
        column_list_add(job, &self->step.columns, row_number);
    self->step.outputs = self->step.columns;
    return &self->step;
}

void spool_scan_start(Step *step, Spool spool)
{
    SpoolScan *self = (SpoolScan *)step;

    self->spool = spool;
    morsels_init(&self->morsels, (size_t)spool.count,
                 (int)LESSER((size_t)step->job->threads, 1 + spool.rows / ((size_t)4 * VECTOR_ROWS)));
}
