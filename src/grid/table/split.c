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
#include "grid/table/router.h"
#include "grid/table/slot_hash.h"
#include "grid/table/split.h"
#include "store/column_type.h"

#define RECENT_KEYS 4096
#define SHORT_BYTES 16 /* may be read at any value */

struct Splitter {
    Relation relation;
    const Placement *placement;
    bool *is_stored; /* for each attribute */
    Router *router;
    uint8 *place_of_slot; /* if threads can hash the rows */
    ColumnType *types;
    atomic_uint turn;
};

typedef struct Splitting {
    Splitter *splitter;
    FetchColumn fetch;
    void *source;
    SplitRun *run;
    Arena **outputs; /* these two have one for each worker */
    Arena **scratches;
    const int16 *places;
} Splitting;

/* The columns that place rows, and where the host is to put them. */
typedef struct Routing {
    const Splitter *splitter;
    ColumnValues *columns;
    uint32 *rows; /* those that it is asked about */
    uint32 count;
    int16 *places;
} Routing;

static bool is_stored_as_bytes(const ColumnValues *values, uint32 row)
{
    return values->kind == STORED_BYTES ||
           (values->kind == STORED_DECIMAL && values->scales[row] == SCALE_UNFIT);
}

static bool is_null_at(const ColumnValues *values, uint32 row)
{
    return values->nulls && values->nulls[row];
}

Datum column_value_at(const ColumnType *type, const ColumnValues *values, uint32 row, bool *is_null)
{
    *is_null = is_null_at(values, row);
    if (*is_null)
        return 0;
    if (is_stored_as_bytes(values, row))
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
                       .places = ARENA_ZEROS(scratch, int16, splitting->run->rows)};

    for (int i = 0; i < list_length(columns); i++)
        routing.columns[i] = splitting->fetch(splitting->source, list_nth_int(columns, i) - 1, scratch);
    if (splitter->router->placement->kind == PLACED_AT_RANDOM)
        route_in_turn(splitter, routing.places, splitting->run->rows);
    else if (splitter->place_of_slot)
        route_by_hash(&routing, splitting->run->rows);
    else if (splitter->placement->kind != PLACED_EVERYWHERE)
        route_through_host(&routing, splitting->run->rows, scratch);
    return routing.places;
}

const int16 *split_places(Splitter *splitter, FetchColumn fetch, void *source, uint32 rows, Arena *arena)
{
    return route(&(Splitting){splitter, fetch, source, &(SplitRun){.rows = rows}}, arena);
}

static void list_rows(SplitRun *run, int place_count, const int16 *places)
{
    uint32 *rows = ARENA_ARRAY(run->arena, uint32, run->rows), *next[MOST_TABLE_NODES];

    for (uint32 row = 0; row < run->rows; row++)
        run->pieces[places[row]].count++;
    for (int place = 0; place < place_count; rows += run->pieces[place++].count)
        run->pieces[place].rows = next[place] = rows;
    for (uint32 row = 0; row < run->rows; row++)
        *next[places[row]]++ = row;
}

static bool has_bytes_at(const ColumnValues *values, uint32 row)
{
    return !is_null_at(values, row) && is_stored_as_bytes(values, row);
}

/* In the order of the rows, which is that of their text.  Short values are copied whole words at a time. */
static void copy_bytes(const Splitting *splitting, const ColumnValues *all, size_t column, Arena *arena)
{
    size_t lengths[MOST_TABLE_NODES] = {0};
    uint8 *texts[MOST_TABLE_NODES];
    Bytes *values[MOST_TABLE_NODES];

    for (uint32 row = 0; row < all->rows; row++)
        lengths[splitting->places[row]] += has_bytes_at(all, row) ? all->bytes[row].length : 0;
    for (int place = 0; place < places_to_read(splitting->splitter->placement); place++) {
        const NodePiece *piece = &splitting->run->pieces[place];

        texts[place] = arena_alloc(arena, lengths[place] + SHORT_BYTES);
        values[place] = piece->columns[column].bytes = ARENA_ARRAY(arena, Bytes, piece->count);
    }
    for (uint32 row = 0; row < all->rows; row++) {
        Bytes value = has_bytes_at(all, row) ? all->bytes[row] : EMPTY_BYTES;
        int place = splitting->places[row];

        if (value.length <= SHORT_BYTES)
            memcpy(texts[place], value.data, SHORT_BYTES);
        else
            memcpy(texts[place], value.data, value.length);
        *values[place]++ = (Bytes){texts[place], value.length};
        texts[place] += value.length;
    }
}

static void split_column(void *argument, size_t column, int worker)
{
    const Splitting *splitting = argument;

    if (!splitting->splitter->is_stored[column])
        return;

    ColumnValues all = splitting->fetch(splitting->source, (int)column, splitting->scratches[worker]),
                 fixed = all;

    fixed.bytes = NULL;
    for (int place = 0; place < places_to_read(splitting->splitter->placement); place++) {
        const NodePiece *piece = &splitting->run->pieces[place];

        piece->columns[column] =
            column_values_take(&fixed, piece->rows, piece->count, splitting->outputs[worker]);
    }
    if (all.kind == STORED_BYTES ||
        (all.kind == STORED_DECIMAL && all.bytes && memchr(all.scales, SCALE_UNFIT, all.rows)))
        copy_bytes(splitting, &all, column, splitting->outputs[worker]);
    arena_reset(splitting->scratches[worker]);
}

SplitRun *split_run(Splitter *splitter, FetchColumn fetch, void *source, uint32 rows, const int16 *places,
                    int workers, Arena *parent)
{
    int place_count = places_to_read(splitter->placement),
        columns = RelationGetNumberOfAttributes(splitter->relation);
    Arena *arena = arena_create_child(parent), *scratch = arena_create_child(arena);
    SplitRun *run = arena_alloc_zero(arena, sizeof(SplitRun) + place_count * sizeof(NodePiece));
    Splitting splitting = {splitter,
                           fetch,
                           source,
                           run,
                           arena_create_children(arena, workers),
                           arena_create_children(scratch, workers)};

    run->arena = arena;
    run->rows = rows;
    for (int place = 0; place < place_count; place++)
        run->pieces[place].columns = ARENA_ZEROS(arena, ColumnValues, columns);
    splitting.places = places ? places : route(&splitting, scratch);
    list_rows(run, place_count, splitting.places);
    pool_for(workers, columns, split_column, &splitting);
    arena_destroy(scratch);
    return run;
}

/* A piece may lack an array that others have. */
static void *join_array(void *joined, const void *part, size_t size, uint32 at, uint32 count, uint32 total,
                        Arena *arena)
{
    if (part && !joined)
        joined = memset(arena_alloc(arena, size * total), 0, size * at);
    if (part)
        memcpy((char *)joined + size * at, part, size * count);
    else if (joined)
        memset((char *)joined + size * at, 0, size * count);
    return joined;
}

ColumnValues join_pieces(SplitRun *const *runs, int count, int place, int column, Arena *arena)
{
    ColumnValues all = {runs[0]->pieces[place].columns[column].kind};
    uint32 at = 0;

    for (int i = 0; i < count; i++)
        all.rows += runs[i]->pieces[place].count;
    for (int i = 0; i < count; at += runs[i++]->pieces[place].count) {
        const ColumnValues *part = &runs[i]->pieces[place].columns[column];

        all.nulls = join_array(all.nulls, part->nulls, sizeof *all.nulls, at, part->rows, all.rows, arena);
        all.ints = join_array(all.ints, part->ints, sizeof *all.ints, at, part->rows, all.rows, arena);
        all.scales =
            join_array(all.scales, part->scales, sizeof *all.scales, at, part->rows, all.rows, arena);
        all.bytes = join_array(all.bytes, part->bytes, sizeof *all.bytes, at, part->rows, all.rows, arena);
    }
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
