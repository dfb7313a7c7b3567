/*
 * grid.h
 *    What the extension needs to set up the grid's connections and commit.
 */
#pragma once

/* Call it before anything else registers a transaction callback: ours must run last. */
void grid_init(void);

/* Its parts. */
void catalog_init(void);
void channels_init(void);
void node_session_init(void);
void transaction_init(void);
void worker_init(void);
