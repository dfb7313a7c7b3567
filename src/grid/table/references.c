/*
 * references.c
 *    Finds parents through their unique index, and a follower's rows through one that nodes keep on its key.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "grid/table/key_criteria.h"
#include "grid/table/node_sql.h"
#include "grid/table/references.h"
#include "grid/table/router.h"
#include "pg/executor.h"

typedef struct ColumnForm {
    Oid type, collation;
} ColumnForm;

/* Reads the keys in the order of one side's index. */
typedef struct KeyReader {
    const Keys *keys;
    int width;
    int columns[INDEX_MAX_KEYS];
    Oid subtypes[INDEX_MAX_KEYS]; /* InvalidOid where it is the index's own */
    TupleTableSlot *slot;
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];
    int null_count;
    bool repeats; /* the key that was read before */
} KeyReader;

List *foreign_keys_of(Relation relation)
{
    List *keys = NIL;
    ListCell *cell;

    foreach (cell, (List *)copyObjectImpl(RelationGetFKeyList(relation))) {
        const ForeignKeyCacheInfo *info = lfirst(cell);
        Form_pg_constraint constraint =
            (Form_pg_constraint)GETSTRUCT(SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(info->conoid)));
        ForeignKey *key = palloc(sizeof *key);

        *key = (ForeignKey){info->conoid, info->confrelid,          NIL,
                            NIL,          constraint->convalidated, constraint->condeferrable};
        for (int i = 0; i < info->nkeys; i++) {
            key->child_columns = lappend_int(key->child_columns, info->conkey[i]);
            key->parent_columns = lappend_int(key->parent_columns, info->confkey[i]);
        }
        keys = lappend(keys, key);
    }
    return keys;
}

static ColumnForm form_of(Oid table, int column)
{
    ColumnForm form;
    int32 typmod;

    get_atttypetypmodcoll(table, (AttrNumber)column, &form.type, &typmod, &form.collation);
    return form;
}

bool columns_hash_alike(Oid table, int column, Oid other_table, int other_column)
{
    ColumnForm first = form_of(table, column), second = form_of(other_table, other_column);

    return types_hash_alike(first.type, first.collation, second.type, second.collation);
}

static const TypeCacheEntry *order_of(Oid type)
{
    return lookup_type_cache(getBaseType(type), TYPECACHE_BTREE_OPFAMILY);
}

static bool columns_compare_alike(Oid child, const ForeignKey *key)
{
    ListCell *own, *referenced;

    forboth (own, key->child_columns, referenced, key->parent_columns) {
        ColumnForm first = form_of(child, lfirst_int(own)),
                   second = form_of(key->parent, lfirst_int(referenced));

        if (!type_is_matched_on_nodes(first.type) ||
            order_of(first.type)->btree_opf != order_of(second.type)->btree_opf ||
            (first.collation != second.collation && !(get_collation_isdeterministic(first.collation) &&
                                                      get_collation_isdeterministic(second.collation))))
            return false;
    }
    return true;
}

Snapshot lasting_snapshot(void)
{
    return IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : NULL;
}

static int position_of(const List *columns, int column)
{
    for (int i = 0; i < list_length(columns); i++)
        if (list_nth_int(columns, i) == column)
            return i;
    return -1;
}

/* `columns` are the target's in the foreign key's order, and `indexed` in the index's. */
static KeyReader *reader_begin(const Keys *keys, Oid target, const List *columns, const List *indexed)
{
    KeyReader *reader = palloc(sizeof *reader);

    *reader = (KeyReader){keys, list_length(indexed),
                          .slot = MakeSingleTupleTableSlot(RelationGetDescr(keys->relation), &TTSOpsVirtual),
                          .null_count = 1};
    for (int i = 0; i < reader->width; i++) {
        reader->columns[i] = list_nth_int(keys->columns, position_of(columns, list_nth_int(indexed, i)));

        Oid type =
            order_of(form_of(RelationGetRelid(keys->relation), reader->columns[i]).type)->btree_opintype;

        reader->subtypes[i] = type == order_of(form_of(target, list_nth_int(indexed, i)).type)->btree_opintype
                                  ? InvalidOid
                                  : type;
    }
    return reader;
}

static Form_pg_attribute attribute_read(const KeyReader *reader, int index)
{
    return TupleDescAttr(reader->slot->tts_tupleDescriptor, reader->columns[index] - 1);
}

/* False if the key has a null, and so refers to nothing. */
static bool reader_read(KeyReader *reader, uint32 row)
{
    CHECK_FOR_INTERRUPTS();
    new_rows_load(&reader->keys->rows, row, reader->slot);
    reader->repeats = reader->null_count == 0;
    reader->null_count = 0;
    for (int i = 0; i < reader->width; i++) {
        Datum value = slot_getattr(reader->slot, reader->columns[i], &reader->nulls[i]);

        reader->null_count += reader->nulls[i];
        reader->repeats = reader->repeats && !reader->nulls[i] &&
                          datumIsEqual(value, reader->values[i], attribute_read(reader, i)->attbyval,
                                       attribute_read(reader, i)->attlen);
        reader->values[i] = value;
    }
    return reader->null_count == 0;
}

static Probe *begin_locking(const KeyReader *reader, const Placement *target, const char *index,
                            ProbeRequest request, CommandId command)
{
    request.mode = command == InvalidCommandId ? PROBE_VISIBLE : PROBE_LOCK;
    request.key_count = reader->width;

    Probe *probe =
        probe_begin(target, index, request,
                    request.mode == PROBE_LOCK ? lasting_snapshot() : GetActiveSnapshot(), command);

    for (int i = 0; i < reader->width; i++)
        probe_describe_key(probe, (ProbeKey){(AttrNumber)(i + 1), BTEqualStrategyNumber, reader->subtypes[i]},
                           attribute_read(reader, i)->atttypid);
    return probe;
}

static List *key_columns(Relation index)
{
    List *columns = NIL;

    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
        columns = lappend_int(columns, index->rd_index->indkey.values[i]);
    return columns;
}

static bool has_default_order(Relation index)
{
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++) {
        ColumnForm form = form_of(index->rd_index->indrelid, index->rd_index->indkey.values[i]);

        if (index->rd_opfamily[i] != order_of(form.type)->btree_opf ||
            (index->rd_indcollation[i] != form.collation &&
             !(get_collation_isdeterministic(form.collation) &&
               get_collation_isdeterministic(index->rd_indcollation[i]))))
            return false;
    }
    return true;
}

/* NULL if it has no ordinary key on just these columns. */
static Relation open_referenced_index(Relation parent, const List *columns)
{
    ListCell *cell;

    foreach (cell, RelationGetIndexList(parent)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        const List *indexed = key_columns(index);

        if (index_is_unique_at_once(index) && index->rd_index->indisvalid &&
            heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL) &&
            list_length(indexed) == list_length(columns) && list_difference_int(columns, indexed) == NIL &&
            has_default_order(index))
            return index;
        index_close(index, NoLock);
    }
    return NULL;
}

/* Places the keys as the parent's rows are placed, if they have all that takes. */
typedef struct KeyRouter {
    List *criteria;
    ExprContext *context;
    SlotHash *hash;
    int positions[MOST_HASH_COLUMNS];
} KeyRouter;

static KeyRouter key_router_for(const KeyReader *reader, const Placement *parent, const List *indexed)
{
    Oid types[MOST_HASH_COLUMNS], collations[MOST_HASH_COLUMNS];
    KeyRouter router = {0};
    List *columns = NIL;

    for (int i = 0; i < reader->width; i++)
        columns = lappend_int(columns, reader->columns[i]);
    router.criteria = ExecInitExprList(
        criteria_for_key(parent, indexed, RelationGetRelid(reader->keys->relation), columns), NULL);
    if (router.criteria)
        router.context = CreateStandaloneExprContext();
    for (int i = 0; i < list_length(parent->hash_columns); i++) {
        int hashed = list_nth_int(parent->hash_columns, i), position = position_of(indexed, hashed);

        if (position < 0 || !columns_hash_alike(RelationGetRelid(reader->keys->relation),
                                                reader->columns[position], parent->table, hashed))
            return router;
        router.positions[i] = position;
        types[i] = attribute_read(reader, position)->atttypid;
        collations[i] = attribute_read(reader, position)->attcollation;
    }
    if (parent->kind == PLACED_BY_HASH)
        router.hash = slot_hash_create(list_length(parent->hash_columns), types, collations);
    return router;
}

static int place_of_key(const KeyRouter *router, const KeyReader *reader, const Placement *parent)
{
    Datum values[MOST_HASH_COLUMNS];

    if (!router->hash)
        return next_true_criterion(router->criteria, router->context, reader->slot, ANY_PLACE);
    for (int i = 0; i < list_length(parent->hash_columns); i++)
        values[i] = reader->values[router->positions[i]];
    return placement_place_of_slot(parent, slot_hash_key(router->hash, values, reader->nulls));
}

static Parent lock_local_parent(const KeyReader *reader, IndexScanDesc scan, TupleTableSlot *slot,
                                CommandId command)
{
    Relation index = scan->indexRelation;
    ScanKeyData keys[INDEX_MAX_KEYS];
    TM_FailureData failure;

    for (int i = 0; i < reader->width; i++) {
        Oid own = index->rd_opcintype[i], other = OidIsValid(reader->subtypes[i]) ? reader->subtypes[i] : own;

        ScanKeyEntryInitialize(
            &keys[i], 0, (AttrNumber)(i + 1), BTEqualStrategyNumber, other, index->rd_indcollation[i],
            get_opcode(get_opfamily_member(index->rd_opfamily[i], own, other, BTEqualStrategyNumber)),
            reader->values[i]);
    }
    index_rescan(scan, keys, reader->width, NULL, 0);
    if (!index_getnext_slot(scan, ForwardScanDirection, slot))
        return (Parent){ANY_PLACE};

    ItemPointerData tid = slot->tts_tid;

    return (Parent){0, table_tuple_lock(scan->heapRelation, &tid, scan->xs_snapshot, slot, command,
                                        LockTupleKeyShare, LockWaitBlock,
                                        TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure) == TM_Ok};
}

static void find_here(KeyReader *reader, Relation parent, Relation index, CommandId command, Parent *parents)
{
    Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
    TupleTableSlot *slot = table_slot_create(parent, NULL);
    IndexScanDesc scan = index_scan_begin(parent, index, snapshot, reader->width);

    for (uint32 row = 0; row < new_rows_count(&reader->keys->rows); row++) {
        if (!reader_read(reader, row))
            parents[row] = (Parent){NO_KEY, reader->null_count == reader->width};
        else
            parents[row] =
                reader->repeats ? parents[row - 1] : lock_local_parent(reader, scan, slot, command);
    }
    index_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    UnregisterSnapshot(snapshot);
}

static void find_on_nodes(KeyReader *reader, const Placement *parent, Relation index, CommandId command,
                          Parent *parents)
{
    Probe *probe = begin_locking(reader, parent, index_name_on_nodes(RelationGetRelid(index), true),
                                 (ProbeRequest){.lock = LockTupleKeyShare}, command);
    KeyRouter router = key_router_for(reader, parent, key_columns(index));
    uint32 count = new_rows_count(&reader->keys->rows);
    bool *repeats = palloc0(count);

    for (uint32 row = 0; row < count; row++) {
        bool has_key = reader_read(reader, row);

        parents[row] = (Parent){has_key ? ANY_PLACE : NO_KEY, reader->null_count == reader->width};
        repeats[row] = reader->repeats;
        if (has_key && !reader->repeats)
            probe_add(probe, row, place_of_key(&router, reader, parent), reader->values, reader->nulls);
    }
    if (router.context)
        FreeExprContext(router.context, true);

    Replies *replies = probe_settle(probe);

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *row = replies_at(replies, i);

        parents[row->head.probe] = (Parent){row->place, row->head.flags & (ROW_IS_VISIBLE | ROW_IS_OWN) ||
                                                            !IsolationUsesXactSnapshot()};
    }
    replies_free(replies);
    for (uint32 row = 1; row < count; row++)
        if (repeats[row])
            parents[row] = parents[row - 1];
}

static bool has_referenced_index(const ForeignKey *key)
{
    Relation parent = table_open(key->parent, RowShareLock);
    Relation index = parent->rd_rel->relkind == RELKIND_RELATION
                         ? open_referenced_index(parent, key->parent_columns)
                         : NULL;

    if (index)
        index_close(index, NoLock);
    table_close(parent, NoLock);
    return index != NULL;
}

bool foreign_key_is_probed(Oid child, const ForeignKey *key)
{
    return columns_compare_alike(child, key) && has_referenced_index(key);
}

static Relation open_parent_key(Relation parent, const List *columns)
{
    Relation index = open_referenced_index(parent, columns);

    if (!index)
        elog(ERROR, "table \"%s\" has no key to look rows up by", RelationGetRelationName(parent));
    return index;
}

Replies *fetch_parents(Relation parent, const List *parent_columns, const Keys *keys, bool wants_values)
{
    Relation index = open_parent_key(parent, parent_columns);
    KeyReader *reader = reader_begin(keys, RelationGetRelid(parent), parent_columns, key_columns(index));
    Probe *probe = begin_locking(reader, placement_of(RelationGetRelid(parent)),
                                 index_name_on_nodes(RelationGetRelid(index), true),
                                 (ProbeRequest){.wants_values = wants_values}, InvalidCommandId);

    for (uint32 row = 0; row < new_rows_count(&keys->rows); row++)
        if (reader_read(reader, row))
            probe_add(probe, row, ANY_PLACE, reader->values, reader->nulls);
    ExecDropSingleTupleTableSlot(reader->slot);
    index_close(index, NoLock);
    return probe_run(probe);
}

Parent *find_parents(Oid table, const List *parent_columns, const Keys *keys, CommandId command)
{
    Relation parent = table_open(table, RowShareLock), index = open_parent_key(parent, parent_columns);
    Parent *parents = palloc(new_rows_count(&keys->rows) * sizeof(Parent));
    KeyReader *reader = reader_begin(keys, table, parent_columns, key_columns(index));

    if (table_is_placed(table))
        find_on_nodes(reader, placement_of(table), index, command, parents);
    else
        find_here(reader, parent, index, command, parents);
    ExecDropSingleTupleTableSlot(reader->slot);
    index_close(index, NoLock);
    table_close(parent, NoLock);
    return parents;
}

Replies *lock_children(const Placement *child, const Keys *keys, const Parent *except, bool wants_orphans,
                       CommandId command)
{
    KeyReader *reader = reader_begin(keys, child->table, child->child_columns, child->child_columns);
    Probe *probe = begin_locking(reader, child, follower_index_name(child->table, child->child_columns),
                                 (ProbeRequest){.lock = LockTupleExclusive, .wants_values = true}, command);

    for (uint32 row = 0; row < new_rows_count(&keys->rows); row++) {
        if (!reader_read(reader, row) || reader->repeats ||
            (except[row].place == ANY_PLACE && !wants_orphans))
            continue;
        for (int place = 0; place < child->node_count; place++)
            if (place != except[row].place)
                probe_add(probe, row, place, reader->values, reader->nulls);
    }
    ExecDropSingleTupleTableSlot(reader->slot);
    return probe_settle(probe);
}

/* NULL unless the trigger checks a foreign key that find_parents() can follow. */
static const ForeignKey *key_checked_by(const Trigger *trigger, Relation relation, const List *keys)
{
    ListCell *cell;

    if (trigger->tgfoid != F_RI_FKEY_CHECK_INS || trigger->tgenabled != TRIGGER_FIRES_ON_ORIGIN ||
        SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
        return NULL;
    foreach (cell, keys)
        if (((const ForeignKey *)lfirst(cell))->constraint == trigger->tgconstraint)
            return foreign_key_is_probed(RelationGetRelid(relation), lfirst(cell)) ? lfirst(cell) : NULL;
    return NULL;
}

/* NIL if some trigger does anything else. */
static List *keys_checked_on_insert(Relation relation)
{
    List *keys = foreign_keys_of(relation), *checked = NIL;

    for (int i = 0; i < relation->trigdesc->numtriggers; i++) {
        const Trigger *trigger = &relation->trigdesc->triggers[i];

        if (!TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER, TRIGGER_TYPE_INSERT))
            continue;

        Trigger copy = *trigger; /* looking things up may rebuild the table's description */
        const ForeignKey *key = key_checked_by(&copy, relation, keys);

        if (!key)
            return NIL;
        checked = lappend(checked, unconstify(ForeignKey *, key));
    }
    return checked;
}

void references_check(const Placement *placement, Relation relation, NewRows *rows, CommandId command)
{
    List *keys = keys_checked_on_insert(relation);
    ListCell *cell;

    for (uint32 row = 0; row < new_rows_count(rows); row++)
        rows->rows[row].is_doubtful |= keys == NIL;
    foreach (cell, keys) {
        const ForeignKey *key = lfirst(cell);

        if (placement->kind == PLACED_WITH_PARENT && key->parent == placement->parent &&
            equal(key->child_columns, placement->child_columns) &&
            equal(key->parent_columns, placement->parent_columns))
            continue;

        const Parent *parents = find_parents(key->parent, key->parent_columns,
                                             &(Keys){relation, key->child_columns, *rows}, command);

        for (uint32 row = 0; row < new_rows_count(rows); row++)
            rows->rows[row].is_doubtful |= !parents[row].is_sure;
    }
}
