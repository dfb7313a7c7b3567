/*
 * ahead.h
 *    Lets PostgreSQL's UPDATE, DELETE, MERGE and ON CONFLICT reach nodes in batches.
 */
#pragma once

#include "postgres.h"

#include "executor/execdesc.h"
#include "nodes/execnodes.h"

/* Does nothing to a statement that could tell the difference. */
void ahead_attach(ModifyTableState *change);

/* For a statement that is about to run to its end.  Has SELECT ... FOR UPDATE and its kin lock rows in
 * batches. */
void ahead_attach_to_locks(QueryDesc *statement);
