/*
 * move_map.h
 *    Where a move put each row.  A move is named by its link: a row number of its own, below its copies'.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"

/* Originals with consecutive numbers. */
typedef struct MapRun {
    uint64 first_row;
    uint32 rows;
    uint32 first_target;
} MapRun;

/* A target is a copy's distance from the link, or 0 for a row that was dead.  Sorts the runs. */
void move_map_write(Relation relation, Stamp stamp, uint64 link, MapRun *runs, uint32 run_count,
                    const uint32 *targets, uint32 target_count);

/* NO_ROW if the row has no counterpart. */
uint64 move_map_forward(Relation relation, uint64 link, uint64 original);
uint64 move_map_backward(Relation relation, uint64 link, uint64 copy);

/* Reads all of the map that a FACT_MAP leads to.  False if it could not be one. */
bool move_map_is_sound(Relation relation, const StreamFact *fact);

/* Drops what was read.  For when a transaction ends or a subtransaction fails. */
void move_map_forget(void);
