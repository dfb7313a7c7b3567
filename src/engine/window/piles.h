/*
 * piles.h
 *    Gathers a step's input into tables of whole partitions, each within the step's share of memory if its
 *    partitions allow.
 */
#pragma once

#include "engine/step/step.h"
#include "engine/step/table.h"

typedef struct Piles Piles;

typedef struct Pile {
    Table *table; /* NULL after the last */
    Arena *arena; /* which the caller may use too; freed by the next call */
} Pile;

/* Drains the step's prepared input.  `bytes_a_row` is what the caller will need beside the table. */
Piles *piles_gather(Step *step, const ColumnList *columns, const ColumnList *partition, size_t bytes_a_row);

/* On the host.  There is at least one pile, though it may have no rows. */
Pile piles_next(Piles *self);
