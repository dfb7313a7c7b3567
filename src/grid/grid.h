/*
 * grid.h
 *    What the extension needs to set up the grid's connections and commit.
 */
#pragma once

/* Call it before anything else registers a transaction callback: ours must run last. */
void grid_init(void);

/* Call it after every other utility hook is in place, for some of those run a statement themselves. */
void grid_guard_nodes(void);

/* The parts of grid_init(). */
void catalog_init(void);
void channels_init(void);
void node_session_init(void);
void transaction_init(void);
