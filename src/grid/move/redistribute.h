/*
 * redistribute.h
 *    Finds the tables whose rows are not where their options put them, and moves them, parents first.
 *
 * These are for a procedure that may commit.  Nothing is kept of a run but the homes, so one that has failed
 * is resumed by running it again.
 */
#pragma once

#include "postgres.h"

/* It first gives the group a new map, if its members have changed or its tables are uneven. */
void redistribute_group(const char *name);

/* With its partitions, followers and join indexes. */
void redistribute_table(Oid table);

/* Takes the node out of every group, moves its rows, and drops it. */
void redistribute_without_node(const char *name);
