/*
 * stored_set.h
 *    Translates a set of values to the stored integers of the open segment, whose blocks hold integers.
 */
#pragma once

#include "engine/codec/reader.h"

typedef struct StoredSet {
    ValueSet set;
    const ValueMap *map; /* if not NULL, the set still holds values, and stored integers go through this */
} StoredSet;

/*
 * It works only as hard as `rows` tests would repay: 0 for judging zones alone.  The result lasts until
 * the next call.
 */
StoredSet stored_set_of(SegmentReader *reader, const ValueSet *set, uint32_t rows);
