/*
 * step.h
 *    A redistribution's transactions, locks and waits.
 *
 * It waits for a lock only briefly, and then lets go of everything and tries again later.  So those who are
 * queued behind it never wait for a long transaction, nor deadlock with it.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/relcache.h"
#include "utils/timestamp.h"

#include "grid/placement.h"

/* For a procedure.  Between these, it alone in the database is redistributing. */
void steps_begin(void);
void steps_end(void);

typedef void (*Step)(void *argument);

/* In a transaction of its own, with a snapshot, and again until it gets its locks. */
void step_run(Step step, void *argument);

/* Inside a step: false if this part of it did not get its locks, and was undone. */
bool step_try(Step part, void *argument);

/* Undoes the step, for it to be run again. */
_Noreturn void step_back_off(void);

/* With ShareUpdateExclusiveLock, which keeps DDL and grooms out.  NULL if it is gone, or no longer an Aisle
 * table. */
Relation step_open(Oid table);

/* The same lock on its nodes. */
void step_keep_grooms_out(const Placement *placement);

/* The active snapshot becomes one that sees all that they have done.  Hold no other lock on the table. */
void step_keep_writers_out(Oid table);

/* The more attempts have failed, the longer it may keep readers queued. */
void step_keep_everyone_out(const List *tables, int failures);

void step_renew_snapshot(void);

/* The other transactions in the database now.  They include any that has an older snapshot. */
List *running_transactions(void);

/* False if they have not ended by the deadline. */
bool await_transactions(const List *transactions, TimestampTz deadline);

/* Between steps.  Afterwards nobody goes by an earlier home, or has a snapshot that lacks an earlier step. */
void steps_await_others(void);

void steps_pause(int milliseconds);

/* For aisle.progress.  The total is 0 while it waits for others. */
void steps_report(Oid table, int64 rows_done, int64 rows_total);

static inline int milliseconds_since(TimestampTz start)
{
    return (int)TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
}
