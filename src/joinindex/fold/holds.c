/*
 * holds.c
 *    A lock on each table's hold keeps a review from passing a record that it cannot see yet.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "joinindex/catalog.h"
#include "joinindex/fold/holds.h"
#include "joinindex/remote.h"
#include "plan/remote.h"
#include "store/hold.h"
#include "store/meta.h"

static LOCKTAG hold_lock(Oid table)
{
    LOCKTAG tag;

    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, table, HOLD_LOCK);
    return tag;
}

Member *hold_members(const Definition *definition, uint32 *count)
{
    Member *members = palloc(sizeof(Member) * list_length(definition->relations));
    ListCell *cell;

    *count = 0;
    for (int leaf = 0; leaf < definition_leaves(definition); leaf++) {
        foreach (cell, leaf_members(definition_leaf(definition, leaf))) {
            Relation table = table_open(lfirst_oid(cell), NoLock);
            LOCKTAG tag = hold_lock(lfirst_oid(cell));

            LockAcquire(&tag, ShareLock, false, false);
            members[(*count)++] = (Member){leaf, lfirst_oid(cell), hold_begin(table)};
            table_close(table, NoLock);
        }
    }
    return members;
}

List *join_indexes_over(Oid table)
{
    Relation inherits = table_open(InheritsRelationId, AccessShareLock);
    List *indexes = join_indexes_on(table);
    ScanKeyData key;

    ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));

    SysScanDesc scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));)
        indexes = list_concat(indexes, join_indexes_over(((Form_pg_inherits)GETSTRUCT(tuple))->inhparent));
    systable_endscan(scan);
    table_close(inherits, AccessShareLock);
    return indexes;
}

void review_hold(Relation table)
{
    LOCKTAG tag = hold_lock(RelationGetRelid(table));

    if (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
        return;
    AcceptInvalidationMessages();

    List *node_cuts = NIL;
    uint64 oldest = records_exist() ? oldest_cut(join_indexes_over(RelationGetRelid(table)), &node_cuts) : 0;

    /* The nodes' holds move only with the table's own, so that an idle index leaves them in peace. */
    if (table_is_remote(RelationGetRelid(table)) && (oldest == 0 || oldest > meta_read(table).hold.from))
        remote_routine->review_holds(RelationGetRelid(table), node_cuts);
    if (oldest == 0)
        hold_end(table);
    else
        hold_advance(table, oldest);
    LockRelease(&tag, ExclusiveLock, false);
}
