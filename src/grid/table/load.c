/*
 * load.c
 *    Collects split runs until a node's share would overfill an extent, and then has the batch encoded and
 *    sent.
 *
 * Batches are sent in the order of the input.  Threads that come to split a run also encode shares of earlier
 * batches, so the host does little but send.
 */
#include "postgres.h"

#include <pthread.h>

#include "executor/executor.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "engine/runtime/pool.h"
#include "grid/table/call.h"
#include "grid/table/crosscheck.h"
#include "grid/table/index.h"
#include "grid/table/keys.h"
#include "grid/table/load.h"
#include "grid/table/split.h"
#include "store/column_type.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/organizing_keys.h"
#include "store/refusals.h"
#include "store/statistics.h"

/* Shares differ by chance, and as many runs as there are nodes should still fit. */
#define ROWS_A_RUN (EXTENT_ROWS - 2 * BLOCK_ROWS)

/* Past these, nodes get shorter extents, which their grooms join. */
#define MOST_RUNS 32
#define MOST_BATCH_BYTES ((size_t)192 * 1024 * 1024)
#define MOST_HELD_RUNS 8

/* One node's rows of a batch: an extent. */
typedef struct Share {
    struct Batch *batch;
    int place;
    uint32 count;
    uint32 *order; /* in an organized table */
    EncodedSegment *segments;
} Share;

typedef struct Batch {
    Arena *arena;
    SplitRun *runs[MOST_RUNS];
    int run_count;
    size_t bytes;
    Share *shares; /* for each place that is read */

    /* Under the lock. */
    struct Batch *next;
    int shares_taken;
    int shares_encoded;
} Batch;

typedef struct Loader {
    Shipper base;
    Relation relation;
    CommandId command;
    const Placement *placement;
    int place_count;
    Splitter *splitter;
    OrderKeys keys;
    bool has_checked; /* its caller has checked the keys, and counted the rows */
    Arena *arena;
    Crosscheck *crosscheck; /* may be NULL */
    Batch *open;            /* may be NULL */

    pthread_mutex_t lock;
    Batch *sealed; /* the oldest first */
} Loader;

static uint32 rows_a_run(const Placement *placement)
{
    return places_to_read(placement) == 1 ? EXTENT_ROWS : ROWS_A_RUN;
}

uint32 load_batch_rows(const Placement *placement)
{
    return rows_a_run(placement) * (uint32)Min(places_to_read(placement), MOST_HELD_RUNS);
}

static ColumnValues fetch_share(void *source, int column, Arena *arena)
{
    const Share *share = source;

    return join_pieces(share->batch->runs, share->batch->run_count, share->place, column, arena);
}

static void encode_share(const Loader *loader, Share *share)
{
    TupleDesc descriptor = RelationGetDescr(loader->relation);
    Arena *output = arena_create_child(share->batch->arena), *scratch = arena_create_child(output);

    share->segments = ARENA_ZEROS(output, EncodedSegment, descriptor->natts);
    if (loader->keys.count > 0)
        share->order = memcpy(ARENA_ARRAY(output, uint32, share->count),
                              order_rows(&loader->keys, fetch_share, share, share->count, 1, scratch),
                              share->count * sizeof(uint32));
    for (int column = 0; column < descriptor->natts; column++) {
        if (attribute_is_gone(TupleDescAttr(descriptor, column)))
            continue;
        pool_checkpoint();
        arena_reset(scratch);

        ColumnValues values = fetch_share(share, column, scratch);

        if (share->order)
            values = column_values_take(&values, share->order, values.rows, scratch);
        segment_encode(&values, output, scratch, &share->segments[column]);
    }
    arena_destroy(scratch);
}

static Share *take_share(Loader *loader)
{
    Share *share = NULL;

    pthread_mutex_lock(&loader->lock);
    for (Batch *batch = loader->sealed; batch && !share; batch = batch->next)
        if (batch->shares_taken < loader->place_count)
            share = &batch->shares[batch->shares_taken++];
    pthread_mutex_unlock(&loader->lock);
    return share;
}

static void encode_shares(void *argument, int worker)
{
    Loader *loader = argument;

    for (Share *share; (share = take_share(loader));) {
        if (share->count > 0)
            encode_share(loader, share);
        pthread_mutex_lock(&loader->lock);
        share->batch->shares_encoded++;
        pthread_mutex_unlock(&loader->lock);
    }
}

static void put_share(StringInfo request, const Loader *loader, const Share *share)
{
    TupleDesc descriptor = RelationGetDescr(loader->relation);
    int64 first_id = loader->placement->kind == PLACED_EVERYWHERE
                         ? (int64)meta_reserve_rows(loader->relation, share->count)
                         : 0;
    size_t bytes = sizeof first_id;

    for (int i = 0; i < descriptor->natts; i++)
        bytes += sizeof(EncodedSegment) + share->segments[i].summary.bytes;
    enlargeStringInfo(request, (int)Min(bytes, MaxAllocSize));
    WIRE_PUT(request, first_id);
    for (int i = 0; i < descriptor->natts; i++) {
        if (attribute_is_gone(TupleDescAttr(descriptor, i)))
            continue;
        WIRE_PUT(request, share->segments[i]);
        if (share->segments[i].summary.bytes > 0)
            appendBinaryStringInfo(request, (const char *)share->segments[i].data,
                                   (int)share->segments[i].summary.bytes);
    }
    statistics_add_extent(loader->relation, share->segments);
    statistics_count(loader->relation, share->count, 0);
}

/* Nodes send back where their extents start, and the rows whose keys they may have already. */
static Replies *send_shares(const Loader *loader, const Batch *batch)
{
    Call *call = call_to_write(loader->placement, NULL, loader->command, OP_EXTENTS, NULL, 0);

    for (int place = 0; place < loader->place_count; place++)
        if (batch->shares[place].count > 0)
            put_share(call_request(call, place), loader, &batch->shares[place]);
    for (int place = loader->place_count; place < loader->placement->node_count; place++)
        call->requests[place] = call->requests[0];
    return call_run(call);
}

/* Among the batch's rows, if each of its runs were as long as an extent. */
static uint32 input_position(const Share *share, uint32 stored)
{
    uint32 index = share->order ? share->order[stored] : stored, run = 0;

    while (index >= deal_count(&share->batch->runs[run]->deal, share->place))
        index -= deal_count(&share->batch->runs[run++]->deal, share->place);

    const Deal *deal = &share->batch->runs[run]->deal;

    return run * EXTENT_ROWS + deal->order[deal->starts[share->place] + index];
}

/* In the order of the input, so that the first duplicate is the one reported. */
static void recheck_keys(const Loader *loader, const Batch *batch, Replies *doubtful)
{
    TupleTableSlot *slot = table_slot_create(loader->relation, NULL);
    size_t positions = (size_t)batch->run_count * EXTENT_ROWS;
    uint32 *replies = palloc0(positions * sizeof(uint32)); /* from 1 */

    for (int64 i = 0; i < replies_count(doubtful) && replies_at(doubtful, i)->place < loader->place_count;
         i++)
        if (!(replies_at(doubtful, i)->head.flags & ROW_STARTS_EXTENT))
            replies[input_position(&batch->shares[replies_at(doubtful, i)->place],
                                   replies_at(doubtful, i)->head.probe)] = (uint32)i + 1;
    for (size_t position = 0; position < positions; position++) {
        if (replies[position] > 0) {
            remote_row_store(replies_at(doubtful, replies[position] - 1), RelationGetRelid(loader->relation),
                             slot);
            keys_recheck_row(loader->relation, slot);
        }
    }
    ExecDropSingleTupleTableSlot(slot);
}

/* Returns whether any reply is about a doubtful row instead. */
static bool note_extents(const Loader *loader, const Batch *batch, Replies *replies)
{
    bool has_doubt = false;

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *reply = replies_at(replies, i);

        if (!(reply->head.flags & ROW_STARTS_EXTENT)) {
            has_doubt = true;
        } else if (loader->crosscheck) {
            const Share *share = &batch->shares[reply->place];

            crosscheck_note(loader->crosscheck, reply->place,
                            (RowRange){reply->head.row, reply->head.row + share->count}, share->segments);
        }
    }
    return has_doubt;
}

static void send_batch(const Loader *loader, const Batch *batch)
{
    MemoryContext outer = scratch_begin();
    Latches *latches = loader->has_checked ? NULL : keys_latch_table(loader->relation);
    Replies *doubtful = send_shares(loader, batch);

    if (latches)
        keys_release(latches);
    if (latches && note_extents(loader, batch, doubtful))
        recheck_keys(loader, batch, doubtful);
    replies_free(doubtful);
    scratch_end(outer);
}

static Batch *take_encoded(Loader *loader)
{
    pthread_mutex_lock(&loader->lock);

    Batch *batch =
        loader->sealed && loader->sealed->shares_encoded == loader->place_count ? loader->sealed : NULL;

    if (batch)
        loader->sealed = batch->next;
    pthread_mutex_unlock(&loader->lock);
    return batch;
}

static void send_encoded(Loader *loader)
{
    for (Batch *batch; (batch = take_encoded(loader));) {
        send_batch(loader, batch);
        for (int i = 0; i < batch->run_count; i++)
            arena_destroy(batch->runs[i]->arena);
        arena_destroy(batch->arena);
    }
}

static void seal(Loader *loader)
{
    Batch **last = &loader->sealed;

    pthread_mutex_lock(&loader->lock);
    while (*last)
        last = &(*last)->next;
    *last = loader->open;
    pthread_mutex_unlock(&loader->lock);
    loader->open = NULL;
}

static bool has_room(const Loader *loader, const SplitRun *run)
{
    const Batch *batch = loader->open;

    for (int place = 0; place < loader->place_count; place++)
        if (batch->shares[place].count + deal_count(&run->deal, place) > EXTENT_ROWS)
            return false;
    return batch->run_count < MOST_RUNS && batch->bytes < MOST_BATCH_BYTES;
}

static void add_run(Loader *loader, SplitRun *run)
{
    if (loader->open && !has_room(loader, run))
        seal(loader);
    if (!loader->open) {
        Arena *arena = arena_create_child(loader->arena);

        loader->open = ARENA_NEW(arena, Batch);
        *loader->open = (Batch){arena, .shares = ARENA_ARRAY(arena, Share, loader->place_count)};
        for (int place = 0; place < loader->place_count; place++)
            loader->open->shares[place] = (Share){loader->open, place};
    }
    loader->open->runs[loader->open->run_count++] = run;
    loader->open->bytes += arena_held(run->arena);
    for (int place = 0; place < loader->place_count; place++)
        loader->open->shares[place].count += deal_count(&run->deal, place);

    /* The next run is likely to be split as this one was. */
    if (!has_room(loader, run))
        seal(loader);
}

static void *pack(Shipper *shipper, FetchColumn fetch, void *source, uint32 rows, int workers)
{
    Loader *loader = (Loader *)shipper;
    SplitRun *run = split_run(loader->splitter, fetch, source, rows, NULL, workers, loader->arena);

    if (workers > 1)
        pool_run(workers, encode_shares, loader);
    else
        encode_shares(loader, 0);
    return run;
}

static void ship(Shipper *shipper, void *run)
{
    Loader *loader = (Loader *)shipper;

    refuse_if_published(loader->relation, CMD_INSERT);
    pgstat_count_heap_insert(loader->relation, ((SplitRun *)run)->deal.rows);
    add_run(loader, run);
    send_encoded(loader);
}

static void finish(Shipper *shipper)
{
    Loader *loader = (Loader *)shipper;

    seal(loader);
    pool_run(pool_thread_limit(), encode_shares, loader);
    send_encoded(loader);
    if (loader->crosscheck)
        crosscheck_finish(loader->crosscheck);
}

static Loader *loader_create(Relation relation, CommandId command, bool has_checked)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    Loader *loader = palloc(sizeof *loader);

    *loader = (Loader){{rows_a_run(placement), pack, ship, finish},
                       relation,
                       command,
                       placement,
                       places_to_read(placement),
                       splitter_create(relation, placement, !has_checked),
                       organizing_keys(relation),
                       has_checked,
                       arena_in_context(CurrentMemoryContext, SIZE_MAX),
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    keep_freed_memory();
    return loader;
}

const char *load_refuse(Relation relation)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));

    if (placement_rule(placement)->kind == PLACED_WITH_PARENT)
        return "the table follows another";
    return indexes_need_controller(relation) ? "an index uses a function that nodes lack" : NULL;
}

Shipper *load_begin(Relation relation, CommandId command)
{
    Loader *loader = loader_create(relation, command, false);

    loader->crosscheck = crosscheck_begin(relation, command);
    return &loader->base;
}

void load_rows(Relation relation, CommandId command, const NewRows *rows)
{
    Loader *loader = loader_create(relation, command, true);
    Arena *scratch = arena_create_child(loader->arena);

    for (uint32 first = 0; first < new_rows_count(rows); first += loader->base.run_rows) {
        NewRows run = new_rows_slice(rows, first, Min(new_rows_count(rows) - first, loader->base.run_rows));
        int16 *places = ARENA_ARRAY(scratch, int16, run.list.count);

        for (uint32 row = 0; row < run.list.count; row++)
            places[row] = (int16)run.rows[row].place;
        add_run(loader, split_run(loader->splitter, fetch_from_array,
                                  row_list_columns(&run.list, RelationGetDescr(relation), scratch),
                                  run.list.count, places, pool_thread_limit(), loader->arena));
        arena_reset(scratch);
    }
    finish(&loader->base);
}
