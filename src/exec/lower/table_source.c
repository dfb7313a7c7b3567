/*
 * table_source.c
 *    The partitions that their bounds admit become one run of extents, which zone maps prune further.
 */
#include "postgres.h"

#include "access/table.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "exec/lower/partitions.h"
#include "exec/lower/run_feed.h"
#include "exec/lower/table_source.h"
#include "plan/remote.h"
#include "plan/substitute.h"
#include "plan/translate_change.h"

/* As for a whole scan of heap: all live rows, whatever zone maps then skip. */
static void count_rows_read(Relation relation, const TableView *view)
{
    int64 rows = 0;

    if (!pgstat_should_count_relation(relation))
        return;
    for (uint32 extent = 0; extent < view->extent_count; extent++)
        rows += view->live[extent]
                    ? (int64)pg_popcount((const char *)view->live[extent], EXTENT_ROWS / BITS_PER_BYTE)
                    : view->extent_rows[extent];
#if PG_VERSION_NUM >= 160000
    relation->pgstat_info->counts.tuples_returned += rows;
#else
    relation->pgstat_info->t_counts.t_tuples_returned += rows;
#endif
}

static TableView *open_member(Lowering *lowering, const Rel *get, int count, Oid table)
{
    AttrNumber *attributes = palloc(sizeof(AttrNumber) * count);
    Relation relation = table_open(table, NoLock);

    if (table_is_remote(table))
        elog(ERROR, "the plan reads table \"%s\" here, but its rows are on nodes", get_rel_name(table));
    for (int i = 0; i < count; i++)
        attributes[i] = member_attribute(get, table, (AttrNumber)list_nth_int(get->attributes, i));

    /* The scan keeps the relation open for as long as the view. */
    TableView *view = get->row_source
                          ? get->row_source->open(get->row_source, relation, attributes, count)
                          : table_view_open(relation, lowering->estate->es_snapshot, attributes, count);

    if (!get->row_source)
        count_rows_read(relation, view);
    table_close(relation, NoLock);
    return view;
}

TableView concatenate_views(List *parts, List *columns)
{
    TableView whole = {.column_count = list_length(columns)};
    uint32 extents = 0;
    ListCell *cell;

    foreach (cell, parts)
        extents += ((TableView *)lfirst(cell))->extent_count;
    whole.extent_rows = palloc(sizeof(uint32) * extents);
    whole.segments = palloc_extended(sizeof(Segment) * extents * whole.column_count, MCXT_ALLOC_HUGE);
    whole.views = palloc(sizeof(ColumnView) * whole.column_count);
    whole.live = palloc0(sizeof(uint64 *) * extents);
    foreach (cell, parts) {
        const TableView *part = lfirst(cell);

        for (uint32 extent = 0; extent < part->extent_count; extent++, whole.extent_count++) {
            whole.extent_rows[whole.extent_count] = part->extent_rows[extent];
            whole.live[whole.extent_count] = part->live ? part->live[extent] : NULL;
            memcpy(whole.segments + (size_t)whole.extent_count * whole.column_count,
                   part->segments + (size_t)extent * whole.column_count,
                   sizeof(Segment) * whole.column_count);
        }
    }
    foreach (cell, columns) {
        int i = foreach_current_index(cell);

        whole.views[i] = column_view_of(column_type_of(lfirst_node(Var, cell)->vartype, InvalidOid).kind,
                                        whole.segments + i, extents, whole.column_count);
    }
    return whole;
}

static void number_members(TableSource *source, const Rel *get, const List *read)
{
    TableView *whole = &source->whole;
    uint32 extent = 0;
    uint64 member = 0;
    ListCell *table, *cell;

    whole->first_rows = palloc(sizeof(uint64) * whole->extent_count);
    whole->row_numbers = palloc0(sizeof(uint64 *) * whole->extent_count);
    forboth (table, read, cell, source->parts) {
        const TableView *part = lfirst(cell);

        while (list_nth_oid(get->members, (int)member) != lfirst_oid(table))
            member++;
        for (uint32 i = 0; i < part->extent_count; i++, extent++) {
            uint64 *numbers = part->row_numbers[i] ? palloc(sizeof(uint64) * part->extent_rows[i]) : NULL;

            for (uint32 row = 0; numbers && row < part->extent_rows[i]; row++)
                numbers[row] = part->row_numbers[i][row] | member << MEMBER_SHIFT;
            whole->first_rows[extent] = part->first_rows[i] | member << MEMBER_SHIFT;
            whole->row_numbers[extent] = numbers;
        }
    }
}

TableSource *table_source_open(Lowering *lowering, const Rel *get, int count, List *conditions)
{
    TableSource *source = palloc0(sizeof(TableSource));
    ListCell *cell;

    if (get->feed) {
        Step *owner = lowering->feeds[get->id] = step_create(lowering->job, sizeof(Step), NULL, NULL);
        source->whole = concatenate_views(run_feed(castNode(PlannedStmt, get->feed), lowering->estate, owner),
                                          get->columns);
        return source;
    }

    List *read = get->members ? members_to_read(lowering, get, conditions) : list_make1_oid(get->table);

    foreach (cell, read)
        source->parts = lappend(source->parts, open_member(lowering, get, count, lfirst_oid(cell)));
    source->whole = get->members ? concatenate_views(source->parts, list_copy_head(get->columns, count))
                                 : *(TableView *)linitial(source->parts);
    if (get->members && count < list_length(get->columns))
        number_members(source, get, read);
    return source;
}

void table_source_prune(const TableSource *source, int column, StrategyNumber strategy, FmgrInfo *compare,
                        Oid collation, Datum value, uint64 *blocks)
{
    ListCell *cell;

    foreach (cell, source->parts) {
        table_view_prune(lfirst(cell), column, strategy, compare, collation, value, blocks);
        blocks += ((TableView *)lfirst(cell))->extent_count;
    }
}
