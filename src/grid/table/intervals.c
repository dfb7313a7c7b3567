/*
 * intervals.c
 *    No such criterion changes between two of the constants, so PostgreSQL is asked about one value in each
 *    gap.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "grid/table/call.h"
#include "grid/table/dealt.h"
#include "grid/table/intervals.h"
#include "pg/types.h"

struct Intervals {
    int count;
    int64 *starts; /* in order, from the type's least value */
    int16 *places; /* ANY_PLACE for an error */
    int16 place_of_null;
};

typedef struct Reading {
    Oid type;
    int64 greatest;
    StringInfoData starts;
} Reading;

bool type_is_stored_as_is(Oid type)
{
    return is_integer_type(type) || type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static void add_start(Reading *self, int64 start)
{
    if (start >= -self->greatest - 1 && start <= self->greatest)
        WIRE_PUT(&self->starts, start);
}

static bool add_constant(Reading *self, Oid type, Datum datum, bool is_null)
{
    if (type != self->type && !(is_integer_type(type) && is_integer_type(self->type)))
        return false;

    int length = get_typlen(type);
    int64 value = is_null       ? 0
                  : length == 2 ? DatumGetInt16(datum)
                  : length == 4 ? DatumGetInt32(datum)
                                : DatumGetInt64(datum);

    add_start(self, value);
    add_start(self, value + (value < PG_INT64_MAX));
    return true;
}

static bool add_array(Reading *self, const Const *array)
{
    if (array->constisnull)
        return true;

    ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array->constvalue), 0, NULL);
    bool is_null;

    for (Datum element; array_iterate(elements, &element, &is_null);)
        if (!add_constant(self, get_element_type(array->consttype), element, is_null))
            return false;
    return true;
}

/* NULL unless it compares the column with a constant. */
static const Const *compared_constant(const Reading *self, Oid operator, const List * arguments)
{
    Oid family = lookup_type_cache(self->type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

    if (list_length(arguments) != 2 ||
        !(op_in_opfamily(operator, family) || op_in_opfamily(get_negator(operator), family)))
        return NULL;
    for (int side = 0; side < 2; side++)
        if (IsA(list_nth(arguments, side), Const) && IsA(list_nth(arguments, !side), Var))
            return list_nth(arguments, side);
    return NULL;
}

static bool does_more(Node *node, Reading *self)
{
    if (IsA(node, OpExpr)) {
        const Const *value = compared_constant(self, ((OpExpr *)node)->opno, ((OpExpr *)node)->args);

        return !value || !add_constant(self, value->consttype, value->constvalue, value->constisnull);
    }
    if (IsA(node, ScalarArrayOpExpr)) {
        const Const *array =
            compared_constant(self, ((ScalarArrayOpExpr *)node)->opno, ((ScalarArrayOpExpr *)node)->args);

        return !array || !add_array(self, array);
    }
    if (IsA(node, NullTest))
        return !IsA(((NullTest *)node)->arg, Var);
    return !(IsA(node, List) || IsA(node, BoolExpr) || IsA(node, Const)) ||
           expression_tree_walker(node, does_more, self);
}

static int compare_starts(const void *a, const void *b)
{
    return (*(const int64 *)a > *(const int64 *)b) - (*(const int64 *)a < *(const int64 *)b);
}

static int16 only_fitting(const Router *router, TupleTableSlot *slot)
{
    int place = next_true_criterion(router->criteria, router->context, slot, ANY_PLACE);

    return (int16)(next_true_criterion(router->criteria, router->context, slot, place) == ANY_PLACE
                       ? place
                       : ANY_PLACE);
}

Intervals *intervals_create(const Router *router, Relation relation)
{
    if (router->placement->kind != PLACED_BY_CRITERIA || list_length(router->columns) != 1)
        return NULL;

    int column = linitial_int(router->columns) - 1;
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), column);

    if (!type_is_stored_as_is(attribute->atttypid))
        return NULL;

    Reading reading = {attribute->atttypid, PG_INT64_MAX >> (64 - 8 * attribute->attlen)};

    initStringInfo(&reading.starts);
    add_start(&reading, -reading.greatest - 1);
    if (does_more((Node *)router->placement->criteria, &reading))
        return NULL;

    TupleTableSlot *slot =
        ExecStoreAllNullTuple(MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual));
    Intervals *intervals = palloc(sizeof *intervals);
    int count = reading.starts.len / (int)sizeof(int64);

    *intervals = (Intervals){count, (int64 *)reading.starts.data, palloc(count * sizeof(int16)),
                             only_fitting(router, slot)};
    qsort(intervals->starts, count, sizeof(int64), compare_starts);
    slot->tts_isnull[column] = false;
    for (int i = 0; i < count; i++) {
        slot->tts_values[column] = Int64GetDatum(intervals->starts[i]);
        intervals->places[i] = only_fitting(router, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
    return intervals;
}

static int16 place_of(const Intervals *intervals, int64 value)
{
    int found = 0;

    for (int left = intervals->count; left > 1; left -= left / 2)
        found += intervals->starts[found + left / 2] <= value ? left / 2 : 0;
    return intervals->places[found];
}

bool intervals_place(const Intervals *intervals, const ColumnValues *values, int16 *places)
{
    bool all_fit = true;

    for (uint32 row = 0; row < values->rows; row++) {
        places[row] = (int16)(value_is_null(values, row) ? intervals->place_of_null
                                                         : place_of(intervals, values->ints[row]));
        all_fit &= places[row] != ANY_PLACE;
    }
    return all_fit;
}
