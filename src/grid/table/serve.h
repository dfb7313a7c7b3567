/*
 * serve.h
 *    A node's side of wire.h.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "grid/table/wire.h"

typedef struct Serving {
    StringInfo request;
    Oid table; /* on the controller */
    Relation relation;
    int first_column; /* 1 if the table has an id before the controller's columns, else 0 */
    TupleTableSlot *slot;
    MemoryContext row_context;
    StringInfoData batch;
    ReturnSetInfo *result;
} Serving;

/* Adds batches of replies to a materialized result of one bytea column. */
void serve_request(StringInfo request, ReturnSetInfo *result);

/* For the files that serve operations. */

/* By its id on the controller. */
Relation serve_open_table(Oid table, LOCKMODE lock);

/* Of the row in the slot, which came from the table. */
RowHead serve_describe(const Serving *serving, TupleTableSlot *slot);

/* The values are the slot's from column `first` on.  With a NULL slot there are none. */
void serve_reply(Serving *serving, RowHead head, TupleTableSlot *slot, int first);

/* With values that are not a row's. */
void serve_reply_bytes(Serving *serving, const void *data, size_t length);

Relation serve_open_index(const Serving *serving, const NameData *name);

void serve_probe(Serving *serving);
void serve_digests(Serving *serving);
void serve_insert(Serving *serving);
void serve_extent(Serving *serving);
void serve_change(Serving *serving);

/* Where a replicated table's row is, once no other transaction is writing it. */
void serve_find_id(Serving *serving, int64 id, ItemPointer tid);
