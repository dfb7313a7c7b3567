/*
 * whole.h
 *    Sends a simple UPDATE or DELETE to the nodes as one statement, in place of a request for each row.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

/* Does nothing to a change that is not simple. */
void whole_change_attach(ModifyTableState *change);
