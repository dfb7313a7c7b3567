/*
 * rehome.c
 *    Creates, replaces and drops a table on nodes as its home comes, changes and goes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_constraint.h"
#include "commands/tablecmds.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "exec/attempt.h"
#include "grid/table/criteria.h"
#include "grid/table/ddl.h"
#include "grid/table/fetch.h"
#include "grid/table/node_sql.h"
#include "grid/table/node_unique.h"
#include "grid/table/scan.h"
#include "grid/table/shape.h"
#include "grid/table/wanted.h"
#include "joinindex/fold/fold.h"
#include "joinindex/fold/holds.h"
#include "plan/unsteady.h"
#include "store/erase.h"
#include "store/meta.h"
#include "store/table_view.h"

static void drop_on_nodes(Oid table)
{
    fetch_forget_table(table);
    drop_from_nodes(table, home_all_nodes(home_read(table)));
}

void rehome_drop(Oid table)
{
    drop_on_nodes(table);
    home_write(table, NULL);
}

static void stop_following(Home *home)
{
    home->kind = home->kind == PLACED_WITH_PARENT ? PLACED_AT_RANDOM : home->kind;
    home->parent = InvalidOid;
    home->child_columns = home->parent_columns = NIL;
}

void rehome_stop_following(Oid table)
{
    Home *home = home_read(table);

    stop_following(home);
    home_write(table, home);
}

/* A replicated table's ids come from its own file. */
void rehome_empty_own_file(Relation relation)
{
    uint64 next_row = meta_read(relation).next_row;
    ReindexParams parameters = {0};

#if PG_VERSION_NUM >= 160000
    RelationSetNewRelfilenumber(relation, relation->rd_rel->relpersistence);
#else
    RelationSetNewRelfilenode(relation, relation->rd_rel->relpersistence);
#endif
#if PG_VERSION_NUM >= 170000
    reindex_relation(NULL, RelationGetRelid(relation), 0, &parameters);
#else
    reindex_relation(RelationGetRelid(relation), 0, &parameters);
#endif

    MetaChange change = meta_begin_change(relation);

    change.meta.next_row = next_row;
    meta_finish_change(&change);
}

static void scatter(Home *home)
{
    stop_following(home);
    home->kind = PLACED_AT_RANDOM;
    home->columns = home->criteria = NIL;
}

/* With no option left, a redistribution would take the rows to the controller. */
static void keep_on_nodes(Oid table, AttrNumber attribute)
{
    if (option_word(table, &follows_option) || option_word(table, &criteria_option) ||
        list_delete_int(option_columns(table, &distribute_on_option), attribute) != NIL ||
        option_word(table, &distribute_on_option))
        return;

    Relation relation = relation_open(table, NoLock);

    option_set(relation, &distribute_on_option, "random");
    relation_close(relation, NoLock);
}

void rehome_without_column(Oid table, AttrNumber attribute)
{
    Home *home = table_is_placed(table) ? home_read(table) : NULL;

    if (list_member_int(option_columns(table, &criteria_columns_option), attribute)) {
        Relation relation = relation_open(table, NoLock);

        forget_other_schemes(relation, &distribute_on_option, false);
        relation_close(relation, NoLock);
    }
    if (!home)
        return;
    if (list_member_int(home->columns, attribute)) {
        scatter(home);
        keep_on_nodes(table, attribute);
    }
    if (list_member_int(home->child_columns, attribute))
        stop_following(home);
    home->node_unique = list_delete_int(home->node_unique, attribute);
    home_write(table, home);
}

static bool hashes_composite(Oid table, const Home *home, Oid composite)
{
    ListCell *cell;

    foreach (cell, home && home->kind == PLACED_BY_HASH ? home->columns : NIL) {
        Oid type = get_atttype(table, (AttrNumber)lfirst_int(cell)); /* none if it has just been dropped */

        if (OidIsValid(type) && list_member_oid(composites_within(type), composite))
            return true;
    }
    return false;
}

void rehome_for_composite(Oid composite)
{
    ListCell *cell;

    foreach (cell, tables_with_homes()) {
        Oid table = lfirst_oid(cell);

        if (!hashes_composite(table, home_read(table), composite))
            continue;
        LockRelationOid(table, AccessExclusiveLock);

        Home *home = home_read(table);

        if (hashes_composite(table, home, composite)) {
            scatter(home);
            home_write(table, home);
        }
    }
}

void refuse_retyping_if_it_places(Oid table, AttrNumber attribute)
{
    const Placement *placement = placement_of(table);
    const Home *home = home_read(table);
    bool places = (list_member_int(home->columns, attribute) &&
                   (home->kind == PLACED_BY_CRITERIA || placement->followers != NIL)) ||
                  (home->kind == PLACED_WITH_PARENT && list_member_int(home->child_columns, attribute));
    ListCell *cell;

    foreach (cell, placement->followers)
        places |= list_member_int(placement_of(lfirst_oid(cell))->parent_columns, attribute);
    if (places)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot change the type of column \"%s\" of table \"%s\"",
                       get_attname(table, attribute, false), get_rel_name(table)),
                errdetail("It places rows on nodes, by criteria or as the key of a family."));
}

void rehome_rewrite(Relation transient, Oid original)
{
    Home *home = home_read(original);

    stop_following(home);
    home->node_unique = NIL;
    CommandCounterIncrement();
    home_write(RelationGetRelid(transient), home);
    shape_on_nodes(transient, NULL);
}

/* The transient table is not placed if the statement has changed the access method. */
void rehome_swap(Oid original, Oid transient)
{
    if (!table_is_placed(transient)) {
        rehome_drop(original);
        return;
    }
    drop_on_nodes(original);
    run_on_nodes(placement_of(transient),
                 psprintf("ALTER TABLE %s RENAME TO t%u", table_name_on_nodes(transient), original));
    home_write(transient, NULL);
}

static bool is_empty(Relation relation)
{
    if (table_is_placed(RelationGetRelid(relation)))
        return replies_count(scan_nodes(relation, NULL, NULL, NIL, "LIMIT 1")) == 0;

    TableScanDesc scan = table_beginscan(relation, SnapshotSelf, 0, NULL);
    TupleTableSlot *slot = table_slot_create(relation, NULL);
    bool has_row = table_scan_getnextslot(scan, ForwardScanDirection, slot);

    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    return !has_row;
}

/* If it is, it stays so.  A table with rows is not locked for nothing. */
static bool lock_if_empty(Relation relation)
{
    if (!is_empty(relation))
        return false;
    LockRelation(relation, AccessExclusiveLock);
    return is_empty(relation);
}

static void replace_home(Relation relation, const Home *home)
{
    if (relation->rd_createSubid == InvalidSubTransactionId)
        CheckTableNotInUse(relation, "ALTER TABLE");
    if (table_is_placed(RelationGetRelid(relation))) {
        drop_on_nodes(RelationGetRelid(relation));
        erase_unshared_file(relation); /* a failed move to the controller may have left rows */
    }
    home_write(RelationGetRelid(relation), home);
}

static bool meets_criteria(Relation relation, const Placement *wanted)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));

    for (int place = 0; place < placement->node_count; place++) {
        const char *clause = psprintf("%s LIMIT 1", strays_clause(wanted, placement->node_ids[place]));

        if (replies_count(scan_nodes(relation, NULL, bms_make_singleton(place), NIL, clause)) > 0)
            return false;
    }
    return true;
}

/* If no row has to move for them.  Followers keep their parent's nodes, so then those cannot change. */
static bool take_criteria_at_once(Relation relation, const Home *home, Home *wanted)
{
    Oid table = RelationGetRelid(relation);
    ListCell *cell;

    if (!home || !wanted || home->kind != PLACED_BY_CRITERIA || wanted->kind != PLACED_BY_CRITERIA ||
        home->is_moving || (tables_following(table) != NIL && !equal(home->nodes, wanted->nodes)) ||
        !meets_criteria(relation, placement_from_home(table, wanted)))
        return false;
    LockRelation(relation, AccessExclusiveLock);
    CheckTableNotInUse(relation, "ALTER TABLE");
    if (!meets_criteria(relation, placement_from_home(table, wanted)))
        return false;

    /* The rows that they have yet to take out may not meet the criteria. */
    foreach (cell, join_indexes_over(table))
        fold_or_abandon(lfirst_oid(cell), table);
    fetch_forget_table(table);
    drop_from_nodes(table, list_difference_int(home_all_nodes(home), wanted->nodes));
    home_write(table, wanted);
    return true;
}

/* Whether rows must now be checked for node_unique. */
static bool take_options(Relation relation, bool *has_moved)
{
    Home *wanted = home_wanted(relation), *home = home_read(RelationGetRelid(relation));

    if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || (!wanted && !home))
        return false;
    *has_moved = !homes_place_alike(wanted, home) && lock_if_empty(relation);
    if (*has_moved)
        replace_home(relation, wanted);
    else if (!homes_place_alike(wanted, home) && take_criteria_at_once(relation, home, wanted))
        return wanted->node_unique != NIL;
    else if (!homes_place_alike(wanted, home))
        ereport(NOTICE,
                errmsg("table \"%s\" has rows, so it keeps its placement", RelationGetRelationName(relation)),
                errdetail("The options are recorded."), errhint("aisle.redistribute moves the rows."));
    if (*has_moved || !home)
        return false;

    const List *checked = home->node_unique;
    bool is_wanted = homes_place_alike(wanted, home);

    if (is_wanted) {
        wanted->other_nodes = home->other_nodes;
        home = wanted;
    }
    home->node_unique = home->kind == PLACED_EVERYWHERE
                            ? NIL
                            : option_columns(RelationGetRelid(relation), &node_unique_option);

    /* Options that are only recorded hold up no reader or writer. */
    if (!is_wanted && equal(home->node_unique, checked))
        return false;
    LockRelation(relation, AccessExclusiveLock);
    home_write(RelationGetRelid(relation), home);
    return list_difference_int(home->node_unique, checked) != NIL;
}

static bool hash_has_changed(Relation relation, const Home *home, const List *retyped)
{
    ListCell *cell;

    foreach (cell, retyped) {
        const OldType *old = lfirst(cell);
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), old->attribute - 1);

        if (list_member_int(home->columns, old->attribute) &&
            !types_hash_alike(old->type, old->collation, attribute->atttypid, attribute->attcollation))
            return true;
    }
    return false;
}

static void keep_home_true(Relation relation, const TableChange *change)
{
    Home *home = home_read(change->table);

    if (hash_has_changed(relation, home, change->retyped) && !is_empty(relation))
        scatter(home);
    else if (OidIsValid(home->parent) && !home_still_follows(relation, home))
        stop_following(home);
    else
        return;
    LockRelation(relation, AccessExclusiveLock);
    home_write(change->table, home);
}

static List *referring_tables(Oid parent)
{
    Relation constraints = table_open(ConstraintRelationId, AccessShareLock);
    List *tables = NIL;
    ScanKeyData key;

    ScanKeyInit(&key, Anum_pg_constraint_confrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(parent));

    SysScanDesc scan = systable_beginscan(constraints, InvalidOid, false, NULL, 1, &key);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));)
        tables = list_append_unique_oid(tables, ((Form_pg_constraint)GETSTRUCT(tuple))->conrelid);
    systable_endscan(scan);
    table_close(constraints, AccessShareLock);
    return tables;
}

static List *changes_for_followers(Oid parent, bool has_moved)
{
    List *followers = tables_following(parent), *changes = NIL;
    ListCell *cell;

    foreach (cell, has_moved ? list_concat_unique_oid(referring_tables(parent), followers) : followers) {
        Relation child = relation_open(lfirst_oid(cell), ShareUpdateExclusiveLock);
        TableChange *change = palloc(sizeof *change);

        *change = (TableChange){lfirst_oid(cell), has_moved && followed_table(child) == parent};
        if (change->has_new_options || list_member_oid(followers, change->table))
            changes = lappend(changes, change);
        relation_close(child, NoLock);
    }
    return changes;
}

List *apply_table_change(const TableChange *change)
{
    Relation relation = try_relation_open(change->table, NoLock);
    bool has_moved = false, checks_rows = change->was_rewritten || change->retyped != NIL;

    if (!relation)
        return NIL;

    const Home *earlier = home_read(change->table);

    if (change->has_new_options &&
        (relation_is_aisle(relation) || relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE))
        checks_rows |= take_options(relation, &has_moved);
    if (table_is_placed(change->table)) {
        shape_on_nodes(relation, has_moved ? NULL : change);
        keep_home_true(relation, change);
        if (checks_rows)
            node_unique_check_table(relation);
    }
    relation_close(relation, NoLock);

    /* A drop or a rewrite has changed the home before now, if it has. */
    const Home *home = home_read(change->table);

    return earlier || home || change->was_rewritten ? changes_for_followers(change->table, has_moved) : NIL;
}

static bool all_are(bool (*test)(Relation), const List *tables)
{
    bool are = true;

    for (int i = 0; are && i < list_length(tables); i++) {
        Relation relation = try_relation_open(list_nth_oid(tables, i), AccessShareLock);

        are = relation && test(relation);
        if (relation)
            relation_close(relation, NoLock);
    }
    return are;
}

void placement_before_adding_node(void)
{
    const NodeGroup *group = grid_group_named(DEFAULT_GROUP, true);
    List *tables = group ? tables_in_group(group->id) : NIL;
    bool are_empty = all_are(is_empty, tables) && all_are(lock_if_empty, tables);
    ListCell *cell;

    foreach (cell, are_empty ? tables : NIL) {
        Relation relation = relation_open(lfirst_oid(cell), NoLock);

        replace_home(relation, NULL);
        relation_close(relation, NoLock);
    }
}

static void place_table(void *table)
{
    Relation relation = try_relation_open(*(Oid *)table, ShareUpdateExclusiveLock);

    if (relation && relation->rd_rel->relpersistence != RELPERSISTENCE_TEMP &&
        !table_is_placed(RelationGetRelid(relation)))
        ddl_note_option(relation, &node_group_option, true);
    if (relation)
        relation_close(relation, NoLock);
    ddl_finish();
}

/* A table may name a node or a group that is still to come. */
void placement_nodes_added(void)
{
    ListCell *cell;

    foreach (cell, tables_with_options())
        if (attempt(place_table, &lfirst_oid(cell)))
            ereport(NOTICE,
                    errmsg("table \"%s\" stays on the controller until its options can be met",
                           get_rel_name(lfirst_oid(cell))),
                    errhint("Setting them again places it, or says what is missing."));
}
