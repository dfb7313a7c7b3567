/*
 * step.c
 *    What all steps share, and the loop that runs a pipeline on the pool.
 */
#include "engine/runtime/pool.h"
#include "engine/step/step.h"

void *step_create(Job *job, size_t size, const StepMethods *methods, Step *input)
{
    Step *step = arena_alloc_zero(job->arena, size);

    step->methods = methods;
    step->job = job;
    step->input = input;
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

uint32_t stream_next(Stream *stream)
{
    pool_checkpoint();

    uint32_t count = stream->next(stream);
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

typedef struct Drain {
    Step *step;
    Sink sink;
    void *context;
    Arena *arena;
    Stream **streams;
} Drain;

static void drain_worker(void *argument, int worker)
{
    Drain *drain = argument;

    if (!drain->streams[worker])
        drain->streams[worker] = pipeline_open(drain->step, drain->arena);
    for (uint32_t count; (count = stream_next(drain->streams[worker])) > 0;)
        drain->sink(drain->context, worker, drain->streams[worker], count);
}

void step_drain(Step *step, int most_workers, Sink sink, void *context)
{
    Drain drain = {step, sink, context, arena_create_child(step->job->arena), NULL};

    drain.streams = ARENA_ZEROS(step->job->arena, Stream *, step->job->threads);
    do
        pool_run(LESSER(most_workers, step_morsels(step)->workers), drain_worker, &drain);
    while (step_advance(step));
    arena_destroy(drain.arena);
}
