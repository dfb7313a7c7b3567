/*
 * prune.h
 *    Finds the nodes that may hold the rows of a table that meet some conditions.
 */
#pragma once

#include "postgres.h"

#include "grid/placement.h"

/*
 * The conditions' Vars have varno 1 and the table's attribute numbers.  Only Consts prune, so evaluate
 * parameters first: see settle_constants().  A replicated table's rows may be at every place.
 */
Bitmapset *places_meeting(const Placement *placement, List *conditions);
