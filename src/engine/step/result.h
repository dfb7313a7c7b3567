/*
 * result.h
 *    Hands a job's rows to the host, a chunk at a time, with every thread parked in between.
 */
#pragma once

#include "engine/step/step.h"
#include "engine/step/table.h"

typedef struct Result Result;

/* Prepares the step, which runs everything beneath its own pipeline.  A column may be listed twice. */
Result *result_open(Step *step, ColumnList columns);

/* NULL at the end.  The chunk lasts until the next call. */
const Chunk *result_next(Result *result);
