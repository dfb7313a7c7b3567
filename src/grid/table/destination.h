/*
 * destination.h
 *    Says on which node a row will be once its table, and those that it follows, have finished moving.
 */
#pragma once

#include "postgres.h"

#include "grid/placement.h"
#include "grid/table/replies.h"

/*
 * For a row that may be anywhere: its own place, unless the table is leaving that node.  All such rows of a
 * node go to one other, so those that were together stay so.
 */
static inline int place_of_heir(const Placement *placement, int place)
{
    int staying = placement_rule(placement)->node_count;

    return place < staying ? place : placement->node_ids[place] % staying;
}

/* Whether rows must come with their values for destinations_of() to judge them. */
static inline bool destination_needs_values(const Placement *placement)
{
    return placement->is_moving && placement->rule->kind != PLACED_AT_RANDOM;
}

/* One for each reply. */
NodeId *destinations_of(Relation relation, const Placement *placement, Replies *rows);
