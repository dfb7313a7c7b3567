/*
 * deadlock.h
 *    Finds cycles of waits that no single server can see.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/*
 * `waits` are the NodeWaits of one database, and `links` lead to its nodes.  Each cycle loses the session
 * that began to wait last.
 */
void break_deadlocks(List *waits, List *links, int patience_ms);
