/*
 * router.h
 *    Finds the place for a new row from its values.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "grid/placement.h"

typedef struct Router {
    const Placement *placement; /* of a table in transit, the rule */
    Oid shown_table;            /* in errors: during a rewrite, the original */
    bool keeps_places;          /* a rewrite leaves each row on its node */
    List *columns;              /* that it reads */
    SlotHash *hash;
    List *criteria;
    ExprContext *context;
    uint32 turn;
} Router;

/* These two are made in the current memory context. */
SlotHash *hash_of_columns(Relation relation, const List *columns);
Router *router_create(Relation relation, const Placement *placement);

/* ANY_PLACE if that takes a look at the row's parent.  A replicated table's rows have place 0. */
int router_place(Router *router, TupleTableSlot *slot);

/* The columns whose values a node cannot change by itself. */
List *router_fixed_columns(const Router *router);

/* For a row that may be anywhere. */
int router_take_turn(Router *router);

/* For a follower's row whose parent is not found: where that would be, if the key tells. */
int router_place_orphan(Router *router, TupleTableSlot *slot);

/* Of ExprStates, the first after this place that is true of the row.  ANY_PLACE stands for none in both. */
int next_true_criterion(const List *criteria, ExprContext *context, TupleTableSlot *slot, int after);

/* "(a, b)=(1, x)", or NULL if the user may not read the table. */
char *describe_values(Oid table, const List *columns, TupleTableSlot *slot);
