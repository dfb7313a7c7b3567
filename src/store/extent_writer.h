/*
 * extent_writer.h
 *    Writes encoded segments to a table as an extent, and publishes it.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "engine/codec/segment_writer.h"
#include "store/directory.h"
#include "store/stamp.h"

/* A load that has fewer rows and bytes than these left over puts them in the tail. */
#define TAIL_BATCH_ROWS 1024
#define TAIL_BATCH_BYTES ((size_t)256 * 1024)

static inline bool is_tail_sized(uint32 rows, size_t bytes)
{
    return rows < TAIL_BATCH_ROWS && bytes < TAIL_BATCH_BYTES;
}

/* An extent ends early once its values take this many bytes. */
#define EXTENT_VALUE_BYTES ((size_t)32 * 1024 * 1024)

/*
 * One segment for each attribute, all of the same number of rows; a dropped attribute's is ignored.  The
 * rows get the stamp, and are counted as inserted.  Host thread only; it starts no threads.  Returns the
 * first row's number.
 */
uint64 extent_write(Relation relation, Stamp stamp, const EncodedSegment *segments);

/* The same for segments of another extent, with their ordered zones.  Those with no data are built. */
uint64 extent_write_zoned(Relation relation, Stamp stamp, const EncodedSegment *segments, const Bytes *zones);

/* The same in two steps, for rows whose numbers are needed first.  They are not counted as inserted. */
uint64 extent_reserve_rows(Relation relation, uint32 rows);
void extent_write_at(Relation relation, Stamp stamp, uint64 first_row, uint32 rows,
                     const EncodedSegment *segments);

/* The same for the store's own writers, which have a stamp and row numbers, and do the checks and counting.
 */
ExtentLink extent_publish(Relation relation, Stamp stamp, uint64 first_row, uint32 rows,
                          const EncodedSegment *segments, uint32 level);
