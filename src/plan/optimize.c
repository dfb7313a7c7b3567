/*
 * optimize.c
 *    Runs the passes, and holds the one that drops what nothing uses.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "plan/optimize.h"

static void keep_needed_columns(Rel *rel, const Bitmapset *needed)
{
    List *columns = NIL, *expressions = NIL, *attributes = NIL;
    ListCell *cell;

    foreach (cell, rel->columns) {
        if (!bms_is_member(lfirst_node(Var, cell)->varno, needed))
            continue;
        columns = lappend(columns, lfirst(cell));
        if (rel->kind == REL_GET)
            attributes = lappend_int(attributes, list_nth_int(rel->attributes, foreach_current_index(cell)));
        else
            expressions = lappend(expressions, list_nth(rel->expressions, foreach_current_index(cell)));
    }
    rel->columns = columns;
    rel->expressions = expressions;
    rel->attributes = attributes;
}

Rel *drop_unused_columns(Rel *rel, Bitmapset *needed)
{
    if (!rel)
        return NULL;
    check_stack_depth();
    keep_needed_columns(rel, needed);
    if (rel->kind == REL_COMPUTE && rel->columns == NIL)
        return drop_unused_columns(rel->left, needed);

    for (int i = list_length(rel->keys) - 1; rel->kind == REL_GROUP && i >= list_length(rel->clauses); i--)
        if (!bms_is_member(list_nth_node(Var, rel->keys, i)->varno, needed))
            rel->keys = list_delete_nth_cell(rel->keys, i);

    needed = bms_union(needed, columns_used(rel_expressions(rel)));
    rel->left = drop_unused_columns(rel->left, needed);
    rel->right = drop_unused_columns(rel->right, needed);
    return rel;
}

static void finish(Rel *rel, int *next_id)
{
    if (!rel)
        return;
    rel->id = (*next_id)++;
    fix_opfuncids((Node *)rel_expressions(rel));
    finish(rel->left, next_id);
    finish(rel->right, next_id);
}

Rel *optimize(Algebra *algebra, Rel *rel, List *outputs)
{
    int next_id = 0;

    rel = push_conditions_down(algebra, rel);
    rel = drop_unused_columns(rel, columns_used(outputs));
    rel = order_joins(algebra, rel);
    finish(rel, &next_id);
    return rel;
}
