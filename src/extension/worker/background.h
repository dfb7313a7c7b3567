/*
 * background.h
 *    What the background processes share: a launcher lists the databases, and starts a worker in each.
 */
#pragma once

#include "postgres.h"

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "postmaster/bgworker.h"

void register_launcher(const char *function, const char *name);

/* NULL if no process is to be had, or someone wants the database to themselves. */
BackgroundWorkerHandle *start_worker(const char *function, const char *name, Oid database);

/* Ends the worker if someone wants its database to themselves, as DROP DATABASE does. */
bool worker_has_stopped(BackgroundWorkerHandle *handle, Oid database);

/* A launcher has no database. */
void begin_process(Oid database);

void reload_settings(void);
void heed_signals(void);
void wait_for_latch(long milliseconds);

/* These run a transaction of their own, and return Oids in the current memory context. */
List *list_catalog(Oid catalog, Oid (*id_if_wanted)(HeapTuple tuple));
List *list_open_databases(void);

/*
 * Runs the work in a transaction, and in the memory context.  An error is logged, and returned in that
 * context so that the process can go on.
 */
ErrorData *work_or_log(void (*work)(void *argument), void *argument, MemoryContext context);
