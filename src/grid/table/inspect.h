/*
 * inspect.h
 *    What the views and the check show of a placed table.  The caller checks privileges.
 */
#pragma once

#include "postgres.h"

#include "grid/placement.h"
#include "store/check.h"
#include "store/inspect.h"

/* For people: "hash (a, b) in all". */
char *placement_describe(const Placement *placement);

/* One for each place. */
TableSummary *placed_summaries(const Placement *placement);

/* To two decimals. */
double percent_off_mean(int64 rows, double mean);

/* A replicated table's rows count once, and its bytes on every node. */
TableSummary placed_summary(const Placement *placement);

/* The same two for the views, which do without the nodes that are down.  What is then unknown is -1. */
TableSummary *placed_summaries_if_up(const Placement *placement);
TableSummary placed_summary_if_up(const Placement *placement);

/* As inspect_zone_maps().  Extents are numbered on through the nodes. */
void placed_zone_maps(Relation relation, const Bitmapset *attributes,
                      void (*show)(void *argument, const ZoneMap *zone), void *argument);

/* As percent_organized().  False too if a node is down. */
bool placed_percent_organized(const Placement *placement, double *percent);

/* Has each node check its part, and checks that every row is on the right node. */
void placed_check(Relation relation, ReportFinding report, void *argument);
