/*
 * rowwise.c
 *    Filter, compute and limit.
 */
#include "engine/step/rowwise.h"
#include "engine/term/evaluate.h"

static void prepare_input_for(Step *step, Term *const *terms, int count)
{
    ColumnList needed = {0};

    column_list_add_all(step->job, &needed, &step->outputs);
    for (int i = 0; i < count; i++)
        term_collect_columns(step->job, terms[i], &needed);
    step_prepare(step->input, &needed);
}

typedef struct FilterStep {
    Step step;
    Term *condition;
} FilterStep;

typedef struct FilterStream {
    Stream stream;
    Evaluator *condition;
    VectorBuffer *buffers;
} FilterStream;

static void filter_prepare(Step *step)
{
    prepare_input_for(step, &((FilterStep *)step)->condition, 1);
}

static uint32_t filter_next(Stream *stream)
{
    FilterStream *self = (FilterStream *)stream;
    Vector *batch = stream->worker->batch;
    uint16_t rows[VECTOR_ROWS];

    for (uint32_t count; (count = stream_next(stream->input)) > 0;) {
        Vector truth = evaluate(self->condition, batch, count);
        uint32_t kept = vector_true_rows(&truth, count, rows);

        if (kept == 0)
            continue;
        if (kept < count)
            batch_take(batch, &stream->step->outputs, rows, kept, self->buffers);
        return kept;
    }
    return 0;
}

static Stream *filter_open(Step *step, Worker *worker)
{
    FilterStream *self = stream_create(step, worker, sizeof *self, filter_next, true);

    self->condition = evaluator_create(worker->arena, ((FilterStep *)step)->condition);
    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, step->outputs.count);
    return &self->stream;
}

Step *filter_create(Job *job, Step *input, Term *condition)
{
    static const StepMethods methods = {
        .prepare = filter_prepare, .open = filter_open, .narrow = step_narrow_input};
    FilterStep *self = step_create(job, sizeof *self, &methods, input);

    self->condition = term_add_memos(job, condition);
    self->step.keeps_source = true;
    self->step.adds_no_rows = true;
    return &self->step;
}

typedef struct ComputeStep {
    Step step;
    ColumnList results;
    Term **terms;
    int capacity;
} ComputeStep;

typedef struct ComputeStream {
    Stream stream;
    Evaluator **terms;
} ComputeStream;

static void compute_prepare(Step *step)
{
    ComputeStep *self = (ComputeStep *)step;
    ColumnList wanted = {0};
    int kept = 0;

    /* A term may use the results of those before it. */
    column_list_add_all(step->job, &wanted, &step->outputs);
    for (int i = self->results.count - 1; i >= 0; i--)
        if (column_list_has(&wanted, self->results.items[i]))
            term_collect_columns(step->job, self->terms[i], &wanted);
    for (int i = 0; i < self->results.count; i++) {
        if (column_list_has(&wanted, self->results.items[i])) {
            self->results.items[kept] = self->results.items[i];
            self->terms[kept++] = self->terms[i];
        }
    }
    self->results.count = kept;
    self->step.adds_no_rows = true;
    step->passes_rows = kept == 0;
    prepare_input_for(step, self->terms, kept);
}

static uint32_t compute_next(Stream *stream)
{
    const ColumnList *results = &((ComputeStep *)stream->step)->results;
    Vector *batch = stream->worker->batch;
    uint32_t count = stream_next(stream->input);

    for (int i = 0; count > 0 && i < results->count; i++)
        batch[results->items[i]->slot] = evaluate(((ComputeStream *)stream)->terms[i], batch, count);
    return count;
}

static Stream *compute_open(Step *step, Worker *worker)
{
    const ComputeStep *compute = (ComputeStep *)step;
    ComputeStream *self = stream_create(step, worker, sizeof *self, compute_next, true);

    self->terms = evaluators_create(worker->arena, compute->terms, compute->results.count);
    return &self->stream;
}

Step *compute_create(Job *job, Step *input)
{
    static const StepMethods methods = {
        .prepare = compute_prepare, .open = compute_open, .narrow = step_narrow_input};
    Step *step = step_create(job, sizeof(ComputeStep), &methods, input);

    step->keeps_source = true;
    return step;
}

Column *compute_add(Step *compute, Term *term)
{
    ComputeStep *self = (ComputeStep *)compute;
    Job *job = compute->job;

    if (term->form == TERM_COLUMN)
        return term->column;

    Column *column = column_create(job, term->shape);
    self->terms = ARENA_GROW(job->arena, Term *, self->terms, self->results.count, &self->capacity);
    self->terms[self->results.count] = term_add_memos(job, term);
    column_list_append(job, &self->results, column);
    column_list_append(job, &compute->columns, column);
    return column;
}

Term *compute_term_of(const Step *compute, const Column *column)
{
    const ComputeStep *self = (const ComputeStep *)compute;

    for (int i = 0; i < self->results.count; i++)
        if (self->results.items[i] == column)
            return self->terms[i];
    return NULL;
}

/* One worker runs it, so the counts need no lock. */
typedef struct LimitStep {
    Step step;
    uint64_t to_skip;
    uint64_t to_give;
    Morsels whole;
} LimitStep;

static void limit_prepare(Step *step)
{
    if (((LimitStep *)step)->to_give > 0)
        step_prepare(step->input, &step->outputs);
}

static uint32_t limit_next(Stream *stream)
{
    LimitStep *self = (LimitStep *)stream->step;

    morsels_claim(&self->whole, stream->worker);
    while (self->to_give > 0) {
        uint32_t count = stream_next(stream->input);
        uint32_t skipped = (uint32_t)LESSER(count, self->to_skip);

        if (count == 0 && !step_advance(self->step.input))
            self->to_give = 0;
        self->to_skip -= skipped;
        count = (uint32_t)LESSER(count - skipped, self->to_give);
        self->to_give -= count;
        if (count > 0) {
            batch_skip(stream->worker->batch, &self->step.outputs, skipped);
            return count;
        }
    }
    return 0;
}

static Stream *limit_open(Step *step, Worker *worker)
{
    return stream_create(step, worker, sizeof(Stream), limit_next, ((LimitStep *)step)->to_give > 0);
}

static Morsels *limit_morsels(Step *step)
{
    return &((LimitStep *)step)->whole;
}

Step *limit_create(Job *job, Step *input, uint64_t offset, uint64_t limit)
{
    static const StepMethods methods = {
        .prepare = limit_prepare, .open = limit_open, .morsels = limit_morsels};
    LimitStep *self = step_create(job, sizeof *self, &methods, input);

    self->to_skip = offset;
    self->to_give = limit;
    self->step.row_bound = LESSER(self->step.row_bound, (double)limit);
    morsels_init(&self->whole, 1, 1);
    return &self->step;
}
