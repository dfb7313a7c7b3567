/*
 * hidden_columns.c
 *    Adds columns that are marked as dropped, so that SQL and pg_dump pass over them, but keep their type, so
 *    that the store does not.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/toast_compression.h"
#include "access/xact.h"
#include "catalog/binary_upgrade.h"
#include "catalog/indexing.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "joinindex/catalog.h"

static void drop_hidden_columns(Relation attributes, Relation view)
{
    for (int i = 0; i < RelationGetNumberOfAttributes(view); i++) {
        if (!TupleDescAttr(RelationGetDescr(view), i)->attisdropped)
            continue;

        HeapTuple tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(view)),
                                              Int16GetDatum((int16)(i + 1)));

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

/* A copy of the last column, since some releases keep a version among its options that must not fall. */
static void add_hidden_column(Relation attributes, Relation view, int number, const Node *value)
{
    HeapTuple last = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(view)),
                                         Int16GetDatum(RelationGetNumberOfAttributes(view)));
    HeapTuple tuple =
        heap_modify_tuple_by_cols(last, RelationGetDescr(attributes), 1, (int[]){Anum_pg_attribute_attacl},
                                  (Datum[]){0}, (bool[]){true});
    Form_pg_attribute attribute = (Form_pg_attribute)GETSTRUCT(tuple);

    namestrcpy(&attribute->attname, psprintf("........aisle.hidden.%d........", number));
    attribute->attnum = (AttrNumber)number;
    attribute->attisdropped = true;
    attribute->atttypid = exprType(value);
    attribute->atttypmod = exprTypmod(value);
    attribute->attcollation = exprCollation(value);
    attribute->attstorage = get_typstorage(attribute->atttypid);
    attribute->attcompression = InvalidCompressionMethod;
    get_typlenbyvalalign(attribute->atttypid, &attribute->attlen, &attribute->attbyval, &attribute->attalign);
    CatalogTupleInsert(attributes, tuple);
}

void add_hidden_columns(Relation view, const Definition *definition)
{
    int count = RelationGetNumberOfAttributes(view);
    Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
    ListCell *cell;

    if (count + list_length(definition->hidden) > MaxHeapAttributeNumber)
        ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
                errmsg("join index \"%s\" would need more than %d columns", RelationGetRelationName(view),
                       MaxHeapAttributeNumber));
    drop_hidden_columns(attributes, view);
    foreach (cell, definition->hidden)
        add_hidden_column(attributes, view, ++count, lfirst(cell));
    table_close(attributes, RowExclusiveLock);
    set_column_count(view, count);
    CommandCounterIncrement();
}

void upgrade_without_hidden_columns(const Query *query)
{
#ifdef ATTRIBUTE_VERSION_ATTOPTION
    if (IsBinaryUpgrade && binary_upgrade_next_attribute_versions)
        binary_upgrade_next_attribute_versions->natts = count_nonjunk_tlist_entries(query->targetList);
#endif
}
