/*
 * row_cursor.h
 *    Puts the rows of one extent, or some of the tail's, into slots.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"

#include "store/walk.h"

typedef struct RowCursor RowCursor;

typedef enum CursorUse {
    CURSOR_SCAN,  /* decodes a block at a time */
    CURSOR_PROBE, /* decodes a row at a time, unless they come close together */
    CURSOR_ANALYZE,
} CursorUse;

/* It lasts as long as the current memory context, and does not need the relation to stay open. */
RowCursor *row_cursor_create(Relation relation, CursorUse use);

/* Turns to an extent.  Returns the bytes that it has in the table. */
size_t row_cursor_open(RowCursor *cursor, Relation relation, const ExtentLink *link, Stamp stamp);

/* Turns to tail rows, and adds one. */
void row_cursor_clear(RowCursor *cursor);
void row_cursor_add(RowCursor *cursor, const Found *row);

/* `index` is in the extent, or among the rows added.  The slot is good until the cursor's next call. */
void row_cursor_store(RowCursor *cursor, uint32 index, TupleTableSlot *slot);

/* Does a DecodeRow's work for a row of the extent, in the current memory context. */
void row_cursor_decode(RowCursor *cursor, uint32 index, TupleTableSlot *slot, int count);

/* A DecodeRow whose source is a MinimalTuple. */
void decode_tuple(void *tuple, TupleTableSlot *slot, int count);
