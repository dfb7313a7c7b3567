/*
 * rebuild.h
 *    Makes full extents, in key order, of a batch's rows.
 */
#pragma once

#include "engine/organize/batch.h"
#include "engine/organize/row_order.h"

typedef struct RebuiltExtent {
    uint32_t rows;
    const uint32_t *origins;  /* of each row: extent * EXTENT_ROWS + row */
    EncodedSegment *segments; /* one for each column */
} RebuiltExtent;

typedef struct Rebuilt {
    RebuiltExtent *extents;
    int count;
} Rebuilt;

/* With no keys the rows keep their order.  An extent ends early once its strings take `extent_bytes`. */
Rebuilt rebuild_batch(Batch *batch, const OrderKeys *keys, size_t extent_bytes, Arena *arena);

/* About how much memory an extent with these segments adds to a rebuild. */
size_t rebuild_footprint(const Segment *segments, int count, uint32_t rows, size_t extent_bytes);
