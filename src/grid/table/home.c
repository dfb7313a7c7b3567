/*
 * home.c
 *    Reads and writes aisle.homes, and caches a Placement, or the lack of one, for each table asked about.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "grid/own_table.h"
#include "grid/table/criteria.h"
#include "grid/table/home.h"
#include "store/meta.h"
#include "store/relation_watch.h"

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
    HOME_FIELDS
};

typedef struct Cached {
    Oid table;
    Placement *placement;
    MemoryContext context;
    int32 group;
    uint64 transaction; /* in which its group and nodes were looked up */
} Cached;

static HTAB *cache;
static uint64 transactions = 1;
static uint64 invalidations;

typedef struct HomeScan {
    Relation catalog; /* NULL if the extension is being created or dropped */
    SysScanDesc scan;
    ScanKeyData key;
} HomeScan;

static void scan_begin(HomeScan *scan, int field, Oid value, LOCKMODE lock)
{
    Oid table = own_table_id("homes"), index = own_table_id("homes_pkey");

    scan->catalog = OidIsValid(table) && OidIsValid(index) ? table_open(table, lock) : NULL;
    if (!scan->catalog)
        return;
    ScanKeyInit(&scan->key, (AttrNumber)(field + 1), BTEqualStrategyNumber,
                field == HOME_GROUP ? F_INT4EQ : F_OIDEQ, ObjectIdGetDatum(value));
    scan->scan = systable_beginscan(scan->catalog, index, field == HOME_TABLE, NULL, 1, &scan->key);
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
                   list_from_array(values[HOME_NODE_UNIQUE])};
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

static void insert_home(Relation catalog, Oid table, const Home *home)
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
                                 array_from_list(home->node_unique, INT4OID)};

    CatalogTupleInsert(catalog,
                       heap_form_tuple(RelationGetDescr(catalog), values, (bool[HOME_FIELDS]){false}));
    invalidate(home->parent);
}

void home_write(Oid table, const Home *home)
{
    HomeScan scan;

    scan_begin(&scan, HOME_TABLE, table, RowExclusiveLock);

    HeapTuple earlier = scan_next(&scan);

    if (earlier) {
        invalidate(home_from_tuple(earlier, RelationGetDescr(scan.catalog))->parent);
        CatalogTupleDelete(scan.catalog, &earlier->t_self);
    }
    if (home)
        insert_home(scan.catalog, table, home);
    scan_end(&scan, RowExclusiveLock);
    invalidate(table);
    CommandCounterIncrement();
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

List *tables_following(Oid parent)
{
    return tables_with(HOME_PARENT, parent);
}

bool homes_place_alike(const Home *first, const Home *second)
{
    if (!first || !second)
        return first == second;
    return first->kind == second->kind && first->group == second->group &&
           equal(first->nodes, second->nodes) && equal(first->columns, second->columns) &&
           equal(first->criteria, second->criteria) &&
           (first->kind != PLACED_WITH_PARENT ||
            (first->parent == second->parent && equal(first->child_columns, second->child_columns) &&
             equal(first->parent_columns, second->parent_columns)));
}

static Placement *placement_from_home(Oid table, const Home *home)
{
    Placement *placement = palloc(sizeof *placement);
    NodeId *ids = palloc(list_length(home->nodes) * sizeof(NodeId));
    ListCell *cell;

    *placement = (Placement){.table = table,
                             .kind = home->kind,
                             .node_count = list_length(home->nodes),
                             .nodes = palloc(list_length(home->nodes) * sizeof(GridNode *)),
                             .node_ids = ids,
                             .hash_columns = home->kind == PLACED_BY_HASH ? home->columns : NIL,
                             .parent = home->parent,
                             .child_columns = home->child_columns,
                             .parent_columns = home->parent_columns,
                             .node_unique = home->node_unique};
    foreach (cell, home->nodes)
        ids[foreach_current_index(cell)] = (NodeId)lfirst_int(cell);
    foreach (cell, home->criteria)
        placement->criteria =
            lappend(placement->criteria, criterion_read(table, strVal(lfirst(cell)), home->columns));
    foreach (cell, tables_following(table)) {
        const Home *follower = home_read(lfirst_oid(cell));

        if (follower && follower->kind == PLACED_WITH_PARENT)
            placement->followers = lappend_oid(placement->followers, lfirst_oid(cell));
    }
    return placement;
}

static Cached read_entry(Oid table)
{
    Oid method = GetSysCacheOid1(RELOID, Anum_pg_class_relam, ObjectIdGetDatum(table));
    Cached entry = {table};

    if (method < FirstNormalObjectId)
        return entry;

    MemoryContext context =
        AllocSetContextCreate(CurTransactionContext, "aisle placement", ALLOCSET_SMALL_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    const Home *home = home_read(table);

    if (home)
        entry = (Cached){table, placement_from_home(table, home), context, home->group};
    MemoryContextSwitchTo(outer);
    if (!home)
        MemoryContextDelete(context);
    return entry;
}

static Cached *add_entry(Oid table)
{
    Cached read;

    for (uint64 before = invalidations - 1; before != invalidations;) {
        before = invalidations;
        read = read_entry(table);
    }

    Cached *entry = hash_search(cache, &table, HASH_ENTER, NULL);

    *entry = read;
    if (entry->context)
        MemoryContextSetParent(entry->context, CacheMemoryContext);
    return entry;
}

const Placement *placement_of(Oid table)
{
    Cached *entry = hash_search(cache, &table, HASH_FIND, NULL);

    if (!entry)
        entry = add_entry(table);

    Cached found = *entry;

    if (!found.placement || found.transaction == transactions)
        return found.placement;
    found.placement->group = found.group ? grid_group(found.group) : NULL;
    for (int place = 0; place < found.placement->node_count; place++)
        found.placement->nodes[place] = grid_node(found.placement->node_ids[place]);

    /* Looking those up may have removed the entry. */
    entry = hash_search(cache, &table, HASH_FIND, NULL);
    if (entry)
        entry->transaction = transactions;
    return found.placement;
}

static void forget_entry(Cached *entry)
{
    if (entry->context && TopTransactionContext)
        MemoryContextSetParent(entry->context, TopTransactionContext);
    else if (entry->context)
        MemoryContextDelete(entry->context);
    hash_search(cache, &entry->table, HASH_REMOVE, NULL);
}

static void on_invalidation(Datum unused, Oid table)
{
    HASH_SEQ_STATUS all;
    Cached *entry;

    invalidations++;
    if (OidIsValid(table)) {
        entry = hash_search(cache, &table, HASH_FIND, NULL);
        if (entry)
            forget_entry(entry);
        return;
    }
    hash_seq_init(&all, cache);
    while ((entry = hash_seq_search(&all)))
        forget_entry(entry);
}

static void on_transaction_event(XactEvent event, void *unused)
{
    transactions++;
}

static bool group_has_tables(int32 group)
{
    return tables_in_group(group) != NIL;
}

void home_init(void)
{
    HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Cached)};

    cache = hash_create("aisle placements", 64, &control, HASH_ELEM | HASH_BLOBS);
    watch_relations(on_invalidation);
    RegisterXactCallback(on_transaction_event, NULL);
    grid_group_has_tables = group_has_tables;
}

int placement_place_of_slot(const Placement *placement, int slot)
{
    NodeId node = placement->group->slots[slot];
    int place = 0;

    for (int after = placement->node_count; after - place > 1;) {
        int middle = (place + after) / 2;

        if (placement->node_ids[middle] <= node)
            place = middle;
        else
            after = middle;
    }
    return place;
}

/* The block is the node's, and each place has its own run of offsets. */
void tid_on_controller(ItemPointer tid, int place, uint64 row)
{
    tid_from_row(tid, row);
    tid->ip_posid += place * TID_BLOCK_ROWS;
}

int tid_place(ItemPointer tid)
{
    return (ItemPointerGetOffsetNumber(tid) - 1) / TID_BLOCK_ROWS;
}

uint64 tid_row_on_node(ItemPointer tid)
{
    return tid_row(tid) - (uint64)tid_place(tid) * TID_BLOCK_ROWS;
}
