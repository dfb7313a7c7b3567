/*
 * wide_samples.h
 *    Keeps ANALYZE's sample small.  It has 30,000 rows, where heap's hold only pointers to wide values.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/relcache.h"

typedef struct WideSamples WideSamples;

/* The context must last as long as the sample. */
WideSamples *wide_samples_create(Relation relation, MemoryContext context);

/* Every attribute of the row is filled in. */
void wide_samples_replace(WideSamples *samples, TupleTableSlot *row);
