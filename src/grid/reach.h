/*
 * reach.h
 *    Which nodes are up, for the statements that can do without some.
 */
#pragma once

#include "postgres.h"

#include "nodes/bitmapset.h"

#include "grid/catalog.h"

/* The indexes of those that take a connection.  Each is tried once in a statement. */
Bitmapset *nodes_answering(const NodeId *nodes, int count);

/*
 * The index of one of them to read a replicated table from: `preferred`, unless it is down and another is
 * not.  It costs nothing while this session has a connection to that one.
 */
int node_that_answers(const NodeId *nodes, int count, int preferred);
