/*
 * join_indexes.h
 *    Connects join indexes to the planner and the store, and to the statements that make, refresh and drop
 *    them.
 */
#pragma once

void join_index_hooks_init(void);
