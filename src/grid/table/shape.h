/*
 * shape.h
 *    Gives a placed table's nodes its columns and indexes.  They have no constraint, default or trigger.
 */
#pragma once

#include "postgres.h"

#include "grid/table/rehome.h"

/* Creates the table there, or adds and drops what differs.  The change may be NULL. */
void shape_on_nodes(Relation relation, const TableChange *change);

/* The same on the nodes of a placement that the table is yet to get. */
void shape_for_placement(Relation relation, const Placement *placement, const TableChange *change);

void refuse_unlogged_replicated(Relation relation, Oid shown_table);
