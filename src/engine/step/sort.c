/*
 * sort.c
 *    Collects rows and orders them.  For a top-N, each worker now and then cuts its rows down to the best
 *    N.  The worst of those is its cutoff: later rows that sort after it are dropped, by the scan's zone
 *    maps where they can be.
 *
 * A worker whose rows outgrow its part of the memory sorts them and writes them out as a run.  If any does,
 * all rows end up in runs, which are merged as they are asked for.
 */
#include "engine/runtime/pool.h"
#include "engine/step/late_columns.h"
#include "engine/step/run_merge.h"
#include "engine/step/scan.h"
#include "engine/step/sort.h"
#include "engine/term/ranges.h"

#define SPARE_ROWS 1024

/* In multiples of a top-N's rows: how many give its first cutoff, and how many are worth reading columns
 * late. */
#define FIRST_CUTOFF_FACTOR 8
#define LATE_FACTOR 16

/* To sort its rows takes a table as large as the collector, and this much more for each. */
#define SORT_BYTES_A_ROW 40

/* A row's values for the leading keys that need no host. */
typedef struct CutoffValue {
    bool is_null;
    Wide number;
    Bytes bytes;
} CutoffValue;

typedef struct Gatherer {
    Arena *arena;
    Collector *collector;
    size_t need; /* to sort what it has collected */
    Spool *runs;
    int run_count, run_capacity;
    Arena *cutoff_arena;
    VectorBuffer *buffers;
    CutoffValue *cutoff;
    ValueSet first_key_set;
    IntRange first_key_range;
    ByteRange first_key_bytes;
} Gatherer;

typedef struct SortStep {
    Step step;
    const OrderKey *keys;
    int key_count;
    int cutoff_keys;
    uint64_t wanted;
    ColumnList given; /* the outputs, but for the late ones */
    ColumnList kept;
    Column *place; /* for a top-N that gives one batch at most */
    LateColumns *late;
    Gatherer **gatherers;
    atomic_size_t need;
    SpoolFormat *format;

    Table *table;
    uint32_t *order;
    RunMerge *merge; /* instead of those two */
    Morsels whole;
} SortStep;

typedef struct SortStream {
    Stream stream;
    uint32_t given;
    VectorBuffer *buffers;
} SortStream;

static void set_cutoff(const SortStep *self, Gatherer *gatherer, const Table *table, uint32_t row)
{
    Arena *arena = gatherer->cutoff_arena;

    arena_reset(arena);
    gatherer->cutoff = ARENA_ZEROS(arena, CutoffValue, self->cutoff_keys);
    for (int i = 0; i < self->cutoff_keys; i++) {
        const TableColumn *column = table_column(table, self->keys[i].column);
        Vector value = table_fetch(column, &row, 1, gatherer->buffers);

        gatherer->cutoff[i].is_null = vector_is_null(&value, 0);
        if (column->type == VALUE_BYTES)
            gatherer->cutoff[i].bytes = arena_copy_bytes(arena, vector_bytes(&value, 0));
        else
            gatherer->cutoff[i].number = vector_wide(&value, column->type, 0);
    }
}

static void tell_scan(const SortStep *self, Gatherer *gatherer, Stream *stream)
{
    const OrderKey *key = &self->keys[0];
    const CutoffValue *cutoff = &gatherer->cutoff[0];
    int64_t bound = (int64_t)cutoff->number;

    if (key->host || (cutoff->is_null && !key->nulls_first))
        return;
    gatherer->first_key_set = (ValueSet){.nulls_pass = key->nulls_first, .range_count = !cutoff->is_null};
    if (key->column->shape.type == VALUE_BYTES) {
        gatherer->first_key_bytes =
            key->descending
                ? (ByteRange){.low = cutoff->bytes, .unbounded = true}
                : (ByteRange){EMPTY_BYTES, byte_range_of(gatherer->cutoff_arena, cutoff->bytes).high};
        gatherer->first_key_set.byte_ranges = &gatherer->first_key_bytes;
    } else {
        gatherer->first_key_range =
            key->descending ? (IntRange){bound, INT64_MAX} : (IntRange){INT64_MIN, bound};
        gatherer->first_key_set.ranges = &gatherer->first_key_range;
    }
    scan_stream_watch(stream, key->column, &gatherer->first_key_set);
}

/* Sorts the worker's rows, and moves the wanted ones to a run, or else to a new collector. */
static void keep_best_rows(const SortStep *self, Gatherer *gatherer, Stream *stream, Spool *run)
{
    Collector *all = gatherer->collector;
    Table *table = table_freeze(all->strings, &self->kept, &all, 1, 1, false);
    uint32_t *order = table_order(table, self->keys, self->key_count, all->strings);
    Vector *batch = ARENA_ARRAY(all->strings, Vector, self->step.job->column_count);
    SpoolWriter *writer = run ? spool_writer_create(self->format, gatherer->arena) : NULL;
    uint64_t kept = LESSER(self->wanted, table->rows);

    if (!gatherer->buffers)
        gatherer->buffers = ARENA_ARRAY(gatherer->arena, VectorBuffer, self->kept.count);
    gatherer->collector = collector_create(self->step.arena, &self->kept);
    for (uint64_t done = 0; done < kept; done += VECTOR_ROWS) {
        uint32_t count = (uint32_t)LESSER(VECTOR_ROWS, kept - done);

        pool_checkpoint();
        table_fetch_batch(table, &self->kept, order + done, count, batch, gatherer->buffers);
        if (writer)
            spool_write(writer, run, batch, NULL, count);
        else
            collector_add(gatherer->collector, batch, count);
    }
    if (self->cutoff_keys > 0 && kept == self->wanted && stream) {
        set_cutoff(self, gatherer, table, order[kept - 1]);
        tell_scan(self, gatherer, stream);
    }
    if (writer)
        spool_writer_destroy(writer);
    collector_destroy(all);
}

static void write_run(const SortStep *self, Gatherer *gatherer, Stream *stream)
{
    gatherer->runs =
        ARENA_GROW(gatherer->arena, Spool, gatherer->runs, gatherer->run_count, &gatherer->run_capacity);
    gatherer->runs[gatherer->run_count] = (Spool){0};
    keep_best_rows(self, gatherer, stream, &gatherer->runs[gatherer->run_count++]);
}

/* Returns what all the workers need together. */
static size_t count_need(SortStep *self, Gatherer *gatherer)
{
    size_t before = gatherer->need;

    gatherer->need =
        2 * arena_held(gatherer->collector->strings) + gatherer->collector->rows * SORT_BYTES_A_ROW;
    return atomic_fetch_add(&self->need, gatherer->need - before) + gatherer->need - before;
}

static bool must_write_run(SortStep *self, Gatherer *gatherer)
{
    size_t need = count_need(self, gatherer), threads = (size_t)self->step.job->threads;

    if (gatherer->collector->rows > INT32_MAX / threads)
        return true;
    return step_is_full(&self->step, need) && gatherer->need >= need / threads / 2;
}

/* Negative if the row's key sorts before the cutoff's. */
static ALWAYS_INLINE int compare_to_cutoff(const OrderKey *key, ValueType type, const Vector *values,
                                           uint32_t row, const CutoffValue *cutoff)
{
    bool is_null = vector_is_null(values, row);
    int order;

    if (UNLIKELY(is_null || cutoff->is_null))
        return key->nulls_first ? cutoff->is_null - is_null : is_null - cutoff->is_null;
    if (type == VALUE_BYTES)
        order = key->host ? key->host->compare(key->host, vector_bytes(values, row), cutoff->bytes)
                          : bytes_compare(vector_bytes(values, row), cutoff->bytes);
    else
        order = (vector_wide(values, type, row) > cutoff->number) -
                (vector_wide(values, type, row) < cutoff->number);
    return key->descending ? -order : order;
}

/* Lists the rows that may sort before the cutoff.  Each key settles some, and leaves ties to the next. */
static uint32_t rows_before_cutoff(const SortStep *self, const Gatherer *gatherer, const Vector *batch,
                                   uint32_t count, uint16_t *rows)
{
    uint16_t tied[VECTOR_ROWS];
    uint32_t before = 0;

    for (uint32_t row = 0; row < count; row++)
        tied[row] = (uint16_t)row;
    for (int k = 0; k < self->cutoff_keys && count > 0; k++) {
        const OrderKey key = self->keys[k];
        const Vector values = batch[key.column->slot];
        const CutoffValue cutoff = gatherer->cutoff[k];
        ValueType type = key.column->shape.type;
        uint32_t ties = 0;

        for (uint32_t i = 0; i < count; i++) {
            uint16_t row = tied[i];
            int order = compare_to_cutoff(&key, type, &values, row, &cutoff);

            rows[before] = tied[ties] = row;
            before += order < 0;
            ties += order == 0;
        }
        count = ties;
    }
    if (self->cutoff_keys == self->key_count)
        return before;
    memcpy(rows + before, tied, count * sizeof(uint16_t));
    return before + count;
}

static void gather(void *context, int worker, Stream *stream, uint32_t count)
{
    SortStep *self = context;
    Gatherer *gatherer = self->gatherers[worker];
    uint16_t rows[VECTOR_ROWS + 1];

    if (!gatherer) {
        Arena *arena = arena_create_child(self->step.arena);

        gatherer = self->gatherers[worker] = ARENA_NEW(arena, Gatherer);
        gatherer->arena = arena;
        gatherer->cutoff_arena = arena_create_child(arena);
        gatherer->collector = collector_create(self->step.arena, &self->kept);
    }
    if (!gatherer->cutoff && self->cutoff_keys > 0 && self->wanted > 0 &&
        count / FIRST_CUTOFF_FACTOR / 2 >= self->wanted) {
        uint32_t first = (uint32_t)self->wanted * FIRST_CUTOFF_FACTOR;

        collector_add(gatherer->collector, stream->worker->batch, first);
        keep_best_rows(self, gatherer, stream, NULL);
        batch_skip(stream->worker->batch, &self->kept, first);
        count -= first;
    }
    if (gatherer->cutoff) {
        count = rows_before_cutoff(self, gatherer, stream->worker->batch, count, rows);
        if (count == 0)
            return;
        batch_take(stream->worker->batch, &self->kept, rows, count, gatherer->buffers);
    }
    collector_add(gatherer->collector, stream->worker->batch, count);

    /* The sooner a cutoff tightens, the more blocks the scan is spared. */
    if (gatherer->collector->rows / 2 >= self->wanted &&
        (self->cutoff_keys > 0 || gatherer->collector->rows >= SPARE_ROWS))
        keep_best_rows(self, gatherer, stream, NULL);
    if (must_write_run(self, gatherer)) {
        write_run(self, gatherer, stream);
        count_need(self, gatherer);
    }
}

static void write_last_run(void *argument, size_t index, int worker)
{
    const SortStep *self = argument;

    if (self->gatherers[index] && self->gatherers[index]->collector->rows > 0)
        write_run(self, self->gatherers[index], NULL);
}

static void merge_runs(SortStep *self)
{
    int threads = self->step.job->threads, count = 0, capacity = 0;
    Spool *runs = NULL;

    pool_for(threads, (size_t)threads, write_last_run, self);
    for (int worker = 0; worker < threads; worker++) {
        for (int i = 0; self->gatherers[worker] && i < self->gatherers[worker]->run_count; i++) {
            runs = ARENA_GROW(self->step.arena, Spool, runs, count, &capacity);
            runs[count++] = self->gatherers[worker]->runs[i];
        }
    }
    self->merge =
        run_merge_create(&self->step, self->format, self->keys, self->key_count, runs, count, self->wanted);
}

static void choose_columns(SortStep *self)
{
    Job *job = self->step.job;
    ColumnList keys = {0};

    for (int i = 0; i < self->key_count; i++)
        column_list_add(job, &keys, self->keys[i].column);
    self->given = column_list_select(job, &self->step.outputs, &keys, false);
    if (self->place)
        self->late = late_columns_plan(self->step.input, &self->given, self->place);

    ColumnList given_keys = column_list_select(job, &self->step.outputs, &keys, true);
    column_list_add_all(job, &self->given, &given_keys);
    column_list_add_all(job, &self->kept, &self->given);
    column_list_add_all(job, &self->kept, &keys);
}

static void sort_prepare(Step *step)
{
    SortStep *self = (SortStep *)step;
    Job *job = step->job;
    Collector **collectors = ARENA_ZEROS(job->arena, Collector *, job->threads);

    choose_columns(self);
    step_prepare(step->input, &self->kept);
    if (self->wanted != UINT64_MAX && self->cutoff_keys > 0 && !self->keys[0].host)
        scan_prefer(step->input, self->keys[0].column, self->keys[0].descending);

    self->gatherers = ARENA_ZEROS(job->arena, Gatherer *, job->threads);
    self->format = spool_format(step, &self->kept, false);
    step_drain(step->input, job->threads, gather, self);
    for (int i = 0; i < self->kept.count; i++)
        self->kept.items[i]->fixed_dictionary = NULL;
    for (int worker = 0; worker < job->threads; worker++) {
        const Gatherer *gatherer = self->gatherers[worker];

        if (gatherer && gatherer->run_count > 0) {
            merge_runs(self);
            return;
        }
        collectors[worker] = gatherer ? gatherer->collector : NULL;
    }
    self->table = table_freeze(step->arena, &self->kept, collectors, job->threads, job->threads, false);
    self->order =
        table_sort(self->table, (SortRequest){self->keys, self->key_count, job->threads}, step->arena).rows;
}

static uint32_t next_from_table(SortStream *self)
{
    const SortStep *sort = (SortStep *)self->stream.step;
    uint32_t count = (uint32_t)LESSER(VECTOR_ROWS, LESSER(sort->table->rows, sort->wanted) - self->given);

    table_fetch_batch(sort->table, &sort->given, sort->order + self->given, count, self->stream.worker->batch,
                      self->buffers);
    self->given += count;
    return count;
}

static uint32_t sort_next(Stream *stream)
{
    SortStep *sort = (SortStep *)stream->step;
    Worker *worker = stream->worker;

    morsels_claim(&sort->whole, worker);

    uint32_t count =
        sort->merge ? run_merge_next(sort->merge, worker->batch) : next_from_table((SortStream *)stream);
    if (sort->late && count > 0)
        late_columns_fetch(sort->late, worker->batch, count, worker->arena);
    return count;
}

static Stream *sort_open(Step *step, Worker *worker)
{
    SortStream *self = stream_create(step, worker, sizeof *self, sort_next, false);

    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, ((SortStep *)step)->given.count);
    return &self->stream;
}

static bool sort_narrow(Step *step, Column *column, const ValueSet *set, bool required)
{
    return ((SortStep *)step)->wanted == UINT64_MAX && step_narrow(step->input, column, set, required);
}

static Morsels *sort_morsels(Step *step)
{
    return &((SortStep *)step)->whole;
}

Step *sort_create(Job *job, Step *input, const OrderKey *keys, int key_count, uint64_t wanted)
{
    static const StepMethods methods = {sort_prepare, sort_open, sort_narrow, sort_morsels, NULL};
    SortStep *self = step_create(job, sizeof *self, &methods, input);

    self->keys = keys;
    self->key_count = key_count;
    self->wanted = wanted;
    if (wanted <= VECTOR_ROWS && input->row_bound > (double)LESSER(wanted * LATE_FACTOR, VECTOR_ROWS))
        self->place = column_create(job, int_shape(0, INT64_MAX, false));
    while (self->cutoff_keys < key_count && !order_needs_host(&keys[self->cutoff_keys]))
        self->cutoff_keys++;
    morsels_init(&self->whole, 1, 1);
    return &self->step;
}
