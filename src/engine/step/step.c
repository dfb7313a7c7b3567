/*
 * step.c
 *    What all steps share, and the loop that runs a pipeline on the pool.
 */
#include <time.h>

#include "engine/runtime/pool.h"
#include "engine/step/step.h"

/* A job queues only when one step needs more than the first, and either would spill or the job holds the
 * second. */
#define SMALL_STEP_BYTES ((size_t)1024 * 1024)
#define SMALL_JOB_BYTES ((size_t)8 * 1024 * 1024)

/* Fewer are not worth a look at the clock. */
#define LEAST_FORECAST_MORSELS 8

typedef struct Slicer {
    uint32_t count, given;
    Vector whole[];
} Slicer;

void *step_create(Job *job, size_t size, const StepMethods *methods, Step *input)
{
    Step *step = arena_alloc_zero(job->arena, size);

    step->methods = methods;
    step->job = job;
    step->input = input;
    step->file.host = job->files;
    if (input) {
        for (int i = 0; i < input->columns.count; i++)
            column_list_append(job, &step->columns, input->columns.items[i]);
        step->row_bound = input->row_bound;
    }
    return step;
}

void step_prepare(Step *step, const ColumnList *needed)
{
    step->outputs = column_list_select(step->job, needed, &step->columns, true);
    step->methods->prepare(step);
    if (step->passes_rows || step->adds_no_rows)
        step->row_bound = LESSER(step->row_bound, step->input->row_bound);
}

bool step_narrow(Step *step, Column *column, const ValueSet *set, bool required)
{
    return step->methods->narrow && column_list_has(&step->columns, column) &&
           step->methods->narrow(step, column, set, required);
}

bool step_narrow_input(Step *step, Column *column, const ValueSet *set, bool required)
{
    return step_narrow(step->input, column, set, required);
}

Morsels *step_morsels(Step *step)
{
    return step->methods->morsels ? step->methods->morsels(step) : step_morsels(step->input);
}

bool step_advance(Step *step)
{
    if (step->methods->advance)
        return step->methods->advance(step);
    return !step->methods->morsels && step_advance(step->input);
}

Arena *step_arena(Step *step)
{
    if (!step->arena)
        step->arena = arena_create_child(step->job->arena);
    return step->arena;
}

size_t step_share(const Step *step)
{
    return step->job->forced_share ? step->job->forced_share : arena_share(step->arena);
}

bool step_is_full(const Step *step, size_t needed)
{
    Job *job = step->job;

    if (!job->admitted && job->admit && needed > SMALL_STEP_BYTES &&
        (arena_held(job->arena) > SMALL_JOB_BYTES || needed > arena_share(step->arena)))
        pool_call_host(job->admit, job);
    return needed > step_share(step);
}

void step_release(Step *step)
{
    for (; step; step = step->input) {
        if (step->arena && step->methods->release)
            step->methods->release(step);
        if (step->arena)
            arena_destroy(step->arena);
        step->arena = NULL;
        spill_file_close(&step->file);
    }
}

void morsels_init(Morsels *morsels, size_t count, int workers)
{
    morsels->next = 0;
    morsels->limit = morsels->count = count;
    morsels->workers = (int)GREATER(1, LESSER(count, (size_t)workers));
}

bool morsels_claim(Morsels *morsels, Worker *worker)
{
    size_t next = morsels->next;

    while (next < morsels->limit) {
        if (atomic_compare_exchange_weak(&morsels->next, &next, next + 1)) {
            worker->morsel = next;
            return true;
        }
    }
    return false;
}

Stream *pipeline_open(Step *step, Arena *parent)
{
    Arena *arena = arena_create_child(parent);
    Worker *worker = ARENA_NEW(arena, Worker);

    worker->arena = arena;
    worker->batch = ARENA_ZEROS(arena, Vector, step->job->column_count);
    return step->methods->open(step, worker);
}

void *stream_create(Step *step, Worker *worker, size_t size, uint32_t (*next)(Stream *), bool with_input)
{
    Stream *stream = arena_alloc_zero(worker->arena, size);

    *stream =
        (Stream){next, step, with_input ? step->input->methods->open(step->input, worker) : NULL, worker};
    return stream;
}

void batch_skip(Vector *batch, const ColumnList *columns, uint32_t count)
{
    for (int i = 0; i < columns->count; i++) {
        Vector *vector = &batch[columns->items[i]->slot];

        vector->values =
            (uint8_t *)vector->values + count * vector_stride(vector, columns->items[i]->shape.type);
        if (vector->nulls)
            vector->nulls += count;
    }
}

static uint32_t next_slice(Stream *stream)
{
    const ColumnList *outputs = &stream->step->outputs;
    Vector *batch = stream->worker->batch;

    if (!stream->slicer)
        stream->slicer =
            arena_alloc_zero(stream->worker->arena, sizeof(Slicer) + sizeof(Vector) * (size_t)outputs->count);

    Slicer *slicer = stream->slicer;
    if (slicer->given == slicer->count) {
        slicer->count = stream->next(stream);
        slicer->given = 0;
        for (int i = 0; i < outputs->count; i++)
            slicer->whole[i] = batch[outputs->items[i]->slot];
    } else {
        for (int i = 0; i < outputs->count; i++)
            batch[outputs->items[i]->slot] = slicer->whole[i];
        batch_skip(batch, outputs, slicer->given);
    }

    uint32_t count = LESSER(slicer->count - slicer->given, stream->step->job->batch_rows);
    slicer->given += count;
    return count;
}

uint32_t stream_next(Stream *stream)
{
    pool_checkpoint();

    uint32_t count = UNLIKELY(stream->step->job->batch_rows) ? next_slice(stream) : stream->next(stream);
    if (stream->step->job->counts_rows)
        atomic_fetch_add_explicit(&stream->step->rows, count, memory_order_relaxed);
    return count;
}

void batch_take(Vector *batch, const ColumnList *columns, const uint16_t *rows, uint32_t count,
                VectorBuffer *buffers)
{
    for (int i = 0; i < columns->count; i++) {
        const Column *column = columns->items[i];

        batch[column->slot] = vector_take(&batch[column->slot], column->shape.type, rows, count, &buffers[i]);
    }
}

void batch_set_nulls(Vector *batch, const ColumnList *columns, uint32_t count, VectorBuffer *buffers)
{
    for (int i = 0; i < columns->count; i++) {
        const Dictionary *dictionary = columns->items[i]->fixed_dictionary;

        for (uint32_t row = 0; row < count; row++)
            buffers[i].bytes[row] = dictionary ? (Bytes){0} : EMPTY_BYTES;
        batch[columns->items[i]->slot] = (Vector){
            .values = buffers[i].ints, .nulls = memset(buffers[i].nulls, 1, count), .dictionary = dictionary};
    }
}

typedef struct Drain {
    Step *step;
    Sink sink;
    void *context;
    Arena *arena;
    Stream **streams;
} Drain;

static double processor_milliseconds(void)
{
    struct timespec spent;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return (double)spent.tv_sec * 1e3 + (double)spent.tv_nsec / 1e6;
}

/* The first worker forecasts the rest of the work each time that the morsels done have doubled. */
static void drain_worker(void *argument, int worker)
{
    Drain *drain = argument;
    size_t morsels = step_morsels(drain->step)->count;
    bool forecasts = worker == 0 && morsels >= LEAST_FORECAST_MORSELS;

    if (!drain->streams[worker])
        drain->streams[worker] = pipeline_open(drain->step, drain->arena);

    Stream *stream = drain->streams[worker];
    double began = forecasts ? processor_milliseconds() : 0;
    size_t done = 0;

    for (uint32_t count; (count = stream_next(stream)) > 0;) {
        if (forecasts && stream->worker->morsel > 2 * done) {
            done = stream->worker->morsel;
            pool_forecast((processor_milliseconds() - began) / (double)done *
                          ((double)morsels - (double)done));
        }
        drain->sink(drain->context, worker, stream, count);
    }
    if (forecasts)
        pool_forecast(0);
}

void step_drain(Step *step, int most_workers, Sink sink, void *context)
{
    Drain drain = {step, sink, context, arena_create_child(step->job->arena), NULL};

    drain.streams = ARENA_ZEROS(step->job->arena, Stream *, step->job->threads);
    do
        pool_run(LESSER(most_workers, step_morsels(step)->workers), drain_worker, &drain);
    while (step_advance(step));
    arena_destroy(drain.arena);
    step_release(step);
}
