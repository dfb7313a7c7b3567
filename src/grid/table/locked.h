/*
 * locked.h
 *    Changes many rows at once.  They are locked already, so the changes neither wait nor fail.
 */
#pragma once

#include "postgres.h"

#include "grid/table/writing.h"

/* Each NewRow names the row that it replaces.  The places must be the same, and the keys unchanged. */
void locked_update_in_place(Writing *writing, Relation relation, NewRows *rows);

/* These may change keys and nodes.  The keys are checked as if the rows were updated one after another. */
void locked_update(Writing *writing, Relation relation, NewRows *rows);

/* The NewRows have no values that matter, and the places of the rows that they name. */
void locked_delete(Writing *writing, Relation relation, NewRows *rows);

/* Makes a replicated table's other nodes follow the first, whose replies are the rows' heads. */
void change_other_copies(const Placement *placement, Relation relation, ChangeKind kind, const NewRows *rows,
                         Snapshot snapshot, CommandId command);
