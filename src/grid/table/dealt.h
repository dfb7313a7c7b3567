/*
 * dealt.h
 *    A column of a run, with each node's values together, as it waits for the runs that will fill their
 *    extents.
 */
#pragma once

#include "postgres.h"

#include "engine/codec/segment_writer.h"

/* Where a run's rows go. */
typedef struct Deal {
    int place_count;
    uint32 rows;
    const int16 *places; /* for each row; only while columns are dealt */
    uint32 *order;       /* the rows, by place */
    uint32 *starts;      /* in that order, for each place and one more */
} Deal;

typedef struct DealtColumn DealtColumn;

/* Any thread may call these.  The first two keep nothing of their arguments but the places. */
Deal deal_rows(const int16 *places, uint32 rows, int place_count, Arena *arena);
DealtColumn *deal_column(const Deal *deal, const ColumnValues *values, Arena *arena);

static inline uint32 deal_count(const Deal *deal, int place)
{
    return deal->starts[place + 1] - deal->starts[place];
}

/* Puts a place's values in `all`, from row `at` on.  Set only its `rows` before the first call.  Text is not
 * copied. */
void dealt_append(ColumnValues *all, uint32 at, const Deal *deal, const DealtColumn *column, int place,
                  Arena *arena);

static inline bool value_is_null(const ColumnValues *values, uint32 row)
{
    return values->nulls && values->nulls[row];
}

static inline bool value_is_bytes(const ColumnValues *values, uint32 row)
{
    return values->kind == STORED_BYTES ||
           (values->kind == STORED_DECIMAL && values->scales[row] == SCALE_UNFIT);
}
