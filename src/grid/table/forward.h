/*
 * forward.h
 *    Sets placed tables up: the access method's callbacks, and the hooks.
 */
#pragma once

/* Call it after the store, the grid's commit and the statements that set options have been set up. */
void placed_tables_init(void);
