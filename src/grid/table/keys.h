/*
 * keys.h
 *    Unique indexes over all of a table's nodes.
 *
 * A writer takes a latch on the controller, looks for its keys, places its rows and lets go.  It holds no
 * latch, and has placed nothing, while it waits for another transaction, so writers queue as they do on heap.
 */
#pragma once

#include "postgres.h"

#include "grid/table/writing.h"

typedef struct Violation {
    Oid index; /* InvalidOid for none */
    uint32 row;
} Violation;

typedef struct Latches Latches;

/*
 * Returns NULL, and the first violation, if there is one.  Otherwise place the rows and then release the
 * latches.  A row does not collide with the one that it replaces.  Under ON CONFLICT DO NOTHING, rows
 * are marked as duplicates instead.
 */
Latches *keys_claim(const Writing *writing, Relation relation, NewRows *rows, Violation *violation);
void keys_release(Latches *latches);

/*
 * For a table with one key.  Sets each row's `replaced` to the stored row that has its key, and leaves the
 * Writing latched.  False if another transaction is writing one of those, or two of the rows have one key.
 */
bool keys_find_stored(Writing *writing, Relation relation, NewRows *rows);
void keys_unlatch_table(Relation relation);

_Noreturn void keys_report(Relation relation, const NewRows *rows, Violation violation);
_Noreturn void keys_report_values(Relation relation, Relation index, Datum *values, bool *nulls);

/* For a deferred constraint: raises the error if a row other than this one has the key. */
void keys_recheck(Relation relation, Relation index, Datum *values, bool *nulls, ItemPointer own);

/*
 * A load leaves the search to the nodes.  It latches the table while it sends a batch, and afterwards
 * rechecks the rows about which they are in doubt.  That is not enough for the keys, listed here by Oid,
 * whose equal values may be on two nodes.
 */
List *keys_on_many_nodes(const Router *router, Relation relation);
Latches *keys_latch_table(Relation relation);
void keys_recheck_row(Relation relation, TupleTableSlot *slot);

/* For one key, and rows that are stored at their `last_copy`. */
void keys_recheck_rows(const Writing *writing, Relation relation, Oid key, NewRows *rows);

/* For a new index: raises the error if two rows have one key. */
void keys_check_table(Relation relation, Relation index, IndexInfo *info);
