/*
 * late_columns.h
 *    Columns that a top-N leaves in the table, and reads only for the rows that it gives.
 */
#pragma once

#include "engine/step/step.h"

typedef struct LateColumns LateColumns;

/*
 * Before `input` is prepared.  Takes out of `carried` the columns of the scan that its pipeline begins with,
 * and adds `place`, which the pipeline then gives.  NULL if there are no such columns.
 */
LateColumns *late_columns_plan(Step *input, ColumnList *carried, Column *place);

/* Adds the columns to a batch that has the places.  They last until the next call, or as long as the arena.
 */
void late_columns_fetch(LateColumns *late, Vector *batch, uint32_t count, Arena *arena);
