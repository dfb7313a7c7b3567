/*
 * move.h
 *    Copies rows into new extents, in any order, while others read and write them.
 *
 * The caller holds ShareUpdateExclusiveLock on the table and runs at READ COMMITTED.  A move takes effect
 * when its transaction commits; an abort leaves the table as it was.  It never waits for a writer, but
 * writers of the claimed rows wait for that transaction, so commit after each move.
 */
#pragma once

#include "postgres.h"

#include "engine/codec/segment_writer.h"
#include "store/table_view.h"

/* An extent, or up to an extent's worth of the tail. */
typedef struct MoveUnit {
    uint64 first_row; /* names an extent for good; later extents have higher ones */
    uint64 end_row;
    uint32 live_rows;
    uint32 dead_rows;
    uint64 bytes; /* stored */
    uint32 level; /* whatever its writer gave; 0 from inserts and for the tail */
    bool is_tail;
    bool is_busy; /* a running transaction has changed or locked some of its rows */
} MoveUnit;

/* The units that have live rows, in the order of their row numbers.  palloc'd. */
MoveUnit *move_list_units(Relation relation, int *count);

/*
 * Reads units without claiming them, to choose among them or to sample.  They must be in the order listed.
 * Extent i of the view is unit i.  It lasts as long as the current memory context.
 */
TableView *move_peek(Relation relation, const MoveUnit *units, int count, const AttrNumber *attributes,
                     int attribute_count);

typedef struct Move Move;

/*
 * Claims the units, given in any order, but for busy extents and busy rows of the tail.  NULL if that leaves
 * no live row.  The move lasts as long as the current memory context.
 */
Move *move_begin(Relation relation, const MoveUnit *units, int count);

/* The claimed rows.  Every view of one move has the same extents, rows and masks. */
TableView *move_view(Move *move, const AttrNumber *attributes, int count);

/*
 * Writes one new extent and indexes its rows.  There is a segment for each attribute (a dropped one's is
 * ignored), and for each row its place in the view, as extent * EXTENT_ROWS + row.  Host thread only; it
 * starts no threads.
 */
void move_write(Move *move, const EncodedSegment *segments, const uint32 *sources, uint32 rows, uint32 level);

/* Publishes where the rows went.  An error unless every live row of the view was written once. */
void move_finish(Move *move);

/*
 * Makes the pages that no snapshot needs reusable, as VACUUM does, but leaves the indexes and pg_class alone.
 * Call it in a later transaction than the moves.  Returns the number of pages freed.
 */
uint32 move_reclaim(Relation relation);

/* For the store itself: keeps a transaction from committing claims without their map. */
void move_check_finished(void);
