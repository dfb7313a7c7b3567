/*
 * append.c
 *    Each input is one phase of the pipeline above.
 */
#include "engine/step/append.h"

typedef struct AppendStep {
    Step step;
    Step *inputs[2];
    ColumnList sources[2]; /* for each of the step's columns; once prepared, for each of its outputs */
    int current;
} AppendStep;

typedef struct AppendStream {
    Stream stream;
    int opened; /* which input stream.input reads */
} AppendStream;

static Column *source_of(const AppendStep *self, int input, const Column *column)
{
    int index = 0;

    while (self->step.columns.items[index] != column)
        index++;
    return self->sources[input].items[index];
}

static void append_prepare(Step *step)
{
    AppendStep *self = (AppendStep *)step;

    step->row_bound = 0;
    for (int input = 0; input < 2; input++) {
        ColumnList sources = {0}, needed = {0};

        for (int i = 0; i < step->outputs.count; i++)
            column_list_append(step->job, &sources, source_of(self, input, step->outputs.items[i]));
        column_list_add_all(step->job, &needed, &sources);
        step_prepare(self->inputs[input], &needed);
        self->sources[input] = sources;
        step->row_bound += self->inputs[input]->row_bound;
    }
}

static uint32_t append_next(Stream *stream)
{
    AppendStream *self = (AppendStream *)stream;
    const AppendStep *append = (AppendStep *)stream->step;
    Step *input = append->inputs[append->current];
    Vector *batch = stream->worker->batch;

    if (!stream->input || self->opened != append->current)
        stream->input = input->methods->open(input, stream->worker);
    self->opened = append->current;

    uint32_t count = stream_next(stream->input);
    for (int i = 0; i < append->step.outputs.count; i++)
        batch[append->step.outputs.items[i]->slot] = batch[append->sources[append->current].items[i]->slot];
    return count;
}

static Stream *append_open(Step *step, Worker *worker)
{
    return stream_create(step, worker, sizeof(AppendStream), append_next, false);
}

static bool append_narrow(Step *step, Column *column, const ValueSet *set, bool required)
{
    AppendStep *self = (AppendStep *)step;
    bool first = step_narrow(self->inputs[0], source_of(self, 0, column), set, required);

    return step_narrow(self->inputs[1], source_of(self, 1, column), set, required) && first;
}

static Morsels *append_morsels(Step *step)
{
    AppendStep *self = (AppendStep *)step;

    return step_morsels(self->inputs[self->current]);
}

static bool append_advance(Step *step)
{
    AppendStep *self = (AppendStep *)step;

    if (step_advance(self->inputs[self->current]))
        return true;
    if (self->current == 1)
        return false;
    step_release(self->inputs[0]);
    step->input = self->inputs[1]; /* for step_release() to find */
    self->current = 1;
    return true;
}

Step *append_create(Job *job, Step *first, Step *second)
{
    static const StepMethods methods = {append_prepare, append_open, append_narrow, append_morsels,
                                        append_advance};
    AppendStep *self = step_create(job, sizeof *self, &methods, NULL);

    self->inputs[0] = first;
    self->inputs[1] = second;
    self->step.row_bound = first->row_bound + second->row_bound;
    return &self->step;
}

Column *append_add(Step *step, Column *first, Column *second)
{
    AppendStep *self = (AppendStep *)step;
    Shape a = first->shape, b = second->shape;
    Column *column = column_create(
        step->job, (Shape){a.type, a.nullable || b.nullable, LESSER(a.low, b.low), GREATER(a.high, b.high)});

    column_list_append(step->job, &self->sources[0], first);
    column_list_append(step->job, &self->sources[1], second);
    column_list_append(step->job, &step->columns, column);
    return column;
}
