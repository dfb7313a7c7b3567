/*
 * aggregate.c
 *    Each worker groups into a table of its own.  The step's morsels are then the tables' partitions, each
 *    merged by the worker that gives its groups.
 *
 * A DISTINCT aggregate's rows go first to an inner step, which groups by the keys and the distinct column.
 * Its groups are then this step's input, for the aggregates with that column alone.
 *
 * A table that outgrows the step's share of memory is written out, or, if the host holds its states, closed
 * to new groups.
 */
#include "engine/hash.h"
#include "engine/runtime/pool.h"
#include "engine/step/aggregate_state.h"
#include "engine/step/group_keys.h"
#include "engine/step/group_overflow.h"
#include "engine/step/group_spill.h"

#define GROUPS_FOR_A_WORKER 8192
#define LEAST_SPILLED_GROUPS 16
#define LEAST_SALTED_ROWS 4096

typedef struct Grouper {
    GroupTable *table;
    GroupFinder *finder;
    Arena *finder_arena;
    Arena *spill_lists;
    Group only_group; /* without keys */
} Grouper;

typedef struct AggregateStep {
    Step step;
    ColumnList key_columns;
    Aggregate *aggregates;
    int count, capacity;

    GroupKeys keys;
    GroupLayout layout;
    Grouper *groupers;  /* for each worker */
    Arena *input_arena; /* what is needed only while rows arrive */

    struct AggregateStep **inner;
    ColumnList distinct_args; /* one for each inner step */
    const Column *current_distinct_arg;
    int current_source; /* 0 for the input, then each inner step */

    GroupSpill spill;
    Overflow *overflow;
    bool is_later_phase; /* its rows come from the overflow */

    Morsels morsels;
} AggregateStep;

typedef struct AggregateStream {
    Stream stream;
    Arena *partition_arena;
    GroupReader reader;
    Group *groups;
    size_t count, given;
    VectorBuffer *buffers;
    Arena *strings;
} AggregateStream;

static Grouper *grouper_for(AggregateStep *self, int worker)
{
    Grouper *grouper = &self->groupers[worker];

    if (!grouper->table) {
        grouper->table = group_table_create(self->step.arena, self->layout);
        if (self->keys.count > 0) {
            grouper->finder_arena = arena_create_child(self->input_arena);
            grouper->finder = group_finder_create(grouper->finder_arena, &self->keys, grouper->table,
                                                  self->step.input->row_bound);
        } else {
            group_table_find(grouper->table, &(Group){&(uint64_t){0}}, 1, &grouper->only_group);
        }
    }
    return grouper;
}

/* Updates one aggregate, or unless `alone` several that only add, and returns how many. */
static int update_from(const AggregateStep *self, const Aggregate *first, const Grouper *grouper,
                       const Group *groups, const Vector *batch, uint32_t count, bool alone)
{
    const Aggregate *end = first;

    while (end < self->aggregates + self->count && end->distinct == first->distinct &&
           aggregate_only_adds(end))
        end++;
    if (end > first && alone)
        end = first + 1;
    if (end > first)
        aggregates_add(first, (int)(end - first), groups, batch, count);
    else
        aggregate_update(first, groups, batch, count, grouper->table->arena);
    return (int)GREATER(end - first, 1);
}

static void add_inputs(Job *job, const Aggregate *aggregate, ColumnList *inputs)
{
    if (aggregate->arg)
        column_list_add(job, inputs, aggregate->arg);
    if (aggregate->distinct)
        column_list_add(job, inputs, aggregate->distinct);
    if (aggregate->host)
        column_list_add_all(job, inputs, &aggregate->host->args);
}

/* Adds what the aggregates with this distinct column, or with none, read. */
static void add_inputs_for(const AggregateStep *self, const Column *distinct, ColumnList *inputs)
{
    for (int i = 0; i < self->count; i++)
        if (self->aggregates[i].distinct == distinct)
            add_inputs(self->step.job, &self->aggregates[i], inputs);
}

static void write_table(void *argument, size_t index, int worker)
{
    AggregateStep *self = argument;
    Grouper *grouper = &self->groupers[index];

    if (!grouper->table)
        return;
    if (!grouper->spill_lists)
        grouper->spill_lists = arena_create_child(self->step.arena);
    group_spill_write(&self->spill, grouper->table, grouper->spill_lists);
    arena_destroy(grouper->table->arena);
    arena_destroy(grouper->finder_arena);
    grouper->table = NULL;
}

static void close_table(AggregateStep *self, GroupTable *table)
{
    Job *job = self->step.job;

    table->stranger = ARENA_NEW(table->arena, uint64_t);
    if (self->overflow)
        return;

    ColumnList *sources = ARENA_ZEROS(job->arena, ColumnList, self->distinct_args.count + 1);
    for (int i = 0; i <= self->distinct_args.count; i++) {
        column_list_add_all(job, &sources[i], &self->key_columns);
        add_inputs_for(self, i > 0 ? self->distinct_args.items[i - 1] : NULL, &sources[i]);
    }
    self->overflow = overflow_create(&self->step, &self->keys, sources, self->distinct_args.count + 1);
}

static void watch_host_states(void *argument)
{
    AggregateStep *self = argument;
    GroupTable *table = self->groupers[0].table;
    size_t bytes = 0;

    for (int i = 0; i < self->count; i++)
        if (self->aggregates[i].host && self->aggregates[i].host->held)
            bytes += self->aggregates[i].host->held(self->aggregates[i].host);
    arena_charge(table->arena, bytes);
    if (step_is_full(&self->step, arena_held(self->step.arena)) && self->keys.count > 0 && !table->stranger)
        close_table(self, table);
}

/* Of the workers, only those with a fair part of the memory write their tables. */
static void stay_within_share(AggregateStep *self, int worker)
{
    const GroupTable *table = self->groupers[worker].table;
    size_t held = arena_held(self->step.arena);

    if (!self->layout.can_merge)
        pool_call_host(watch_host_states, self);
    else if (step_is_full(&self->step, held) && table->rows >= LEAST_SPILLED_GROUPS &&
             arena_held(table->arena) >=
                 LESSER(held, step_share(&self->step)) / (size_t)self->step.job->threads / 2)
        write_table(self, (size_t)worker, worker);
}

/* Then the inner steps bring every group, and the input's own rows need not look for theirs. */
static bool has_only_distinct_aggregates(const AggregateStep *self)
{
    for (int i = 0; i < self->count; i++)
        if (!self->aggregates[i].distinct)
            return false;
    return self->count > 0;
}

static void consume(void *context, int worker, Stream *stream, uint32_t count)
{
    AggregateStep *self = context;
    const Grouper *grouper = grouper_for(self, worker);
    Vector *batch = stream->worker->batch;
    Group groups[VECTOR_ROWS];
    LongRuns runs = {!grouper->finder, {0, (uint16_t)count}, {grouper->only_group}};

    for (int i = 0; self->current_source == 0 && !self->is_later_phase && i < self->distinct_args.count; i++)
        consume(self->inner[i], worker, stream, count);
    if (self->current_source == 0 && has_only_distinct_aggregates(self))
        return;
    if (grouper->finder && !grouper->table->stranger)
        group_finder_find_runs(grouper->finder, batch, count, &runs);

    bool listed = runs.count == 0;
    if (listed)
        group_finder_find(grouper->finder, batch, count, groups);
    if (grouper->table->stranger)
        count = overflow_divert(self->overflow, self->current_source, batch, groups, grouper->table->stranger,
                                count);
    for (const Aggregate *aggregate = self->aggregates; aggregate < self->aggregates + self->count;) {
        if (aggregate->distinct != self->current_distinct_arg ||
            (runs.count > 0 && aggregate_update_runs(aggregate, &runs, batch))) {
            aggregate++;
            continue;
        }
        for (uint32_t run = 0; !listed && run < runs.count; run++)
            for (uint32_t row = runs.starts[run]; row < runs.starts[run + 1]; row++)
                groups[row] = runs.groups[run];
        listed = true;
        aggregate += update_from(self, aggregate, grouper, groups, batch, count, runs.count > 0);
    }
    stay_within_share(self, worker);
}

static bool use_summary(void *context, WholeExtent extent)
{
    AggregateStep *self = context;

    for (int i = 0; i < self->count; i++)
        if (!aggregate_update_from_summary(&self->aggregates[i], NULL, extent))
            return false;
    for (int i = 0; i < self->count; i++)
        aggregate_update_from_summary(&self->aggregates[i], grouper_for(self, 0)->only_group, extent);
    return true;
}

static Column *append_aggregate(AggregateStep *self, Aggregate aggregate)
{
    Job *job = self->step.job;

    self->aggregates = ARENA_GROW(job->arena, Aggregate, self->aggregates, self->count, &self->capacity);
    self->aggregates[self->count++] = aggregate;
    if (aggregate.result)
        column_list_append(job, &self->step.columns, aggregate.result);
    return aggregate.result;
}

static Aggregate count_of(Column *arg, Column *distinct)
{
    return (Aggregate){
        .kind = AGGREGATE_COUNT, .arg = arg && arg->shape.nullable ? arg : NULL, .distinct = distinct};
}

static const Aggregate *find_aggregate(const AggregateStep *self, Aggregate wanted)
{
    for (const Aggregate *other = self->aggregates; other < self->aggregates + self->count; other++)
        if (!other->host && other->kind == wanted.kind && other->arg == wanted.arg &&
            other->distinct == wanted.distinct)
            return other;
    return NULL;
}

/* The input's joins are built by now, so its bound on rows may prove that a sum needs only one word. */
static ValueType state_type_of(const Aggregate *aggregate, double rows)
{
    if (!aggregate->host && aggregate->kind == AGGREGATE_SUM && aggregate->arg->shape.type == VALUE_INT &&
        (double)shape_magnitude(aggregate->arg->shape) * rows < 0x1.fp62)
        return VALUE_INT;
    return aggregate->result ? aggregate->result->shape.type : VALUE_INT;
}

/* Those that only add come first, so that they can be updated together. */
static void place_aggregates(AggregateStep *self)
{
    int adding = 0;

    for (int i = 0; i < self->count; i++) {
        Aggregate aggregate = self->aggregates[i];

        aggregate.state_type = state_type_of(&aggregate, self->step.input->row_bound);
        self->aggregates[i] = aggregate;
        if (aggregate_only_adds(&aggregate)) {
            self->aggregates[i] = self->aggregates[adding];
            self->aggregates[adding++] = aggregate;
        }
        if (aggregate_needs_count(&aggregate) &&
            !find_aggregate(self, count_of(aggregate.arg, aggregate.distinct)))
            append_aggregate(self, count_of(aggregate.arg, aggregate.distinct));
    }

    uint64_t *new_states =
        ARENA_ZEROS(self->step.job->arena, uint64_t, self->layout.key_words + self->count * AGGREGATE_WORDS);
    self->layout.new_states = new_states;
    self->layout.row_words = self->layout.key_words;
    self->layout.can_merge = true;
    for (Aggregate *aggregate = self->aggregates; aggregate < self->aggregates + self->count; aggregate++) {
        aggregate_place(aggregate, &self->layout, new_states);
        self->layout.can_merge &= !aggregate->host;
    }
    for (Aggregate *aggregate = self->aggregates; aggregate < self->aggregates + self->count; aggregate++)
        if (aggregate_needs_count(aggregate))
            aggregate->seen_word = find_aggregate(self, count_of(aggregate->arg, aggregate->distinct))->word;
}

static size_t merge_rows(const void *step, Group *rows, size_t count, Arena *arena);

static void describe_spill(AggregateStep *self, SpillFile *file)
{
    GroupSpill *spill = &self->spill;

    *spill = (GroupSpill){file, &self->layout, ARENA_ARRAY(self->step.job->arena, int, self->count),
                          0,    merge_rows,    self};
    for (int i = 0; i < self->count; i++)
        if (self->aggregates[i].state_type == VALUE_BYTES)
            spill->string_words[spill->string_count++] = self->aggregates[i].word;
}

/*
 * Groups come out in the order of their hashes.  Grouped again by the same hash, as a node's are on the
 * controller, they would crowd one stretch of the slots at a time.  A later step has other rows or more steps
 * beneath it.
 */
static uint64_t salt_for(const Step *input)
{
    uint64_t salt = (uint64_t)LESSER(input->row_bound, 1e18);

    if (salt < LEAST_SALTED_ROWS)
        return 0;
    for (; input; input = input->input)
        salt = hash_int(salt);
    return salt;
}

static void begin_input(AggregateStep *self, SpillFile *file)
{
    Job *job = self->step.job;

    self->keys = group_keys_place(job->arena, &self->key_columns, &self->layout);
    self->layout.salt = salt_for(self->step.input);
    place_aggregates(self);
    describe_spill(self, file);
    step_arena(&self->step);
    self->groupers = ARENA_ZEROS(job->arena, Grouper, job->threads);
    self->input_arena = arena_create_child(job->arena);
}

static void end_input(AggregateStep *self)
{
    int threads = self->step.job->threads;
    size_t groups = 0;

    if (self->spill.flushes) {
        pool_for(threads, (size_t)threads, write_table, self);
        groups = (size_t)threads * GROUPS_FOR_A_WORKER;
    }
    if (self->overflow)
        overflow_flush(self->overflow);
    for (int worker = 0; worker < threads; worker++) {
        if (self->groupers[worker].table) {
            groups += self->groupers[worker].table->rows;
            arena_destroy(self->groupers[worker].table->slot_arena);
        }
    }
    arena_destroy(self->input_arena);
    if (groups < GROUPS_FOR_A_WORKER)
        morsels_init(&self->morsels, 1, 1);
    else
        morsels_init(&self->morsels, PARTITIONS,
                     (int)LESSER((size_t)threads, 1 + groups / GROUPS_FOR_A_WORKER));
}

/* Has the inner step give the other columns that its aggregates read, from any row of each group. */
static void carry_inputs(const AggregateStep *self, AggregateStep *inner, const Column *distinct)
{
    Job *job = self->step.job;
    ColumnList inputs = {0};

    add_inputs_for(self, distinct, &inputs);
    inputs = column_list_select(job, &inputs, &inner->key_columns, false);
    for (int i = 0; i < inputs.count; i++)
        append_aggregate(
            inner, (Aggregate){.kind = AGGREGATE_ANY, .arg = inputs.items[i], .result = inputs.items[i]});
}

static void begin_inner_steps(AggregateStep *self)
{
    Job *job = self->step.job;

    self->inner = ARENA_ARRAY(job->arena, AggregateStep *, self->distinct_args.count);
    for (int i = 0; i < self->distinct_args.count; i++) {
        ColumnList keys = {0};

        column_list_add_all(job, &keys, &self->key_columns);
        column_list_add(job, &keys, self->distinct_args.items[i]);
        self->inner[i] = (AggregateStep *)aggregate_create(job, self->step.input, keys);
        carry_inputs(self, self->inner[i], self->distinct_args.items[i]);
        self->inner[i]->step.outputs = self->inner[i]->step.columns;
        begin_input(self->inner[i], &self->step.file);
    }
}

static void consume_source(AggregateStep *self, int source, Step *rows, int workers)
{
    self->current_source = source;
    self->current_distinct_arg = source > 0 ? self->distinct_args.items[source - 1] : NULL;
    step_drain(rows, workers, consume, self);
}

static void aggregate_prepare(Step *step)
{
    AggregateStep *self = (AggregateStep *)step;
    Job *job = step->job;
    ColumnList needed = {0};
    int workers = job->threads, kept = 0;

    column_list_add_all(job, &needed, &self->key_columns);
    for (int i = 0; i < self->count; i++) {
        Aggregate aggregate = self->aggregates[i];

        if (!column_list_has(&step->outputs, aggregate.result))
            continue;
        self->aggregates[kept++] = aggregate;
        add_inputs(job, &aggregate, &needed);
        if (aggregate.distinct)
            column_list_add(job, &self->distinct_args, aggregate.distinct);
        if (aggregate.host)
            workers = 1;
    }
    self->count = kept;
    step_prepare(step->input, &needed);

    begin_input(self, &step->file);
    begin_inner_steps(self);
    if (self->keys.count == 0) {
        grouper_for(self, 0);
        scan_offer_summaries(step->input, use_summary, self);
    }
    consume_source(self, 0, step->input, workers);
    for (int i = 0; i < self->distinct_args.count; i++)
        end_input(self->inner[i]);
    for (int i = 0; i < self->distinct_args.count; i++)
        consume_source(self, i + 1, &self->inner[i]->step, workers);
    end_input(self);
}

static void forget_host_states(void *argument)
{
    const AggregateStep *self = argument;

    for (int i = 0; i < self->count; i++)
        if (self->aggregates[i].host && self->aggregates[i].host->forget)
            self->aggregates[i].host->forget(self->aggregates[i].host);
}

static void aggregate_release(Step *step)
{
    pool_call_host(forget_host_states, step);
}

static bool aggregate_advance(Step *step)
{
    AggregateStep *self = (AggregateStep *)step;

    if (!self->overflow || !overflow_advance(self->overflow))
        return false;
    aggregate_release(step);
    arena_destroy(self->groupers[0].table->arena);
    self->groupers[0].table = NULL;
    self->input_arena = arena_create_child(step->job->arena);
    self->is_later_phase = true;
    for (int source = 0; source <= self->distinct_args.count; source++)
        consume_source(self, source, overflow_rows(self->overflow, source), 1);
    end_input(self);
    return true;
}

/* Merges each of some rows into an earlier one with its key, and moves the others to the front. */
static size_t merge_rows(const void *step, Group *rows, size_t count, Arena *arena)
{
    const AggregateStep *self = step;
    GroupTable *table = group_table_create_merging(arena, self->layout, count, self->morsels.count > 1);
    Group found[VECTOR_ROWS], repeats[VECTOR_ROWS];
    size_t kept = 0;

    for (size_t done = 0; done < count; done += VECTOR_ROWS) {
        uint32_t batch = (uint32_t)LESSER(VECTOR_ROWS, count - done), repeat_count = 0;

        pool_checkpoint();
        group_table_find(table, rows + done, batch, found);
        for (uint32_t i = 0; i < batch; i++) {
            Group row = rows[done + i], group = found[i];

            rows[kept] = repeats[repeat_count] = row;
            found[repeat_count] = group;
            kept += group == row;
            repeat_count += group != row;
        }
        for (int i = 0; i < self->count; i++)
            aggregate_merge(&self->aggregates[i], found, repeats, repeat_count, arena);
    }
    return kept;
}

/* Lists the rows of some partitions in every worker's table, or with NULL only counts them.  Keys repeat only
 * if `tables` is over 1. */
static size_t list_rows(const AggregateStep *self, size_t first, size_t end, Group *rows, int *tables)
{
    size_t count = 0;

    *tables = 0;
    for (int worker = 0; worker < self->step.job->threads; worker++) {
        const GroupTable *table = self->groupers[worker].table;
        size_t before = count;

        for (size_t partition = first; table && partition < end; partition++) {
            for (GroupRun *run = table->partitions[partition]; run; count += run->count, run = run->next)
                for (uint32_t i = 0; rows && i < run->count; i++)
                    rows[count + i] = run->rows + (size_t)i * (size_t)self->layout.row_words;
        }
        *tables += count > before ? 1 + table->has_repeats : 0;
    }
    return count;
}

static void begin_morsel(AggregateStream *self)
{
    const AggregateStep *step = (AggregateStep *)self->stream.step;
    size_t partitions = PARTITIONS / step->morsels.count, first = self->stream.worker->morsel * partitions;
    int tables;

    arena_reset(self->partition_arena);
    self->count = list_rows(step, first, first + partitions, NULL, &tables);
    self->groups = ARENA_ARRAY(self->partition_arena, Group, self->count);
    list_rows(step, first, first + partitions, self->groups, &tables);
    if (tables > 1)
        self->count = merge_rows(step, self->groups, self->count, self->partition_arena);
}

/* Lists the next groups, which may be none.  False when no morsel is left. */
static bool list_groups(AggregateStream *self)
{
    AggregateStep *step = (AggregateStep *)self->stream.step;

    self->given = self->count = 0;
    if (self->reader.level)
        self->count =
            group_reader_next(&self->reader, step_share(&step->step) / (size_t)step->morsels.workers,
                              self->partition_arena, &self->groups);
    else if (!morsels_claim(&step->morsels, self->stream.worker))
        return false;
    else if (step->spill.flushes)
        group_reader_begin(&self->reader, (int)self->stream.worker->morsel);
    else
        begin_morsel(self);
    return true;
}

static uint32_t aggregate_next(Stream *stream)
{
    AggregateStream *self = (AggregateStream *)stream;
    AggregateStep *step = (AggregateStep *)stream->step;
    Vector *batch = stream->worker->batch;
    VectorBuffer *buffer = self->buffers;

    while (self->given == self->count)
        if (!list_groups(self))
            return 0;

    const Group *groups = self->groups + self->given;
    uint32_t count = (uint32_t)LESSER(VECTOR_ROWS, self->count - self->given);

    self->given += count;
    arena_reset(self->strings);
    for (const KeyPlace *key = step->keys.places; key < step->keys.places + step->keys.count; key++)
        batch[key->column->slot] = group_key_vector(key, groups, count, buffer++);
    for (const Aggregate *aggregate = step->aggregates; aggregate < step->aggregates + step->count;
         aggregate++)
        if (aggregate->result)
            batch[aggregate->result->slot] =
                aggregate_finish(aggregate, groups, count, buffer++, self->strings);
    return count;
}

static Stream *aggregate_open(Step *step, Worker *worker)
{
    const AggregateStep *aggregate = (AggregateStep *)step;
    AggregateStream *self = stream_create(step, worker, sizeof *self, aggregate_next, false);

    self->partition_arena = arena_create_child(worker->arena);
    self->reader = (GroupReader){&aggregate->spill, arena_create_child(worker->arena)};
    self->strings = arena_create_child(worker->arena);
    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, aggregate->keys.count + aggregate->count);
    return &self->stream;
}

static Morsels *aggregate_morsels(Step *step)
{
    return &((AggregateStep *)step)->morsels;
}

Step *aggregate_create(Job *job, Step *input, ColumnList keys)
{
    static const StepMethods methods = {aggregate_prepare, aggregate_open,    step_narrow_input,
                                        aggregate_morsels, aggregate_advance, aggregate_release};
    AggregateStep *self = step_create(job, sizeof *self, &methods, input);

    self->step.columns.count = 0;
    column_list_add_all(job, &self->key_columns, &keys);
    column_list_add_all(job, &self->step.columns, &keys);
    if (keys.count == 0)
        self->step.row_bound = 1;
    return &self->step;
}

static bool bound_sum(Shape *shape, int64_t rows)
{
    if (shape_magnitude(*shape) > any_shape(VALUE_WIDE).high / GREATER(rows, 1))
        return false;
    shape->low = LESSER(shape->low, 0) * rows;
    shape->high = GREATER(shape->high, 0) * rows;
    shape->type = shape->type == VALUE_INT && shape_magnitude(*shape) <= INT64_MAX ? VALUE_INT : VALUE_WIDE;
    return true;
}

bool aggregate_shape(AggregateKind kind, const Column *arg, int64_t rows, bool may_be_empty, Shape *shape)
{
    *shape = int_shape(0, rows, false);
    if (kind == AGGREGATE_COUNT || !arg)
        return true;
    *shape = kind == AGGREGATE_SUM_DOUBLE || kind == AGGREGATE_SUM_SINGLE || kind >= AGGREGATE_BIT_AND
                 ? any_shape(VALUE_INT)
                 : arg->shape;
    shape->nullable = arg->shape.nullable || may_be_empty;
    return kind != AGGREGATE_SUM || bound_sum(shape, rows);
}

static Column *add_for_rows(Step *step, AggregateKind kind, Column *arg, Column *distinct, int64_t rows)
{
    AggregateStep *self = (AggregateStep *)step;
    Aggregate aggregate = {.kind = kind, .arg = arg, .distinct = distinct};
    const Aggregate *same = find_aggregate(self, aggregate);
    Shape result;

    if (same)
        return same->result;
    if (!aggregate_shape(kind, arg, rows, self->key_columns.count == 0, &result))
        return NULL;
    aggregate.result = column_create(step->job, result);
    return append_aggregate(self, aggregate);
}

Column *aggregate_add(Step *step, AggregateKind kind, Column *arg, Column *distinct)
{
    return add_for_rows(step, kind, arg, distinct, (int64_t)step->input->row_bound);
}

Column *aggregate_add_bounded_sum(Step *step, Column *arg)
{
    return add_for_rows(step, AGGREGATE_SUM, arg, NULL, 1);
}

Column *aggregate_add_fold(Step *step, const Fold *fold, Column *arg, Column *distinct)
{
    Column *result = column_create(step->job, any_shape(VALUE_BYTES));

    return append_aggregate(
        (AggregateStep *)step,
        (Aggregate){
            .kind = AGGREGATE_FOLD, .fold = fold, .arg = arg, .distinct = distinct, .result = result});
}

Column *aggregate_add_host(Step *step, const HostAggregate *host, Column *distinct, Shape result)
{
    result.nullable = true;
    return append_aggregate(
        (AggregateStep *)step,
        (Aggregate){.host = host, .distinct = distinct, .result = column_create(step->job, result)});
}
