/*
 * piles.h
 *    Gathers a step's input into tables of whole partitions, each within the step's share of memory.  A
 *    pile with a partition that is too long for that stays on disk.
 */
#pragma once

#include "engine/step/spool.h"

typedef struct Piles Piles;

typedef struct Pile {
    Arena *arena; /* which the caller may use too; freed by the next call; NULL after the last */
    Table *table;

    /* Instead of a table. */
    Spool spool;
    Step *scan;
} Pile;

/* Drains the step's prepared input.  `bytes_a_row` is what the caller will need beside the table. */
Piles *piles_gather(Step *step, const ColumnList *columns, const ColumnList *partition, size_t bytes_a_row);

/* On the host.  There is at least one pile, though it may have no rows. */
Pile piles_next(Piles *self);
