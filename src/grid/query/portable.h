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

/* What the expressions of one fragment need on a node. */
typedef struct Needs {
    List *collations; /* Oids of those that are not built in */
    bool formats;     /* the session's time zone and ways of printing */
    bool locale;
    Oid raise_again; /* if some constant is a kept error: see plan/deferral.h */
} Needs;

/* A copy of a settled expression, SortGroupClause or List, in the types that a node has. */
void *in_node_types(void *expression, Needs *needs);

/* On a node, changes the expression in place.  `collations` are its own for those that are needed. */
void use_own_objects(void *expression, const Needs *needs, List *collations);
