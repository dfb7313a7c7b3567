/*
 * walk.h
 *    Goes through the extents and tail rows that a snapshot sees, in the order of their row numbers.
 *
 * It works on copies of leaves, so it holds no pin or lock between calls.  On a primary it tidies the leaves
 * that are clogged with removed rows.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"

#define EXTENT_WORDS (EXTENT_ROWS / 64)

/* An extent with at least one live row, or a row of the tail.  It lasts until the walk's next step. */
typedef struct Found {
    uint64 first_row;
    uint32 rows;
    uint32 live_rows;
    const uint64 *live; /* EXTENT_WORDS of them, or NULL if all rows are live */
    Stamp stamp;
    bool has_unseen_removals; /* perhaps: facts that remove its rows, and that the snapshot does not see */
    MinimalTuple tuple;       /* NULL for an extent */
    ExtentLink extent;
} Found;

typedef struct Walk Walk;

/* Over the rows from `first` up to `end`, neither of which may be inside an extent. */
Walk *walk_begin(Relation relation, Snapshot snapshot, uint64 first, uint64 end);
const Found *walk_next(Walk *walk);

/* Spares the walk the reading of wide rows.  Their tuples then hold only their length. */
void walk_skip_values(Walk *walk);

/* Has the walk find these rows even if they were removed.  A hold must keep them. */
struct RowSet;
void walk_spare(Walk *walk, const struct RowSet *rows);

/* Likewise all the rows whose removal no tidying has applied yet. */
void walk_spare_untidied(Walk *walk);

/* palloc'd, or NULL if all rows are live. */
const uint64 *found_copy_mask(const Found *found);

/* The memory that rebuilding all rows and columns of an extent takes. */
size_t found_footprint(Relation relation, const Found *found);

/* The stored rows passed so far that were deleted, replaced or aborted. */
int64 walk_dead_rows(const Walk *walk);

void walk_end(Walk *walk);

/* The row of a FACT_WIDE_ROW, palloc'd. */
MinimalTuple wide_row_read(Relation relation, const StreamFact *fact);
