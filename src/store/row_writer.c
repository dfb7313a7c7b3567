/*
 * row_writer.c
 *    Numbers rows, holds them, and chooses between an extent and the tail.
 *
 * A fact's rows have consecutive numbers, but nobody knows how many rows a statement will bring.  So a writer
 * reserves a few numbers, then an extent's worth; if another backend reserved in between, the fact ends
 * there.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "store/extent_writer.h"
#include "store/fact_log.h"
#include "store/host.h"
#include "store/row_writer.h"

StaticAssertDecl(sizeof(Fact) + TAIL_BATCH_BYTES <= FACT_MOST_BYTES, "a tail batch is one fact");

RowWriter *row_writer_create(Relation relation, Stamp stamp, MemoryContext parent)
{
    MemoryContext context = AllocSetContextCreate(parent, "aisle row writer", ALLOCSET_SMALL_SIZES);
    RowWriter *writer = MemoryContextAllocZero(context, sizeof *writer);
    TableHints *hints = table_hints(relation);

    writer->stamp = stamp;
    writer->context = context;
    writer->row_context = AllocSetContextCreate(context, "aisle row", ALLOCSET_SMALL_SIZES);
    writer->rows.arena = arena_in_context(context, SIZE_MAX);
    writer->first_row = hints->next_row;
    writer->end_row = hints->end_row;
    hints->next_row = hints->end_row;
    return writer;
}

static void write_to_tail(const RowWriter *writer, Relation relation)
{
    const RowList *rows = &writer->rows;
    Fact *fact = palloc(sizeof(Fact) + rows->bytes);
    MinimalTuple tuple = fact_first_tuple(fact);

    *fact = fact_make(FACT_ROWS, writer->stamp, writer->first_row, rows->count,
                      RelationGetNumberOfAttributes(relation), sizeof(Fact) + rows->bytes);
    for (uint32 i = 0; i < rows->count; i++, tuple = fact_next_tuple(tuple))
        memcpy(tuple, rows->tuples[i], TYPEALIGN(8, rows->tuples[i]->t_len));

    TableHints *hints = table_hints(relation);
    LogPosition position = log_append(relation, LOG_TAIL, fact);

    hints->tail_block = position.block;
    hints->tail_offset = position.offset;
}

static void write_as_extent(const RowWriter *writer, Relation relation)
{
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    TupleDesc descriptor = RelationGetDescr(relation);
    AttrNumber *attributes = ARENA_ARRAY(arena, AttrNumber, descriptor->natts);
    EncodedSegment *segments = ARENA_ARRAY(arena, EncodedSegment, descriptor->natts);
    int count = 0;

    for (int i = 0; i < descriptor->natts; i++)
        if (!TupleDescAttr(descriptor, i)->attisdropped)
            attributes[count++] = (AttrNumber)(i + 1);

    EncodedSegment *encoded = row_list_encode(&writer->rows, descriptor, attributes, count, false, arena);

    for (int i = 0; i < count; i++)
        segments[attributes[i] - 1] = encoded[i];
    extent_publish(relation, writer->stamp, writer->first_row, writer->rows.count, segments);
}

void row_writer_flush(RowWriter *writer, Relation relation)
{
    if (writer->rows.count == 0)
        return;

    /*
     * Recovery learns which transaction ids are taken from the records' own.  A subtransaction that flushes
     * its parent's rows must have one, or after a crash the stamp's id could be given out again.
     */
    GetCurrentTransactionId();

    MemoryContext outer = MemoryContextSwitchTo(writer->row_context);

    if (writer->rows.count < TAIL_BATCH_ROWS && writer->rows.bytes < TAIL_BATCH_BYTES)
        write_to_tail(writer, relation);
    else
        write_as_extent(writer, relation);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(writer->row_context);

    writer->first_row += writer->rows.count;
    /* The few numbers left after a full extent could only start a short one. */
    if (writer->rows.count == EXTENT_ROWS)
        writer->first_row = writer->end_row;
    row_list_clear(&writer->rows);

    /* After the write: a reader that takes its predicate lock any later will come upon the fact. */
    CheckForSerializableConflictIn(relation, NULL, InvalidBlockNumber);
}

static void reserve_row_numbers(RowWriter *writer, Relation relation)
{
    uint32 count = writer->is_bulk ? EXTENT_ROWS : TAIL_BATCH_ROWS;
    uint64 first = meta_reserve_rows(relation, count);

    if (first != writer->end_row) {
        row_writer_flush(writer, relation);
        writer->first_row = first;
    }
    writer->end_row = first + count;
}

uint64 row_writer_add(RowWriter *writer, Relation relation, TupleTableSlot *slot)
{
    RowList *rows = &writer->rows;

    writer->is_bulk |= rows->count >= TAIL_BATCH_ROWS;
    if (rows->count == EXTENT_ROWS || rows->weight >= EXTENT_VALUE_BYTES)
        row_writer_flush(writer, relation);
    if (writer->first_row + rows->count == writer->end_row)
        reserve_row_numbers(writer, relation);

    MemoryContext outer = MemoryContextSwitchTo(writer->row_context);

    row_list_add_slot(rows, slot);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(writer->row_context);
    return writer->first_row + rows->count - 1;
}

void row_writer_finish(RowWriter *writer, Relation relation)
{
    row_writer_flush(writer, relation);

    TableHints *hints = table_hints(relation);

    hints->next_row = writer->first_row;
    hints->end_row = writer->end_row;
    writer->first_row = writer->end_row;
}
