/*
 * block.h
 *    A stretch of joins, filters and computed columns, flattened so that neither order nor nesting shows.
 *
 * Its rows are the product of the inner leaves, with each other leaf then joined on in turn, that meet the
 * conditions.  Its expressions use only the leaves' columns.
 */
#pragma once

#include "plan/algebra.h"

typedef struct Leaf {
    Rel *rel;
    JoinType type; /* inner, left, semi or anti */
    List *on;
} Leaf;

typedef struct JoinBlock {
    List *leaves; /* the inner ones first */
    List *conditions;
    List *columns; /* computed on top */
    List *expressions;
} JoinBlock;

/* Shares the tree's leaves.  An operator of another kind is a block of one leaf. */
JoinBlock block_of(Rel *rel);

/* Puts each computed column's expression in its place. */
void *block_inline(const JoinBlock *block, void *expression);

/* The conditions are not yet pushed down. */
Rel *block_to_rel(const JoinBlock *block);

Leaf *leaf_make(Rel *rel, JoinType type, List *on);

static inline bool leaf_is_table(const Leaf *leaf)
{
    return leaf->rel->kind == REL_GET && !leaf->rel->feed && !leaf->rel->row_source &&
           !leaf->rel->has_substitute;
}

/* The column of a REL_GET for an attribute, or NULL; and the reverse, or 0. */
Var *column_for_attribute(const Rel *get, int attribute);
AttrNumber attribute_of_column(const Rel *get, const Expr *column);
