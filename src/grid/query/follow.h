/*
 * follow.h
 *    Lets join indexes follow the changes to tables on nodes, and keep their own rows there.
 */
#pragma once

#include "postgres.h"

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "engine/base.h"
#include "grid/catalog.h"
#include "plan/algebra.h"

void follow_init(void);

/* The body of aisle.follow_table(), on a node. */
Datum follow_serve(FunctionCallInfo fcinfo);

/* Appends what the node must know to give a settled tree's scans the rows of their RowSources. */
void follow_append_sources(StringInfo message, const Rel *rel, NodeId node);

/* On the node: gives the tree's scans those RowSources. */
void follow_set_sources(Rel *rel, Bytes message);
