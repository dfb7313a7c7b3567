/*
 * row_list.h
 *    Up to an extent's worth of rows in the tail's format, and their way into segments.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"

#include "engine/codec/segment_writer.h"
#include "engine/organize/row_order.h"
#include "store/fact.h"

/* Zero but for the arena when empty. */
typedef struct RowList {
    Arena *arena;
    MinimalTuple *tuples; /* with no compressed or out-of-line value */
    uint32 count;
    uint32 capacity;
    size_t bytes;  /* of the tuples, aligned */
    size_t weight; /* the same, but counting something for nulls, which take room once in columns */
} RowList;

/* Copies the row.  It may leave detoasted values in the current memory context. */
void row_list_add_slot(RowList *list, TupleTableSlot *slot);

/* Copies a row of the tail. */
void row_list_add_tuple(RowList *list, MinimalTuple tuple);

/* Resets the arena too. */
void row_list_clear(RowList *list);

/* Fills in a value for every attribute, with the defaults of those added since the tuple was made. */
void row_deform(MinimalTuple tuple, TupleDesc descriptor, Datum *values, bool *nulls);

/* There is at least one key, and one row. */
void row_list_sort(RowList *list, TupleDesc descriptor, OrderKeys keys, Arena *scratch);

/* The values of each attribute; a dropped one's are left zero. */
ColumnValues *row_list_columns(const RowList *list, TupleDesc descriptor, Arena *arena);

/* One segment for each of the attributes, none of them dropped.  The list has at least one row. */
EncodedSegment *row_list_encode(const RowList *list, TupleDesc descriptor, const AttrNumber *attributes,
                                int count, bool transient, Arena *output);

/* The segment that rows stored before the attribute was added would have had. */
EncodedSegment *encode_missing_value(TupleDesc descriptor, AttrNumber attribute, uint32 rows, Arena *output);
