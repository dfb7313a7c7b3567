/*
 * family.c
 *    Finds parents through their unique index, and children through one that nodes keep on the foreign key.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "grid/table/family.h"
#include "grid/table/fetch.h"
#include "grid/table/insert.h"
#include "grid/table/node_sql.h"
#include "grid/table/probe.h"

#define NO_KEY (-2)
#define KEYS_A_BATCH 16384
#define MOVED_BYTES_A_BATCH ((size_t)16 * 1024 * 1024)

/* Some rows of a parent or of a child, for their keys. */
typedef struct Keys {
    Relation relation;
    const List *columns; /* in the order of the foreign key's */
    const NewRows *rows;
    uint32 first, count;
} Keys;

/* A probe of one side's index with the keys of either side. */
typedef struct KeyProbe {
    Probe *probe;
    const Keys *keys;
    List *columns; /* of the keys, in the index's order */
    TupleTableSlot *slot;
} KeyProbe;

static Oid compared_type(Oid type)
{
    return lookup_type_cache(getBaseType(type), TYPECACHE_BTREE_OPFAMILY)->btree_opintype;
}

static int position_of(const List *columns, int column)
{
    for (int i = 0; i < list_length(columns); i++)
        if (list_nth_int(columns, i) == column)
            return i;
    return -1;
}

/* `columns` are the target's in the foreign key's order, and `indexed` in the index's. */
static KeyProbe key_probe_begin(const Keys *keys, Oid target, const char *index, const List *columns,
                                const List *indexed, ProbeRequest request, CommandId command)
{
    TupleDesc descriptor = RelationGetDescr(keys->relation);
    KeyProbe probe = {.keys = keys, .slot = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual)};
    ListCell *cell;

    request.mode = PROBE_LOCK;
    request.key_count = list_length(indexed);
    probe.probe = probe_begin(placement_of(target), index, request,
                              IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : NULL, command);
    foreach (cell, indexed) {
        int column = list_nth_int(keys->columns, position_of(columns, lfirst_int(cell)));
        Oid type = TupleDescAttr(descriptor, column - 1)->atttypid;
        bool is_own_type =
            compared_type(type) == compared_type(get_atttype(target, (AttrNumber)lfirst_int(cell)));

        probe.columns = lappend_int(probe.columns, column);
        probe_describe_key(probe.probe,
                           (ProbeKey){(AttrNumber)list_length(probe.columns), BTEqualStrategyNumber,
                                      is_own_type ? InvalidOid : compared_type(type)},
                           type);
    }
    return probe;
}

/* False if the key has a null, and so refers to nothing. */
static bool key_probe_add(KeyProbe *probe, uint32 index, int place)
{
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];

    new_rows_load(probe->keys->rows, probe->keys->first + index, probe->slot);
    for (int i = 0; i < list_length(probe->columns); i++) {
        values[i] = slot_getattr(probe->slot, list_nth_int(probe->columns, i), &nulls[i]);
        if (nulls[i])
            return false;
    }
    probe_add(probe->probe, index, place, values, nulls);
    return true;
}

static Replies *key_probe_run(KeyProbe *probe)
{
    ExecDropSingleTupleTableSlot(probe->slot);
    return probe_settle(probe->probe);
}

/* NIL unless a foreign key to these columns could use the index. */
static List *referenced_columns(Relation index, const List *columns)
{
    List *indexed = NIL;

    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
        indexed = lappend_int(indexed, index->rd_index->indkey.values[i]);
    return index_is_unique_at_once(index) && RelationGetIndexPredicate(index) == NIL &&
                   list_length(indexed) == list_length(columns) &&
                   list_difference_int(columns, indexed) == NIL
               ? indexed
               : NIL;
}

static KeyProbe parent_probe_begin(const Placement *child, const Keys *keys, CommandId command)
{
    Relation parent = table_open(child->parent, RowShareLock);
    ListCell *cell;

    foreach (cell, RelationGetIndexList(parent)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        List *indexed = referenced_columns(index, child->parent_columns);

        index_close(index, NoLock);
        if (indexed != NIL) {
            table_close(parent, NoLock);
            return key_probe_begin(keys, child->parent, index_name_on_nodes(lfirst_oid(cell), true),
                                   child->parent_columns, indexed, (ProbeRequest){.lock = LockTupleKeyShare},
                                   command);
        }
    }
    elog(ERROR, "table \"%s\" has no key for the table that follows it", RelationGetRelationName(parent));
}

/* For each key: its parent's place, ANY_PLACE if there is none, or NO_KEY. */
static int16 *find_parents(const Placement *child, const Keys *keys, CommandId command)
{
    KeyProbe probe = parent_probe_begin(child, keys, command);
    int16 *places = palloc(keys->count * sizeof(int16));

    for (uint32 i = 0; i < keys->count; i++)
        places[i] = key_probe_add(&probe, i, ANY_PLACE) ? ANY_PLACE : NO_KEY;

    Replies *replies = key_probe_run(&probe);

    for (int64 i = 0; i < replies_count(replies); i++)
        places[replies_at(replies, i)->head.probe] = (int16)replies_at(replies, i)->place;
    replies_free(replies);
    return places;
}

static void note_key(NewRows *noted, TupleTableSlot *slot, const List *columns)
{
    TupleTableSlot *key =
        ExecStoreAllNullTuple(MakeSingleTupleTableSlot(slot->tts_tupleDescriptor, &TTSOpsVirtual));
    ListCell *cell;

    foreach (cell, columns)
        key->tts_values[lfirst_int(cell) - 1] =
            slot_getattr(slot, lfirst_int(cell), &key->tts_isnull[lfirst_int(cell) - 1]);
    new_rows_add(noted, key, ANY_PLACE);
    ExecDropSingleTupleTableSlot(key);
}

void family_find_places(Writing *writing, Relation relation, NewRows *rows)
{
    const Placement *placement = writing->placement;

    if (rows->places[0] != ANY_PLACE && rows != &writing->held)
        return;

    const int16 *places = find_parents(
        placement, &(Keys){relation, placement->child_columns, rows, 0, rows->list.count}, writing->command);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);

    for (uint32 row = 0; row < rows->list.count; row++) {
        if (places[row] == ANY_PLACE)
            note_key(&writing->orphans, new_rows_load(rows, row, slot), placement->child_columns);
        rows->places[row] = (int16)(places[row] >= 0 ? places[row] : router_take_turn(writing->router));
    }
    ExecDropSingleTupleTableSlot(slot);
}

void family_note_parent(Writing *writing, TupleTableSlot *slot)
{
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, writing->placement->followers)
        columns = list_concat(columns, placement_of(lfirst_oid(cell))->parent_columns);
    note_key(&writing->parents, slot, columns);
}

/* A key that was noted twice finds its rows twice, and the second delete of each fails. */
static void move_rows(Writing *writing, Relation child, Replies *found, int64 first, int64 end,
                      const int16 *places)
{
    ChangeRequest request = {CHANGE_MOVE_AWAY, .waits = true};
    Call *call =
        call_to_write(writing->placement, NULL, writing->command, OP_CHANGE, &request, sizeof request);
    TupleTableSlot *slot = table_slot_create(child, NULL);
    NewRows rows = new_rows_create(CurrentMemoryContext);
    RemoteRow *originals = palloc((end - first) * sizeof(RemoteRow));

    for (int64 i = first; i < end; i++)
        WIRE_PUT(call_request(call, replies_at(found, i)->place), replies_at(found, i)->head.row);

    Replies *deleted = call_run(call);

    for (int64 i = first; i < end; i++) {
        const RemoteRow *row = replies_at(found, i);

        if (replies_at(deleted, i - first)->head.result != TM_Ok)
            continue;
        originals[rows.list.count] = *row;
        remote_row_store(row, writing->table, slot);
        new_rows_add(&rows, slot, places[row->head.probe]);
    }
    replies_free(deleted);
    ExecDropSingleTupleTableSlot(slot);

    RowHead *heads = palloc(rows.list.count * sizeof(RowHead));

    if (rows.list.count > 0)
        rows_send(writing, child, &rows, &(Sending){heads, .have_moved = true});
    for (uint32 i = 0; i < rows.list.count; i++) {
        ItemPointerData from, to;

        remote_row_tid(&originals[i], &from);
        tid_on_controller(&to, rows.places[i], heads[i].row);
        if (originals[i].head.flags & ROW_IS_OWN)
            fetch_note_move(child, &from, &to);
    }
}

static void check_can_move(Relation child, const Placement *placement, const RemoteRow *row, int place)
{
    if (place == ANY_PLACE)
        ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
                errmsg("cannot place a row of table \"%s\", whose parent is not in table \"%s\"",
                       RelationGetRelationName(child), get_rel_name(placement->parent)),
                errtable(child));
    if (IsolationUsesXactSnapshot() && !(row->head.flags & (ROW_IS_VISIBLE | ROW_IS_OWN)))
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("could not serialize access due to concurrent update"));
}

static Replies *lock_strays(const Placement *placement, const Keys *keys, const int16 *places,
                            CommandId command)
{
    bool needs_parents = RelationGetRelid(keys->relation) == placement->table;
    KeyProbe probe = key_probe_begin(
        keys, placement->table, follower_index_name(placement->table, placement->child_columns),
        placement->child_columns, placement->child_columns,
        (ProbeRequest){.lock = LockTupleExclusive, .wants_values = true}, command);

    for (uint32 i = 0; i < keys->count; i++)
        for (int place = 0; place < placement->node_count && (places[i] >= 0 || needs_parents); place++)
            if (place != places[i])
                key_probe_add(&probe, i, place);
    return key_probe_run(&probe);
}

static void gather_batch(Relation child, const Keys *keys)
{
    Writing *writing = writing_for(child, GetCurrentCommandId(true));
    const int16 *places = find_parents(writing->placement, keys, writing->command);
    Replies *strays = lock_strays(writing->placement, keys, places, writing->command);
    size_t bytes = 0;

    for (int64 first = 0, next = 0; next < replies_count(strays);) {
        const RemoteRow *row = replies_at(strays, next++);

        check_can_move(child, writing->placement, row, places[row->head.probe]);
        bytes += sizeof(RemoteRow) + row->head.length;
        if (bytes >= MOVED_BYTES_A_BATCH || next == replies_count(strays)) {
            MemoryContext outer = scratch_begin();

            move_rows(writing, child, strays, first, next, places);
            scratch_end(outer);
            first = next;
            bytes = 0;
        }
    }
    replies_free(strays);
}

static void gather(Oid child_table, Keys keys)
{
    Relation child = table_open(child_table, RowExclusiveLock);

    for (uint32 end = keys.rows->list.count; keys.first < end; keys.first += keys.count) {
        MemoryContext outer = scratch_begin();

        keys.count = Min(end - keys.first, KEYS_A_BATCH);
        CommandCounterIncrement();
        gather_batch(child, &keys);
        scratch_end(outer);
    }
    CommandCounterIncrement();
    table_close(child, NoLock);
}

void family_gather(Writing *writing, Relation relation)
{
    ListCell *cell;

    if (writing->parents_gathered == writing->parents.list.count)
        return;
    foreach (cell, writing->placement->followers)
        gather(lfirst_oid(cell), (Keys){relation, placement_of(lfirst_oid(cell))->parent_columns,
                                        &writing->parents, writing->parents_gathered});
    writing->parents_gathered = writing->parents.list.count;
}

void family_adopt(Writing *writing, Relation relation)
{
    if (writing->orphans.list.count > 0)
        gather(writing->table, (Keys){relation, writing->placement->child_columns, &writing->orphans});
}
