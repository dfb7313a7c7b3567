/*
 * split.h
 *    Cuts a run of rows, in columns, into a piece for each node.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "engine/organize/row_order.h"
#include "grid/placement.h"
#include "grid/table/dealt.h"
#include "store/column_type.h"

/* It needs nothing of its source. */
typedef struct SplitRun {
    Arena *arena; /* holds all of it */
    Deal deal;
    DealtColumn **columns; /* for each attribute */
} SplitRun;

typedef struct Splitter Splitter;

/* Unless it `routes`, it must be given the rows' places. */
Splitter *splitter_create(Relation relation, const Placement *placement, bool routes);

/* Any thread may call it.  The run's arena is a child of `parent`. */
SplitRun *split_run(Splitter *splitter, FetchColumn fetch, void *source, uint32 rows, const int16 *places,
                    int workers, Arena *parent);

/* Only the rows' places.  It fetches just the columns that place them. */
const int16 *split_places(Splitter *splitter, FetchColumn fetch, void *source, uint32 rows, Arena *arena);

Datum column_value_at(const ColumnType *type, const ColumnValues *values, uint32 row, bool *is_null);

/* One column of the rows that these runs have for a place, end to end. */
ColumnValues join_pieces(SplitRun *const *runs, int count, int place, int column, Arena *arena);
