/*
 * history.h
 *    How a table has changed between a cut and a snapshot, read from its facts.  A move is no change.
 */
#pragma once

#include "postgres.h"

#include "store/cut.h"
#include "store/table_view.h"

/* An update removes one row and adds another.  A row that came and went in between is none of these. */
typedef enum RowAge {
    ROWS_KEPT = 1,
    ROWS_ADDED = 2,
    ROWS_REMOVED = 4,
} RowAge;

#define ROWS_NOW (ROWS_KEPT | ROWS_ADDED)
#define ROWS_THEN (ROWS_KEPT | ROWS_REMOVED)

typedef struct History {
    int64 added; /* at most */
    int64 removed;
    bool has_held_facts; /* that a later cut would let go, moves among them */
} History;

/*
 * With no cut, every row counts as added.  NULL if the hold is not that one or has passed the cut, or if the
 * snapshot does not see all that the cut follows.  The cut and the snapshot must last as long as the result.
 * Under SERIALIZABLE this counts as reading the whole table.
 */
History *history_read(Relation relation, uint64 hold_id, const Cut *cut, Snapshot snapshot);

/* Like table_view_open(), for the rows of these RowAges. */
TableView *history_view(History *history, Relation relation, int ages, const AttrNumber *attributes,
                        int count);
