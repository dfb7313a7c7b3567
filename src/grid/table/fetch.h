/*
 * fetch.h
 *    Finds a placed table's row by its TID.
 */
#pragma once

#include "postgres.h"

#include "grid/table/replies.h"

bool placed_fetch(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot);
bool placed_satisfies_snapshot(Relation relation, ItemPointer tid, Snapshot snapshot);
void placed_get_latest_tid(Relation relation, ItemPointer tid, Snapshot snapshot);

/* A version never changes, so one that was just read or written need not be fetched.  It needs its stamp. */
void fetch_remember(Relation relation, const RemoteRow *row);
void fetch_remember_slot(Relation relation, const RemoteRow *row, TupleTableSlot *slot);

/*
 * This transaction's row has gone with its parent.  Checks that are still queued for it ask with SnapshotSelf
 * whether it is alive, and must find that it is.
 */
void fetch_note_move(Relation relation, ItemPointer from, ItemPointer to);
void fetch_follow_moves(Relation relation, ItemPointer tid);

/* WHERE CURRENT OF must find a row on whichever node its newest version is. */
void fetch_note_cursor(void);
bool cursor_may_follow(void);
void fetch_note_successor(Relation relation, ItemPointer from, ItemPointer to);

/* Until this is called for a table, the rows that the transaction has put in it are known to be alive. */
void fetch_note_removal(Relation relation);

/* For DDL, and for that which renumbers a table's rows. */
void fetch_forget_rows(void);
void fetch_forget_table(Oid table);

/* For the failure of this subtransaction, and for a transaction's end. */
void fetch_discard(SubTransactionId subtransaction);
