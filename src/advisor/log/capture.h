/*
 * capture.h
 *    Feeds the query log.
 */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"

/* Before the settings' prefix is closed. */
void query_log_define(void);

/* After Aisle's other hooks, so that it counts their time too. */
void query_log_install_hooks(void);

/* For a query on Aisle tables, before planning changes it: what statement_attach() must get, or NULL. */
Node *query_log_note(Query *query, const char *text);
