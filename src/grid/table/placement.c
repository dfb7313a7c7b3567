/*
 * placement.c
 *    Caches a Placement, or the lack of one, for each table asked about.
 *
 * A home may be amended under a lock that lets readers and writers go on.  A transaction then keeps the
 * placement that it has, so its plans and TIDs stay good, and whoever amends a home waits for older
 * transactions before the next step.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "grid/commit/tick.h"
#include "grid/table/criteria.h"
#include "grid/table/home.h"
#include "pg/relation_watch.h"
#include "store/meta.h"

typedef struct Cached {
    Oid table;
    Placement *placement;
    MemoryContext context;
    int32 group;
    TransactionId writer;       /* of its home */
    LocalTransactionId used_in; /* its group and nodes were looked up then */
    LocalTransactionId kept_in; /* it was invalidated then, and must not outlast that transaction */
    bool is_in_doubt;           /* its home has not been read since */
} Cached;

static HTAB *cache;
static uint64 invalidations;

/* For this transaction. */
static List *moving_tables;
static bool has_outdated_plans;

static LocalTransactionId this_transaction(void)
{
    VirtualTransactionId id;

    GET_VXID_FROM_PGPROC(id, *MyProc);
    return id.localTransactionId;
}

static void look_up_nodes(Placement *placement, int32 group)
{
    placement->group = group ? grid_group(group) : NULL;
    for (int place = 0; place < placement->node_count; place++)
        placement->nodes[place] = grid_node(placement->node_ids[place]);
    if (placement->rule)
        unconstify(Placement *, placement->rule)->group = placement->group;
}

static Placement *in_transit(const Placement *rule, int node_count)
{
    Placement *placement = memcpy(palloc(sizeof *rule), rule, sizeof *rule);

    placement->kind = PLACED_IN_TRANSIT;
    placement->node_count = node_count;
    placement->hash_columns = placement->criteria = NIL;
    placement->rule = rule;
    return placement;
}

Placement *placement_from_home(Oid table, const Home *home)
{
    const List *nodes = home_all_nodes(home);
    Placement *placement = palloc(sizeof *placement);
    NodeId *ids = palloc(list_length(nodes) * sizeof(NodeId));
    ListCell *cell;

    *placement = (Placement){.table = table,
                             .kind = home->kind,
                             .node_count = list_length(home->nodes),
                             .nodes = palloc(list_length(nodes) * sizeof(GridNode *)),
                             .node_ids = ids,
                             .hash_columns = home->kind == PLACED_BY_HASH ? home->columns : NIL,
                             .parent = home->parent,
                             .child_columns = home->child_columns,
                             .parent_columns = home->parent_columns,
                             .node_unique = home->node_unique,
                             .is_moving = home->is_moving,
                             .earlier_map = home->earlier_map,
                             .version = home->version,
                             .since = home->writer};
    foreach (cell, nodes)
        ids[foreach_current_index(cell)] = (NodeId)lfirst_int(cell);
    foreach (cell, home->criteria)
        placement->criteria =
            lappend(placement->criteria, criterion_read(table, strVal(lfirst(cell)), home->columns));
    if (home->is_moving)
        placement = in_transit(placement, list_length(nodes));
    look_up_nodes(placement, home->group);
    return placement;
}

static List *find_followers(Oid table)
{
    List *followers = NIL;
    ListCell *cell;

    foreach (cell, tables_following(table)) {
        const Home *follower = home_read(lfirst_oid(cell));

        if (follower && follower->kind == PLACED_WITH_PARENT)
            followers = lappend_oid(followers, lfirst_oid(cell));
    }
    return followers;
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

    if (home) {
        entry = (Cached){table, placement_from_home(table, home), context, home->group, home->writer};
        entry.placement->followers = find_followers(table);
    }
    MemoryContextSwitchTo(outer);
    if (!home)
        MemoryContextDelete(context);
    return entry;
}

static void forget_entry(Cached *entry)
{
    if (entry->context && TopTransactionContext)
        MemoryContextSetParent(entry->context, TopTransactionContext);
    else if (entry->context)
        MemoryContextDelete(entry->context);
    hash_search(cache, &entry->table, HASH_REMOVE, NULL);
}

void placement_forget(Oid table)
{
    Cached *entry = hash_search(cache, &table, HASH_FIND, NULL);

    if (entry)
        forget_entry(entry);
}

/* Whether the entry may stand for the one just read.  Followers come and go without a change of the home. */
static bool keep_entry(Cached *entry, const Cached *read)
{
    if (entry->kept_in != this_transaction() || !read->placement ||
        read->placement->version != entry->placement->version)
        return false;

    MemoryContext outer = MemoryContextSwitchTo(entry->context);

    entry->placement->followers = list_copy(read->placement->followers);
    MemoryContextSwitchTo(outer);
    entry->is_in_doubt = false;
    has_outdated_plans |= read->writer != entry->writer;
    MemoryContextDelete(read->context);
    return true;
}

static Cached *renew_entry(Oid table)
{
    Cached read = {table};

    for (uint64 before = invalidations - 1; before != invalidations;) {
        before = invalidations;
        read = read_entry(table);
    }

    Cached *entry = hash_search(cache, &table, HASH_FIND, NULL);

    if (entry && keep_entry(entry, &read))
        return entry;
    placement_forget(table);
    entry = hash_search(cache, &table, HASH_ENTER, NULL);
    *entry = read;
    if (entry->context)
        MemoryContextSetParent(entry->context, CacheMemoryContext);
    return entry;
}

static void note_moving(Oid table)
{
    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

    moving_tables = list_append_unique_oid(moving_tables, table);
    MemoryContextSwitchTo(outer);
}

const Placement *placement_of(Oid table)
{
    Cached *entry = hash_search(cache, &table, HASH_FIND, NULL);

    if (!entry || entry->is_in_doubt ||
        (LocalTransactionIdIsValid(entry->kept_in) && entry->kept_in != this_transaction()))
        entry = renew_entry(table);

    Cached found = *entry;

    if (!found.placement || found.used_in == this_transaction())
        return found.placement;
    look_up_nodes(found.placement, found.group);
    if (found.placement->is_moving)
        note_moving(table);

    /* Looking those up may have removed the entry. */
    entry = hash_search(cache, &table, HASH_FIND, NULL);
    if (entry)
        entry->used_in = this_transaction();
    return found.placement;
}

/* As a transaction starts it is in none of these states, and nobody is waiting for it. */
static void invalidate_entry(Cached *entry)
{
    bool has_started = IsTransactionState() || IsSubTransaction();
    bool is_left_over = LocalTransactionIdIsValid(entry->kept_in) && entry->kept_in != this_transaction();

    if (!entry->placement || !has_started || is_left_over) {
        forget_entry(entry);
        return;
    }
    entry->kept_in = this_transaction();
    entry->is_in_doubt = true;
}

static void on_invalidation(Datum unused, Oid table)
{
    HASH_SEQ_STATUS all;
    Cached *entry;

    invalidations++;
    if (OidIsValid(table)) {
        entry = hash_search(cache, &table, HASH_FIND, NULL);
        if (entry)
            invalidate_entry(entry);
        return;
    }
    hash_seq_init(&all, cache);
    while ((entry = hash_seq_search(&all)))
        invalidate_entry(entry);
}

static void on_transaction_event(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
        return;
    if (has_outdated_plans)
        ResetPlanCache();
    has_outdated_plans = false;
    moving_tables = NIL;
}

static bool keeps_batches_out(Oid table)
{
    LOCKTAG tag;

    SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
#if PG_VERSION_NUM >= 170000
    return LockHeldByMe(&tag, RowShareLock, true);
#else
    for (LOCKMODE mode = RowShareLock; mode <= MaxLockMode; mode++)
        if (LockHeldByMe(&tag, mode))
            return true;
    return false;
#endif
}

/* Whoever may write or lock a row must find it where it is now, however old the snapshot. */
static List *tables_being_written(void)
{
    List *tables = NIL;
    ListCell *cell;

    foreach (cell, moving_tables)
        if (keeps_batches_out(lfirst_oid(cell)))
            tables = lappend_oid(tables, lfirst_oid(cell));
    return tables;
}

static bool map_has_tables(int32 group)
{
    return tables_in_group(group) != NIL;
}

void placements_init(void)
{
    HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Cached)};

    cache = hash_create("aisle placements", 64, &control, HASH_ELEM | HASH_BLOBS);
    watch_relations(on_invalidation);
    RegisterXactCallback(on_transaction_event, NULL);
    grid_group_has_tables = map_has_tables;
    tables_to_catch_up_with = tables_being_written;
}

int placement_place_of_node(const Placement *placement, NodeId node)
{
    for (int place = 0; place < placement->node_count; place++)
        if (placement->node_ids[place] == node)
            return place;
    return -1;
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
