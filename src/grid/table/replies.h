/*
 * replies.h
 *    The rows that nodes have sent back, in the order of their places.  Past work_mem they go to a file.
 */
#pragma once

#include "postgres.h"

#include "grid/table/wire.h"

typedef struct Replies Replies;

typedef struct RemoteRow {
    int place;
    RowHead head;
    StringInfoData values;
} RemoteRow;

Replies *replies_create(void);

/* Takes NULL too.  After an error the file is closed with its resource owner. */
void replies_free(Replies *replies);

void replies_add(Replies *replies, int place, const char *data, int length);

/* Call it after the last is added. */
void replies_sort(Replies *replies);

int64 replies_count(const Replies *replies);

/* NULL outside the rows.  The row lasts until the next call. */
RemoteRow *replies_at(Replies *replies, int64 index);

void remote_row_tid(const RemoteRow *row, ItemPointer tid);

/* Into an aisle slot, with its TID and stamp. */
void remote_row_store(const RemoteRow *row, Oid table, TupleTableSlot *slot);

/* Only those two.  PostgreSQL tells its own rows by their xmin, so for that it is given the controller's id.
 */
void remote_row_set_origin(const RemoteRow *row, Oid table, TupleTableSlot *slot, bool shows_own_xid);
