/*
 * expand.c
 *    Neither step copies a value: a grouping set only changes which null flags a vector has.
 */
#include "engine/step/expand.h"

typedef struct ExpandStep {
    Step step;
    ColumnList keys;
    const bool *has_key;
    int sets;
    Column **added;
    ColumnList needed;
    atomic_int next_unreal_set;
} ExpandStep;

typedef struct ExpandStream {
    Stream stream;
    uint32_t count;
    int next_set;
    Vector *saved; /* the needed columns of the batch in hand */
    VectorBuffer *buffers;
    VectorBuffer number, truth;
} ExpandStream;

static void expand_prepare(Step *step)
{
    ExpandStep *self = (ExpandStep *)step;

    self->needed = column_list_select(step->job, &step->outputs, &step->input->columns, true);
    column_list_add_all(step->job, &self->needed, &self->keys);
    step_prepare(step->input, &self->needed);
    step->row_bound = (step->input->row_bound + 1) * self->sets;
}

static uint32_t give_set(ExpandStream *self, int set, uint32_t count, bool is_real)
{
    const ExpandStep *expand = (ExpandStep *)self->stream.step;
    Vector *batch = self->stream.worker->batch;
    int keys = expand->keys.count;

    for (uint32_t row = 0; row < count; row++) {
        self->number.ints[row] = set;
        self->truth.ints[row] = is_real;
    }
    memset(self->truth.nulls, 1, count);
    for (int key = 0; key < keys; key++) {
        Vector *copy = &batch[expand->added[key]->slot];

        *copy = batch[expand->keys.items[key]->slot];
        if (!expand->has_key[set * keys + key])
            copy->nulls = self->truth.nulls;
    }
    batch[expand->added[keys]->slot] = (Vector){.ints = self->number.ints};
    batch[expand->added[keys + 1]->slot] = (Vector){.ints = self->truth.ints};
    return count;
}

static uint32_t expand_next(Stream *stream)
{
    ExpandStream *self = (ExpandStream *)stream;
    ExpandStep *expand = (ExpandStep *)stream->step;
    Vector *batch = stream->worker->batch;

    for (int set;
         expand->next_unreal_set < expand->sets && (set = expand->next_unreal_set++) < expand->sets;) {
        if (!memchr(expand->has_key + set * expand->keys.count, true, (size_t)expand->keys.count)) {
            batch_set_nulls(batch, &expand->needed, 1, self->buffers);
            return give_set(self, set, 1, false);
        }
    }
    if (self->count == 0 || self->next_set == expand->sets) {
        self->count = stream_next(stream->input);
        self->next_set = 0;
        for (int i = 0; i < expand->needed.count; i++)
            self->saved[i] = batch[expand->needed.items[i]->slot];
    }
    for (int i = 0; i < expand->needed.count; i++)
        batch[expand->needed.items[i]->slot] = self->saved[i];
    return give_set(self, self->next_set++, self->count, true);
}

static Stream *expand_open(Step *step, Worker *worker)
{
    int needed = ((ExpandStep *)step)->needed.count;
    ExpandStream *self = stream_create(step, worker, sizeof *self, expand_next, true);

    self->saved = ARENA_ARRAY(worker->arena, Vector, needed);
    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, needed);
    return &self->stream;
}

Step *expand_create(Job *job, Step *input, ColumnList keys, const bool *has_key, int sets)
{
    static const StepMethods methods = {.prepare = expand_prepare, .open = expand_open};
    ExpandStep *self = step_create(job, sizeof *self, &methods, input);

    self->keys = keys;
    self->has_key = has_key;
    self->sets = sets;
    self->step.row_bound = (input->row_bound + 1) * sets;
    for (int i = 0; i < input->columns.count; i++)
        input->columns.items[i]->shape.nullable = true;
    for (int key = 0; key < keys.count; key++)
        column_list_append(job, &self->step.columns, column_create(job, keys.items[key]->shape));
    column_list_append(job, &self->step.columns, column_create(job, int_shape(0, sets - 1, false)));
    column_list_append(job, &self->step.columns, column_create(job, int_shape(0, 1, false)));
    self->added = self->step.columns.items + input->columns.count;
    return &self->step;
}

typedef struct NumberStep {
    Step step;
    atomic_int_fast64_t next;
} NumberStep;

typedef struct NumberStream {
    Stream stream;
    VectorBuffer numbers;
} NumberStream;

static void number_prepare(Step *step)
{
    step_prepare(step->input, &step->outputs);
}

static uint32_t number_next(Stream *stream)
{
    NumberStep *step = (NumberStep *)stream->step;
    int64_t *numbers = ((NumberStream *)stream)->numbers.ints;
    uint32_t count = stream_next(stream->input);
    int64_t first = atomic_fetch_add(&step->next, count);

    for (uint32_t row = 0; row < count; row++)
        numbers[row] = first + row;
    stream->worker->batch[step->step.columns.items[step->step.columns.count - 1]->slot] =
        (Vector){.ints = numbers};
    return count;
}

static Stream *number_open(Step *step, Worker *worker)
{
    return stream_create(step, worker, sizeof(NumberStream), number_next, true);
}

Step *number_create(Job *job, Step *input)
{
    static const StepMethods methods = {
        .prepare = number_prepare, .open = number_open, .narrow = step_narrow_input};
    Step *step = step_create(job, sizeof(NumberStep), &methods, input);

    step->adds_no_rows = true;
    column_list_append(job, &step->columns,
                       column_create(job, int_shape(0, (int64_t)input->row_bound, false)));
    return step;
}
