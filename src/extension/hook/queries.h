/*
 * queries.h
 *    Puts the engine into PostgreSQL's planner and executor.
 */
#pragma once

void query_hooks_init(void);
