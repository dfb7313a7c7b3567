/*
 * optimize.c
 *    Runs the passes, and holds the one that drops what nothing uses.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "plan/feed.h"
#include "plan/optimize.h"
#include "plan/remote.h"
#include "plan/substitute.h"
#include "plan/translate_change.h"

void (*tree_observer)(const Algebra *algebra, const Rel *rel, List *outputs);

static void keep_needed_columns(Rel *rel, const Bitmapset *needed)
{
    List *columns = NIL, *expressions = NIL, *attributes = NIL, *frames = NIL;
    ListCell *cell;

    foreach (cell, rel->columns) {
        if (!bms_is_member(lfirst_node(Var, cell)->varno, needed))
            continue;
        columns = lappend(columns, lfirst(cell));
        if (rel->frames)
            frames = lappend(frames, list_nth(rel->frames, foreach_current_index(cell)));
        if (rel->kind == REL_GET)
            attributes = lappend_int(attributes, list_nth_int(rel->attributes, foreach_current_index(cell)));
        else
            expressions = lappend(expressions, list_nth(rel->expressions, foreach_current_index(cell)));
    }
    rel->columns = columns;
    rel->expressions = expressions;
    rel->attributes = attributes;
    rel->frames = frames;
}

static bool note_needed(Node *node, Bitmapset **needed)
{
    if (node && (IsA(node, Var) || is_scalar(node)))
        *needed = bms_add_member(*needed, IsA(node, Var) ? ((Var *)node)->varno : ((Param *)node)->paramid);
    return expression_tree_walker(node, note_needed, needed);
}

static void keep_needed_keys(Rel *rel, int first, const Bitmapset *needed)
{
    for (int i = list_length(rel->keys) - 1; i >= first; i--)
        if (!bms_is_member(list_nth_node(Var, rel->keys, i)->varno, needed))
            rel->keys = list_delete_nth_cell(rel->keys, i);
}

/* Every user of a column is visited before the operator that defines it. */
static Rel *drop_unused_columns(Rel *rel, Bitmapset **needed)
{
    if (!rel)
        return NULL;
    check_stack_depth();
    if (rel->kind == REL_LET) {
        rel->left = drop_unused_columns(rel->left, needed);
        keep_needed_keys(rel, 0, *needed);
        if (rel->shared ? !bms_is_member(rel->shared, *needed) : rel->keys == NIL)
            return rel->left;
        rel->right = drop_unused_columns(rel->right, needed);
        return rel;
    }
    if (rel->kind != REL_EXPAND && rel->kind != REL_NUMBER && !(rel->feed && IsA(rel->feed, PlannedStmt)))
        keep_needed_columns(rel, *needed);
    if ((rel->kind == REL_COMPUTE || rel->kind == REL_WINDOW) && rel->columns == NIL)
        return drop_unused_columns(rel->left, needed);
    if (rel->kind == REL_GROUP)
        keep_needed_keys(rel, list_length(rel->clauses), *needed);
    if (rel->kind == REL_READ)
        *needed = bms_add_member(*needed, rel->shared);

    note_needed((Node *)rel_expressions(rel), needed);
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

Rel *without_unused_columns(Rel *rel, List *outputs)
{
    Bitmapset *needed = columns_used(outputs);

    return drop_unused_columns(rel, &needed);
}

Rel *order_and_finish(Algebra *algebra, Rel *rel, List *outputs)
{
    int next_id = 0;

    rel = order_joins(algebra, rel);
    if (tree_reads_remote(rel))
        rel = remote_planning->place_operators(algebra, rel, outputs);
    finish(rel, &next_id);
    return rel;
}

static Rel *simplify(Algebra *algebra, Rel *rel, List *outputs)
{
    for (int i = list_length(algebra->definitions) - 1; i >= 0; i--) {
        Rel *definition = copyObjectImpl(list_nth(algebra->definitions, i));

        definition->left = rel;
        rel = definition;
    }
    rel = push_conditions_down(algebra, finish_groups(algebra, rel));
    rel = plan_feeds(without_unused_columns(rel, outputs));
    if (tree_observer)
        tree_observer(algebra, rel, outputs);
    return rel;
}

Rel *optimize_remote_change(Algebra *algebra, List *outputs, Oid table, const ChangeQuery *change)
{
    Rel *rel = order_joins(algebra, simplify(algebra, change->rel, outputs));
    int next_id = 0;

    rel = remote_planning->place_change(algebra, rel, outputs, table, change);
    finish(rel, &next_id);
    return rel;
}

Rel *optimize(Algebra *algebra, Rel *rel, List *outputs)
{
    rel = simplify(algebra, rel, outputs);

    Rel *unordered = tree_has_substitutes(rel) ? copyObjectImpl(rel) : NULL;

    rel = order_and_finish(algebra, rel, outputs);
    rel->unordered = unordered;
    return rel;
}
