/*
 * statement_hooks.h
 *    The store's part in the start and end of statements and transactions.
 */
#pragma once

#include "postgres.h"

void statement_hooks_install(void);

/* Whether PostgreSQL's own COPY is running.  Rows still held are written when it ends. */
bool copy_is_running(void);
