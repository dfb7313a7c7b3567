/*
 * result.h
 *    Hands a job's rows to the host, a chunk at a time, with every thread parked in between.
 */
#pragma once

#include "engine/step/table.h"

typedef struct Result Result;
typedef struct Step Step;

/* Prepares the step, which runs everything beneath its own pipeline.  A column may be listed twice. */
Result *result_open(Step *step, ColumnList columns);

/* NULL at the end.  The chunk lasts until the next call. */
const Chunk *result_next(Result *result);

/* From now on chunks last until result_free_held(), and the latest one until the call after that. */
void result_hold_chunks(Result *result);
void result_free_held(Result *result);
