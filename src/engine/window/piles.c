/*
 * piles.c
 *    Rows are collected until they outgrow the step's share.  Then all of them are dealt into spools by the
 *    hash of their partition, and each spool is later gathered in the same way, with another hash.
 */
#include "engine/runtime/pool.h"
#include "engine/step/spool.h"
#include "engine/term/evaluate.h"
#include "engine/window/piles.h"

#define HANDS 32

typedef struct Waiting {
    Spool spool;
    int level;
    bool divides; /* false if dealing left it whole: it is one partition, as far as hashes can tell */
} Waiting;

typedef struct Gatherer {
    size_t need;
    Evaluator *hash;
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
    bool is_given;
};

static void start_dealing(void *argument)
{
    Piles *self = argument;

    if (!self->format)
        self->format = spool_format(self->step, self->columns, false);
    if (!self->dealer)
        self->dealer = dealer_create(self->format, self->arena, self->step->job->threads, HANDS,
                                     step_share(self->step) / 2);
}

static void deal(Piles *self, int worker, Vector *batch, uint32_t count)
{
    Gatherer *gatherer = &self->gatherers[worker];
    uint8_t hands[VECTOR_ROWS];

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
        deal(self, (int)index, batch, chunk->count);
    }
    collector_destroy(collector);
    self->collectors[index] = NULL;
}

static void take(void *context, int worker, Stream *stream, uint32_t count)
{
    Piles *self = context;

    if (self->dealer) {
        deal_collected(self, (size_t)worker, worker);
        deal(self, worker, stream->worker->batch, count);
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
    if (step_is_full(self->step, self->need) && self->source.divides && collector->rows > VECTOR_ROWS)
        pool_call_host(start_dealing, self);
}

static void gather(Piles *self, Step *input, Waiting source)
{
    int threads = self->step->job->threads;

    self->arena = arena_create_child(self->step->arena);
    self->source = source;
    self->collectors = ARENA_ZEROS(self->arena, Collector *, threads);
    self->gatherers = ARENA_ZEROS(self->arena, Gatherer, threads);
    self->need = 0;
    self->dealer = NULL;
    step_drain(input, threads, take, self);
}

static void put_spools_by(Piles *self)
{
    int threads = self->step->job->threads;
    size_t rows = 0;

    pool_for(threads, (size_t)threads, deal_collected, self);

    const Spool *spools = dealer_finish(self->dealer, self->step->arena);
    for (int hand = 0; hand < HANDS; hand++)
        rows += spools[hand].rows;
    for (int hand = 0; hand < HANDS; hand++) {
        if (spools[hand].rows == 0)
            continue;
        self->waiting = ARENA_GROW(self->step->arena, Waiting, self->waiting, self->waiting_count,
                                   &self->waiting_capacity);
        self->waiting[self->waiting_count++] =
            (Waiting){spools[hand], self->source.level + 1, spools[hand].rows < rows};
    }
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

    while (self->is_given || self->dealer) {
        if (self->dealer)
            put_spools_by(self);
        self->dealer = NULL;
        if (self->waiting_count == 0)
            return (Pile){NULL, NULL};
        arena_destroy(self->arena);
        self->is_given = false;

        Waiting source = self->waiting[--self->waiting_count];
        Step *scan = spool_scan_create(job, self->format, NULL);

        spool_scan_start(scan, source.spool);
        gather(self, scan, source);
    }
    self->is_given = true;
    restore_order(self->collectors, job->threads);
    return (Pile){
        table_freeze(self->arena, self->columns, self->collectors, job->threads, job->threads, false),
        self->arena};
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
    self->hash = partition_hash(step->job, partition);
    gather(self, step->input, (Waiting){.divides = partition->count > 0});
    for (int i = 0; i < columns->count; i++)
        columns->items[i]->fixed_dictionary = NULL;
    return self;
}
