/*
 * join_spill.c
 *    Both sides are dealt to disk by the hash of their keys.  Each pair of spools is then one phase of the
 *    pipeline, in which a copy of the join runs in memory on all threads.
 *
 * A build spool that is far too large is dealt again.  If that does not help, because its rows have one key
 * or the join has none, it is taken in slices, and each slice sees all of the probe spool.  A bit for each
 * probe row then remembers whether any slice matched it, and a last phase gives the lone ones.
 */
#include "engine/runtime/pool.h"
#include "engine/step/join_spill.h"
#include "engine/step/rowwise.h"
#include "engine/step/spool.h"
#include "engine/term/evaluate.h"

#define INDEX_BYTES_A_ROW 24

/* Up to this many slices cost less than dealing both sides again. */
#define CHEAP_SLICES 3

/* Pairs are joined together until they have this many build rows. */
#define ROWS_A_PHASE ((size_t)16 * VECTOR_ROWS)

#define MOST_BITMAP_BITS (1 << 30)

typedef struct Pair {
    Spool build, probe;
    int level;
    bool may_split;
} Pair;

/* One side on its way to disk. */
typedef struct Deal {
    struct SpilledJoin *spilled;
    bool is_build;
    int level;
    int hands;
    Dealer *dealer;
    Evaluator **keys; /* for each worker */
    Arena *arena;
} Deal;

typedef struct SpilledJoin {
    JoinStep *join;
    JoinStep model; /* the join as it was before it spilled */
    SpoolFormat *build_format, *probe_format;
    ColumnList probe_columns;
    ValueSet *key_set; /* of the build side's first key, if a bitmap of it is small */
    Deal first_deal;

    Step *build_scan, *probe_scan;
    Step *unsettled_scan; /* the probe rows that this phase of a sliced pair has a use for */
    Column *row_number;

    Pair *waiting;
    int waiting_count, waiting_capacity;

    Pair pair;
    Arena *pair_arena;
    int next_block;  /* of the build spool */
    uint64_t *marks; /* only while a sliced pair still has lone probe rows to give */
    bool gives_lone_rows;

    uint64_t phase;
    Arena *phase_arena;
    JoinStep inner;
} SpilledJoin;

typedef struct SpilledStream {
    Stream stream;
    uint64_t phase;
    Stream *inner;
    Worker worker; /* shares the batch, and has an arena for one phase */
} SpilledStream;

typedef struct Collection {
    JoinStep *join;
    Arena *arena;
    Collector **collectors;
    bool may_spill;
    atomic_size_t rows;
    _Atomic(SpilledJoin *) spilled;
} Collection;

/* While a table is frozen it takes twice its vectors, but the step's share is only half of what is free. */
static size_t table_need(size_t vector_bytes, size_t rows)
{
    return GREATER(vector_bytes, vector_bytes / 2 + rows * INDEX_BYTES_A_ROW);
}

static size_t spool_need(const Spool *spool)
{
    return table_need(spool->bytes, spool->rows);
}

static Deal deal_begin(SpilledJoin *self, bool is_build, int level, int hands)
{
    Step *step = &self->join->step;
    Arena *arena = arena_create_child(step->arena);
    Dealer *dealer = dealer_create(is_build ? self->build_format : self->probe_format, arena,
                                   step->job->threads, hands, step_share(step) / 2);

    return (Deal){self, is_build, level, hands, dealer, ARENA_ZEROS(arena, Evaluator *, step->job->threads),
                  arena};
}

static Spool *deal_end(const Deal *deal)
{
    Spool *spools = dealer_finish(deal->dealer, deal->spilled->join->step.arena);

    arena_destroy(deal->arena);
    return spools;
}

/* A row with a null key matches nothing, so any spool will do for it, or none. */
static void deal_batch(const Deal *deal, int worker, Vector *batch, uint32_t count)
{
    const JoinStep *join = &deal->spilled->model;
    bool keeps_nulls = (deal->is_build ? join->spec.lone_build : join->spec.lone_probe) == LONE_UNMATCHED;
    uint8_t hands[VECTOR_ROWS];

    if (!deal->is_build && !deal->keys[worker])
        deal->keys[worker] = evaluator_create(arena_create_child(deal->arena), join->probe_index_key);

    Vector keys =
        deal->is_build ? batch[join->build_index_key->slot] : evaluate(deal->keys[worker], batch, count);
    for (uint32_t row = 0; row < count; row++)
        hands[row] = hand_of((uint64_t)keys.ints[row], deal->level, deal->hands);
    for (uint32_t row = 0; keys.nulls && row < count; row++)
        if (keys.nulls[row])
            hands[row] = keeps_nulls ? (uint8_t)(row % (uint32_t)deal->hands) : MOST_HANDS;
    dealer_add(deal->dealer, worker, batch, hands, count);
}

static void deal_sink(void *deal, int worker, Stream *stream, uint32_t count)
{
    deal_batch(deal, worker, stream->worker->batch, count);
}

static Spool *deal_all(SpilledJoin *self, Step *source, bool is_build, int level, int hands)
{
    Deal deal = deal_begin(self, is_build, level, hands);

    step_drain(source, source->job->threads, deal_sink, &deal);
    return deal_end(&deal);
}

static void add_pairs(SpilledJoin *self, const Spool *builds, const Spool *probes, int hands, int level)
{
    const JoinSpec *spec = &self->model.spec;
    size_t rows = 0;

    for (int i = 0; i < hands; i++)
        rows += builds[i].rows;
    for (int i = 0; i < hands; i++) {
        if ((builds[i].rows == 0 && spec->lone_probe != LONE_UNMATCHED) ||
            (probes[i].rows == 0 && spec->lone_build != LONE_UNMATCHED))
            continue;
        self->waiting = ARENA_GROW(self->join->step.arena, Pair, self->waiting, self->waiting_count,
                                   &self->waiting_capacity);
        self->waiting[self->waiting_count++] =
            (Pair){builds[i], probes[i], level, builds[i].rows < rows - rows / 8};
    }
}

static void split_pair(SpilledJoin *self, Pair pair, size_t share)
{
    int hands =
        (int)LESSER(LESSER(2 * spool_need(&pair.build) / share, pair.build.rows / VECTOR_ROWS), MOST_HANDS);

    spool_scan_start(self->build_scan, pair.build);
    spool_scan_start(self->probe_scan, pair.probe);

    Spool *builds = deal_all(self, self->build_scan, true, pair.level + 1, hands);
    add_pairs(self, builds, deal_all(self, self->probe_scan, false, pair.level + 1, hands), hands,
              pair.level + 1);
}

static bool fits_with(const Spool *taken, const Spool *more, size_t share, size_t most_rows)
{
    size_t rows = taken->rows + more->rows;

    return rows <= VECTOR_ROWS / 4 ||
           (rows <= most_rows && table_need(taken->bytes + more->bytes, rows) <= share);
}

/* False if no pair is left. */
static bool take_pair(SpilledJoin *self, size_t share)
{
    bool taken = false;

    arena_reset(self->pair_arena);
    self->pair = (Pair){0};
    self->next_block = 0;
    while (self->waiting_count > 0) {
        Pair next = self->waiting[self->waiting_count - 1];

        if (taken && !fits_with(&self->pair.build, &next.build, share, ROWS_A_PHASE))
            break;
        self->waiting_count--;
        if (next.may_split && next.build.rows >= (size_t)4 * VECTOR_ROWS &&
            spool_need(&next.build) > CHEAP_SLICES * share) {
            split_pair(self, next, share);
            continue;
        }
        spool_append(&self->pair.build, &next.build, self->pair_arena);
        spool_append(&self->pair.probe, &next.probe, self->pair_arena);
        taken = true;
    }
    return taken;
}

/* Always at least one block, if any is left. */
static Spool take_slice(SpilledJoin *self, size_t share)
{
    const Spool *build = &self->pair.build;
    Spool slice = {.blocks = build->count > 0 ? build->blocks + self->next_block : NULL};

    for (; self->next_block < build->count; self->next_block++) {
        const SpoolBlock *block = &build->blocks[self->next_block];
        Spool more = {.rows = block->rows, .bytes = block->bytes};

        if (slice.count > 0 && !fits_with(&slice, &more, share, INT32_MAX))
            break;
        slice.count++;
        slice.rows += more.rows;
        slice.bytes += more.bytes;
    }
    return slice;
}

static void begin_spill(void *argument);

static void note_keys(const SpilledJoin *self, const Vector *batch, uint32_t count)
{
    const Vector keys = batch[self->model.build_keys[0]->slot];
    uint64_t *words = (uint64_t *)self->key_set->bitmap;
    int64_t low = self->key_set->ranges->low;

    for (uint32_t row = 0; row < count; row++)
        if (!vector_is_null(&keys, row))
            __atomic_fetch_or(&words[(keys.ints[row] - low) / 64], 1ULL << ((keys.ints[row] - low) & 63),
                              __ATOMIC_RELAXED);
}

static void spill_batch(const SpilledJoin *self, int worker, Vector *batch, uint32_t count)
{
    if (self->key_set)
        note_keys(self, batch, count);
    deal_batch(&self->first_deal, worker, batch, count);
}

static void spill_collector(void *argument, size_t index, int worker)
{
    Collection *collection = argument;
    Collector *collector = collection->collectors[index];

    if (!collector)
        return;

    Vector *batch = ARENA_ARRAY(collector->strings, Vector, collection->join->step.job->column_count);
    for (const Chunk *chunk = collector->first; chunk; chunk = chunk->next) {
        chunk_to_batch(chunk, collector->columns, batch);
        spill_batch(collection->spilled, (int)index, batch, chunk->count);
    }
    collector_destroy(collector);
    collection->collectors[index] = NULL;
}

static void collect(void *context, int worker, Stream *stream, uint32_t count)
{
    Collection *collection = context;
    JoinStep *join = collection->join;

    if (collection->spilled) {
        spill_collector(collection, (size_t)worker, worker);
        spill_batch(collection->spilled, worker, stream->worker->batch, count);
        return;
    }
    if (!collection->collectors[worker])
        collection->collectors[worker] = collector_create(collection->arena, &join->kept);
    collector_add(collection->collectors[worker], stream->worker->batch, count);

    size_t rows = atomic_fetch_add(&collection->rows, count) + count;
    if (collection->may_spill &&
        (step_is_full(&join->step, table_need(arena_held(collection->arena), rows)) || rows > INT32_MAX))
        pool_call_host(begin_spill, collection);
}

static Collection collection_create(JoinStep *join, Arena *arena, bool may_spill)
{
    return (Collection){join, arena, ARENA_ZEROS(arena, Collector *, join->step.job->threads), may_spill};
}

static void load_table(SpilledJoin *self, Spool slice)
{
    JoinStep *inner = &self->inner;
    int threads = inner->step.job->threads;
    Collection collection = collection_create(inner, self->phase_arena, false);

    spool_scan_start(self->build_scan, slice);
    step_drain(self->build_scan, threads, collect, &collection);
    inner->table = table_freeze(self->phase_arena, &inner->kept, collection.collectors, threads, threads,
                                join_pads_build(&inner->spec));
    join_index_table(inner, self->phase_arena);
}

static ColumnList with_row_number(const SpilledJoin *self, const ColumnList *columns)
{
    ColumnList list = {ARENA_ARRAY(self->phase_arena, Column *, columns->count + 1), 0, columns->count + 1};

    column_list_add_all(self->join->step.job, &list, columns);
    column_list_add(self->join->step.job, &list, self->row_number);
    return list;
}

/* A slice only says which probe rows it matched.  Joining with no rows at all then gives any of them alone.
 */
static void adapt_to_slices(SpilledJoin *self)
{
    JoinStep *inner = &self->inner;

    inner->step.input = self->unsettled_scan;
    if (self->gives_lone_rows) {
        inner->spec.lone_probe = LONE_UNMATCHED;
        inner->spec.lone_build = LONE_NONE;
        return;
    }
    inner->spec.lone_probe = inner->spec.gives_pairs ? LONE_NONE : LONE_MATCHED;
    inner->probe_outputs = with_row_number(self, &inner->probe_outputs);
    inner->step.outputs = with_row_number(self, &inner->step.outputs);
}

static bool begin_phase(SpilledJoin *self)
{
    Step *step = &self->join->step;

    if (self->phase_arena)
        arena_destroy(self->phase_arena);
    self->phase_arena = arena_create_child(step->arena);
    self->phase++;
    self->inner = self->model;
    self->inner.step.input = self->probe_scan;
    if (self->gives_lone_rows)
        self->marks = NULL;

    size_t share = step_share(step);
    bool slices_done = self->next_block == self->pair.build.count;

    self->gives_lone_rows = slices_done && self->marks;
    if (slices_done && !self->marks && !take_pair(self, share)) {
        self->inner.gives_nothing = true;
        return false;
    }

    Spool slice = take_slice(self, share);
    if (self->next_block < self->pair.build.count && !self->marks && self->model.spec.lone_probe != LONE_NONE)
        self->marks =
            ARENA_ZEROS(self->pair_arena, uint64_t, (size_t)self->pair.probe.count * VECTOR_ROWS / 64 + 1);
    if (self->marks)
        adapt_to_slices(self);
    load_table(self, slice);
    spool_scan_start(self->probe_scan, self->pair.probe);
    return true;
}

static void is_unsettled(const KernelCall *call)
{
    const SpilledJoin *self = call->term->data;
    const JoinSpec *spec = &self->model.spec;
    uint64_t wanted = self->gives_lone_rows && spec->lone_probe == LONE_MATCHED;
    bool wants_all = spec->gives_pairs && !self->gives_lone_rows;

    for (uint32_t i = 0; i < call->count; i++) {
        int64_t row = call->args[0].ints[i];

        call->out->ints[i] =
            wants_all ||
            (__atomic_load_n(&self->marks[row / 64], __ATOMIC_RELAXED) >> row % 64 & 1) == wanted;
    }
}

static void mark_rows(const SpilledJoin *self, const Vector *numbers, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!vector_is_null(numbers, i))
            __atomic_fetch_or(&self->marks[numbers->ints[i] / 64], 1ULL << numbers->ints[i] % 64,
                              __ATOMIC_RELAXED);
}

static uint32_t spilled_next(Stream *stream)
{
    SpilledStream *self = (SpilledStream *)stream;
    SpilledJoin *spilled = ((JoinStep *)stream->step)->spilled;
    bool marks = spilled->marks && !spilled->gives_lone_rows;
    uint32_t count;

    if (self->phase != spilled->phase) {
        if (self->inner)
            arena_destroy(self->worker.arena);
        self->phase = spilled->phase;
        self->worker = (Worker){arena_create_child(stream->worker->arena), stream->worker->batch};
        self->inner = join_open(&spilled->inner.step, &self->worker);
    }
    do {
        count = stream_next(self->inner);
        if (marks)
            mark_rows(spilled, &self->worker.batch[spilled->row_number->slot], count);
    } while (count > 0 && marks && !spilled->model.spec.gives_pairs);
    stream->worker->morsel = self->worker.morsel;
    return count;
}

static Stream *spilled_open(Step *step, Worker *worker)
{
    return stream_create(step, worker, sizeof(SpilledStream), spilled_next, false);
}

static Morsels *spilled_morsels(Step *step)
{
    return step_morsels(&((JoinStep *)step)->spilled->inner.step);
}

static bool spilled_advance(Step *step)
{
    SpilledJoin *self = ((JoinStep *)step)->spilled;

    return step_advance(&self->inner.step) || begin_phase(self);
}

/* Bounds are only known for the whole of the column, so this may be far larger than its keys need. */
static ValueSet *key_set_for(JoinStep *join)
{
    const JoinSpec *spec = &join->spec;
    Shape bounds = spec->key_count > 0 ? join->build_keys[0]->shape : any_shape(VALUE_WIDE);

    if (bounds.type != VALUE_INT || spec->keys[0].probe->form != TERM_COLUMN ||
        spec->lone_probe == LONE_UNMATCHED || bounds.low > bounds.high ||
        bounds.high - bounds.low >= (Wide)LESSER(arena_share(join->step.arena) * 2, MOST_BITMAP_BITS))
        return NULL;

    Arena *arena = join->step.arena;
    ValueSet *set = ARENA_NEW(arena, ValueSet);
    IntRange *range = ARENA_NEW(arena, IntRange);

    *range = (IntRange){(int64_t)bounds.low, (int64_t)bounds.high};
    set->ranges = range;
    set->range_count = 1;
    set->bitmap = ARENA_ZEROS(arena, uint64_t, (bounds.high - bounds.low) / 64 + 1);
    return set;
}

static void begin_spill(void *argument)
{
    Collection *collection = argument;
    JoinStep *join = collection->join;

    if (collection->spilled)
        return;

    SpilledJoin *self = ARENA_NEW(join->step.arena, SpilledJoin);
    self->join = join;
    self->model = *join;
    self->build_format = spool_format(&join->step, &join->kept, false);
    self->key_set = key_set_for(join);
    self->first_deal = deal_begin(self, true, 0, join->spec.key_count > 0 ? MOST_HANDS : 1);
    collection->spilled = self;
}

static void create_scans(SpilledJoin *self)
{
    Job *job = self->join->step.job;

    self->row_number = column_create(job, int_shape(0, INT64_MAX, true));
    self->build_scan = spool_scan_create(job, self->build_format, NULL);
    self->probe_scan = spool_scan_create(job, self->probe_format, self->row_number);

    Term *number = term_column(job, self->row_number);
    Term *test = term_kernel(job, is_unsettled, int_shape(0, 1, false), &number, 1);

    test->data = self;
    self->unsettled_scan = filter_create(job, self->probe_scan, test);
    step_prepare(self->unsettled_scan, &self->probe_scan->columns);
}

static void spill_probe_side(SpilledJoin *self)
{
    static const StepMethods methods = {
        .open = spilled_open, .morsels = spilled_morsels, .advance = spilled_advance};
    JoinStep *join = self->join;
    Job *job = join->step.job;
    int hands = self->first_deal.hands;
    const Spool *builds = deal_end(&self->first_deal);

    for (int i = 0; i < join->kept.count; i++)
        join->kept.items[i]->fixed_dictionary = NULL;
    if (self->key_set)
        step_narrow(join->spec.probe, join->spec.keys[0].probe->column, self->key_set, false);
    column_list_add_all(job, &self->probe_columns, &join->probe_outputs);
    column_list_add_all(job, &self->probe_columns, &join->probe_tested);
    term_collect_columns(job, join->probe_index_key, &self->probe_columns);
    step_prepare(join->spec.probe, &self->probe_columns);

    self->probe_format = spool_format(&join->step, &self->probe_columns, true);
    self->pair_arena = arena_create_child(join->step.arena);
    create_scans(self);
    add_pairs(self, builds, deal_all(self, join->spec.probe, false, 0, hands), hands, 0);
    join->spilled = self;
    join->step.methods = &methods;
    join->step.keeps_source = false;
    begin_phase(self);
}

Collector **join_collect_or_spill(JoinStep *join)
{
    int threads = join->step.job->threads;
    Collection collection = collection_create(join, step_arena(&join->step), true);

    step_drain(join->spec.build, threads, collect, &collection);
    if (!collection.spilled)
        return collection.collectors;
    pool_for(threads, (size_t)threads, spill_collector, &collection);
    spill_probe_side(collection.spilled);
    return NULL;
}
