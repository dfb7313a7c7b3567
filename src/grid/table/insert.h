/*
 * insert.h
 *    Sends new rows to their nodes.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

#include "grid/table/keys.h"
#include "grid/table/wire.h"

/* Fields may be left zero. */
typedef struct Sending {
    bool wants_heads;
    Violation *violation; /* is reported here instead of raised, and then no row is sent */
    bool more_follow;
    bool are_versions; /* of rows that the table has */
} Sending;

/* Finds the places that are not known yet, and checks the keys. */
void rows_send(Writing *writing, Relation relation, NewRows *rows, const Sending *sending);

/* Its last two steps.  The second redeems tickets, and notes what must be seen to when the statement ends. */
void rows_place(Writing *writing, Relation relation, NewRows *rows, const Sending *sending);
void rows_note_written(Writing *writing, Relation relation, const NewRows *rows, bool are_versions);

void placed_insert(Relation relation, TupleTableSlot *slot, CommandId command, bool is_bulk);
void placed_insert_many(Relation relation, TupleTableSlot **slots, int count, CommandId command);
void placed_insert_speculatively(Relation relation, TupleTableSlot *slot, CommandId command);
void placed_complete_speculation(Relation relation, TupleTableSlot *slot, bool succeeded);

/*
 * COPY and ON CONFLICT hear of a duplicate key from the index, so their rows are refused in silence.  This
 * says whether the row was refused for this index.
 */
bool insert_was_refused(Relation index, ItemPointer tid);
