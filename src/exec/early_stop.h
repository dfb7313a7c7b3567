/*
 * early_stop.h
 *    Under a LIMIT or in a cursor PostgreSQL never looks at later rows, but the engine takes a batch at a
 *    time.
 *
 * If a row fails in such a tree, the tree runs again a row at a time, and so fails only if the row is
 * reached.
 */
#pragma once

#include "executor/tuptable.h"

#include "plan/algebra.h"

/* `is_read_in_part` says that the plan above the tree may stop early. */
bool may_fail_past_stop(const Rel *rel, bool is_read_in_part);

/* Of the first values in the slot.  A sum of these tells whether two runs began with the same rows. */
uint64 row_digest(const TupleTableSlot *row, int count);
