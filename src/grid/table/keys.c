/*
 * keys.c
 *    Finds equal keys among new rows by sorting them, and among stored rows by probing nodes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lock.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "grid/table/keys.h"
#include "grid/table/node_sql.h"
#include "grid/table/probe.h"
#include "joinindex/identity.h"
#include "store/index.h"

/* Tells latches from users' advisory locks, which have 1 or 2 in this field. */
#define LATCH_CLASS 0xa151
#define WHOLE_TABLE 0

struct Latches {
    int count;
    LOCKTAG tags[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct Key {
    uint32 row;
    Datum *values;
    bool *nulls;
} Key;

/* One index's keys among the new rows. */
typedef struct KeySet {
    Relation index;
    Key *keys;
    uint32 count;
    Probe *probe;
} KeySet;

static bool can_collide(Relation index, const bool *nulls)
{
    return index->rd_index->indnullsnotdistinct ||
           !memchr(nulls, true, IndexRelationGetNumberOfKeyAttributes(index));
}

static Probe *begin_key_probe(const Placement *placement, Relation index)
{
    int width = IndexRelationGetNumberOfKeyAttributes(index);
    Probe *probe =
        probe_begin(placement, index_name_on_nodes(RelationGetRelid(index), index_is_unique_at_once(index)),
                    (ProbeRequest){.mode = PROBE_DIRTY, .key_count = width}, NULL, InvalidCommandId);

    for (int i = 0; i < width; i++)
        probe_describe_key(probe, (ProbeKey){(AttrNumber)(i + 1), BTEqualStrategyNumber},
                           index->rd_opcintype[i]);
    return probe;
}

static bool has_key_column(Relation relation, Relation index, AttrNumber attribute)
{
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++) {
        Oid collation = index->rd_indcollation[i];

        if (index->rd_index->indkey.values[i] == attribute &&
            (collation == TupleDescAttr(RelationGetDescr(relation), attribute - 1)->attcollation ||
             get_collation_isdeterministic(collation)))
            return true;
    }
    return false;
}

/* Whether rows with equal keys are sure to be on one node.  Criteria can tell 1 from 1.0. */
static bool key_places_row(const Router *router, Relation relation, Relation index)
{
    ListCell *cell;

    foreach (cell, router->columns) {
        Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), lfirst_int(cell) - 1);

        if (!has_key_column(relation, index, column->attnum) ||
            (router->placement->kind == PLACED_BY_CRITERIA &&
             !equal_means_identical((Expr *)makeVar(1, column->attnum, column->atttypid, column->atttypmod,
                                                    column->attcollation, 0))))
            return false;
    }
    return !router->placement->is_moving &&
           (router->columns != NIL || places_to_read(router->placement) == 1);
}

/* Those that are checked at once, left open. */
static List *open_keys(Relation relation)
{
    List *keys = NIL;
    ListCell *cell;

    foreach (cell, RelationGetIndexList(relation)) {
        Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

        if (index_is_unique_at_once(index))
            keys = lappend(keys, index);
        else
            index_close(index, NoLock);
    }
    return keys;
}

static void close_keys(List *keys)
{
    ListCell *cell;

    foreach (cell, keys)
        index_close(lfirst(cell), NoLock);
}

List *keys_on_many_nodes(const Router *router, Relation relation)
{
    List *keys = open_keys(relation), *scattered = NIL;
    ListCell *cell;

    foreach (cell, keys)
        if (!key_places_row(router, relation, lfirst(cell)))
            scattered = lappend_oid(scattered, RelationGetRelid((Relation)lfirst(cell)));
    close_keys(keys);
    return scattered;
}

static Key copy_key(const EntryMaker *maker, Relation index, uint32 row)
{
    int width = IndexRelationGetNumberOfKeyAttributes(index);
    Key key = {row, palloc(width * (sizeof(Datum) + sizeof(bool)))};

    key.nulls = memcpy(key.values + width, maker->nulls, width);
    for (int i = 0; i < width; i++) {
        int16 length = -1;
        bool by_value = true;

        /* A column's value stays in the list of rows. */
        if (index->rd_index->indkey.values[i] == 0 && !key.nulls[i])
            get_typlenbyval(index->rd_opcintype[i], &length, &by_value);
        key.values[i] = by_value ? maker->values[i] : datumCopy(maker->values[i], false, length);
    }
    return key;
}

static KeySet collect_keys(const Writing *writing, Relation relation, Relation index, const NewRows *rows)
{
    KeySet set = {index, palloc(rows->list.count * sizeof(Key)), 0,
                  begin_key_probe(writing->placement, index)};
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
    EntryMaker maker = entries_begin(BuildIndexInfo(index));
    bool is_on_one_node = key_places_row(writing->router, relation, index);

    for (uint32 row = 0; row < rows->list.count; row++) {
        if (entry_make(&maker, new_rows_load(rows, row, slot)) && can_collide(index, maker.nulls)) {
            set.keys[set.count++] = copy_key(&maker, index, row);
            probe_add(set.probe, row, is_on_one_node ? rows->rows[row].place : ANY_PLACE, maker.values,
                      maker.nulls);
        }
    }
    entries_end(&maker);
    ExecDropSingleTupleTableSlot(slot);
    return set;
}

static int compare_values(const Key *first, const Key *second, Relation index)
{
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++) {
        int order = first->nulls[i] || second->nulls[i]
                        ? first->nulls[i] - second->nulls[i]
                        : DatumGetInt32(FunctionCall2Coll(
                              index_getprocinfo(index, (AttrNumber)(i + 1), BTORDER_PROC),
                              index->rd_indcollation[i], first->values[i], second->values[i]));

        if (order != 0)
            return order;
    }
    return 0;
}

static int compare_keys(const void *first, const void *second, void *index)
{
    int order = compare_values(first, second, index);

    return order != 0 ? order : (int)((const Key *)first)->row - (int)((const Key *)second)->row;
}

/* Heap would come to the earliest row first, and for that row to the first index. */
static bool note_violation(Violation *first, Relation index, uint32 row)
{
    bool is_earlier = !OidIsValid(first->index) || row < first->row ||
                      (row == first->row && RelationGetRelid(index) <= first->index);

    if (is_earlier)
        *first = (Violation){RelationGetRelid(index), row};
    return is_earlier;
}

/* The keys are sorted.  With `skips`, repeats are marked as duplicates.  Such a row collides with no other.
 */
static void find_repeats(const KeySet *set, NewRows *rows, bool skips, Violation *first)
{
    const Key *previous = NULL;

    for (const Key *key = set->keys; key < set->keys + set->count; key++) {
        if (!skips && rows->rows[key->row].is_duplicate)
            continue;
        if (!previous || compare_values(previous, key, set->index) != 0)
            previous = key;
        else if (skips)
            rows->rows[key->row].is_duplicate = true;
        else
            note_violation(first, set->index, key->row);
    }
}

static bool is_row(const RemoteRow *row, ItemPointer tid)
{
    return ItemPointerIsValid(tid) && row->place == tid_place(tid) && row->head.row == tid_row_on_node(tid);
}

/* Returns the set to wait for, if the first violation is with a row that another transaction is writing. */
static KeySet *find_stored(KeySet *sets, int count, NewRows *rows, bool skips, Violation *first)
{
    KeySet *busy = NULL;

    for (KeySet *set = sets; set < sets + count; set++) {
        Replies *replies = probe_run(set->probe);

        for (int64 i = 0; i < replies_count(replies); i++) {
            const RemoteRow *row = replies_at(replies, i);

            if (skips && !(row->head.flags & ROW_IS_BUSY))
                rows->rows[row->head.probe].is_duplicate = true;
            else if ((skips || !rows->rows[row->head.probe].is_duplicate) &&
                     !is_row(row, &rows->rows[row->head.probe].last_copy) &&
                     note_violation(first, set->index, row->head.probe))
                busy = row->head.flags & ROW_IS_BUSY ? set : NULL;
        }
        replies_free(replies);
    }
    return busy;
}

/* With `skips`, the first set is the arbiter's, and must be settled before the others count. */
static KeySet *find_violation(KeySet *sets, int count, NewRows *rows, bool skips, Violation *first)
{
    *first = (Violation){InvalidOid};
    if (skips) {
        find_repeats(sets, rows, true, first);
        if (find_stored(sets, 1, rows, true, first))
            return sets;
    }
    for (int i = skips; i < count; i++)
        find_repeats(&sets[i], rows, false, first);
    return find_stored(sets + skips, count - skips, rows, false, first);
}

static uint32 latch_number(const KeySet *set)
{
    Oid type = set->index->rd_opcintype[0];

    if (IsPolymorphicType(type) || type == RECORDOID || !type_is_hashable(type))
        return WHOLE_TABLE + 1;
    return WHOLE_TABLE + 1 +
           slot_hash_key(slot_hash_create(1, &type, set->index->rd_indcollation), set->keys[0].values,
                         set->keys[0].nulls);
}

/* One row latches the hashes of its keys, and more rows the table. */
static Latches *choose_latches(Relation relation, const KeySet *sets, int count, uint32 rows)
{
    Latches *latches = palloc0(sizeof(Latches) + (count + 1) * sizeof(LOCKTAG));

    SET_LOCKTAG_ADVISORY(latches->tags[0], MyDatabaseId, RelationGetRelid(relation), WHOLE_TABLE,
                         LATCH_CLASS);
    latches->count = 1;
    for (const KeySet *set = sets; rows == 1 && set < sets + count; set++) {
        LOCKTAG *tag = &latches->tags[latches->count];

        if (set->count > 0) {
            SET_LOCKTAG_ADVISORY(*tag, MyDatabaseId, RelationGetRelid(set->index), latch_number(set),
                                 LATCH_CLASS);
            latches->count++;
        }
    }
    return latches;
}

static LOCKMODE latch_mode(const Latches *latches, int index)
{
    return index == 0 && latches->count > 1 ? RowShareLock : ExclusiveLock;
}

static void take_latches(const Latches *latches)
{
    for (int i = 0; i < latches->count; i++)
        LockAcquire(&latches->tags[i], latch_mode(latches, i), false, false);
}

void keys_release(Latches *latches)
{
    for (int i = 0; i < latches->count; i++)
        LockRelease(&latches->tags[i], latch_mode(latches, i), false);
}

Latches *keys_latch_table(Relation relation)
{
    Latches *latches = choose_latches(relation, NULL, 0, 0);

    latches->count = relation->rd_rel->relhasindex;
    take_latches(latches);
    return latches;
}

Latches *keys_claim(const Writing *writing, Relation relation, NewRows *rows, Violation *violation)
{
    *violation = (Violation){InvalidOid};
    if (writing->key_count == 0)
        return palloc0(sizeof(Latches));

    List *indexes = open_keys(relation);
    KeySet *sets = palloc(list_length(indexes) * sizeof(KeySet));
    int count = 0;
    ListCell *cell;

    foreach (cell, indexes) {
        KeySet set = collect_keys(writing, relation, lfirst(cell), rows);
        int place = RelationGetRelid(set.index) == writing->arbiter ? 0 : count;

        qsort_interruptible(set.keys, set.count, sizeof(Key), compare_keys, set.index);
        memmove(sets + place + 1, sets + place, (count++ - place) * sizeof set);
        sets[place] = set;
    }

    Latches *latches = choose_latches(relation, sets, count, rows->list.count);

    for (;;) {
        take_latches(latches);

        KeySet *busy = find_violation(sets, count, rows, writing->rows_processed != NULL, violation);

        if (OidIsValid(violation->index))
            keys_release(latches);
        if (!busy)
            break;
        probe_wait(busy->probe);
    }
    close_keys(indexes);
    return OidIsValid(violation->index) ? NULL : latches;
}

static bool find_stored_rows(KeySet *set, NewRows *rows)
{
    Replies *replies = probe_run(set->probe);
    bool is_settled = true;

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *row = replies_at(replies, i);
        ItemPointer stored = &rows->rows[row->head.probe].replaced;

        is_settled &= !(row->head.flags & ROW_IS_BUSY) && !ItemPointerIsValid(stored);
        remote_row_tid(row, stored);
    }
    replies_free(replies);
    return is_settled;
}

/* An index's expression might fail for a row that a constraint refuses first. */
bool keys_find_stored(Writing *writing, Relation relation, NewRows *rows)
{
    List *indexes = open_keys(relation);
    Relation index = linitial(indexes);
    bool is_found = false;

    if (RelationGetIndexExpressions(index) == NIL && RelationGetIndexPredicate(index) == NIL) {
        KeySet set = collect_keys(writing, relation, index, rows);
        Violation repeat = {InvalidOid};

        qsort_interruptible(set.keys, set.count, sizeof(Key), compare_keys, index);
        find_repeats(&set, rows, false, &repeat);
        keys_latch_table(relation);
        writing->is_latched = true;
        is_found = !OidIsValid(repeat.index) && find_stored_rows(&set, rows);
    }
    close_keys(indexes);
    return is_found;
}

void keys_unlatch_table(Relation relation)
{
    Latches *latches = choose_latches(relation, NULL, 0, 0);

    keys_release(latches);
    pfree(latches);
}

void keys_report_values(Relation relation, Relation index, Datum *values, bool *nulls)
{
    const char *key = BuildIndexValueDescription(index, values, nulls);

    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("duplicate key value violates unique constraint \"%s\"", RelationGetRelationName(index)),
            key ? errdetail("Key %s already exists.", key) : 0,
            errtableconstraint(relation, RelationGetRelationName(index)));
}

void keys_report(Relation relation, const NewRows *rows, Violation violation)
{
    Relation index = index_open(violation.index, NoLock);
    EntryMaker maker = entries_begin(BuildIndexInfo(index));

    entry_make(&maker, new_rows_load(rows, violation.row,
                                     MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual)));
    keys_report_values(relation, index, maker.values, maker.nulls);
}

void keys_recheck(Relation relation, Relation index, Datum *values, bool *nulls, ItemPointer own)
{
    if (!can_collide(index, nulls))
        return;

    Probe *probe = begin_key_probe(placement_of(RelationGetRelid(relation)), index);

    probe_add(probe, 0, ANY_PLACE, values, nulls);

    Replies *replies = probe_settle(probe);

    for (int64 i = 0; i < replies_count(replies); i++)
        if (!is_row(replies_at(replies, i), own))
            keys_report_values(relation, index, values, nulls);
    replies_free(replies);
}

void keys_recheck_row(Relation relation, TupleTableSlot *slot)
{
    MemoryContext outer = scratch_begin();
    List *keys = open_keys(relation);
    ListCell *cell;

    foreach (cell, keys) {
        EntryMaker maker = entries_begin(BuildIndexInfo(lfirst(cell)));

        if (entry_make(&maker, slot))
            keys_recheck(relation, lfirst(cell), maker.values, maker.nulls, &slot->tts_tid);
        entries_end(&maker);
    }
    close_keys(keys);
    scratch_end(outer);
}

void keys_recheck_rows(const Writing *writing, Relation relation, Oid key, NewRows *rows)
{
    Relation index = index_open(key, NoLock);
    KeySet set = collect_keys(writing, relation, index, rows);
    Violation violation = {InvalidOid};

    while (find_stored(&set, 1, rows, false, &violation)) {
        probe_wait(set.probe);
        violation = (Violation){InvalidOid};
    }
    if (OidIsValid(violation.index))
        keys_report(relation, rows, violation);
    index_close(index, NoLock);
}

/* The B-tree's own sort finds them, and words the error. */
void keys_check_table(Relation relation, Relation index, IndexInfo *info)
{
    Tuplesortstate *sort = tuplesort_begin_index_btree(relation, index, true, info->ii_NullsNotDistinct,
                                                       maintenance_work_mem, NULL, TUPLESORT_NONE);
    TableScanDesc scan = table_beginscan(relation, SnapshotSelf, 0, NULL);
    TupleTableSlot *slot = table_slot_create(relation, NULL);
    EntryMaker maker = entries_begin(info);

    while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
        if (entry_make(&maker, slot))
            tuplesort_putindextuplevalues(sort, index, &slot->tts_tid, maker.values, maker.nulls);
    entries_end(&maker);
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    tuplesort_performsort(sort);
    while (tuplesort_getindextuple(sort, true))
        CHECK_FOR_INTERRUPTS();
    tuplesort_end(sort);
}
