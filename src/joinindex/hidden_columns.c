/*
 * hidden_columns.c
 *    Adds columns that are marked as dropped, so that SQL and pg_dump pass over them, but keep their type, so
 *    that the store does not.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "nodes/nodeFuncs.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "joinindex/catalog.h"

static void drop_hidden_columns(Relation attributes, Relation view)
{
    for (int i = 0; i < RelationGetNumberOfAttributes(view); i++) {
        if (!TupleDescAttr(RelationGetDescr(view), i)->attisdropped)
            continue;

        HeapTuple tuple =
            SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(view)), Int16GetDatum((int16)(i + 1)));

        ((Form_pg_attribute)GETSTRUCT(tuple))->atttypid = InvalidOid;
        CatalogTupleUpdate(attributes, &tuple->t_self, tuple);
    }
}

static void set_column_count(Relation view, int count)
{
    Relation classes = table_open(RelationRelationId, RowExclusiveLock);
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(view)));

    ((Form_pg_class)GETSTRUCT(tuple))->relnatts = (int16)count;
    CatalogTupleUpdate(classes, &tuple->t_self, tuple);
    table_close(classes, RowExclusiveLock);
}

void add_hidden_columns(Relation view, const Definition *definition)
{
    int first = RelationGetNumberOfAttributes(view), count = list_length(definition->hidden);
    TupleDesc added = CreateTemplateTupleDesc(count);

    if (first + count > MaxHeapAttributeNumber)
        ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
                errmsg("join index \"%s\" would need more than %d columns", RelationGetRelationName(view),
                       MaxHeapAttributeNumber));
    for (int i = 0; i < count; i++) {
        const Node *value = list_nth(definition->hidden, i);
        Form_pg_attribute attribute = TupleDescAttr(added, i);

        TupleDescInitEntry(added, (AttrNumber)(i + 1), psprintf("........aisle.hidden.%d........", first + i + 1),
                           exprType(value), exprTypmod(value), 0);
        TupleDescInitEntryCollation(added, (AttrNumber)(i + 1), exprCollation(value));
        attribute->attnum = (AttrNumber)(first + i + 1);
        attribute->attisdropped = true;
#if PG_VERSION_NUM < 170000
        attribute->attstattarget = 0;
#endif
    }

    Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);

    drop_hidden_columns(attributes, view);
    InsertPgAttributeTuples(attributes, added, RelationGetRelid(view), NULL, NULL);
    table_close(attributes, RowExclusiveLock);
    set_column_count(view, first + count);
    CommandCounterIncrement();
}
