/*
 * guide.c
 *    Routes them as a load would, or finds their parents.  Rows that may be anywhere move only to even the
 *    nodes out.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/rel.h"

#include "grid/move/guide.h"
#include "grid/table/call.h"
#include "grid/table/destination.h"
#include "grid/table/family.h"
#include "grid/table/split.h"
#include "store/column_type.h"
#include "store/host.h"

struct Guide {
    Relation relation;
    const Placement *placement;
    const Placement *rule;
    const List *columns;
    Router *router;
    Splitter *splitter;
    int64 *surplus;
};

Guide *guide_create(Relation relation, const Placement *placement, int64 *surplus)
{
    Guide *guide = palloc(sizeof *guide);

    *guide = (Guide){relation, placement, .surplus = surplus};
    if (!placement)
        return guide;
    guide->rule = placement_rule(placement);
    guide->router = router_create(relation, placement);
    guide->splitter = splitter_create(relation, placement, true);
    guide->columns =
        guide->rule->kind == PLACED_WITH_PARENT ? placement->child_columns : guide->router->columns;
    return guide;
}

void guide_put_columns(const Guide *guide, StringInfo request)
{
    ListCell *cell;

    foreach (cell, guide->columns) {
        AttrNumber attribute = (AttrNumber)lfirst_int(cell);

        WIRE_PUT(request, attribute);
    }
}

/* ANY_PLACE for a row that has none. */
static int16 *places_of_parents(Guide *guide, const ColumnType *types, const ColumnValues *values,
                                uint32 rows)
{
    TupleTableSlot *slot =
        ExecStoreAllNullTuple(MakeSingleTupleTableSlot(RelationGetDescr(guide->relation), &TTSOpsVirtual));
    Keys keys = {guide->relation, guide->columns, new_rows_create(CurrentMemoryContext)};
    int16 *places = palloc(rows * sizeof(int16));
    ListCell *cell;

    for (uint32 row = 0; row < rows; row++) {
        foreach (cell, guide->columns) {
            int column = lfirst_int(cell) - 1;

            slot->tts_values[column] =
                column_value_at(&types[column], &values[column], row, &slot->tts_isnull[column]);
        }
        new_rows_add(&keys.rows, slot, (NewRow){0});
    }
    ExecDropSingleTupleTableSlot(slot);

    const Parent *parents = family_find_parents(guide->placement, &keys, InvalidCommandId);

    for (uint32 row = 0; row < rows; row++)
        places[row] = (int16)Max(parents[row].place, ANY_PLACE);
    return places;
}

/* NULL if they may all be anywhere. */
static const int16 *places_by_rule(Guide *guide, const RemoteRow *reply)
{
    TupleDesc descriptor = RelationGetDescr(guide->relation);
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    ColumnValues *values = ARENA_ZEROS(arena, ColumnValues, descriptor->natts);
    ColumnType *types = ARENA_ZEROS(arena, ColumnType, descriptor->natts);
    StringInfoData segments = reply->values;
    uint32 rows = reply->head.probe;
    ListCell *cell;

    if (!guide->rule)
        return ARENA_ZEROS(arena, int16, rows);
    if (guide->rule->kind == PLACED_AT_RANDOM)
        return NULL;
    foreach (cell, guide->columns) {
        int column = lfirst_int(cell) - 1;
        EncodedSegment segment = segment_get(&segments, arena);

        types[column] = column_type_of(TupleDescAttr(descriptor, column)->atttypid, InvalidOid);
        values[column] = segment_values(&segment, types[column].kind, arena);
    }
    return guide->rule->kind == PLACED_WITH_PARENT
               ? places_of_parents(guide, types, values, rows)
               : split_places(guide->splitter, fetch_from_array, values, rows, arena);
}

/* The first with room, so that neighbours stay together. */
static int place_with_room(const Guide *guide)
{
    for (int place = 0; guide->surplus && place < guide->rule->node_count; place++)
        if (guide->surplus[place] < 0)
            return place;
    return ANY_PLACE;
}

/* `fallback` is for a row that must go when no place lacks any. */
static int place_for_free_row(const Guide *guide, int place, int fallback)
{
    bool may_stay = place != ANY_PLACE && place < guide->rule->node_count;
    int target =
        may_stay && (!guide->surplus || guide->surplus[place] <= 0) ? ANY_PLACE : place_with_room(guide);

    if (target == ANY_PLACE)
        return may_stay ? place : fallback;
    guide->surplus[target]++;
    if (place != ANY_PLACE)
        guide->surplus[place]--;
    return target;
}

uint32 guide_rows(Guide *guide, const RemoteRow *reply, int place, StringInfo places)
{
    uint32 rows = reply->head.probe, moving = 0;

    if (rows == 0)
        return 0;

    MemoryContext outer = scratch_begin();
    const int16 *wanted = places_by_rule(guide, reply);
    uint64 turn = guide->router ? (uint64)router_take_turn(guide->router) : 0;

    for (uint32 row = 0; row < rows; row++) {
        int target = wanted ? wanted[row] : ANY_PLACE;

        if (target == ANY_PLACE && place != ANY_PLACE && guide->placement->node_unique != NIL) {
            target = place_of_heir(guide->placement, place);
        } else if (target == ANY_PLACE) {
            uint64 nodes = (uint64)guide->rule->node_count;

            target = place_for_free_row(guide, place, (int)((turn + row * nodes / rows) % nodes));
        }
        moving += target != place;
        appendStringInfoCharMacro(places, (char)(target == place ? ROW_STAYS : target));
    }
    scratch_end(outer);
    return moving;
}
