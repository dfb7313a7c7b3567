/*
 * remote.c
 *    Notices are the rows of aisle.join_index_notices, a materialized view for the same reason as the
 *    records.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "joinindex/fold/holds.h"
#include "joinindex/remote.h"
#include "pg/own_table.h"
#include "plan/remote.h"
#include "store/erase.h"

enum {
    INDEX_COLUMN = 1,
    TABLE_COLUMN
};

typedef struct Writer {
    Oid table;
    TransactionId transaction;
    SubTransactionId subtransaction;
    CommandId command;
} Writer;

const RemoteRoutine *remote_routine;

const NodeCut *node_cut_find(Bytes cuts, Oid table, int node)
{
    for (const uint8 *at = cuts.data; at < cuts.data + cuts.length;
         at += node_cut_size((const NodeCut *)at)) {
        const NodeCut *cut = (const NodeCut *)at;

        if (cut->table == table && (node == 0 || cut->node == node))
            return cut;
    }
    return NULL;
}

bool node_cuts_hold_facts(Bytes cuts)
{
    for (size_t at = 0; at < cuts.length; at += node_cut_size((const NodeCut *)(cuts.data + at)))
        if (((const NodeCut *)(cuts.data + at))->has_held_facts)
            return true;
    return false;
}

void erase_index_row(Relation view, uint64 row, Snapshot snapshot)
{
    (table_is_remote(RelationGetRelid(view)) ? remote_routine->erase_row : erase_row)(view, row, snapshot);
}

void erase_index_rows(Relation view, Snapshot snapshot)
{
    (table_is_remote(RelationGetRelid(view)) ? remote_routine->erase_all_rows : erase_all_rows)(view,
                                                                                                snapshot);
}

void notice_leave(Oid table, CommandId command)
{
    static Writer latest;
    Writer writer = {table, GetTopTransactionId(), GetCurrentSubTransactionId(), command};
    ListCell *cell;

    if (memcmp(&writer, &latest, sizeof writer) == 0)
        return;
    foreach (cell, join_indexes_over(table)) {
        Relation notices = own_table_open("join_index_notices", RowExclusiveLock);
        Relation index = index_open(own_table_id("join_index_notices_index"), RowExclusiveLock);
        Datum values[] = {ObjectIdGetDatum(lfirst_oid(cell)), ObjectIdGetDatum(table)};
        bool nulls[] = {false, false};
        HeapTuple tuple = heap_form_tuple(RelationGetDescr(notices), values, nulls);

        heap_insert(notices, tuple, command, 0, NULL);
        index_insert(index, values, nulls, &tuple->t_self, notices, UNIQUE_CHECK_NO, false,
                     BuildIndexInfo(index));
        index_close(index, NoLock);
        table_close(notices, NoLock);
    }
    latest = writer;
}

/* With no table, it deletes them all. */
static bool find_notices(Oid index, Oid table, Snapshot snapshot)
{
    bool deletes = !OidIsValid(table), found = false;
    Relation notices = own_table_open("join_index_notices", deletes ? RowExclusiveLock : AccessShareLock);
    ScanKeyData keys[2];

    ScanKeyInit(&keys[0], INDEX_COLUMN, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(index));
    ScanKeyInit(&keys[1], TABLE_COLUMN, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));

    SysScanDesc scan = systable_beginscan(notices, own_table_id("join_index_notices_index"), true, snapshot,
                                          deletes ? 1 : 2, keys);

    for (HeapTuple tuple; (deletes || !found) && (tuple = systable_getnext(scan)); found = true)
        if (deletes)
            simple_heap_delete(notices, &tuple->t_self);
    systable_endscan(scan);
    table_close(notices, NoLock);
    return found;
}

bool notice_is_seen(Oid index, Oid table, Snapshot snapshot)
{
    return find_notices(index, table, snapshot);
}

bool notices_take(Oid index, Snapshot snapshot)
{
    return find_notices(index, InvalidOid, snapshot);
}
