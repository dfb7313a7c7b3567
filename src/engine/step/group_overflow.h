/*
 * group_overflow.h
 *    Spills for aggregates whose states cannot be merged, as the host's cannot.  Once the table is full it
 *    takes no new group.  Rows of other groups go to disk, in order, and are a later phase's input.
 *
 * Rows come from several sources, each with columns of its own.  One thread does all of this.
 */
#pragma once

#include "engine/step/group_keys.h"
#include "engine/step/spool.h"

typedef struct Overflow Overflow;

Overflow *overflow_create(Step *step, const GroupKeys *keys, const ColumnList *sources, int source_count);

/* Takes the rows whose group is `stranger` out of the batch and out of `groups`, and returns how many are
 * left. */
uint32_t overflow_divert(Overflow *overflow, int source, Vector *batch, Group *groups, Group stranger,
                         uint32_t count);

/* Ends a phase's input. */
void overflow_flush(Overflow *overflow);

/* Begins the next phase; false if no rows are left. */
bool overflow_advance(Overflow *overflow);

/* A prepared step that gives this phase's rows from one source. */
Step *overflow_rows(const Overflow *overflow, int source);
