/*
 * classify.c
 *    Deals the rows that found no room by their hash, so that all of a class comes back in one phase.
 */
#include "engine/runtime/pool.h"
#include "engine/step/classify.h"
#include "engine/step/spool.h"
#include "engine/term/evaluate.h"

#define HANDS 16

typedef struct Waiting {
    struct Waiting *next;
    Spool spool;
    int level;
} Waiting;

typedef struct ClassifyStep {
    Step step;
    Classifier classifier;
    Term *with_memos; /* for the input alone, since memos would outlast the table */
    Column *number;
    ColumnList kept;
    SpoolFormat *format;
    Dealer *_Atomic dealer;
    atomic_int streams;
    Waiting *waiting;
    Step *scan; /* NULL while the input is read */
    int level;
} ClassifyStep;

typedef struct ClassifyStream {
    Stream stream;
    int index;
    bool reads_spools;
    Evaluator *number;
    VectorBuffer *buffers;
} ClassifyStream;

static void classify_prepare(Step *step)
{
    ClassifyStep *self = (ClassifyStep *)step;

    self->kept = column_list_select(step->job, &step->outputs, &step->input->columns, true);
    term_collect_columns(step->job, self->classifier.number, &self->kept);
    step_prepare(step->input, &self->kept);
    self->format = spool_format(step, &self->kept, true);
}

static void start_dealing(void *argument)
{
    ClassifyStep *self = argument;

    if (!self->dealer)
        self->dealer = dealer_create(self->format, self->step.arena, self->step.job->threads, HANDS,
                                     step_share(&self->step) / 4);
}

/* Takes the rows with no number out of the batch, and returns how many are left. */
static uint32_t divert(ClassifyStream *self, Vector *batch, uint32_t count)
{
    ClassifyStep *step = (ClassifyStep *)self->stream.step;
    Vector *numbers = &batch[step->number->slot];
    uint8_t hands[VECTOR_ROWS];
    uint16_t rows[VECTOR_ROWS];
    uint32_t kept = 0;

    for (uint32_t row = 0; row < count; row++) {
        bool stays = vector_is_null(numbers, row) || numbers->ints[row] >= 0;

        hands[row] = stays ? MOST_HANDS : hand_of((uint64_t)numbers->ints[row], step->level, HANDS);
        rows[kept] = (uint16_t)row;
        kept += stays;
    }
    if (kept == count)
        return count;
    if (!step->dealer)
        pool_call_host(start_dealing, step);
    dealer_add(step->dealer, self->index, batch, hands, count);
    batch_take(batch, &step->step.outputs, rows, kept, self->buffers);
    return kept;
}

static uint32_t classify_next(Stream *stream)
{
    ClassifyStream *self = (ClassifyStream *)stream;
    const ClassifyStep *step = (ClassifyStep *)stream->step;
    Worker *worker = stream->worker;

    if (step->scan && !self->reads_spools) {
        stream->input = step->scan->methods->open(step->scan, worker);
        self->number = evaluator_create(worker->arena, step->classifier.number);
        self->reads_spools = true;
    }
    for (uint32_t count; (count = stream_next(stream->input)) > 0;) {
        worker->batch[step->number->slot] = evaluate(self->number, worker->batch, count);
        count = divert(self, worker->batch, count);
        if (count > 0)
            return count;
    }
    return 0;
}

static Stream *classify_open(Step *step, Worker *worker)
{
    ClassifyStep *classify = (ClassifyStep *)step;
    ClassifyStream *self = stream_create(step, worker, sizeof *self, classify_next, !classify->scan);

    self->index = classify->streams++;
    self->number = evaluator_create(worker->arena, classify->with_memos);
    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, step->outputs.count);
    return &self->stream;
}

static Morsels *classify_morsels(Step *step)
{
    const ClassifyStep *self = (ClassifyStep *)step;

    return step_morsels(self->scan ? self->scan : step->input);
}

static void classify_release(Step *step)
{
    const ClassifyStep *self = (ClassifyStep *)step;

    self->classifier.forget(self->classifier.table);
}

static bool classify_advance(Step *step)
{
    ClassifyStep *self = (ClassifyStep *)step;

    if (!self->scan && step_advance(step->input))
        return true;

    const Spool *spools = self->dealer ? dealer_finish(self->dealer, step->arena) : NULL;
    for (int hand = 0; spools && hand < HANDS; hand++) {
        Waiting *waiting = ARENA_NEW(step->arena, Waiting);

        *waiting = (Waiting){self->waiting, spools[hand], self->level + 1};
        if (spools[hand].rows > 0)
            self->waiting = waiting;
    }
    self->dealer = NULL;
    if (!self->waiting)
        return false;
    classify_release(step);
    if (!self->scan)
        self->scan = spool_scan_create(step->job, self->format, NULL);
    spool_scan_start(self->scan, self->waiting->spool);
    self->level = self->waiting->level;
    self->waiting = self->waiting->next;
    return true;
}

Step *classify_create(Job *job, Step *input, Classifier classifier)
{
    static const StepMethods methods = {classify_prepare, classify_open,    step_narrow_input,
                                        classify_morsels, classify_advance, classify_release};
    ClassifyStep *self = step_create(job, sizeof *self, &methods, input);

    self->classifier = classifier;
    self->with_memos = term_add_memos(job, classifier.number);
    self->number = column_create(job, classifier.number->shape);
    self->step.adds_no_rows = true;
    column_list_append(job, &self->step.columns, self->number);
    return &self->step;
}
