/*
 * statistics.h
 *    Figures for the optimizer, kept as data is written.  They ignore visibility, so they are estimates.
 *    Reading them costs a few pages, whatever the table's size.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "engine/codec/segment_writer.h"

typedef struct ColumnStatistics {
    double distinct; /* 0 when unknown */
    double null_fraction;
    bool has_range; /* STORED_INT, STORED_FLOAT and STORED_DECIMAL: as numbers, not keys or digits */
    double low;
    double high;
} ColumnStatistics;

double table_row_estimate(Relation relation);
ColumnStatistics column_statistics(Relation relation, AttrNumber attribute);

/* Of the distinct values in the table's extents. */
Sketch statistics_sketch(Relation relation, AttrNumber attribute);

/* Changes the table's count of rows, and of those in its tail. */
void statistics_count(Relation relation, int64 rows, int64 tail_rows);

/* The same, if the subtransaction commits: to count too few rows makes worse plans than too many. */
void statistics_count_at_commit(Relation relation, int64 rows, int64 tail_rows);
void statistics_commit(void);
void statistics_discard(SubTransactionId subtransaction); /* and those under it */
void statistics_forget(Relation relation);

/* A table's figures, without its first columns, and their sum as those of a table whose rows are elsewhere.
 */
Bytes statistics_export(Relation relation, int skipped_columns);
void statistics_import(Relation relation, const Bytes *parts, int count);

/* For the extent writer: one segment for each attribute. */
void statistics_add_extent(Relation relation, const EncodedSegment *segments);
