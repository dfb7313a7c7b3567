/*
 * new_rows.h
 *    A batch of rows on their way to nodes.
 */
#pragma once

#include "postgres.h"

#include "grid/table/replies.h"
#include "grid/table/tickets.h"
#include "store/row_list.h"

/* Fields may be left zero. */
typedef struct NewRow {
    int place; /* or ANY_PLACE until it is known */
    Ticket ticket;
    ItemPointerData replaced; /* of an update: the old version's TID, as it was read and as it is now */
    ItemPointerData last_copy;
    bool has_children_elsewhere; /* or may have */
    bool is_doubtful;            /* its foreign keys are not known to hold */
    bool is_duplicate;
    RowHead head; /* its node's reply, if there is one */
} NewRow;

typedef struct NewRows {
    RowList list;
    NewRow *rows;
    int capacity;
} NewRows;

/* They last as long as the context, or until they are cleared. */
NewRows new_rows_create(MemoryContext context);
void new_rows_add(NewRows *rows, TupleTableSlot *slot, NewRow row); /* all with a slot, or all with NULL */
void new_rows_clear(NewRows *rows);

static inline uint32 new_rows_count(const NewRows *rows)
{
    return rows->list.count;
}

/* Into a virtual slot.  The values stay in the list. */
TupleTableSlot *new_rows_load(const NewRows *rows, uint32 index, TupleTableSlot *slot);

/* Some of the same rows. */
NewRows new_rows_slice(const NewRows *rows, uint32 first, uint32 count);

/* Copies of the NewRows that pass, in the current memory context, with the same values. */
NewRows new_rows_pick(const NewRows *rows, bool (*passes)(const NewRow *row));

/* Sets the heads from replies that came one for each row. */
void new_rows_take_heads(NewRows *rows, Replies *replies);
