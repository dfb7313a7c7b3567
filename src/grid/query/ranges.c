/*
 * ranges.c
 *    A range is the minimum and maximum of the node's whole table, in the query's own snapshot.  Zone maps
 *    give those unread, but for the tail and for extents with deleted rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "grid/query/parcel.h"
#include "grid/query/ranges.h"
#include "grid/query/spread.h"
#include "plan/build.h"

/* Types that are stored as integers, in their own order. */
typedef struct RangedType {
    Oid type, least, greatest;
} RangedType;

static const RangedType *ranged_type(Oid type)
{
    static const RangedType types[] = {{INT2OID, F_MIN_INT2, F_MAX_INT2},
                                       {INT4OID, F_MIN_INT4, F_MAX_INT4},
                                       {INT8OID, F_MIN_INT8, F_MAX_INT8},
                                       {DATEOID, F_MIN_DATE, F_MAX_DATE},
                                       {TIMESTAMPOID, F_MIN_TIMESTAMP, F_MAX_TIMESTAMP},
                                       {TIMESTAMPTZOID, F_MIN_TIMESTAMPTZ, F_MAX_TIMESTAMPTZ}};

    for (size_t i = 0; i < lengthof(types); i++)
        if (types[i].type == type)
            return &types[i];
    return NULL;
}

/* The REL_GET that defines the column, unless its rows have since changed nodes. */
static const Rel *local_source(const Rel *rel, int column, int *position)
{
    if (!rel || rel->kind == REL_EXCHANGE)
        return NULL;
    check_stack_depth();
    for (*position = 0; rel->kind == REL_GET && *position < list_length(rel->columns); ++*position)
        if (list_nth_node(Var, rel->columns, *position)->varno == column)
            return rel;

    const Rel *get = local_source(rel->left, column, position);
    return get ? get : local_source(rel->right, column, position);
}

/* Hashing and chance mix every range. */
bool ranges_may_be_apart(const Rel *input, const Var *column)
{
    int position;
    const Rel *get = IsA(column, Var) ? local_source(input, column->varno, &position) : NULL;

    if (!get || get->row_source || list_nth_int(get->attributes, position) <= 0 ||
        !ranged_type(column->vartype))
        return false;

    PlacementKind kind = placement_of(get_site(get))->kind;
    return kind == PLACED_BY_CRITERIA || kind == PLACED_WITH_PARENT;
}

Rel *ranges_query(const Rel *gather)
{
    int position;
    const Rel *source = local_source(gather->left, gather->shared, &position);
    Rel *get = memcpy(palloc(sizeof(Rel)), source, sizeof(Rel));
    Rel *group = rel_make(REL_GROUP, get, NULL), *query = rel_make(REL_EXCHANGE, group, NULL);
    Var *column = list_nth(source->columns, position);
    const RangedType *type = ranged_type(column->vartype);
    Algebra algebra = {.column_count = column->varno};

    get->columns = list_make1(column);
    get->attributes = list_make1_int(list_nth_int(source->attributes, position));
    group_aggregate(&algebra, group, build_aggregate(type->least, (Expr *)column));
    group_aggregate(&algebra, group, build_aggregate(type->greatest, (Expr *)column));
    query->keys = group->columns;
    group->id = 1;
    get->id = 2;
    return query;
}

/* A parcel has one row, so its summaries are that row. */
static const SegmentSummary *bound_in(const ListCell *cell, int column)
{
    return &((const Parcel *)lfirst(cell))->view.segments[column].summary;
}

static int compare_least(const ListCell *a, const ListCell *b)
{
    return (bound_in(a, 0)->low > bound_in(b, 0)->low) - (bound_in(a, 0)->low < bound_in(b, 0)->low);
}

bool ranges_are_apart(List *parcels)
{
    const SegmentSummary *greatest = NULL;
    ListCell *cell;

    list_sort(parcels, compare_least);
    foreach (cell, parcels) {
        if (bound_in(cell, 0)->nulls > 0)
            continue;
        if (greatest && bound_in(cell, 0)->low <= greatest->high)
            return false;
        greatest = bound_in(cell, 1);
    }
    return true;
}

void ranges_give_up(Rel *gather)
{
    Rel *group = gather->left;
    ListCell *cell;

    foreach (cell, group->expressions) {
        const Aggref *count = lfirst(cell);

        if (!count->aggdistinct)
            continue;
        group->left->expressions = list_make1(argument_of(count));
        lfirst(cell) = build_aggregate(F_COUNT_ANY, (Expr *)makeNullConst(INT4OID, -1, InvalidOid));
    }
}
