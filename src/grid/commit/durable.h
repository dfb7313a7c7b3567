/*
 * durable.h
 *    Keeps a crash of this server, or a switch to its synchronous standby, from taking back what others know.
 */
#pragma once

#include "postgres.h"

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"

/* The transaction ids that have been given out so far are never given out again. */
void make_xids_durable(void);

/* The same, but only against a crash.  Returns the end of what it logged. */
XLogRecPtr flush_xids(void);

/* The transaction's commit will wait for the disk and the standby, whatever synchronous_commit says. */
void make_commit_durable(void);

/* True too if the server has no synchronous_standby_names.  After a wait, false means it was cancelled. */
bool log_is_replicated(XLogRecPtr end);

/* Sleeps until `is_reached(end, argument)`, in naps that grow with the wait.  False at the deadline. */
bool await_log(bool (*is_reached)(XLogRecPtr end, const void *argument), XLogRecPtr end, const void *argument,
               TimestampTz deadline);

/* For every commit so far. */
bool await_own_standby(TimestampTz deadline);
