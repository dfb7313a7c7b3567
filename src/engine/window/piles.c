/*
 * piles.c
 *    Rows are collected until they outgrow the step's share.  Then all of them are dealt into spools by the
 *    hash of their partition, and each spool is later gathered in the same way, with another hash.
 *
 * A spool that takes most of a deal has a heavy key, and is not dealt again.
 */
#include "engine/runtime/pool.h"
#include "engine/step/spool.h"
#include "engine/term/evaluate.h"
#include "engine/window/piles.h"

#define HANDS 32

typedef struct Waiting {
    Spool spool;
    int level;
    bool divides;
    bool is_too_long; /* known to be */
} Waiting;

typedef struct Gatherer {
    size_t need;
    Evaluator *hash;

    /* With no partition key, the rows that overflow. */
    Arena *arena;
    SpoolWriter *writer;
    Spool spool;
    size_t *morsels; /* for each block */
    int morsel_count, morsel_capacity;
    int taken;
} Gatherer;

struct Piles {
    Step *step;
    const ColumnList *columns;
    size_t bytes_a_row;
    Term *hash;
    SpoolFormat *format;
    Waiting *waiting;
    int waiting_count, waiting_capacity;

    /* Of the input or the spool being gathered. */
    Arena *arena;
    Waiting source;
    Collector **collectors;
    Gatherer *gatherers;
    atomic_size_t need;
    Dealer *_Atomic dealer;
    atomic_bool overflows;
    bool is_given;
};

static void start_spilling(void *argument)
{
    Piles *self = argument;

    if (!self->format)
        self->format = spool_format(self->step, self->columns, false);
    self->overflows = !self->hash;
    if (self->hash && !self->dealer)
        self->dealer = dealer_create(self->format, self->arena, self->step->job->threads, HANDS,
                                     step_share(self->step) / 2);
}

static void overflow(Piles *self, Gatherer *gatherer, const Vector *batch, uint32_t count, size_t morsel)
{
    if (!gatherer->arena) {
        gatherer->arena = arena_create_child(self->arena);
        gatherer->writer = spool_writer_create(self->format, gatherer->arena);
    }
    spool_write(gatherer->writer, &gatherer->spool, batch, NULL, count);
    while (gatherer->morsel_count < gatherer->spool.count) {
        gatherer->morsels = ARENA_GROW(gatherer->arena, size_t, gatherer->morsels, gatherer->morsel_count,
                                       &gatherer->morsel_capacity);
        gatherer->morsels[gatherer->morsel_count++] = morsel;
    }
}

static void deal(Piles *self, int worker, Vector *batch, uint32_t count, size_t morsel)
{
    Gatherer *gatherer = &self->gatherers[worker];
    uint8_t hands[VECTOR_ROWS];

    if (self->overflows) {
        overflow(self, gatherer, batch, count, morsel);
        return;
    }
    if (!gatherer->hash)
        gatherer->hash = evaluator_create(arena_create_child(self->arena), self->hash);

    Vector hashes = evaluate(gatherer->hash, batch, count);
    for (uint32_t row = 0; row < count; row++)
        hands[row] = hand_of((uint64_t)hashes.ints[row], self->source.level, HANDS);
    dealer_add(self->dealer, worker, batch, hands, count);
}

static void deal_collected(void *argument, size_t index, int worker)
{
    Piles *self = argument;
    Collector *collector = self->collectors[index];

    if (!collector)
        return;

    Vector *batch = ARENA_ZEROS(collector->strings, Vector, self->step->job->column_count);
    for (const Chunk *chunk = collector->first; chunk; chunk = chunk->next) {
        pool_checkpoint();
        chunk_to_batch(chunk, self->columns, batch);
        deal(self, (int)index, batch, chunk->count, chunk->morsel);
    }
    collector_destroy(collector);
    self->collectors[index] = NULL;
}

static void take(void *context, int worker, Stream *stream, uint32_t count)
{
    Piles *self = context;

    if (self->dealer || self->overflows) {
        deal_collected(self, (size_t)worker, worker);
        deal(self, worker, stream->worker->batch, count, stream->worker->morsel);
        return;
    }
    if (!self->collectors[worker])
        self->collectors[worker] = collector_create(self->arena, self->columns);

    Collector *collector = self->collectors[worker];
    collector_add(collector, stream->worker->batch, count);
    collector->last->morsel = stream->worker->morsel;

    size_t own_need = 2 * arena_held(collector->strings) + collector->rows * self->bytes_a_row;

    self->need += own_need - self->gatherers[worker].need;
    self->gatherers[worker].need = own_need;
    if (step_is_full(self->step, self->need) &&
        (!self->hash || (self->source.divides && collector->rows > VECTOR_ROWS)))
        pool_call_host(start_spilling, self);
}

static void gather(Piles *self, Step *input, Waiting source)
{
    int threads = self->step->job->threads;

    self->source = source;
    self->collectors = ARENA_ZEROS(self->arena, Collector *, threads);
    self->gatherers = ARENA_ZEROS(self->arena, Gatherer, threads);
    self->need = 0;
    step_drain(input, threads, take, self);
}

static void add_waiting(Piles *self, Waiting waiting)
{
    self->waiting =
        ARENA_GROW(self->step->arena, Waiting, self->waiting, self->waiting_count, &self->waiting_capacity);
    self->waiting[self->waiting_count++] = waiting;
}

/* In the order of the morsels, as for rows in memory. */
static void put_overflow_by(Piles *self)
{
    Spool all = {0};

    for (;;) {
        Gatherer *next = NULL;

        for (Gatherer *one = self->gatherers; one < self->gatherers + self->step->job->threads; one++)
            if (one->taken < one->spool.count &&
                (!next || one->morsels[one->taken] < next->morsels[next->taken]))
                next = one;
        if (!next)
            break;
        spool_append(&all, &(Spool){&next->spool.blocks[next->taken++], 1}, self->step->arena);
    }
    for (Gatherer *one = self->gatherers; one < self->gatherers + self->step->job->threads; one++)
        if (one->writer)
            spool_writer_destroy(one->writer);
    add_waiting(self, (Waiting){all, .is_too_long = true});
}

static void put_hands_by(Piles *self)
{
    const Spool *spools = dealer_finish(self->dealer, self->step->arena);
    size_t rows = 0;

    for (int hand = 0; hand < HANDS; hand++)
        rows += spools[hand].rows;
    for (int hand = 0; hand < HANDS; hand++)
        if (spools[hand].rows > 0)
            add_waiting(self, (Waiting){spools[hand], self->source.level + 1,
                                        spools[hand].rows <= rows / 2 && spools[hand].rows > VECTOR_ROWS});
}

static void put_spools_by(Piles *self)
{
    int threads = self->step->job->threads;

    pool_for(threads, (size_t)threads, deal_collected, self);
    (self->overflows ? put_overflow_by : put_hands_by)(self);
    self->dealer = NULL;
    self->overflows = false;
}

static bool stays_on_disk(const Piles *self, const Waiting *source)
{
    return source->is_too_long ||
           (!source->divides &&
            step_is_full(self->step, 2 * source->spool.bytes + source->spool.rows * self->bytes_a_row));
}

/* Puts all chunks in one collector, in the order of their morsels, so that ties keep the input's order. */
static void restore_order(Collector *const *collectors, int count)
{
    Collector *keeper = NULL;
    Chunk *first = NULL, *last = NULL;
    size_t rows = 0;

    for (;;) {
        Collector *next = NULL;

        for (int i = 0; i < count; i++)
            if (collectors[i] && collectors[i]->first &&
                (!next || collectors[i]->first->morsel < next->first->morsel))
                next = collectors[i];
        if (!next)
            break;
        *(last ? &last->next : &first) = next->first;
        last = next->first;
        next->first = last->next;
        rows += last->count;
        keeper = next;
    }
    if (keeper) {
        keeper->first = first;
        keeper->last = last;
        keeper->rows = rows;
    }
}

Pile piles_next(Piles *self)
{
    Job *job = self->step->job;

    while (self->is_given || self->dealer || self->overflows) {
        if (self->dealer || self->overflows)
            put_spools_by(self);
        if (self->waiting_count == 0)
            return (Pile){0};
        arena_destroy(self->arena);
        self->arena = arena_create_child(self->step->arena);

        Waiting source = self->waiting[--self->waiting_count];
        Step *scan = spool_scan_create(job, self->format, NULL);

        spool_scan_start(scan, source.spool);
        self->is_given = stays_on_disk(self, &source);
        if (self->is_given)
            return (Pile){self->arena, NULL, source.spool, scan};
        gather(self, scan, source);
    }
    self->is_given = true;
    restore_order(self->collectors, job->threads);
    return (Pile){self->arena, table_freeze(self->arena, self->columns, self->collectors, job->threads,
                                            job->threads, false)};
}

/* Never null, so that one null key does not put many partitions together. */
static Term *partition_hash(Job *job, const ColumnList *partition)
{
    Term **parts = ARENA_ARRAY(job->arena, Term *, partition->count);

    for (int i = 0; i < partition->count; i++)
        parts[i] =
            term_coalesce(job,
                          (Term *[]){term_hash(job, (Term *[]){term_column(job, partition->items[i])}, 1),
                                     term_integer(job, 0)},
                          2);
    return partition->count > 0 ? term_hash(job, parts, partition->count) : NULL;
}

Piles *piles_gather(Step *step, const ColumnList *columns, const ColumnList *partition, size_t bytes_a_row)
{
    Piles *self = ARENA_NEW(step_arena(step), Piles);

    self->step = step;
    self->columns = columns;
    self->bytes_a_row = bytes_a_row;
    self->arena = arena_create_child(step->arena);
    self->hash = partition_hash(step->job, partition);
    gather(self, step->input, (Waiting){.divides = partition->count > 0});
    for (int i = 0; i < columns->count; i++)
        columns->items[i]->fixed_dictionary = NULL;
    return self;
}
