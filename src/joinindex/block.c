/*
 * block.c
 *    An outer, semi or anti join commutes with the inner joins and filters around its left side.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "joinindex/block.h"
#include "plan/build.h"

Leaf *leaf_make(Rel *rel, JoinType type, List *on)
{
    Leaf *leaf = palloc(sizeof(Leaf));

    *leaf = (Leaf){rel, type, on};
    return leaf;
}

void *block_inline(const JoinBlock *block, void *expression)
{
    return replace_columns(expression, block->columns, block->expressions);
}

static Leaf *attached_leaf(const JoinBlock *block, const Rel *join)
{
    List *on = block_inline(block, join->conditions);
    Rel *right = join->right;

    if (right->kind == REL_FILTER && !right->is_barrier && right->left->kind == REL_GET)
        return leaf_make(right->left, join->join_type, list_concat_copy(right->conditions, on));
    return leaf_make(right, join->join_type, on);
}

static void gather(JoinBlock *block, List **attached, Rel *rel)
{
    check_stack_depth();
    if (rel->kind == REL_COMPUTE) {
        gather(block, attached, rel->left);
        block->expressions = list_concat(block->expressions, block_inline(block, rel->expressions));
        block->columns = list_concat(block->columns, rel->columns);
    } else if (rel->kind == REL_JOIN && rel->join_type != JOIN_INNER && rel->join_type != JOIN_FULL) {
        gather(block, attached, rel->left);
        *attached = lappend(*attached, attached_leaf(block, rel));
    } else if ((rel->kind == REL_JOIN && rel->join_type == JOIN_INNER) ||
               (rel->kind == REL_FILTER && !rel->is_barrier)) {
        gather(block, attached, rel->left);
        if (rel->right)
            gather(block, attached, rel->right);
        /* One with no column was given to every leaf, and would multiply each time that it is pushed down. */
        block->conditions = list_concat_unique(block->conditions, block_inline(block, rel->conditions));
    } else {
        block->leaves = lappend(block->leaves, leaf_make(rel, JOIN_INNER, NIL));
    }
}

JoinBlock block_of(Rel *rel)
{
    JoinBlock block = {0};
    List *attached = NIL;

    gather(&block, &attached, rel);
    block.leaves = list_concat(block.leaves, attached);
    return block;
}

Rel *block_to_rel(const JoinBlock *block)
{
    Rel *rel = NULL;
    ListCell *cell;

    foreach (cell, block->leaves) {
        const Leaf *leaf = lfirst(cell);

        rel = rel ? join_make(leaf->type, rel, leaf->rel, leaf->on) : leaf->rel;
    }
    rel = rel_filter(rel, block->conditions);
    if (block->columns == NIL)
        return rel;
    rel = rel_make(REL_COMPUTE, rel, NULL);
    rel->columns = block->columns;
    rel->expressions = block->expressions;
    return rel;
}

Var *column_for_attribute(const Rel *get, int attribute)
{
    ListCell *column, *number;

    forboth (column, get->columns, number, get->attributes)
        if (lfirst_int(number) == attribute)
            return lfirst(column);
    return NULL;
}

AttrNumber attribute_of_column(const Rel *get, const Expr *column)
{
    ListCell *own, *number;

    forboth (own, get->columns, number, get->attributes)
        if (IsA(column, Var) && lfirst_node(Var, own)->varno == ((const Var *)column)->varno)
            return (AttrNumber)lfirst_int(number);
    return 0;
}
