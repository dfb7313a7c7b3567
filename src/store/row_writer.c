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

#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/fault.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/organizing_keys.h"
#include "store/row_writer.h"
#include "store/statistics.h"
#include "store/tree.h"

/* Inserts leave this much of a leaf free, so that the first changes to its rows do not split it. */
#define BYTES_FOR_MARKS 256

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
    writer->holder = hints->holder;
    hints->next_row = hints->end_row;
    return writer;
}

RowWriter *row_writer_create_at(Relation relation, Stamp stamp, uint64 first_row, uint32 rows)
{
    RowWriter *writer = row_writer_create(relation, stamp, CurrentMemoryContext);

    writer->first_row = first_row;
    writer->end_row = first_row + rows;
    return writer;
}

/* Writes as many rows, from this one on, as its leaf takes.  Returns how many. */
static uint32 write_in_leaf(const RowWriter *writer, Relation relation, uint32 first)
{
    const MinimalTuple *tuples = writer->rows.tuples + first;
    Fact head = fact_make(FACT_ROWS, writer->stamp, writer->first_row + first, 0, sizeof(Fact));
    Buffer leaf =
        tree_lock_room(relation, head.first_row, sizeof(Fact) + tuple_bytes(tuples[0]) + BYTES_FOR_MARKS);
    PGAlignedBlock fact;

    for (; first + head.rows < writer->rows.count && fact_end(&head) < leaf_end_row(leaf); head.rows++) {
        size_t bytes = tuple_bytes(tuples[head.rows]);

        if (bytes > INLINE_ROW_BYTES || head.length + bytes + BYTES_FOR_MARKS > leaf_room(leaf))
            break;
        memcpy(fact.data + head.length, tuples[head.rows], bytes);
        head.length += bytes;
    }
    head.detail = writer->token;
    leaf_append(relation, leaf, memcpy(fact.data, &head, sizeof head));
    UnlockReleaseBuffer(leaf);
    return head.rows;
}

static void write_wide_row(const RowWriter *writer, Relation relation, uint32 index)
{
    MinimalTuple tuple = writer->rows.tuples[index];
    Fact head = fact_make(FACT_WIDE_ROW, writer->stamp, writer->first_row + index, 1, sizeof(StreamFact));

    head.detail = writer->token;
    tree_add_stream(relation, head, &(Bytes){(const uint8 *)tuple, tuple->t_len}, 1);
}

static void write_to_tail(RowWriter *writer, Relation relation)
{
    for (uint32 done = 0; done < writer->rows.count; writer->is_half_written = true) {
        if (writer->rows.tuples[done]->t_len <= INLINE_ROW_BYTES)
            done += write_in_leaf(writer, relation, done);
        else
            write_wide_row(writer, relation, done++);
    }
    statistics_count(relation, writer->rows.count, writer->rows.count);
}

static void write_as_extent(RowWriter *writer, Relation relation)
{
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    TupleDesc descriptor = RelationGetDescr(relation);
    EncodedSegment *segments = ARENA_ARRAY(arena, EncodedSegment, descriptor->natts);
    AttrNumber *attributes;
    int count = live_attributes(relation, &attributes);
    OrderKeys keys = writer->may_sort ? organizing_keys(relation) : (OrderKeys){0};

    if (keys.count > 0)
        row_list_sort(&writer->rows, descriptor, keys, arena);

    EncodedSegment *encoded = row_list_encode(&writer->rows, descriptor, attributes, count, false, arena);

    for (int i = 0; i < count; i++)
        segments[attributes[i] - 1] = encoded[i];
    writer->is_half_written = true;
    extent_publish(relation, writer->stamp, writer->first_row, writer->rows.count, segments, 0);
    statistics_count(relation, writer->rows.count, 0);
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

    if (writer->is_half_written)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("could not finish writing to table \"%s\" after an earlier error",
                       RelationGetRelationName(relation)));
    fault_point("flush");
    if (writer->token || is_tail_sized(writer->rows.count, writer->rows.bytes))
        write_to_tail(writer, relation);
    else
        write_as_extent(writer, relation);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(writer->row_context);

    writer->is_half_written = false;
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
    writer->holder = InvalidTransactionId;
}

uint64 row_writer_next(RowWriter *writer, Relation relation)
{
    const RowList *rows = &writer->rows;

    writer->is_bulk |= rows->count >= TAIL_BATCH_ROWS;
    if (rows->count == EXTENT_ROWS || rows->weight >= EXTENT_VALUE_BYTES)
        row_writer_flush(writer, relation);
    if (writer->first_row + rows->count == writer->end_row)
        reserve_row_numbers(writer, relation);
    return writer->first_row + rows->count;
}

uint64 row_writer_add(RowWriter *writer, Relation relation, TupleTableSlot *slot)
{
    uint64 row = row_writer_next(writer, relation);
    MemoryContext outer = MemoryContextSwitchTo(writer->row_context);

    row_list_add_slot(&writer->rows, slot);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(writer->row_context);
    return row;
}

/* Or a leaf would fill with those of subtransactions that took the same numbers over, one after another. */
static void withdraw_announcement(const RowWriter *writer, Relation relation)
{
    for (uint64 row = writer->first_row; row < writer->end_row;) {
        Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_EXCLUSIVE);

        FOR_EACH_FACT (fact, BufferGetPage(leaf)) {
            Fact head = *fact;

            head.state = STAMP_DROPPED;
            if (fact->kind == FACT_HELD && fact->state == STAMP_OPEN && fact->xid == writer->holder &&
                fact_has_row(fact, row))
                leaf_set_head(relation, leaf, fact, &head);
        }
        row = leaf_end_row(leaf);
        UnlockReleaseBuffer(leaf);
    }
}

void row_writer_announce(RowWriter *writer, Relation relation)
{
    if (writer->holder == writer->stamp.xid)
        return;
    if (TransactionIdIsCurrentTransactionId(writer->holder))
        withdraw_announcement(writer, relation);

    Fact fact = fact_make(FACT_HELD, writer->stamp, writer->first_row,
                          (uint32)(writer->end_row - writer->first_row), sizeof(Fact));

    tree_add(relation, &fact);
    writer->holder = writer->stamp.xid;
}

void row_writer_finish(RowWriter *writer, Relation relation)
{
    row_writer_flush(writer, relation);

    TableHints *hints = table_hints(relation);

    hints->next_row = writer->first_row;
    hints->end_row = writer->end_row;
    hints->holder = writer->holder;
    writer->first_row = writer->end_row;
}
