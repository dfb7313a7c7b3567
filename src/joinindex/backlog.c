/*
 * backlog.c
 *    Reads each table's history once, and offers its rows of each age to the engine.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "joinindex/backlog.h"
#include "joinindex/remote.h"
#include "plan/remote.h"
#include "store/statistics.h"

typedef struct TableHistory {
    Oid table;
    History *history;
    double rows;
    bool is_unchanged; /* a placed table whose nodes were not asked */
    Bytes node_cuts;   /* of one whose nodes were */
} TableHistory;

typedef struct AgedRows {
    RowSource source;
    const List *tables;
    int ages;
} AgedRows;

static TableHistory *history_of(const List *tables, Oid table)
{
    ListCell *cell;

    foreach (cell, tables)
        if (((TableHistory *)lfirst(cell))->table == table)
            return lfirst(cell);
    return NULL;
}

static TableHistory *read_history(Oid table, uint64 hold_id, const Cut *cut, Snapshot snapshot)
{
    Relation relation = table_open(table, NoLock);
    TableHistory *read = palloc(sizeof(TableHistory));

    *read =
        (TableHistory){table, history_read(relation, hold_id, cut, snapshot), table_row_estimate(relation)};
    table_close(relation, NoLock);
    return read;
}

/* The table's own file has no facts, and tells only whether it has been emptied or rewritten. */
static bool read_on_nodes(const Backlog *backlog, TableHistory *read)
{
    const Record *record = &backlog->record;

    if (!node_cut_find(record->node_cuts, read->table, 0) || !table_is_remote(read->table))
        return !node_cut_find(record->node_cuts, read->table, 0) && !table_is_remote(read->table);

    /* A cut of this transaction may be ahead of the snapshot, which only the facts show. */
    read->is_unchanged = !cut_is_own(record->cut) &&
                         !notice_is_seen(backlog->definition->index, read->table, backlog->snapshot);
    if (read->is_unchanged)
        return true;
    read->node_cuts = record->node_cuts;
    return remote_routine->read_history(read->table, record->node_cuts, backlog->snapshot, read->history);
}

/* A partition that the record does not know is new, and all its rows are added. */
static const char *read_member(Backlog *backlog, int leaf, Oid table, const Member *member)
{
    TableHistory *read = history_of(backlog->tables, table);

    if (!read) {
        read = read_history(table, member ? member->hold_id : 0, member ? backlog->record.cut : NULL,
                            backlog->snapshot);
        if (!read->history || (member && !read_on_nodes(backlog, read)))
            return psprintf("table \"%s\" was emptied or rewritten, and it has yet to be rebuilt",
                            get_rel_name(table));
        backlog->tables = lappend(backlog->tables, read);
        backlog->changes += read->history->added + read->history->removed;

        backlog->has_held_facts |= read->history->has_held_facts;
    }
    backlog->histories[leaf].rows += read->rows;
    backlog->histories[leaf].added += read->history->added;
    backlog->histories[leaf].removed += read->history->removed;
    backlog->removes_rows |=
        read->history->removed > 0 ||
        (read->history->added > 0 && definition_leaf(backlog->definition, leaf)->type != JOIN_INNER);
    return NULL;
}

static const char *read_leaf(Backlog *backlog, int leaf)
{
    const Record *record = &backlog->record;
    List *unknown = list_copy(leaf_members(definition_leaf(backlog->definition, leaf)));
    const char *problem = NULL;
    ListCell *cell;

    for (uint32 i = 0; record->cut && !problem && i < record->head.member_count; i++) {
        const Member *member = &record->members[i];

        if (member->leaf != (uint32)leaf)
            continue;
        if (!list_member_oid(unknown, member->table))
            return "a partition has gone, and it has yet to be rebuilt";
        unknown = list_delete_oid(unknown, member->table);
        problem = read_member(backlog, leaf, member->table, member);
    }
    foreach (cell, problem ? NIL : unknown)
        read_member(backlog, leaf, lfirst_oid(cell), NULL);
    return problem;
}

const char *backlog_read(Backlog *backlog)
{
    const Definition *definition = backlog->definition;
    const char *problem = NULL;

    for (int leaf = 0; !problem && leaf < definition_leaves(definition); leaf++)
        if (backlog->leaves & LEAF_BIT(leaf))
            problem = read_leaf(backlog, leaf);
    return problem;
}

static TableView *open_aged_rows(const RowSource *source, Relation relation, const AttrNumber *attributes,
                                 int count)
{
    const AgedRows *rows = (const AgedRows *)source;

    return history_view(history_of(rows->tables, RelationGetRelid(relation))->history, relation, rows->ages,
                        attributes, count);
}

RemoteRows backlog_remote_rows(const RowSource *source, Oid table, int node)
{
    const AgedRows *rows = (const AgedRows *)source;
    const TableHistory *read = history_of(rows->tables, table);

    /* With no cut, every row counts as added. */
    if (read->is_unchanged)
        return (RemoteRows){rows->ages & ROWS_KEPT ? ROWS_ADDED : 0};
    return (RemoteRows){rows->ages, node_cut_find(read->node_cuts, table, node)};
}

static const RowSource *aged_rows(const List *tables, int ages, double rows, const char *label)
{
    AgedRows *aged = palloc(sizeof(AgedRows));

    *aged = (AgedRows){{open_aged_rows, rows, label}, tables, ages};
    return &aged->source;
}

Rel *backlog_get(const Backlog *backlog, int leaf, int ages)
{
    static const char *const labels[] = {[ROWS_KEPT] = "unchanged",  [ROWS_ADDED] = "added",
                                         [ROWS_REMOVED] = "removed", [ROWS_ADDED | ROWS_REMOVED] = "changed",
                                         [ROWS_THEN] = "as folded",  [ROWS_NOW] = NULL};
    const LeafHistory *history = &backlog->histories[leaf];
    Rel *get = copyObjectImpl(definition_leaf(backlog->definition, leaf)->rel);
    double rows = (ages & ROWS_KEPT ? Max(history->rows - (double)history->added, 0) : 0) +
                  (double)(ages & ROWS_ADDED ? history->added : 0) +
                  (double)(ages & ROWS_REMOVED ? history->removed : 0);
    ListCell *cell;

    foreach (cell, get->columns)
        lfirst(cell) = algebra_column_for(backlog->algebra, lfirst(cell));
    get->row_source =
        aged_rows(backlog->tables, ages, rows, history->added + history->removed > 0 ? labels[ages] : NULL);
    return get;
}

Rel *backlog_get_stored(const Backlog *backlog)
{
    Rel *get = rel_make(REL_GET, NULL, NULL);
    TableHistory *stored = read_history(backlog->definition->index, 0, NULL, backlog->snapshot);

    get->table = stored->table;
    get->alias = get_rel_name(get->table);
    get->row_source = aged_rows(list_make1(stored), ROWS_NOW, stored->rows, NULL);
    return get;
}

Var *stored_column(const Backlog *backlog, Rel *get, int value)
{
    const Definition *definition = backlog->definition;
    int attribute = list_nth_int(definition->attributes, value);

    if (!column_for_attribute(get, attribute)) {
        get->attributes = lcons_int(attribute, get->attributes);
        get->columns =
            lcons(algebra_column_for(backlog->algebra, list_nth(definition_values(definition), value)),
                  get->columns);
    }
    return column_for_attribute(get, attribute);
}

Bitmapset *null_attributes(const Rel *get, List *attributes, Snapshot snapshot)
{
    AttrNumber *numbers = palloc(sizeof(AttrNumber) * list_length(attributes));
    Bitmapset *places = NULL;
    ListCell *cell;

    if (tree_reads_remote(get))
        return bms_add_range(NULL, 0, list_length(attributes) - 1);
    foreach (cell, get_members(get)) {
        Relation relation = table_open(lfirst_oid(cell), NoLock);

        for (int i = 0; i < list_length(attributes); i++)
            numbers[i] = member_attribute(get, lfirst_oid(cell), (AttrNumber)list_nth_int(attributes, i));

        const TableView *view = history_view(history_read(relation, 0, NULL, snapshot), relation, ROWS_NOW,
                                             numbers, list_length(attributes));

        for (size_t i = 0; i < (size_t)view->extent_count * view->column_count; i++)
            if (view->segments[i].summary.nulls > 0)
                places = bms_add_member(places, (int)(i % view->column_count));
        table_close(relation, NoLock);
    }
    return places;
}
