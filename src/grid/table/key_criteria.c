/*
 * key_criteria.c
 *    Renames the criteria's columns.  That is sound where equal values are identical.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "grid/table/key_criteria.h"
#include "joinindex/identity.h"
#include "pg/constraints.h"

static bool column_has_no_nulls(Oid table, AttrNumber column)
{
    Relation relation = table_open(table, AccessShareLock);
    bool has_none = attribute_has_no_nulls(relation, column);

    table_close(relation, NoLock);
    return has_none;
}

static bool rename_column(Var *var, const List *parent_columns, Oid table, const List *columns)
{
    ListCell *referenced, *own;

    forboth (referenced, parent_columns, own, columns) {
        Oid type, collation;
        int32 typmod;

        if (lfirst_int(referenced) != var->varattno)
            continue;
        var->varattno = var->varattnosyn = (AttrNumber)lfirst_int(own);
        get_atttypetypmodcoll(table, var->varattno, &type, &typmod, &collation);
        return type == var->vartype && typmod == var->vartypmod && collation == var->varcollid &&
               equal_means_identical((Expr *)var);
    }
    return false;
}

List *criteria_for_key(const Placement *parent, const List *parent_columns, Oid table, const List *columns)
{
    List *criteria = copyObjectImpl(criteria_of(parent));
    ListCell *cell;

    foreach (cell, pull_var_clause((Node *)criteria, 0))
        if (!rename_column(lfirst(cell), parent_columns, table, columns))
            return NIL;
    return criteria;
}

/* A follower's row with a null in its key may be on any node. */
List *criteria_of(const Placement *placement)
{
    ListCell *cell;

    if (placement->kind != PLACED_WITH_PARENT)
        return placement->kind == PLACED_BY_CRITERIA ? placement->criteria : NIL;

    const Placement *parent = placement_of(placement->parent);

    if (!parent || parent->node_count != placement->node_count ||
        memcmp(parent->node_ids, placement->node_ids, parent->node_count * sizeof(NodeId)) != 0)
        return NIL;

    List *criteria =
        criteria_for_key(parent, placement->parent_columns, placement->table, placement->child_columns);

    foreach (cell, criteria ? placement->child_columns : NIL)
        if (!column_has_no_nulls(placement->table, (AttrNumber)lfirst_int(cell)))
            return NIL;
    return criteria;
}
