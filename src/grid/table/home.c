/*
 * home.c
 *    Reads and writes aisle.homes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "grid/table/home.h"
#include "pg/own_table.h"

enum {
    HOME_TABLE,
    HOME_KIND,
    HOME_GROUP,
    HOME_NODES,
    HOME_COLUMNS,
    HOME_CRITERIA,
    HOME_PARENT,
    HOME_CHILD_COLUMNS,
    HOME_PARENT_COLUMNS,
    HOME_NODE_UNIQUE,
    HOME_IS_MOVING,
    HOME_OTHER_NODES,
    HOME_EARLIER_MAP,
    HOME_VERSION,
    HOME_FIELDS
};

typedef struct HomeScan {
    Relation catalog; /* NULL if the extension is being created or dropped */
    SysScanDesc scan;
    ScanKeyData key;
} HomeScan;

/* With HOME_FIELDS for the field, it finds every home. */
static void scan_begin(HomeScan *scan, int field, Oid value, LOCKMODE lock)
{
    Oid table = own_table_id("homes"), index = own_table_id("homes_pkey");

    scan->catalog = OidIsValid(table) && OidIsValid(index) ? table_open(table, lock) : NULL;
    if (!scan->catalog)
        return;
    ScanKeyInit(&scan->key, (AttrNumber)(field + 1), BTEqualStrategyNumber,
                field == HOME_GROUP ? F_INT4EQ : F_OIDEQ, ObjectIdGetDatum(value));
    scan->scan =
        systable_beginscan(scan->catalog, index, field == HOME_TABLE, NULL, field < HOME_FIELDS, &scan->key);
}

static HeapTuple scan_next(HomeScan *scan)
{
    return scan->catalog ? systable_getnext(scan->scan) : NULL;
}

static void scan_end(HomeScan *scan, LOCKMODE lock)
{
    if (!scan->catalog)
        return;
    systable_endscan(scan->scan);
    table_close(scan->catalog, lock);
}

static List *list_from_array(Datum datum)
{
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(datum), 0, NULL);
    bool is_text = ARR_ELEMTYPE(DatumGetArrayTypeP(datum)) == TEXTOID, is_null;
    List *items = NIL;

    for (Datum item; array_iterate(iterator, &item, &is_null);)
        items = is_text ? lappend(items, makeString(TextDatumGetCString(item)))
                        : lappend_int(items, DatumGetInt32(item));
    return items;
}

static Datum array_from_list(const List *items, Oid type)
{
    ArrayBuildState *array = initArrayResult(type, CurrentMemoryContext, false);
    ListCell *cell;

    foreach (cell, items)
        accumArrayResult(array,
                         type == TEXTOID ? CStringGetTextDatum(strVal(lfirst(cell)))
                                         : Int32GetDatum(lfirst_int(cell)),
                         false, type, CurrentMemoryContext);
    return makeArrayResult(array, CurrentMemoryContext);
}

static Home *home_from_tuple(HeapTuple tuple, TupleDesc descriptor)
{
    Home *home = palloc(sizeof *home);
    Datum values[HOME_FIELDS];
    bool nulls[HOME_FIELDS];

    heap_deform_tuple(tuple, descriptor, values, nulls);
    *home = (Home){DatumGetChar(values[HOME_KIND]),
                   DatumGetInt32(values[HOME_GROUP]),
                   list_from_array(values[HOME_NODES]),
                   list_from_array(values[HOME_COLUMNS]),
                   list_from_array(values[HOME_CRITERIA]),
                   DatumGetObjectId(values[HOME_PARENT]),
                   list_from_array(values[HOME_CHILD_COLUMNS]),
                   list_from_array(values[HOME_PARENT_COLUMNS]),
                   list_from_array(values[HOME_NODE_UNIQUE]),
                   DatumGetBool(values[HOME_IS_MOVING]),
                   list_from_array(values[HOME_OTHER_NODES]),
                   DatumGetInt32(values[HOME_EARLIER_MAP]),
                   DatumGetInt64(values[HOME_VERSION]),
                   HeapTupleHeaderGetXmin(tuple->t_data)};
    return home;
}

Home *home_read(Oid table)
{
    HomeScan scan;

    scan_begin(&scan, HOME_TABLE, table, AccessShareLock);

    HeapTuple tuple = scan_next(&scan);
    Home *home = tuple ? home_from_tuple(tuple, RelationGetDescr(scan.catalog)) : NULL;

    scan_end(&scan, AccessShareLock);
    return home;
}

static void invalidate(Oid table)
{
    if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)))
        CacheInvalidateRelcacheByRelid(table);
}

static void insert_home(Relation catalog, Oid table, const Home *home, int64 version)
{
    Datum values[HOME_FIELDS] = {ObjectIdGetDatum(table),
                                 CharGetDatum(home->kind),
                                 Int32GetDatum(home->group),
                                 array_from_list(home->nodes, INT4OID),
                                 array_from_list(home->columns, INT4OID),
                                 array_from_list(home->criteria, TEXTOID),
                                 ObjectIdGetDatum(home->parent),
                                 array_from_list(home->child_columns, INT4OID),
                                 array_from_list(home->parent_columns, INT4OID),
                                 array_from_list(home->node_unique, INT4OID),
                                 BoolGetDatum(home->is_moving),
                                 array_from_list(home->other_nodes, INT4OID),
                                 Int32GetDatum(home->earlier_map),
                                 Int64GetDatum(version)};

    CatalogTupleInsert(catalog,
                       heap_form_tuple(RelationGetDescr(catalog), values, (bool[HOME_FIELDS]){false}));
    invalidate(home->parent);
}

static void write_home(Oid table, const Home *home, int64 version)
{
    HomeScan scan;

    scan_begin(&scan, HOME_TABLE, table, RowExclusiveLock);

    HeapTuple earlier = scan_next(&scan);

    if (earlier) {
        invalidate(home_from_tuple(earlier, RelationGetDescr(scan.catalog))->parent);
        CatalogTupleDelete(scan.catalog, &earlier->t_self);
    }
    if (home)
        insert_home(scan.catalog, table, home, version);
    scan_end(&scan, RowExclusiveLock);
    invalidate(table);
    CommandCounterIncrement();
    placement_forget(table);
}

void home_write(Oid table, const Home *home)
{
    write_home(table, home, pg_prng_int64(&pg_global_prng_state));
}

void home_amend(Oid table, const Home *home)
{
    write_home(table, home, home->version);
}

List *home_all_nodes(const Home *home)
{
    return list_concat_copy(home->nodes, home->other_nodes);
}

static List *tables_with(int field, Oid value)
{
    List *tables = NIL;
    HomeScan scan;
    bool is_null;

    scan_begin(&scan, field, value, AccessShareLock);
    for (HeapTuple tuple; (tuple = scan_next(&scan));)
        tables = lappend_oid(tables, DatumGetObjectId(heap_getattr(
                                         tuple, HOME_TABLE + 1, RelationGetDescr(scan.catalog), &is_null)));
    scan_end(&scan, AccessShareLock);
    return tables;
}

List *tables_in_group(int32 group)
{
    return tables_with(HOME_GROUP, (Oid)group);
}

List *tables_with_homes(void)
{
    return tables_with(HOME_FIELDS, InvalidOid);
}

List *tables_following(Oid parent)
{
    return tables_with(HOME_PARENT, parent);
}

bool homes_place_alike(const Home *first, const Home *second)
{
    if (!first || !second)
        return first == second;
    return first->kind == second->kind && first->is_moving == second->is_moving &&
           first->group == second->group && equal(first->nodes, second->nodes) &&
           equal(first->columns, second->columns) && equal(first->criteria, second->criteria) &&
           (first->kind != PLACED_WITH_PARENT ||
            (first->parent == second->parent && equal(first->child_columns, second->child_columns) &&
             equal(first->parent_columns, second->parent_columns)));
}
