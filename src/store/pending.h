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

/* Sets the slot's TID and stamp.  `options` are those of table_tuple_insert(). */
void pending_insert(Relation relation, TupleTableSlot *slot, CommandId command, int options);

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
