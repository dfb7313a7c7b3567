/*
 * portable.h
 *    Which expressions a node computes just as the controller would, and their way there.
 *
 * A node has PostgreSQL's built-in functions and types, and nothing of the session.  So whatever uses no
 * column is evaluated on the controller, at each execution, and travels as a constant.  The rest is an
 * allow-list.
 */
#pragma once

#include "exec/lower/lower.h"

/* Users' collations, as Oids, that all the nodes of the tree being planned have.  NIL at other times. */
extern List *collations_on_nodes;

/* For an expression, or a List of them.  A bare column of any type can travel. */
bool can_ship(void *expression);

/* For a column that a node groups or sorts by. */
bool can_ship_key(const Expr *key, const SortGroupClause *clause, bool sorts);

/* A copy of an expression or List that can be shipped, with a Const for each parameter and stable constant.
 */
void *settle_constants(Lowering *lowering, void *expression);

/* The same for conditions that are tested in order. */
List *settle_conditions(Lowering *lowering, List *conditions);
