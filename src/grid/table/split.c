/*
 * split.c
 *    Routes the rows, and copies each node's values together while the run is still in the cache.
 */
#include "postgres.h"

#include <stdatomic.h>

#include "executor/executor.h"
#include "utils/rel.h"

#include "engine/hash.h"
#include "engine/runtime/pool.h"
#include "grid/table/call.h"
#include "grid/table/intervals.h"
#include "grid/table/router.h"
#include "grid/table/slot_hash.h"
#include "grid/table/split.h"
#include "store/column_type.h"

#define RECENT_KEYS 4096

struct Splitter {
    Relation relation;
    const Placement *placement;
    bool *is_stored; /* for each attribute */
    Router *router;
    uint8 *place_of_slot; /* if threads can hash the rows */
    Intervals *intervals; /* if they can try the criteria */
    ColumnType *types;
    atomic_uint turn;
};

typedef struct Splitting {
    Splitter *splitter;
    FetchColumn fetch;
    void *source;
    uint32 rows;
    SplitRun *run;
    Arena **outputs; /* these two have one for each worker */
    Arena **scratches;
} Splitting;

/* The columns that place rows, and where the host is to put them. */
typedef struct Routing {
    const Splitter *splitter;
    ColumnValues *columns;
    uint32 *rows; /* those that it is asked about */
    uint32 count;
    int16 *places;
} Routing;

Datum column_value_at(const ColumnType *type, const ColumnValues *values, uint32 row, bool *is_null)
{
    *is_null = value_is_null(values, row);
    if (*is_null)
        return 0;
    if (value_is_bytes(values, row))
        return column_datum_from_bytes(type, values->bytes[row]);
    return values->kind == STORED_DECIMAL
               ? column_datum_from_decimal(type, values->ints[row], values->scales[row])
               : column_datum_from_int(type, values->ints[row]);
}

static void route_on_host(void *argument)
{
    const Routing *routing = argument;
    const Splitter *splitter = routing->splitter;
    MemoryContext outer = scratch_begin();
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(splitter->relation), &TTSOpsVirtual);
    ListCell *cell;

    ExecStoreAllNullTuple(slot);
    for (uint32 i = 0; i < routing->count; i++) {
        uint32 row = routing->rows[i];

        foreach (cell, splitter->router->columns) {
            const ColumnValues *values = &routing->columns[foreach_current_index(cell)];
            int column = lfirst_int(cell) - 1;

            slot->tts_values[column] =
                column_value_at(&splitter->types[column], values, row, &slot->tts_isnull[column]);
        }
        routing->places[row] = (int16)router_place(splitter->router, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
    scratch_end(outer);
}

static uint64 hash_as_stored(const ColumnValues *columns, int count, uint32 row)
{
    uint64 hash = 0;

    for (const ColumnValues *values = columns; values < columns + count; values++)
        if (!value_is_null(values, row))
            hash = hash_combine(hash, value_is_bytes(values, row) ? hash_bytes(values->bytes[row])
                                                                  : hash_int((uint64)values->ints[row]));
    return hash;
}

static bool are_stored_alike(const ColumnValues *columns, int count, uint32 row, uint32 other)
{
    for (const ColumnValues *values = columns; values < columns + count; values++) {
        if (value_is_null(values, row) != value_is_null(values, other))
            return false;
        if (value_is_null(values, row))
            continue;
        if (values->kind == STORED_DECIMAL && values->scales[row] != values->scales[other])
            return false;
        if (value_is_bytes(values, row) ? !bytes_equal(values->bytes[row], values->bytes[other])
                                        : values->ints[row] != values->ints[other])
            return false;
    }
    return true;
}

/* The host is asked only about rows whose keys have not been seen lately. */
static void route_through_host(Routing *routing, uint32 rows, Arena *scratch)
{
    int count = list_length(routing->splitter->router->columns);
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
    const Splitter *splitter = routing->splitter;
    const ColumnValues *keys[MOST_HASH_COLUMNS];

    for (int i = 0; i < list_length(splitter->router->columns); i++)
        keys[i] = &routing->columns[i];
    slot_hash_columns(splitter->router->hash, keys, (uint16 *)routing->places);
    for (uint32 row = 0; row < rows; row++)
        routing->places[row] = splitter->place_of_slot[routing->places[row]];
}

/* Rows that may be anywhere go in long runs, which keep the order that they came in. */
static void route_in_turn(Splitter *splitter, int16 *places, uint32 rows)
{
    uint64 count = (uint64)splitter->router->placement->node_count, first = splitter->turn++;

    for (uint32 row = 0; row < rows; row++)
        places[row] = (int16)((first + row * count / rows) % count);
}

static const int16 *route(const Splitting *splitting, Arena *scratch)
{
    Splitter *splitter = splitting->splitter;
    const List *columns = splitter->router->columns;
    Routing routing = {splitter, ARENA_ARRAY(scratch, ColumnValues, list_length(columns)),
                       .places = ARENA_ZEROS(scratch, int16, splitting->rows)};

    for (int i = 0; i < list_length(columns); i++)
        routing.columns[i] = splitting->fetch(splitting->source, list_nth_int(columns, i) - 1, scratch);
    if (splitter->router->placement->kind == PLACED_AT_RANDOM)
        route_in_turn(splitter, routing.places, splitting->rows);
    else if (splitter->place_of_slot)
        route_by_hash(&routing, splitting->rows);
    else if (splitter->placement->kind != PLACED_EVERYWHERE &&
             !(splitter->intervals && intervals_place(splitter->intervals, routing.columns, routing.places)))
        route_through_host(&routing, splitting->rows, scratch);
    return routing.places;
}

const int16 *split_places(Splitter *splitter, FetchColumn fetch, void *source, uint32 rows, Arena *arena)
{
    return route(&(Splitting){splitter, fetch, source, rows}, arena);
}

static void split_column(void *argument, size_t column, int worker)
{
    const Splitting *splitting = argument;

    if (!splitting->splitter->is_stored[column])
        return;

    ColumnValues all = splitting->fetch(splitting->source, (int)column, splitting->scratches[worker]);

    splitting->run->columns[column] = deal_column(&splitting->run->deal, &all, splitting->outputs[worker]);
    arena_reset(splitting->scratches[worker]);
}

SplitRun *split_run(Splitter *splitter, FetchColumn fetch, void *source, uint32 rows, const int16 *places,
                    int workers, Arena *parent)
{
    int place_count = places_to_read(splitter->placement),
        columns = RelationGetNumberOfAttributes(splitter->relation);
    Arena *arena = arena_create_child(parent), *scratch = arena_create_child(arena);
    SplitRun *run = ARENA_NEW(arena, SplitRun);
    Splitting splitting = {splitter,
                           fetch,
                           source,
                           rows,
                           run,
                           arena_create_children(arena, workers),
                           arena_create_children(scratch, workers)};

    *run =
        (SplitRun){arena, deal_rows(places ? places : route(&splitting, scratch), rows, place_count, arena),
                   ARENA_ZEROS(arena, DealtColumn *, columns)};
    pool_for(workers, columns, split_column, &splitting);
    arena_destroy(scratch);
    return run;
}

ColumnValues join_pieces(SplitRun *const *runs, int count, int place, int column, Arena *arena)
{
    ColumnValues all = {0};
    uint32 at = 0;

    for (int i = 0; i < count; i++)
        all.rows += deal_count(&runs[i]->deal, place);
    for (int i = 0; i < count; at += deal_count(&runs[i++]->deal, place))
        dealt_append(&all, at, &runs[i]->deal, runs[i]->columns[column], place, arena);
    return all;
}

Splitter *splitter_create(Relation relation, const Placement *placement, bool routes)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    Splitter *splitter = palloc(sizeof *splitter);
    ListCell *cell;

    *splitter = (Splitter){relation, placement, palloc(descriptor->natts)};
    for (int i = 0; i < descriptor->natts; i++)
        splitter->is_stored[i] = !attribute_is_gone(TupleDescAttr(descriptor, i));
    if (!routes)
        return splitter;
    splitter->router = router_create(relation, placement);
    splitter->turn = splitter->router->turn;
    splitter->intervals = intervals_create(splitter->router, relation);
    splitter->types = palloc(descriptor->natts * sizeof(ColumnType));
    foreach (cell, splitter->router->columns)
        splitter->types[lfirst_int(cell) - 1] =
            column_type_of(TupleDescAttr(descriptor, lfirst_int(cell) - 1)->atttypid, InvalidOid);
    if (splitter->router->hash && slot_hash_is_native(splitter->router->hash)) {
        splitter->place_of_slot = palloc(GROUP_SLOTS);
        for (int slot = 0; slot < GROUP_SLOTS; slot++)
            splitter->place_of_slot[slot] = (uint8)placement_place_of_slot(splitter->router->placement, slot);
    }
    return splitter;
}
