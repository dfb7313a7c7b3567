/*
 * membership.h
 *    What the procedures on nodes and standbys share.
 */
#pragma once

#include "postgres.h"

#include "fmgr.h"

#include "grid/catalog.h"

/* Refuses all but superusers, and null arguments. */
void check_membership_call(const char *procedure, FunctionCallInfo call);

/* Takes a node that no table or group has out of the catalog.  Its database stays. */
void node_delete(const GridNode *node);
