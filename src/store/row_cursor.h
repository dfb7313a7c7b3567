/*
 * row_cursor.h
 *    Puts the rows of one extent, or of some tail facts, into slots.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"

#include "store/fact.h"

typedef struct RowCursor RowCursor;

typedef enum CursorUse {
    CURSOR_SCAN,  /* decodes a block at a time */
    CURSOR_PROBE, /* decodes a row at a time */
    CURSOR_ANALYZE,
} CursorUse;

/* It lasts as long as the current memory context, and does not need the relation to stay open. */
RowCursor *row_cursor_create(Relation relation, CursorUse use);

void row_cursor_clear(RowCursor *cursor);

/* Copies one extent's fact, or any number of the tail's, after a clear. */
void row_cursor_add(RowCursor *cursor, const Fact *fact);

/* `index` counts the rows added.  The slot is good until the cursor's next call. */
void row_cursor_store(RowCursor *cursor, uint32 index, TupleTableSlot *slot);

/* A DecodeRow whose source is a MinimalTuple. */
void decode_tuple(void *tuple, TupleTableSlot *slot, int count);
