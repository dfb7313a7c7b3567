/*
 * shared.h
 *    Rows that are computed once, and read by several steps.
 */
#pragma once

#include "engine/step/step.h"

typedef struct SharedRows SharedRows;

/* Prepares the step and runs it to its end, now. */
SharedRows *shared_rows_collect(Step *step, ColumnList columns);

/* The step has a new column for each of these, which are among those collected. */
Step *shared_read_create(Job *job, const SharedRows *rows, ColumnList columns);

/* The bytes that went to disk. */
uint64_t shared_rows_spilled(const SharedRows *rows);
