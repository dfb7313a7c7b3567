/*
 * ahead.h
 *    Lets PostgreSQL's UPDATE, DELETE, MERGE and ON CONFLICT DO NOTHING reach nodes in batches.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

/* Does nothing to a statement that could tell the difference. */
void ahead_attach(ModifyTableState *change);
