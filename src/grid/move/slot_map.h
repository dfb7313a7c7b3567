/*
 * slot_map.h
 *    Deals weighed slots out to nodes, so that several tables are even at once and little moves.
 */
#pragma once

#include "postgres.h"

#include "grid/catalog.h"

/* A table is even if no node is this far off the mean.  It shows as less than 1%. */
#define EVEN_SKEW 0.0099

/* A node's place is its index among the new nodes. */
typedef int16 Place;

#define NO_PLACE (-1)

typedef struct SlotProblem {
    int node_count;
    const Place *homes; /* where each slot is now; NO_PLACE if its node is leaving */
    const float *costs; /* of moving each slot: its share of all rows */
} SlotProblem;

/* Each of `tables` has a float for each slot: its rows, over the rows that a node should have. */
void slot_map_solve(const SlotProblem *problem, const List *tables, Place *map);

/* How far off the mean the worst node is.  Every slot has a place. */
double slot_map_skew(const Place *map, int node_count, const float *weights);
