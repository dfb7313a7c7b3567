/*
 * capture.h
 *    Starts the query log.
 */
#pragma once

/* Before the settings' prefix is closed. */
void query_log_define(void);

/* After Aisle's other hooks, so that it sees a query before they change it, and all of its time. */
void query_log_install_hooks(void);
