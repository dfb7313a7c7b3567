/*
 * row_writer.h
 *    Collects rows of one stamp for one table, and writes them as extents or, if they are few, to the tail.
 *
 * A row gets its number when it is added.  After an error each row is either written or still held, so a
 * writer outlives the failure of a subtransaction that flushed it, or else refuses to go on.
 */
#pragma once

#include "postgres.h"

#include "store/row_list.h"

typedef struct RowWriter {
    Stamp stamp; /* may be changed while the writer holds no rows */
    MemoryContext context;
    MemoryContext row_context;
    RowList rows;
    uint64 first_row;     /* the number of the first row held */
    uint64 end_row;       /* numbers below this are reserved */
    TransactionId holder; /* has a FACT_HELD on the numbers reserved */
    uint32 token;         /* of a speculative insertion, for the rows next written */
    bool is_bulk;
    bool may_sort; /* nobody keeps the numbers that its rows were given */
    bool is_half_written;
} RowWriter;

/* It lives in a context of its own under `parent`.  Deleting that discards the rows held. */
RowWriter *row_writer_create(Relation relation, Stamp stamp, MemoryContext parent);

/* For so many rows, whose numbers the caller has reserved. */
RowWriter *row_writer_create_at(Relation relation, Stamp stamp, uint64 first_row, uint32 rows);

/* The number that the next row will get. */
uint64 row_writer_next(RowWriter *writer, Relation relation);

/* Returns the row's number. */
uint64 row_writer_add(RowWriter *writer, Relation relation, TupleTableSlot *slot);

/* Lets others know whose the rows held are, before an index entry leads them there. */
void row_writer_announce(RowWriter *writer, Relation relation);

void row_writer_flush(RowWriter *writer, Relation relation);

/* Flushes the writer, and leaves its unused row numbers to this backend's next one. */
void row_writer_finish(RowWriter *writer, Relation relation);
