/*
 * refusals.h
 *    What aisle tables cannot do, refused by name.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"
#include "nodes/plannodes.h"

/* Sets the callbacks for changing rows, locking them and indexing them. */
void refusals_set_callbacks(TableAmRoutine *routine);

/* Refuses a plan that could change or lock rows, whether or not any row matches. */
void refuse_unsupported_plan(const PlannedStmt *plan);

/* Before and after a utility statement runs. */
void refuse_concurrent_index(const Node *statement);
void refuse_publishing(const Node *statement);

/* Logical decoding cannot see these rows, so a subscriber would silently miss them. */
void refuse_insert_if_published(Relation relation);
