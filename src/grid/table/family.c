/*
 * family.c
 *    Moves children by deleting and inserting them, and notes them in turn if they have children of their
 *    own.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "grid/table/family.h"
#include "grid/table/fetch.h"
#include "grid/table/insert.h"
#include "grid/table/references.h"

#define KEYS_A_BATCH 16384
#define MOVED_BYTES_A_BATCH ((size_t)16 * 1024 * 1024)

void family_note_key(NewRows *noted, TupleTableSlot *slot, const List *columns)
{
    TupleTableSlot *key =
        ExecStoreAllNullTuple(MakeSingleTupleTableSlot(slot->tts_tupleDescriptor, &TTSOpsVirtual));
    ListCell *cell;

    foreach (cell, columns)
        key->tts_values[lfirst_int(cell) - 1] =
            slot_getattr(slot, lfirst_int(cell), &key->tts_isnull[lfirst_int(cell) - 1]);
    new_rows_add(noted, key, (NewRow){0});
    ExecDropSingleTupleTableSlot(key);
}

static bool is_unplaced(const NewRow *row)
{
    return row->place == ANY_PLACE;
}

/* In transit, a parent and its follower may number their nodes differently. */
const Parent *family_find_parents(const Placement *child, const Keys *keys, CommandId command)
{
    Parent *parents = find_parents(child->parent, child->parent_columns, keys, command);
    const Placement *above = placement_of(child->parent);

    for (Parent *parent = parents; parent < parents + new_rows_count(&keys->rows); parent++)
        if (parent->place >= 0)
            parent->place = placement_place_of_node(child, above->node_ids[parent->place]);
    return parents;
}

void family_find_places(Writing *writing, Relation relation, NewRows *rows)
{
    const Placement *placement = writing->placement;

    if (placement_rule(placement)->kind != PLACED_WITH_PARENT)
        return;

    Keys keys = {relation, placement->child_columns, new_rows_pick(rows, is_unplaced)};
    const Parent *parent = family_find_parents(placement, &keys, writing->command);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);

    for (uint32 i = 0; i < new_rows_count(rows); i++) {
        if (!is_unplaced(&rows->rows[i]))
            continue;
        if (parent->place == ANY_PLACE)
            family_note_key(&writing->orphans, new_rows_load(rows, i, slot), placement->child_columns);
        rows->rows[i].place = parent->place >= 0
                                  ? parent->place
                                  : router_place_orphan(writing->router, new_rows_load(rows, i, slot));
        rows->rows[i].is_doubtful = !parent++->is_sure;
    }
    ExecDropSingleTupleTableSlot(slot);
}

/* Those that a redistribution has made followers since this transaction began are left to it. */
static List *followers_of(const Placement *parent)
{
    List *followers = NIL;
    ListCell *cell;

    foreach (cell, parent->followers) {
        const Placement *child = placement_of(lfirst_oid(cell));

        if (child && placement_rule(child)->kind == PLACED_WITH_PARENT && child->parent == parent->table)
            followers = lappend_oid(followers, child->table);
    }
    return followers;
}

void family_note_parent(Writing *writing, TupleTableSlot *slot)
{
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, followers_of(writing->placement))
        columns = list_concat(columns, placement_of(lfirst_oid(cell))->parent_columns);
    family_note_key(&writing->parents, slot, columns);
    list_free(columns);
}

/* A key that was noted twice finds its rows twice, and the second delete of each fails. */
static void move_rows(Writing *writing, Relation child, Replies *found, int64 first, int64 end,
                      const Parent *parents)
{
    ChangeRequest request = {CHANGE_MOVE_AWAY, .waits = true};
    Call *call = call_to_write(writing->placement, lasting_snapshot(), writing->command, OP_CHANGE, &request,
                               sizeof request);
    TupleTableSlot *slot = table_slot_create(child, NULL);
    NewRows rows = new_rows_create(CurrentMemoryContext);
    bool has_cursors = cursor_may_follow();

    for (int64 i = first; i < end; i++)
        WIRE_PUT(call_request(call, replies_at(found, i)->place), replies_at(found, i)->head.row);
    fetch_note_removal(child);

    Replies *deleted = call_run(call);

    for (int64 i = first; i < end; i++) {
        const RemoteRow *stray = replies_at(found, i);
        NewRow row = {parents[stray->head.probe].place, .has_children_elsewhere = true};

        if (replies_at(deleted, i - first)->head.result != TM_Ok)
            continue;
        if (stray->head.flags & ROW_IS_OWN || has_cursors)
            remote_row_tid(stray, &row.replaced);
        remote_row_store(stray, writing->table, slot);
        new_rows_add(&rows, slot, row);
    }
    replies_free(deleted);
    ExecDropSingleTupleTableSlot(slot);
    rows_send(writing, child, &rows, &(Sending){.wants_heads = true, .are_versions = true});
    for (NewRow *row = rows.rows; row < rows.rows + new_rows_count(&rows); row++) {
        ItemPointerData to;

        tid_on_controller(&to, row->place, row->head.row);
        if (ItemPointerIsValid(&row->replaced))
            fetch_note_move(child, &row->replaced, &to);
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

static void gather_batch(Relation child, const Keys *keys)
{
    Writing *writing = writing_for(child, GetCurrentCommandId(true));
    const Placement *placement = writing->placement;
    const Parent *parents = family_find_parents(placement, keys, writing->command);
    Replies *strays = lock_children(placement, keys, parents, keys->relation == child, writing->command);
    size_t bytes = 0;

    for (int64 first = 0, next = 0; next < replies_count(strays);) {
        const RemoteRow *row = replies_at(strays, next++);

        check_can_move(child, placement, row, parents[row->head.probe].place);
        bytes += sizeof(NewRow) + row->head.length;
        if (bytes >= MOVED_BYTES_A_BATCH || next == replies_count(strays)) {
            MemoryContext outer = scratch_begin();

            move_rows(writing, child, strays, first, next, parents);
            scratch_end(outer);
            first = next;
            bytes = 0;
        }
    }
    replies_free(strays);
}

static void gather(Oid child_table, Relation source, const List *columns, const NewRows *rows, uint32 first)
{
    Relation child = table_open(child_table, RowExclusiveLock);

    for (; first < new_rows_count(rows); first += KEYS_A_BATCH) {
        MemoryContext outer = scratch_begin();

        CommandCounterIncrement();
        gather_batch(child,
                     &(Keys){source, columns,
                             new_rows_slice(rows, first, Min(new_rows_count(rows) - first, KEYS_A_BATCH))});
        scratch_end(outer);
    }
    CommandCounterIncrement();
    table_close(child, NoLock);
}

void family_gather(Writing *writing, Relation relation)
{
    ListCell *cell;

    if (writing->parents_gathered == new_rows_count(&writing->parents))
        return;
    foreach (cell, followers_of(writing->placement))
        gather(lfirst_oid(cell), relation, placement_of(lfirst_oid(cell))->parent_columns, &writing->parents,
               writing->parents_gathered);
    writing->parents_gathered = new_rows_count(&writing->parents);
}

void family_adopt(Writing *writing, Relation relation)
{
    if (new_rows_count(&writing->orphans) > 0)
        gather(writing->table, relation, writing->placement->child_columns, &writing->orphans, 0);
}
