/*
 * budget.h
 *    Puts the engine's ledger in shared memory, and queues large queries when the server has no room.
 */
#pragma once

#include "postgres.h"

#include "engine/runtime/ledger.h"

extern int aisle_total_memory_kb;
extern int aisle_total_threads;

void budget_init(void);

/* From now until it exits, this process counts in the server's totals. */
void budget_join(void);

/* Waits until there is room for another large query.  A process that already runs one does not wait. */
void budget_enter(void);
void budget_leave(void);

/* Tells those who wait that this process is at work.  Call it often. */
void budget_note_progress(void);
