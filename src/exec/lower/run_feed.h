/*
 * run_feed.h
 *    Has PostgreSQL's executor run the query for an input that is not an Aisle table.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "engine/step/step.h"

/*
 * Uses the outer statement's snapshot and parameters.  Returns a TableView for each extent of the rows, which
 * are in the memory or the file of `owner`, a step that never runs.
 */
List *run_feed(PlannedStmt *plan, EState *outer, Step *owner);

/* Writes an extent's segments to the file, back to back, and points them there. */
void spill_segments(SpillFile *file, Segment *segments, int count);
