/*
 * change.h
 *    Decides whether nodes can make a change in batches, each to its own rows: UPDATE, DELETE and MERGE from
 *    a join, ON CONFLICT, and an INSERT ... SELECT that has keys or constraints to check.
 */
#pragma once

#include "plan/translate_change.h"

/* See plan/remote.h. */
Rel *place_change(Algebra *algebra, Rel *rel, List *outputs, Oid table, const ChangeQuery *change);
