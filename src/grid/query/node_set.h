/*
 * node_set.h
 *    Which nodes run a fragment.  Sets are of node ids.
 */
#pragma once

#include "grid/catalog.h"
#include "plan/algebra.h"

/* Those where a settled tree may give rows.  `parcels` are all that its exchanges bring; NULL if not known.
 */
Bitmapset *nodes_with_rows(const Rel *exchange, List *const *parcels);

/* See RemotePlanning. */
bool spares_nodes(Rel *get, List *conditions);

/* The one that runs a FROM_ONE_NODE exchange: another, if that one is down.  It may wait for nodes. */
Bitmapset *node_for_replica(const Rel *exchange);

/* For each of the nodes, in order: how many of them are on its host, and so share its cores. */
int *count_sharers(const Bitmapset *nodes);
