/*
 * replies.c
 *    Keeps the batches as they came, and finds the rows of one at a time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "grid/placement.h"
#include "grid/table/replies.h"
#include "store/slot.h"

typedef struct Batch {
    int place;
    int arrival;
    int length;
    int rows;
    int64 first; /* the index of its first row */
    char *data;  /* NULL if it is in the file */
    int segment;
    off_t offset;
} Batch;

struct Replies {
    MemoryContext context;
    List *batches;
    int64 rows;
    size_t bytes;
    BufFile *file;

    MemoryContext loaded_context;
    const Batch *loaded;
    char **starts; /* of its rows */
    RemoteRow row;
};

Replies *replies_create(void)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle replies", ALLOCSET_DEFAULT_SIZES);
    Replies *replies = MemoryContextAllocZero(context, sizeof *replies);

    replies->context = context;
    replies->loaded_context = AllocSetContextCreate(context, "aisle reply", ALLOCSET_SMALL_SIZES);
    return replies;
}

void replies_free(Replies *replies)
{
    if (!replies)
        return;
    if (replies->file)
        BufFileClose(replies->file);
    MemoryContextDelete(replies->context);
}

/* Returns their number.  `starts` may be NULL. */
static int find_rows(const char *data, int length, char **starts)
{
    StringInfoData batch = {unconstify(char *, data), length};
    int rows = 0;

    for (RowHead head; wire_has_more(&batch); rows++) {
        if (starts)
            starts[rows] = batch.data + batch.cursor;
        WIRE_GET(&batch, head);
        pq_getmsgbytes(&batch, (int)head.length);
    }
    return rows;
}

void replies_add(Replies *replies, int place, const char *data, int length)
{
    MemoryContext outer = MemoryContextSwitchTo(replies->context);
    Batch *batch = palloc(sizeof *batch);

    *batch = (Batch){place, list_length(replies->batches), length, find_rows(data, length, NULL)};
    replies->batches = lappend(replies->batches, batch);
    replies->bytes += length;
    if (replies->bytes <= (size_t)work_mem * 1024) {
        batch->data = memcpy(palloc(length), data, length);
    } else {
        if (!replies->file)
            replies->file = BufFileCreateTemp(false);
        BufFileTell(replies->file, &batch->segment, &batch->offset);
        BufFileWrite(replies->file, unconstify(char *, data), length);
    }
    MemoryContextSwitchTo(outer);
}

static int compare_batches(const ListCell *a, const ListCell *b)
{
    const Batch *first = lfirst(a), *second = lfirst(b);

    return first->place != second->place ? first->place - second->place : first->arrival - second->arrival;
}

void replies_sort(Replies *replies)
{
    ListCell *cell;

    list_sort(replies->batches, compare_batches);
    foreach (cell, replies->batches) {
        ((Batch *)lfirst(cell))->first = replies->rows;
        replies->rows += ((Batch *)lfirst(cell))->rows;
    }
}

int64 replies_count(const Replies *replies)
{
    return replies->rows;
}

static void load_batch_with(Replies *replies, int64 index)
{
    int found = 0;

    for (int after = list_length(replies->batches); after - found > 1;) {
        int middle = (found + after) / 2;

        if (((Batch *)list_nth(replies->batches, middle))->first <= index)
            found = middle;
        else
            after = middle;
    }

    const Batch *batch = list_nth(replies->batches, found);
    char *data = batch->data;

    replies->loaded = NULL;
    MemoryContextReset(replies->loaded_context);
    if (!data) {
        data = MemoryContextAlloc(replies->loaded_context, batch->length);
        if (BufFileSeek(replies->file, batch->segment, batch->offset, SEEK_SET) != 0 ||
            BufFileRead(replies->file, data, batch->length) != (size_t)batch->length)
            ereport(ERROR, errcode(ERRCODE_IO_ERROR),
                    errmsg("could not read a node's rows back from a temporary file"));
    }
    replies->starts = MemoryContextAlloc(replies->loaded_context, batch->rows * sizeof(char *));
    find_rows(data, batch->length, replies->starts);
    replies->loaded = batch;
}

RemoteRow *replies_at(Replies *replies, int64 index)
{
    RemoteRow *row = &replies->row;

    if (index < 0 || index >= replies->rows)
        return NULL;
    if (!replies->loaded || (uint64)(index - replies->loaded->first) >= (uint64)replies->loaded->rows)
        load_batch_with(replies, index);

    char *start = replies->starts[index - replies->loaded->first];

    row->place = replies->loaded->place;
    memcpy(&row->head, start, sizeof(RowHead));
    row->values = (StringInfoData){start + sizeof(RowHead), (int)row->head.length};
    return row;
}

void remote_row_tid(const RemoteRow *row, ItemPointer tid)
{
    tid_on_controller(tid, row->place, row->head.row);
}

void remote_row_set_origin(const RemoteRow *row, Oid table, TupleTableSlot *slot, bool shows_own_xid)
{
    Stamp stamp = {row->head.xmin, row->head.cmin, STAMP_OPEN};

    if (shows_own_xid && row->head.flags & ROW_IS_OWN)
        stamp.xid = GetTopTransactionId();
    else if (shows_own_xid && TransactionIdIsCurrentTransactionId(stamp.xid))
        stamp.xid = FrozenTransactionId;
    slot_set_origin(slot, table, row->head.row, stamp);
    remote_row_tid(row, &slot->tts_tid);
}

void remote_row_store(const RemoteRow *row, Oid table, TupleTableSlot *slot)
{
    MemoryContext outer = MemoryContextSwitchTo(slot_reset_memory(slot));
    StringInfoData values = row->values;

    wire_get_row(&values, slot, 0);
    MemoryContextSwitchTo(outer);
    remote_row_set_origin(row, table, slot, false);
}
