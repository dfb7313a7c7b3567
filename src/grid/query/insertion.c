/*
 * insertion.c
 *    Rows may stay if the target's placing columns take their values from an anchor of the same scheme.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "engine/step/rowwise.h"
#include "exec/outlet/outlet.h"
#include "exec/outlet/portion.h"
#include "grid/connection.h"
#include "grid/query/insertion.h"
#include "grid/query/portable.h"
#include "grid/query/spread.h"
#include "grid/table/upkeep.h"
#include "joinindex/remote.h"
#include "store/extent_writer.h"
#include "store/refusals.h"
#include "store/statistics.h"

static bool uses_scalar(Node *node, void *unused)
{
    return node && (is_scalar(node) || expression_tree_walker(node, uses_scalar, NULL));
}

/* The outlet's expressions over the gather's columns; NIL if it is not at the top. */
static List *expressions_over(const Lowering *lowering, const Rel *gather)
{
    List *expressions = lowering->outlet->expressions;
    const Rel *rel = lowering->top;

    for (; rel->kind == REL_LET || rel->kind == REL_COMPUTE; rel = rel->left)
        expressions = replace_columns(expressions, rel->columns, rel->expressions);
    return rel->id == gather->id && !uses_scalar((Node *)expressions, NULL) && can_ship(expressions)
               ? expressions
               : NIL;
}

/* The new rows as a scan of the target, in the columns that they take unchanged from their source. */
static Rel *as_scan(Relation table, List *expressions)
{
    Rel *get = rel_make(REL_GET, NULL, NULL);
    ListCell *cell;

    get->table = RelationGetRelid(table);
    foreach (cell, expressions) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), foreach_current_index(cell));
        const Var *source = (Var *)same_value_in(lfirst(cell));

        if (!IsA(source, Var))
            continue;
        get->attributes = lappend_int(get->attributes, attribute->attnum);
        get->columns = lappend(get->columns, makeVar(source->varno, 1, attribute->atttypid,
                                                     attribute->atttypmod, attribute->attcollation, 0));
    }
    return get;
}

/* A table that is spread at random takes rows that are on all its nodes, and so likely to be even. */
static bool rows_belong(Relation table, List *expressions, const Rel *gather, const Bitmapset *nodes)
{
    const Placement *placement = placement_of(RelationGetRelid(table));

    if (!placement || OidIsValid(placement->parent) || placement->node_unique != NIL ||
        RelationGetIndexList(table) != NIL || !site_is_within(gather->source_site, placement->table))
        return false;
    if (placement->kind == PLACED_AT_RANDOM)
        return bms_num_members(nodes) == placement->node_count;
    return spread_implies(spread_of_tree(gather->left), spread_of_table(as_scan(table, expressions)));
}

Insertion *insertion_of(Lowering *lowering, const Rel *gather, const Bitmapset *nodes)
{
    WriteTarget target;
    ListCell *cell;

    if (gather->exchange != EXCHANGE_GATHER || gather->source != FROM_NODES || !lowering->outlet ||
        !insert_outlet_target(lowering->outlet, &target))
        return NULL;

    List *expressions = expressions_over(lowering, gather);
    TupleDesc descriptor = RelationGetDescr(target.relation);

    if (expressions == NIL || list_length(expressions) != descriptor->natts ||
        !rows_belong(target.relation, expressions, gather, nodes))
        return NULL;

    Insertion *insertion = palloc(sizeof(Insertion));
    *insertion =
        (Insertion){target, list_make1(makeString(table_name_on_nodes(RelationGetRelid(target.relation))))};
    foreach (cell, expressions) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, foreach_current_index(cell));

        if (attribute->attisdropped)
            continue;
        insertion->names = lappend(insertion->names, makeString(column_name_on_nodes(attribute->attnum)));
        insertion->expressions = lappend(insertion->expressions, settle_constants(lowering, lfirst(cell)));
        insertion->not_null = lappend_int(insertion->not_null, attribute->attnotnull);
    }
    return insertion->expressions != NIL ? insertion : NULL;
}

void insertion_count(Lowering *lowering, const Insertion *insertion, uint64 rows, int nodes)
{
    Relation table = insertion->target.relation;

    if (rows == 0)
        return;
    refuse_if_published(table, CMD_INSERT);
    notice_leave(RelationGetRelid(table), insertion->target.command);
    pgstat_count_heap_insert(table, (PgStat_Counter)rows);
    /* Counted as the tail's, the rows are left for VACUUM to learn about. */
    if (rows >= TAIL_BATCH_ROWS && nodes == placement_of(RelationGetRelid(table))->node_count)
        placed_statistics_refresh(table);
    else
        statistics_count(table, (int64)rows, (int64)rows);
    outlet_count(lowering->outlet, rows);
}

/* -1 for a dropped one. */
static int position_of(const Insertion *insertion, Form_pg_attribute attribute)
{
    for (int i = 1; i < list_length(insertion->names); i++)
        if (strcmp(strVal(list_nth(insertion->names, i)), NameStr(attribute->attname)) == 0)
            return i - 1;
    return -1;
}

int64 insertion_run(Lowering *lowering, const Insertion *insertion, Step *input)
{
    WriteTarget target = {insertion->target.relation, node_command()};
    TupleDesc descriptor = RelationGetDescr(target.relation);
    ColumnView *views = palloc(sizeof(ColumnView) * descriptor->natts);
    Step *top = compute_create(lowering->job, input);
    ColumnList columns = {0};

    for (int i = 0; i < descriptor->natts; i++) {
        int position = position_of(insertion, TupleDescAttr(descriptor, i));
        Value value =
            position < 0
                ? int_value(term_null(lowering->job, VALUE_INT))
                : value_for_extent(lowering,
                                   lower_expression(lowering, list_nth(insertion->expressions, position)));

        if (position >= 0 && list_nth_int(insertion->not_null, position) && value.term->shape.nullable)
            return -1;
        views[i] = value.view;
        column_list_append(lowering->job, &columns, compute_add(top, value.term));
    }
    return (int64)batch_write(&target, lowering->job, result_open(top, columns), views);
}
