/*
 * slot_rows.c
 *    Each node hashes its own keys, on all its threads, and sends back only the counts.
 *
 * The keys travel to the controller only if nodes lack their type.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/runtime/pool.h"
#include "grid/move/slot_rows.h"
#include "grid/table/node_sql.h"
#include "grid/table/router.h"
#include "grid/table/scan.h"
#include "grid/table/slot_hash.h"
#include "pg/executor.h"
#include "store/groom/survey.h"
#include "store/host.h"

#define COUNTS_BYTES (GROUP_SLOTS * sizeof(int64))
#define SAMPLE_ROWS 256

typedef struct Hasher {
    const List *columns;
    SlotHash *hash;
} Hasher;

static Hasher hasher_for(Relation relation, const List *columns)
{
    return (Hasher){columns, hash_of_columns(relation, columns)};
}

char *join_through(const Placement *follower, const char *join)
{
    StringInfoData keys, match;
    ListCell *own, *referenced;

    initStringInfo(&keys);
    initStringInfo(&match);
    forboth (own, follower->child_columns, referenced, follower->parent_columns) {
        int number = foreach_current_index(own);
        Oid type, collation;
        int32 typmod;

        get_atttypetypmodcoll(follower->parent, (AttrNumber)lfirst_int(referenced), &type, &typmod,
                              &collation);
        appendStringInfo(&keys, "%sc%d AS k%d", number > 0 ? ", " : "", lfirst_int(own), number);
        appendStringInfo(&match, "%sc%d = f.k%d", number > 0 ? " AND " : "", lfirst_int(referenced), number);
        if (OidIsValid(collation))
            appendStringInfo(&match, " COLLATE %s", collation_name_on_nodes(collation));
    }
    return psprintf("JOIN (SELECT %s FROM %s t %s) f ON %s", keys.data, table_name_on_nodes(follower->table),
                    join, match.data);
}

typedef struct Counting {
    const SlotHash *hash;
    Batch batch;
    Arena **arenas; /* these two have one for each worker */
    int64 **counts;
} Counting;

static void count_extent(void *argument, size_t index, int worker)
{
    const Counting *counting = argument;
    Arena *arena = arena_create_child(counting->arenas[worker]);
    Batch batch = counting->batch;
    ColumnValues values[MOST_HASH_COLUMNS];
    const ColumnValues *keys[MOST_HASH_COLUMNS];

    batch.extents += index;
    batch.extent_count = batch.workers = 1;
    batch_number_rows(&batch);
    for (int i = 0; i < batch.column_count; i++) {
        values[i] = batch_decode(&batch, i, arena);
        keys[i] = &values[i];
    }

    uint16 *slots = ARENA_ARRAY(arena, uint16, batch.rows);

    slot_hash_columns(counting->hash, keys, slots);
    for (uint32 row = 0; row < batch.rows; row++)
        counting->counts[worker][slots[row]]++;
    arena_destroy(arena);
}

static void count_by_extents(Relation relation, const Hasher *hasher, int64 *counts)
{
    Arena *arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    AttrNumber attributes[MOST_HASH_COLUMNS];
    int count = list_length(hasher->columns);

    for (int i = 0; i < count; i++)
        attributes[i] = (AttrNumber)list_nth_int(hasher->columns, i);

    Batch batch = batch_of_view(relation, table_view_open(relation, GetActiveSnapshot(), attributes, count),
                                attributes, &(OrderKeys){0});
    Counting counting = {hasher->hash, batch, arena_create_children(arena, batch.workers),
                         ARENA_ARRAY(arena, int64 *, batch.workers)};

    for (int worker = 0; worker < batch.workers; worker++)
        counting.counts[worker] = ARENA_ZEROS(arena, int64, GROUP_SLOTS);
    pool_for(batch.workers, batch.extent_count, count_extent, &counting);
    for (int worker = 0; worker < batch.workers; worker++)
        for (int slot = 0; slot < GROUP_SLOTS; slot++)
            counts[slot] += counting.counts[worker][slot];
}

typedef struct GroupCounting {
    const SlotHash *hash;
    int64 *counts;
    MemoryContext context;
} GroupCounting;

/* The count comes first, and then the key. */
static void count_group(TupleTableSlot *group, void *argument)
{
    const GroupCounting *self = argument;
    MemoryContext outer = MemoryContextSwitchTo(self->context);

    self->counts[slot_hash_key(self->hash, group->tts_values + 1, group->tts_isnull + 1)] +=
        DatumGetInt64(group->tts_values[0]);
    MemoryContextReset(MemoryContextSwitchTo(outer));
}

static void count_by_query(const Serving *serving, const char *query, const SlotHash *hash, int64 *counts)
{
    List *queries = pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(query)), query, NULL, 0, NULL);
    GroupCounting counting = {hash, counts, serving->row_context};

    run_plan(pg_plan_query(linitial(queries), query, 0, NULL), query, count_group, &counting);
}

void serve_slot_rows(Serving *serving)
{
    const char *join = pq_getmsgrawstring(serving->request);
    int64 *counts = palloc0(COUNTS_BYTES);
    List *named = NIL, *columns = NIL;
    RowHead head = {.length = COUNTS_BYTES};

    for (int number; wire_has_more(serving->request);) {
        WIRE_GET(serving->request, number);
        named = lappend_int(named, number);
        columns = lappend_int(columns, number + serving->first_column);
    }

    Hasher hasher = hasher_for(serving->relation, columns);

    if (*join == '\0' && slot_hash_is_native(hasher.hash))
        count_by_extents(serving->relation, &hasher, counts);
    else
        count_by_query(serving,
                       psprintf("SELECT count(*), %s FROM %s t %s GROUP BY %s", column_list_on_nodes(named),
                                table_name_on_nodes(serving->table), join, column_list_on_nodes(named)),
                       hasher.hash, counts);
    WIRE_PUT(&serving->batch, head);
    appendBinaryStringInfo(&serving->batch, (const char *)counts, COUNTS_BYTES);
}

/* One reply from each place, with its counts. */
static Replies *ask_for_counts(const Placement *placement, const KeyedRows *rows)
{
    Call *call =
        call_to_read(placement, GetActiveSnapshot(), OP_SLOT_ROWS, rows->join, (int)strlen(rows->join) + 1);
    ListCell *cell;

    foreach (cell, rows->columns)
        WIRE_PUT(&call->start, lfirst_int(cell));
    for (int place = 0; place < places_to_read(placement); place++)
        call_request(call, place);
    return call_run(call);
}

static void count_on_nodes(const Placement *placement, const KeyedRows *rows, int64 *counts)
{
    Replies *replies = ask_for_counts(placement, rows);
    int64 *part = palloc(COUNTS_BYTES);

    for (int i = 0; i < replies_count(replies); i++) {
        pq_copymsgbytes(&replies_at(replies, i)->values, (char *)part, COUNTS_BYTES);
        for (int slot = 0; slot < GROUP_SLOTS; slot++)
            counts[slot] += part[slot];
    }
    replies_free(replies);
}

/* It returns whether to go on.  Its memory context is reset after each call. */
typedef bool (*VisitRow)(void *argument, TupleTableSlot *row, int slot);

/* Of a table on nodes, only about this fraction of the rows. */
static void visit_rows(const KeyedRows *rows, double fraction, VisitRow visit, void *argument)
{
    Relation relation = table_open(rows->table, NoLock);
    Hasher hasher = hasher_for(relation, rows->columns);
    TupleTableSlot *row = table_slot_create(relation, NULL);
    Replies *replies = table_is_placed(rows->table)
                           ? scan_nodes(relation, GetActiveSnapshot(), NULL, rows->columns,
                                        psprintf("%s WHERE random() < %g", rows->join, fraction))
                           : NULL;
    TableScanDesc scan = replies ? NULL : table_beginscan(relation, GetActiveSnapshot(), 0, NULL);
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "aisle key", ALLOCSET_SMALL_SIZES);
    bool goes_on = true;

    for (int64 i = 0; goes_on && (scan ? table_scan_getnextslot(scan, ForwardScanDirection, row)
                                       : i < replies_count(replies));
         i++) {
        const RemoteRow *remote = scan ? NULL : replies_at(replies, i);
        MemoryContext outer = MemoryContextSwitchTo(context);

        CHECK_FOR_INTERRUPTS();
        if (remote)
            remote_row_store(remote, rows->table, row);
        goes_on = visit(argument, row, slot_hash_row(hasher.hash, hasher.columns, row));
        ExecClearTuple(row);
        MemoryContextReset(MemoryContextSwitchTo(outer));
    }
    if (scan)
        table_endscan(scan);
    replies_free(replies);
    ExecDropSingleTupleTableSlot(row);
    table_close(relation, NoLock);
}

static bool count_row(void *counts, TupleTableSlot *row, int slot)
{
    ((int64 *)counts)[slot]++;
    return true;
}

static bool nodes_can_hash(const KeyedRows *rows)
{
    ListCell *cell;

    foreach (cell, rows->columns)
        if (!type_is_matched_on_nodes(get_atttype(rows->table, (AttrNumber)lfirst_int(cell))))
            return false;
    return true;
}

void slot_rows_count(const KeyedRows *rows, int64 *counts)
{
    MemoryContext outer = scratch_begin();
    Relation relation = table_open(rows->table, NoLock);
    const Placement *placement = placement_of(rows->table);
    Hasher hasher = hasher_for(relation, rows->columns);

    if (placement && nodes_can_hash(rows))
        count_on_nodes(placement, rows, counts);
    else if (!placement && slot_hash_is_native(hasher.hash))
        count_by_extents(relation, &hasher, counts);
    else
        visit_rows(rows, 1, count_row, counts);
    table_close(relation, NoLock);
    scratch_end(outer);
}

typedef struct Strays {
    const Placement *placement;
    int64 *counts;
} Strays;

static bool count_stray(void *argument, TupleTableSlot *row, int slot)
{
    const Strays *strays = argument;
    int place = tid_place(&row->tts_tid);

    strays->counts[place] += placement_place_of_slot(strays->placement, slot) != place;
    return true;
}

void slot_rows_count_strays(const Placement *placement, int64 *strays)
{
    KeyedRows rows = {placement->table, placement->hash_columns, ""};

    if (!nodes_can_hash(&rows)) {
        visit_rows(&rows, 1, count_stray, &(Strays){placement, strays});
        return;
    }

    Replies *replies = ask_for_counts(placement, &rows);
    int64 *counts = palloc(COUNTS_BYTES);

    for (int i = 0; i < replies_count(replies); i++) {
        RemoteRow *reply = replies_at(replies, i);

        pq_copymsgbytes(&reply->values, (char *)counts, COUNTS_BYTES);
        for (int slot = 0; slot < GROUP_SLOTS; slot++)
            if (placement_place_of_slot(placement, slot) != reply->place)
                strays[reply->place] += counts[slot];
    }
    pfree(counts);
    replies_free(replies);
}

Oid shown_table(Oid table)
{
    const List *ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;

    return ancestors ? llast_oid(ancestors) : table;
}

typedef struct Sample {
    int slot;
    const KeyedRows *rows;
    MemoryContext context;
    char *keys[SAMPLE_ROWS];
    int count;
} Sample;

static bool sample_row(void *argument, TupleTableSlot *row, int slot)
{
    Sample *sample = argument;

    if (slot != sample->slot)
        return true;

    const char *key = describe_values(shown_table(sample->rows->table), sample->rows->columns, row);

    if (key)
        sample->keys[sample->count++] = MemoryContextStrdup(sample->context, key);
    return key && sample->count < SAMPLE_ROWS;
}

char *slot_commonest_key(const List *parts, int slot, int64 slot_rows)
{
    Sample sample = {slot, .context = CurrentMemoryContext};
    char *commonest = NULL;

    for (int i = 0; i < list_length(parts) && sample.count < SAMPLE_ROWS; i++) {
        sample.rows = list_nth(parts, i);
        visit_rows(sample.rows, SAMPLE_ROWS / (double)slot_rows, sample_row, &sample);
    }
    for (int i = 0, most = 0; i < sample.count; i++) {
        int repeats = 0;

        for (int other = i; other < sample.count; other++)
            repeats += strcmp(sample.keys[i], sample.keys[other]) == 0;
        if (repeats > most) {
            most = repeats;
            commonest = sample.keys[i];
        }
    }
    return commonest;
}
