/*
 * pending.h
 *    Rows that running statements have inserted, and that are not in their tables' pages yet.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "store/row_writer.h"

typedef struct Pending Pending;

/* Where the command's next row goes, until pending rows are next flushed.  Takes table_tuple_insert()'s
 * options. */
Pending *pending_prepare(Relation relation, CommandId command, int options);
uint64 pending_next_row(const Pending *pending);

/*
 * The rows of this command may be sorted by their table's organizing keys, unless one is asked for by number.
 * InvalidCommandId for none.
 */
void pending_note_plain_insert(CommandId command);

/* Sets the slot's TID and stamp.  A row with a speculative token is written at once, in a fact of its own. */
void pending_add(Pending *pending, Relation relation, TupleTableSlot *slot, uint32 token);

/* Writes the row, if it is held, and those held with it. */
void pending_flush_row(Relation relation, uint64 row);

/* The writer that holds the row, or NULL. */
const RowWriter *pending_find(Relation relation, uint64 row);

/* Every reader calls this first, so that the pages have all that its snapshot sees. */
void pending_flush_visible(Relation relation, Snapshot snapshot);

/* These also end the writers. */
void pending_finish_table(Relation relation);
void pending_finish_commands(CommandId first);
void pending_finish_subtransaction(SubTransactionId subtransaction);

/* Forgets the rows of this subtransaction and of those under it. */
void pending_discard(SubTransactionId subtransaction);
