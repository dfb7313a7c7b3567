/*
 * scan.c
 *    One morsel is one extent.  Tests run a column at a time over the whole extent, on a mask of its rows.
 *    The rows that are left are then decoded into full batches, however few of them each block has.
 */
#include <stdlib.h>

#include "engine/codec/prover.h"
#include "engine/codec/wide_digits.h"
#include "engine/runtime/pool.h"
#include "engine/step/read_ahead.h"
#include "engine/step/scan.h"
#include "engine/term/evaluate.h"

/* A test that the join above repeats is dropped when it lets more than this share through. */
#define USELESS_PASS_RATE 0.6
#define RETRY_EVERY_EXTENTS 32

/* With fewer rows left in a block, decoding them costs less than testing it once for each arm. */
#define ROWS_WORTH_ARMS 32

typedef struct ScanTest {
    int column;
    const ValueSet *set;
    bool required;
} ScanTest;

typedef struct Condition {
    Term *term;
    ColumnList columns;
    const Arm *arms;
    int arm_count;
    Clue clue;
} Condition;

typedef struct ScanStep {
    Step step;
    ScanSource source;
    int first_slot;
    uint64_t *blocks;
    ScanTest *tests;
    int test_count, test_capacity;
    Condition *conditions;
    int condition_count, condition_capacity;
    uint32_t *extents; /* for each morsel */
    Morsels morsels;
    ReadAhead ahead;
    uint64_t blocks_total;
    atomic_uint_fast64_t blocks_read;
    const Column *places;      /* may be NULL */
    const Column *row_numbers; /* may be NULL; these say what they are: */
    const uint64_t *first_rows;
    const uint64_t *const *number_lists;
} ScanStep;

/* A test as one worker has found it to behave. */
typedef struct TriedTest {
    ScanTest test;
    double pass_rate;
    double rank;  /* the cost of each row that it removes */
    bool settled; /* every row of the current extent passes */
} TriedTest;

typedef struct ScanStream {
    Stream stream;
    SegmentReader **readers;
    uint32_t *open_for; /* for each reader: the value of `begun` when it was last opened */
    uint32_t begun;
    uint32_t extent;
    TriedTest *tests;
    int test_count;
    ScanTest watched;
    Evaluator **conditions;
    RowMask *mask;
    SegmentPart *parts;
    int64_t *places;
    int64_t *row_numbers;
} ScanStream;

static const StepMethods scan_methods;

static int index_of(const ScanStep *scan, const Column *column)
{
    int index = column->slot - scan->first_slot;

    return index >= 0 && index < (int)scan->source.column_count ? index : -1;
}

static const Segment *segment_at(const ScanStep *scan, uint32_t extent, int column)
{
    return &scan->source.segments[(size_t)extent * scan->source.column_count + (size_t)column];
}

static const uint64_t *live_rows(const ScanStep *scan, uint32_t extent)
{
    return scan->source.live ? scan->source.live[extent] : NULL;
}

static Verdict judge(const ScanStep *scan, uint32_t extent, const ScanTest *test)
{
    return value_set_judge(test->set, &segment_at(scan, extent, test->column)->summary,
                           scan->source.views[test->column]);
}

static Verdict judge_all(const ScanStep *scan, uint32_t extent)
{
    Verdict verdict = VERDICT_ALL;

    for (int i = 0; i < scan->test_count && verdict != VERDICT_NONE; i++) {
        Verdict next = judge(scan, extent, &scan->tests[i]);

        verdict = LESSER(verdict, next);
    }
    return verdict;
}

static SegmentReader *reader_for(ScanStream *self, int column)
{
    const ScanStep *scan = (ScanStep *)self->stream.step;

    if (!self->readers[column])
        self->readers[column] = segment_reader_create(self->stream.worker->arena, scan->source.views[column]);
    if (self->open_for[column] != self->begun)
        segment_open(self->readers[column], segment_at(scan, self->extent, column));
    self->open_for[column] = self->begun;
    return self->readers[column];
}

/* In nanoseconds a row, roughly: reading the column, then testing it. */
static double test_cost(const ScanStep *scan, uint32_t extent, const ScanTest *test)
{
    const SegmentSummary *summary = &segment_at(scan, extent, test->column)->summary;
    double bytes_a_row = (double)summary->bytes / summary->rows;

    return bytes_a_row * (test->set->bloom ? 0.4 : test->set->bitmap ? 0.25 : 0.12) + 0.02;
}

static void order_tests(ScanStream *self)
{
    const ScanStep *scan = (ScanStep *)self->stream.step;

    for (int i = 0; i < self->test_count; i++) {
        TriedTest test = self->tests[i];
        int place = i;

        test.rank = test_cost(scan, self->extent, &test.test) / (1.001 - test.pass_rate);
        for (; place > 0 && self->tests[place - 1].rank > test.rank; place--)
            self->tests[place] = self->tests[place - 1];
        self->tests[place] = test;
    }
}

static bool is_dropped(const ScanStream *self, const TriedTest *tried)
{
    return !tried->test.required && tried->pass_rate > USELESS_PASS_RATE &&
           self->begun % RETRY_EVERY_EXTENTS != 0;
}

static uint64_t prune_blocks(ScanStream *self, uint64_t blocks)
{
    const ScanStep *scan = (ScanStep *)self->stream.step;

    if (self->watched.set) {
        if (judge(scan, self->extent, &self->watched) == VERDICT_NONE)
            return 0;
        blocks = segment_prune(reader_for(self, self->watched.column), self->watched.set, blocks);
    }
    for (int i = 0; i < self->test_count && blocks; i++) {
        TriedTest *tried = &self->tests[i];

        tried->settled = judge(scan, self->extent, &tried->test) == VERDICT_ALL;
        if (!tried->settled)
            blocks = segment_prune(reader_for(self, tried->test.column), tried->test.set, blocks);
    }
    return blocks;
}

static void filter_rows(ScanStream *self)
{
    uint32_t before = row_mask_count(self->mask);

    for (int i = 0; i < self->test_count && before > 0; i++) {
        TriedTest *tried = &self->tests[i];

        if (tried->settled || is_dropped(self, tried))
            continue;
        segment_filter(reader_for(self, tried->test.column), tried->test.set, self->mask);

        uint32_t after = row_mask_count(self->mask);
        double weight = LESSER(before / 256.0, 0.5);

        tried->pass_rate += ((double)after / before - tried->pass_rate) * weight;
        before = after;
    }
    if (self->watched.set && before > 0)
        segment_filter(reader_for(self, self->watched.column), self->watched.set, self->mask);
}

static void load_columns(ScanStream *self, const ColumnList *columns)
{
    const ScanStep *scan = (ScanStep *)self->stream.step;

    for (int i = 0; i < columns->count; i++)
        if (index_of(scan, columns->items[i]) >= 0)
            segment_load(reader_for(self, index_of(scan, columns->items[i])), self->mask->blocks);
}

/* The outputs are read whole if nothing filters. */
static void guess_parts(const ScanStep *scan, SegmentPart *parts)
{
    bool is_filtered = scan->test_count > 0 || scan->condition_count > 0;

    for (int i = 0; i < scan->step.outputs.count; i++)
        if (index_of(scan, scan->step.outputs.items[i]) >= 0)
            parts[index_of(scan, scan->step.outputs.items[i])] = is_filtered ? PART_HEAD : PART_MOST;
}

/* Later extents probably need what the last one did. */
static void read_ahead(ScanStream *self)
{
    ScanStep *scan = (ScanStep *)self->stream.step;

    if (!self->parts)
        self->parts = ARENA_ZEROS(self->stream.worker->arena, SegmentPart, scan->source.column_count);
    if (self->begun == 0) {
        guess_parts(scan, self->parts);
        read_ahead_one(&scan->ahead, self->stream.worker->morsel, self->parts);
        return;
    }
    for (uint32_t column = 0; column < scan->source.column_count; column++)
        self->parts[column] =
            self->open_for[column] == self->begun ? segment_part_read(self->readers[column]) : PART_NOTHING;
    read_ahead_from(&scan->ahead, self->stream.worker->morsel, self->parts);
}

static void begin_extent(ScanStream *self)
{
    ScanStep *scan = (ScanStep *)self->stream.step;

    if ((scan->morsels.count > 1 || scan->source.extent_rows[scan->extents[0]] > BLOCK_ROWS) &&
        thread_went_to_disk())
        read_ahead(self);
    self->begun++;
    self->extent = scan->extents[self->stream.worker->morsel];
    order_tests(self);

    uint64_t blocks = prune_blocks(self, scan->blocks[self->extent]);
    atomic_fetch_add_explicit(&scan->blocks_read, (uint64_t)__builtin_popcountll(blocks),
                              memory_order_relaxed);
    row_mask_fill(self->mask, scan->source.extent_rows[self->extent], blocks);
    if (live_rows(scan, self->extent))
        row_mask_intersect(self->mask, live_rows(scan, self->extent));
    filter_rows(self);
}

static Vector gather_row_numbers(ScanStream *self, const uint16_t *rows, uint32_t count)
{
    const ScanStep *scan = (ScanStep *)self->stream.step;
    const uint64_t *list = scan->number_lists[self->extent];

    for (uint32_t i = 0; i < count; i++)
        self->row_numbers[i] = (int64_t)(list ? list[rows[i]] : scan->first_rows[self->extent] + rows[i]);
    return (Vector){.ints = self->row_numbers};
}

static Vector gather_places(ScanStream *self, const uint16_t *rows, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        self->places[i] = (int64_t)self->extent * EXTENT_ROWS + rows[i];
    return (Vector){.ints = self->places};
}

Vector scan_gather(const Column *column, SegmentReader *reader, const uint16_t *rows, uint32_t count)
{
    return (column->shape.type == VALUE_WIDE ? segment_gather_wide : segment_gather)(reader, rows, count);
}

static void gather_columns(ScanStream *self, const ColumnList *columns, const uint16_t *rows, uint32_t count)
{
    const ScanStep *scan = (ScanStep *)self->stream.step;

    for (int i = 0; i < columns->count; i++) {
        const Column *column = columns->items[i];

        self->stream.worker->batch[column->slot] =
            column == scan->row_numbers ? gather_row_numbers(self, rows, count)
            : column == scan->places
                ? gather_places(self, rows, count)
                : scan_gather(column, reader_for(self, index_of(scan, column)), rows, count);
    }
}

static void apply_arms(ScanStream *self, const Condition *condition)
{
    const ScanStep *scan = (ScanStep *)self->stream.step;
    RowMask passed = {0};

    for (const Arm *arm = condition->arms; arm < condition->arms + condition->arm_count; arm++) {
        RowMask trial = *self->mask;

        pool_checkpoint();
        for (const ColumnTest *test = arm->tests; test < arm->tests + arm->count && trial.blocks; test++)
            segment_filter(reader_for(self, index_of(scan, test->column)), test->set, &trial);
        row_mask_add(&passed, &trial);
    }
    *self->mask = passed;
}

/* Narrows the mask a batch at a time, so that the next condition and the outputs get full batches again. */
static void apply_condition(ScanStream *self, int index)
{
    const Condition *condition = &((ScanStep *)self->stream.step)->conditions[index];

    if (condition->arms &&
        row_mask_count(self->mask) >= ROWS_WORTH_ARMS * (uint32_t)__builtin_popcountll(self->mask->blocks)) {
        apply_arms(self, condition);
        return;
    }

    RowMask passed = {0};
    uint16_t rows[VECTOR_ROWS + 64], kept[VECTOR_ROWS];

    if (condition->clue.column)
        segment_sift(reader_for(self, index_of((ScanStep *)self->stream.step, condition->clue.column)),
                     condition->clue.needle, self->mask, condition->clue.holds_without ? &passed : NULL);
    load_columns(self, &condition->columns);
    for (uint32_t count; (count = row_mask_take(self->mask, rows)) > 0;) {
        pool_checkpoint();
        gather_columns(self, &condition->columns, rows, count);

        Vector truth = evaluate(self->conditions[index], self->stream.worker->batch, count);
        for (uint32_t i = 0, true_count = vector_true_rows(&truth, count, kept); i < true_count; i++) {
            uint32_t row = rows[kept[i]];

            passed.words[row / BLOCK_ROWS][row / 64 % BLOCK_WORDS] |= 1ULL << row % 64;
            passed.blocks |= 1ULL << row / BLOCK_ROWS;
        }
    }
    *self->mask = passed;
}

static uint32_t scan_next(Stream *stream)
{
    ScanStream *self = (ScanStream *)stream;
    ScanStep *scan = (ScanStep *)stream->step;
    uint16_t rows[VECTOR_ROWS + 64];

    while (!self->mask->blocks) {
        pool_checkpoint();
        if (!morsels_claim(&scan->morsels, stream->worker))
            return 0;
        begin_extent(self);
        for (int i = 0; i < scan->condition_count && self->mask->blocks; i++)
            apply_condition(self, i);
        if (self->mask->blocks)
            load_columns(self, &scan->step.outputs);
    }

    uint32_t count = row_mask_take(self->mask, rows);
    gather_columns(self, &scan->step.outputs, rows, count);
    return count;
}

static Stream *scan_open(Step *step, Worker *worker)
{
    const ScanStep *scan = (ScanStep *)step;
    ScanStream *self = stream_create(step, worker, sizeof *self, scan_next, false);

    self->readers = ARENA_ZEROS(worker->arena, SegmentReader *, scan->source.column_count);
    self->open_for = ARENA_ZEROS(worker->arena, uint32_t, scan->source.column_count);
    self->mask = ARENA_ARRAY(worker->arena, RowMask, 1);
    self->mask->blocks = 0;
    self->places = scan->places ? ARENA_ARRAY(worker->arena, int64_t, VECTOR_ROWS) : NULL;
    self->row_numbers = scan->row_numbers ? ARENA_ARRAY(worker->arena, int64_t, VECTOR_ROWS) : NULL;
    self->test_count = scan->test_count;
    self->tests = ARENA_ARRAY(worker->arena, TriedTest, scan->test_count);
    for (int i = 0; i < scan->test_count; i++)
        self->tests[i] = (TriedTest){.test = scan->tests[i], .pass_rate = 0.3};
    self->conditions = ARENA_ARRAY(worker->arena, Evaluator *, scan->condition_count);
    for (int i = 0; i < scan->condition_count; i++)
        self->conditions[i] = evaluator_create(worker->arena, scan->conditions[i].term);
    return &self->stream;
}

/* Makes a morsel of each extent that has blocks left. */
static void list_extents(ScanStep *scan)
{
    size_t count = 0, blocks = 0;

    for (uint32_t extent = 0; extent < scan->source.extent_count; extent++) {
        if (scan->blocks[extent])
            scan->extents[count++] = extent;
        blocks += (size_t)__builtin_popcountll(scan->blocks[extent]);
    }
    morsels_init(&scan->morsels, count,
                 (int)LESSER((size_t)scan->step.job->threads, 1 + blocks / (EXTENT_BLOCKS / 2)));
}

static void scan_prepare(Step *step)
{
    ScanStep *scan = (ScanStep *)step;

    for (uint32_t extent = 0; extent < scan->source.extent_count; extent++)
        if (judge_all(scan, extent) == VERDICT_NONE)
            scan->blocks[extent] = 0;
    scan->extents = ARENA_ARRAY(step->job->arena, uint32_t, scan->source.extent_count);
    scan->ahead = (ReadAhead){&scan->source, scan->extents, &scan->morsels};
    list_extents(scan);
}

static bool scan_narrow(Step *step, Column *column, const ValueSet *set, bool required)
{
    ScanStep *scan = (ScanStep *)step;

    if (column->shape.type == VALUE_WIDE)
        return false;
    scan->tests = ARENA_GROW(step->job->arena, ScanTest, scan->tests, scan->test_count, &scan->test_capacity);
    scan->tests[scan->test_count++] = (ScanTest){index_of(scan, column), set, required};
    return required;
}

static Morsels *scan_morsels(Step *step)
{
    return &((ScanStep *)step)->morsels;
}

static const StepMethods scan_methods = {
    .prepare = scan_prepare, .open = scan_open, .narrow = scan_narrow, .morsels = scan_morsels};

static Shape column_shape(const ScanStep *scan, int column)
{
    ColumnView view = scan->source.views[column];
    Shape shape = {.type = view.kind == STORED_BYTES ? VALUE_BYTES : VALUE_INT};
    bool any = false;

    for (uint32_t extent = 0; extent < scan->source.extent_count; extent++) {
        const SegmentSummary *summary = &segment_at(scan, extent, column)->summary;

        shape.nullable |= summary->nulls > 0;
        if (shape.type == VALUE_INT && summary->nulls < summary->rows) {
            IntRange range = segment_range(summary, view);

            shape.low = any ? LESSER(shape.low, range.low) : range.low;
            shape.high = any ? GREATER(shape.high, range.high) : range.high;
            any = true;
        }
    }
    return shape;
}

Step *scan_create(Job *job, ScanSource source)
{
    ScanStep *scan = step_create(job, sizeof *scan, &scan_methods, NULL);

    scan->source = source;
    scan->first_slot = job->column_count;
    for (int column = 0; column < (int)source.column_count; column++)
        column_list_append(job, &scan->step.columns, column_create(job, column_shape(scan, column)));
    scan->blocks = ARENA_ARRAY(job->arena, uint64_t, source.extent_count);
    for (uint32_t extent = 0; extent < source.extent_count; extent++) {
        scan->blocks[extent] = all_blocks(source.extent_rows[extent]);
        scan->blocks_total += block_count(source.extent_rows[extent]);
        scan->step.row_bound += source.extent_rows[extent];
    }
    return &scan->step;
}

Column *scan_add_row_numbers(Step *step, const uint64_t *first_rows, const uint64_t *const *lists)
{
    ScanStep *scan = (ScanStep *)step;
    Column *column = column_create(step->job, (Shape){VALUE_INT, false, 0, INT64_MAX});

    column_list_append(step->job, &step->columns, column);
    scan->row_numbers = column;
    scan->first_rows = first_rows;
    scan->number_lists = lists;
    return column;
}

void scan_add_places(Step *step, Column *place)
{
    column_list_append(step->job, &step->columns, place);
    ((ScanStep *)step)->places = place;
}

Step *scan_at_source(Step *step)
{
    while (step->methods != &scan_methods && step->keeps_source)
        step = step->input;
    return step->methods == &scan_methods ? step : NULL;
}

ColumnList scan_stored_columns(const Step *step)
{
    return (ColumnList){step->columns.items, (int)((const ScanStep *)step)->source.column_count};
}

ColumnView scan_view(const Step *step, const Column *column)
{
    const ScanStep *scan = (const ScanStep *)step;

    return scan->source.views[index_of(scan, column)];
}

const Segment *scan_segment(const Step *step, uint32_t extent, const Column *column)
{
    const ScanStep *scan = (const ScanStep *)step;

    return segment_at(scan, extent, index_of(scan, column));
}

void scan_add_condition(Step *step, Term *term, const Arm *arms, int arm_count)
{
    ScanStep *scan = (ScanStep *)step;
    Condition condition = {term_add_memos(step->job, term), {0}, arms, arm_count, term_clue(term)};

    term_collect_columns(step->job, term, &condition.columns);
    scan->conditions = ARENA_GROW(step->job->arena, Condition, scan->conditions, scan->condition_count,
                                  &scan->condition_capacity);
    scan->conditions[scan->condition_count++] = condition;
}

uint64_t *scan_blocks(Step *scan)
{
    return ((ScanStep *)scan)->blocks;
}

ScanCounts scan_counts(const Step *step)
{
    const ScanStep *scan = (const ScanStep *)step;

    return (ScanCounts){scan->blocks_read, scan->blocks_total};
}

const SegmentSummary *whole_extent_summary(WholeExtent extent, const Column *column, ColumnView *view)
{
    const ScanStep *scan = (const ScanStep *)extent.scan;
    int index = index_of(scan, column);

    if (index < 0)
        return NULL;
    *view = scan->source.views[index];
    return &segment_at(scan, extent.extent, index)->summary;
}

bool whole_extent_place(WholeExtent extent, uint64_t *first_row, uint32_t *rows)
{
    const ScanStep *scan = (const ScanStep *)extent.scan;

    *first_row = scan->first_rows[extent.extent];
    *rows = scan->source.extent_rows[extent.extent];
    return !scan->number_lists[extent.extent];
}

static void offer_extents(Step *step, bool with_dead_rows, bool (*use)(void *context, WholeExtent extent),
                          void *context)
{
    while (step->passes_rows)
        step = step->input;

    ScanStep *scan = (ScanStep *)step;
    if (step->methods != &scan_methods || scan->condition_count > 0)
        return;
    for (uint32_t extent = 0; extent < scan->source.extent_count; extent++) {
        uint32_t rows = scan->source.extent_rows[extent];
        const uint64_t *live = live_rows(scan, extent);

        if ((live && !with_dead_rows) || scan->blocks[extent] != all_blocks(rows) ||
            judge_all(scan, extent) != VERDICT_ALL)
            continue;
        rows = live ? count_extent_bits(live) : rows;
        if (use(context, (WholeExtent){step, extent, rows})) {
            scan->blocks[extent] = 0;
            step->rows += rows;
        }
    }
    list_extents(scan);
}

void scan_offer_summaries(Step *step, bool (*use)(void *context, WholeExtent extent), void *context)
{
    offer_extents(step, false, use, context);
}

void scan_offer_live_rows(Step *step, bool (*use)(void *context, WholeExtent extent), void *context)
{
    offer_extents(step, true, use, context);
}

/* The scan at the start of the step's pipeline, if it has this column and zones that bound it. */
static ScanStep *source_of(Step *step, const Column *column)
{
    ScanStep *scan = (ScanStep *)scan_at_source(step);

    return scan && column->shape.type != VALUE_WIDE && index_of(scan, column) >= 0 ? scan : NULL;
}

typedef struct Preference {
    const ScanStep *scan;
    int column;
    bool descending;
} Preference;

static int compare_extents(const void *a, const void *b, void *argument)
{
    const Preference *preference = argument;
    const SegmentSummary *left =
        &segment_at(preference->scan, *(const uint32_t *)a, preference->column)->summary;
    const SegmentSummary *right =
        &segment_at(preference->scan, *(const uint32_t *)b, preference->column)->summary;

    if (preference->scan->source.views[preference->column].kind == STORED_BYTES)
        return preference->descending ? bytes_compare(summary_zone(right).high, summary_zone(left).high)
                                      : bytes_compare(summary_zone(left).low, summary_zone(right).low);
    if (preference->descending)
        return (left->high < right->high) - (left->high > right->high);
    return (left->low > right->low) - (left->low < right->low);
}

void scan_prefer(Step *step, const Column *column, bool descending)
{
    ScanStep *scan = source_of(step, column);

    if (scan && scan->extents)
        qsort_r(scan->extents, scan->morsels.count, sizeof(uint32_t), compare_extents,
                &(Preference){scan, index_of(scan, column), descending});
}

void scan_stream_watch(Stream *stream, const Column *column, const ValueSet *set)
{
    const ScanStep *scan = source_of(stream->step, column);

    if (!scan)
        return;
    while (stream->step != &scan->step)
        stream = stream->input;
    ((ScanStream *)stream)->watched = (ScanTest){index_of(scan, column), set, false};
}
