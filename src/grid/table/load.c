/*
 * load.c
 *    Routes, sorts and encodes on any thread; only the sending is the host's.
 */
#include "postgres.h"

#include <stdatomic.h>

#include "executor/executor.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "engine/codec/decimal.h"
#include "engine/hash.h"
#include "engine/runtime/pool.h"
#include "grid/table/call.h"
#include "grid/table/keys.h"
#include "grid/table/load.h"
#include "grid/table/node_unique.h"
#include "grid/table/slot_hash.h"
#include "store/column_type.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/organizing_keys.h"
#include "store/refusals.h"
#include "store/statistics.h"

/* More nodes than this get shorter extents, which their grooms join. */
#define MOST_EXTENTS_A_BATCH 8

/* Shares differ by chance, and one that is too long by a row would be cut in two. */
#define ROWS_A_SHARE (EXTENT_ROWS - 2 * BLOCK_ROWS)

#define RECENT_KEYS 4096

typedef struct Loader {
    Shipper base;
    Relation relation;
    CommandId command;
    const Placement *placement;
    Router *router;
    uint8 *place_of_slot; /* if threads can hash the rows */
    ColumnType *types;
    OrderKeys keys;
    atomic_uint turn;
} Loader;

/* Some of one node's rows: an extent. */
typedef struct Share {
    struct Parcel *parcel;
    int place;
    uint32 count;
    uint32 *rows;
    EncodedSegment *segments;
} Share;

typedef struct Parcel {
    Loader *loader;
    FetchColumn fetch;
    void *source;
    uint32 rows;
    Arena **outputs; /* these two have one for each worker */
    Arena **scratches;
    Share *shares;
    int share_count;
} Parcel;

/* The columns that place rows, and where the host is to put them. */
typedef struct Routing {
    const Loader *loader;
    ColumnValues *columns;
    uint32 *rows; /* those that it is asked about */
    uint32 count;
    int16 *places;
} Routing;

uint32 load_batch_rows(const Placement *placement)
{
    int shares = Min(places_to_read(placement), MOST_EXTENTS_A_BATCH);

    return shares == 1 ? EXTENT_ROWS : (uint32)shares * ROWS_A_SHARE;
}

static bool is_stored_as_bytes(const ColumnValues *values, uint32 row)
{
    return values->kind == STORED_BYTES ||
           (values->kind == STORED_DECIMAL && values->scales[row] == SCALE_UNFIT);
}

static bool is_null_at(const ColumnValues *values, uint32 row)
{
    return values->nulls && values->nulls[row];
}

static Datum datum_at(const ColumnType *type, const ColumnValues *values, uint32 row)
{
    if (is_stored_as_bytes(values, row))
        return column_datum_from_bytes(type, values->bytes[row]);
    return values->kind == STORED_DECIMAL
               ? column_datum_from_decimal(type, values->ints[row], values->scales[row])
               : column_datum_from_int(type, values->ints[row]);
}

static void route_on_host(void *argument)
{
    const Routing *routing = argument;
    const Loader *loader = routing->loader;
    MemoryContext outer = scratch_begin();
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(loader->relation), &TTSOpsVirtual);
    ListCell *cell;

    ExecStoreAllNullTuple(slot);
    for (uint32 i = 0; i < routing->count; i++) {
        uint32 row = routing->rows[i];

        foreach (cell, loader->router->columns) {
            const ColumnValues *values = &routing->columns[foreach_current_index(cell)];
            int column = lfirst_int(cell) - 1;

            slot->tts_isnull[column] = is_null_at(values, row);
            slot->tts_values[column] =
                slot->tts_isnull[column] ? 0 : datum_at(&loader->types[column], values, row);
        }
        routing->places[row] = (int16)router_place(loader->router, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
    scratch_end(outer);
}

static uint64 hash_as_stored(const ColumnValues *columns, int count, uint32 row)
{
    uint64 hash = 0;

    for (const ColumnValues *values = columns; values < columns + count; values++)
        if (!is_null_at(values, row))
            hash = hash_combine(hash, is_stored_as_bytes(values, row) ? hash_bytes(values->bytes[row])
                                                                      : hash_int((uint64)values->ints[row]));
    return hash;
}

static bool are_stored_alike(const ColumnValues *columns, int count, uint32 row, uint32 other)
{
    for (const ColumnValues *values = columns; values < columns + count; values++) {
        if (is_null_at(values, row) != is_null_at(values, other))
            return false;
        if (is_null_at(values, row))
            continue;
        if (values->kind == STORED_DECIMAL && values->scales[row] != values->scales[other])
            return false;
        if (is_stored_as_bytes(values, row) ? !bytes_equal(values->bytes[row], values->bytes[other])
                                            : values->ints[row] != values->ints[other])
            return false;
    }
    return true;
}

/* The host is asked only about rows whose keys have not been seen lately. */
static void route_through_host(Routing *routing, uint32 rows, Arena *scratch)
{
    int count = list_length(routing->loader->router->columns);
    uint32 *recent = ARENA_ZEROS(scratch, uint32, RECENT_KEYS), *models = ARENA_ARRAY(scratch, uint32, rows);

    routing->rows = ARENA_ARRAY(scratch, uint32, rows);
    for (uint32 row = 0; row < rows; row++) {
        uint32 *model = &recent[(hash_as_stored(routing->columns, count, row) >> 32) % RECENT_KEYS];

        if (row == 0 || !are_stored_alike(routing->columns, count, row, *model))
            routing->rows[routing->count++] = *model = row;
        models[row] = *model;
    }
    pool_call_host(route_on_host, routing);
    for (uint32 row = 0; row < rows; row++)
        routing->places[row] = routing->places[models[row]];
}

static void route_by_hash(const Routing *routing, uint32 rows)
{
    const Loader *loader = routing->loader;
    const ColumnValues *keys[MOST_HASH_COLUMNS];

    for (int i = 0; i < list_length(loader->router->columns); i++)
        keys[i] = &routing->columns[i];
    slot_hash_columns(loader->router->hash, keys, (uint16 *)routing->places);
    for (uint32 row = 0; row < rows; row++)
        routing->places[row] = loader->place_of_slot[routing->places[row]];
}

/* Rows that may be anywhere go in long runs, which keep the order that they came in. */
static void route_in_turn(Loader *loader, int16 *places, uint32 rows)
{
    uint64 count = (uint64)loader->placement->node_count, first = loader->turn++;

    for (uint32 row = 0; row < rows; row++)
        places[row] = (int16)((first + row * count / rows) % count);
}

static const int16 *route(const Parcel *parcel, Arena *scratch)
{
    Loader *loader = parcel->loader;
    const List *columns = loader->router->columns;
    Routing routing = {loader, ARENA_ARRAY(scratch, ColumnValues, list_length(columns)),
                       .places = ARENA_ZEROS(scratch, int16, parcel->rows)};

    for (int i = 0; i < list_length(columns); i++)
        routing.columns[i] = parcel->fetch(parcel->source, list_nth_int(columns, i) - 1, scratch);
    if (loader->placement->kind == PLACED_AT_RANDOM)
        route_in_turn(loader, routing.places, parcel->rows);
    else if (loader->place_of_slot)
        route_by_hash(&routing, parcel->rows);
    else if (loader->placement->kind != PLACED_EVERYWHERE)
        route_through_host(&routing, parcel->rows, scratch);
    return routing.places;
}

static void make_shares(Parcel *parcel, const int16 *places, Arena *output)
{
    int node_count = parcel->loader->placement->node_count;
    uint32 *sorted = ARENA_ARRAY(output, uint32, parcel->rows), *next[MOST_TABLE_NODES];
    uint32 counts[MOST_TABLE_NODES] = {0};

    for (uint32 row = 0; row < parcel->rows; row++)
        counts[places[row]]++;
    parcel->shares = ARENA_ZEROS(output, Share, node_count + parcel->rows / EXTENT_ROWS);
    for (int place = 0; place < node_count; place++) {
        next[place] = sorted;
        for (uint32 left = counts[place], extents = (left + EXTENT_ROWS - 1) / EXTENT_ROWS; extents > 0;
             extents--) {
            uint32 count = left / extents;

            parcel->shares[parcel->share_count++] = (Share){
                parcel, place, count, sorted,
                ARENA_ZEROS(output, EncodedSegment, RelationGetNumberOfAttributes(parcel->loader->relation))};
            sorted += count;
            left -= count;
        }
    }
    for (uint32 row = 0; row < parcel->rows; row++)
        *next[places[row]]++ = row;
}

static ColumnValues fetch_share(void *source, int column, Arena *arena)
{
    const Share *share = source;
    ColumnValues all = share->parcel->fetch(share->parcel->source, column, arena);

    return column_values_take(&all, share->rows, share->count, arena);
}

static void order_share(void *argument, size_t index, int worker)
{
    const Parcel *parcel = argument;
    Share *share = &parcel->shares[index];
    Arena *scratch = parcel->scratches[worker];
    uint32 *order = order_rows(&parcel->loader->keys, fetch_share, share, share->count, 1, scratch);

    for (uint32 i = 0; i < share->count; i++)
        order[i] = share->rows[order[i]];
    memcpy(share->rows, order, share->count * sizeof(uint32));
    arena_reset(scratch);
}

static void encode_column(void *argument, size_t column, int worker)
{
    const Parcel *parcel = argument;

    if (attribute_is_gone(TupleDescAttr(RelationGetDescr(parcel->loader->relation), column)))
        return;

    Arena *scratch = parcel->scratches[worker], *inner = arena_create_child(scratch);
    ColumnValues all = parcel->fetch(parcel->source, (int)column, scratch);

    for (Share *share = parcel->shares; share < parcel->shares + parcel->share_count; share++) {
        ColumnValues values = column_values_take(&all, share->rows, share->count, inner);

        pool_checkpoint();
        segment_encode(&values, parcel->outputs[worker], inner, &share->segments[column]);
        arena_reset(inner);
    }
    arena_destroy(inner);
    arena_reset(scratch);
}

static Parcel *pack_placed(Loader *loader, FetchColumn fetch, void *source, uint32 rows, const int16 *places,
                           int workers, Arena *output)
{
    Parcel *parcel = ARENA_NEW(output, Parcel);
    Arena *scratch = arena_create_child(output);

    *parcel = (Parcel){loader,
                       fetch,
                       source,
                       rows,
                       arena_create_children(output, workers),
                       arena_create_children(scratch, workers)};
    make_shares(parcel, places ? places : route(parcel, scratch), output);
    if (loader->keys.count > 0)
        pool_for(workers, parcel->share_count, order_share, parcel);
    pool_for(workers, RelationGetNumberOfAttributes(loader->relation), encode_column, parcel);
    arena_destroy(scratch);
    return parcel;
}

static void *pack(Shipper *shipper, FetchColumn fetch, void *source, uint32 rows, int workers, Arena *output)
{
    return pack_placed((Loader *)shipper, fetch, source, rows, NULL, workers, output);
}

static void put_share(StringInfo request, const Loader *loader, const Share *share)
{
    TupleDesc descriptor = RelationGetDescr(loader->relation);
    int64 first_id = loader->placement->kind == PLACED_EVERYWHERE
                         ? (int64)meta_reserve_rows(loader->relation, share->count)
                         : 0;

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
}

/* Nodes send back the rows whose keys they may have already. */
static Replies *send_parcel(const Parcel *parcel)
{
    const Loader *loader = parcel->loader;
    Call *call = call_to_write(loader->placement, NULL, loader->command, OP_EXTENTS, NULL, 0);

    for (const Share *share = parcel->shares; share < parcel->shares + parcel->share_count; share++)
        put_share(call_request(call, share->place), loader, share);
    for (int place = places_to_read(loader->placement); place < loader->placement->node_count; place++)
        call->requests[place] = call->requests[0];
    statistics_count(loader->relation, parcel->rows, 0);
    return call_run(call);
}

/* In the order of the input, so that the first duplicate is the one reported. */
static void recheck_keys(const Parcel *parcel, Replies *doubtful)
{
    Relation relation = parcel->loader->relation;
    TupleTableSlot *slot = table_slot_create(relation, NULL);
    uint32 *replies = palloc0(parcel->rows * sizeof(uint32)); /* for each row, from 1 */
    const Share *share = parcel->shares;

    for (int64 i = 0; i < replies_count(doubtful); i++) {
        const RemoteRow *row = replies_at(doubtful, i);

        if (row->place >= places_to_read(parcel->loader->placement))
            break;
        while (share->place < row->place)
            share++;
        replies[share->rows[row->head.probe]] = (uint32)i + 1; /* a node's shares follow each other */
    }
    for (uint32 row = 0; row < parcel->rows; row++) {
        if (replies[row] > 0) {
            remote_row_store(replies_at(doubtful, replies[row] - 1), RelationGetRelid(relation), slot);
            keys_recheck_row(relation, slot);
        }
    }
    ExecDropSingleTupleTableSlot(slot);
}

static void ship(Shipper *shipper, const void *parcel)
{
    Relation relation = ((Loader *)shipper)->relation;

    refuse_if_published(relation, CMD_INSERT);

    MemoryContext outer = scratch_begin();
    Latches *latches = keys_latch_table(relation);
    Replies *doubtful = send_parcel(parcel);

    keys_release(latches);
    if (replies_count(doubtful) > 0)
        recheck_keys(parcel, doubtful);
    replies_free(doubtful);
    scratch_end(outer);
    pgstat_count_heap_insert(relation, ((const Parcel *)parcel)->rows);
}

static Loader *loader_create(Relation relation, CommandId command)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    Loader *loader = palloc(sizeof *loader);

    *loader = (Loader){{load_batch_rows(placement), pack, ship},
                       relation,
                       command,
                       placement,
                       .keys = organizing_keys(relation)};
    return loader;
}

const char *load_refuse(Relation relation)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));

    if (placement->kind == PLACED_WITH_PARENT)
        return "the table follows another";
    if (node_unique_checked_columns(placement) != NIL)
        return "the table has node-unique columns";
    return keys_are_on_one_node(router_create(relation, placement), relation)
               ? NULL
               : "the table has a key without the columns that place it";
}

Shipper *load_begin(Relation relation, CommandId command)
{
    Loader *loader = loader_create(relation, command);
    const Placement *placement = loader->placement;
    TupleDesc descriptor = RelationGetDescr(relation);
    ListCell *cell;

    loader->router = router_create(relation, placement);
    loader->turn = loader->router->turn;
    loader->types = palloc(descriptor->natts * sizeof(ColumnType));
    foreach (cell, loader->router->columns)
        loader->types[lfirst_int(cell) - 1] =
            column_type_of(TupleDescAttr(descriptor, lfirst_int(cell) - 1)->atttypid, InvalidOid);
    if (placement->kind == PLACED_BY_HASH && slot_hash_is_native(loader->router->hash)) {
        loader->place_of_slot = palloc(GROUP_SLOTS);
        for (int slot = 0; slot < GROUP_SLOTS; slot++)
            loader->place_of_slot[slot] = (uint8)placement_place_of_slot(placement, slot);
    }
    return &loader->base;
}

void load_rows(Relation relation, CommandId command, const NewRows *rows)
{
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    ColumnValues *columns = row_list_columns(&rows->list, RelationGetDescr(relation), arena);

    int16 *places = ARENA_ARRAY(arena, int16, rows->list.count);

    for (uint32 row = 0; row < rows->list.count; row++)
        places[row] = (int16)rows->rows[row].place;
    replies_free(send_parcel(pack_placed(loader_create(relation, command), fetch_from_array, columns,
                                         rows->list.count, places, pool_thread_limit(), arena)));
}
