/*
 * regroup.c
 *    Finishes the groups that translation could not, since it did not yet know all their columns.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "plan/build.h"
#include "plan/optimize.h"

/* The aggregate that combines this one's results for parts of a group, or InvalidOid. */
static Oid combining_function(const Aggref *aggregate)
{
    if (aggregate->aggdistinct || aggregate->aggorder || aggregate->aggfnoid >= FirstGenbkiObjectId)
        return InvalidOid;
    switch (aggregate->aggfnoid) {
    case F_COUNT_:
    case F_COUNT_ANY:
    case F_SUM_INT2:
    case F_SUM_INT4:
        return F_SUM_INT8;
    case F_SUM_INT8:
    case F_SUM_NUMERIC:
        return F_SUM_NUMERIC;
    case F_SUM_FLOAT4:
    case F_SUM_FLOAT8:
    case F_SUM_INTERVAL:
    case F_SUM_MONEY:
        return aggregate->aggfnoid;
    default:
        return OidIsValid(GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop,
                                          ObjectIdGetDatum(aggregate->aggfnoid)))
                   ? aggregate->aggfnoid
                   : InvalidOid;
    }
}

bool aggregate_can_split(const Aggref *aggregate)
{
    return OidIsValid(combining_function(aggregate));
}

bool group_can_split(const Rel *group)
{
    ListCell *cell;

    foreach (cell, group->expressions)
        if (!aggregate_can_split(lfirst(cell)))
            return false;
    return true;
}

Expr *combined_value(Algebra *algebra, Rel *group, const Aggref *original, Expr *part)
{
    Aggref *combining = build_aggregate(combining_function(original), part);
    bool counts = original->aggfnoid == F_COUNT_ || original->aggfnoid == F_COUNT_ANY;

    if (combining->aggfnoid != F_SUM_INT8) {
        combining->aggtype = original->aggtype;
        combining->aggcollid = original->aggcollid;
        combining->inputcollid = original->inputcollid;
        return (Expr *)group_aggregate(algebra, group, combining);
    }

    Expr *total = build_call(F_INT8_NUMERIC, list_make1(group_aggregate(algebra, group, combining)));
    return counts ? build_coalesce(total, build_int8(0)) : total;
}

/* Moves the aggregates to `partial`, somewhere beneath the group, and returns what gives their columns. */
static Rel *group_split(Algebra *algebra, Rel *group, Rel *partial)
{
    Rel *results = rel_make(REL_COMPUTE, group, NULL);
    List *aggregates = group->expressions;
    ListCell *cell;

    results->columns = group->columns;
    group->columns = group->expressions = NIL;
    foreach (cell, aggregates)
        results->expressions = lappend(
            results->expressions, combined_value(algebra, group, lfirst(cell),
                                                 (Expr *)group_aggregate(algebra, partial, lfirst(cell))));
    return results;
}

/* Groups by all the keys first if it can, so that only the groups are copied for each set. */
static Rel *finish_grouping_sets(Algebra *algebra, Rel *group)
{
    Rel *expand = group->left;
    ListCell *cell;

    if (!group_can_split(group) || list_length(group->keys) > list_length(group->clauses)) {
        foreach (cell, group->expressions)
            aggregate_restrict(lfirst(cell), llast(expand->columns));
        return group;
    }
    expand->left = rel_make(REL_GROUP, expand->left, NULL);
    expand->left->keys = list_copy(expand->keys);
    expand->left->clauses = list_truncate(list_copy(group->clauses), list_length(expand->keys));
    return group_split(algebra, group, expand->left);
}

const Rel *numbering_for(const Rel *group)
{
    const Rel *rel = group;

    while (rel->kind != REL_NUMBER || linitial_node(Var, rel->columns)->varno != group->regroups)
        rel = rel->left;
    return rel;
}

static void keep_numbered_columns(Rel *group)
{
    const Rel *numbered = numbering_for(group)->left;
    const Bitmapset *outputs = rel_output_columns(numbered);
    ListCell *cell;

    foreach (cell, rel_defined_columns(numbered))
        if (bms_is_member(lfirst_node(Var, cell)->varno, outputs))
            group->keys = list_append_unique(group->keys, lfirst(cell));
}

Rel *finish_groups(Algebra *algebra, Rel *rel)
{
    if (!rel)
        return NULL;
    check_stack_depth();
    rel->left = finish_groups(algebra, rel->left);
    rel->right = finish_groups(algebra, rel->right);
    if (rel->regroups && rel->kind == REL_GROUP)
        keep_numbered_columns(rel);
    return rel->kind == REL_GROUP && rel->left && rel->left->kind == REL_EXPAND
               ? finish_grouping_sets(algebra, rel)
               : rel;
}
