/*
 * grid.h
 *    The background process that looks after a grid's nodes.
 */
#pragma once

void grid_worker_init(void);
