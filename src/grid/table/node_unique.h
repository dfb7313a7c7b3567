/*
 * node_unique.h
 *    Enforces node_unique: notes the values that a statement writes, and then looks for each on every node.
 *
 * Rows are placed before they are looked for, so of two writers at least one finds the other.  In transit,
 * rows count as being on the nodes that they are going to.
 */
#pragma once

#include "postgres.h"

#include "grid/table/writing.h"

/* The columns that need it: not one that decides the row's node by itself. */
List *node_unique_checked_columns(const Placement *placement);

void node_unique_note(Writing *writing, TupleTableSlot *slot);
void node_unique_check(Writing *writing, Relation relation);

/* For inserts, whose values need not wait for the statement's end. */
void node_unique_check_if_many(Writing *writing, Relation relation);

/* Checks the rows that the table has. */
void node_unique_check_table(Relation relation);
