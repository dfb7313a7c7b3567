/*
 * insertion.c
 *    Rows may stay if the target's placing columns take their values from an anchor of the same scheme.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "engine/step/rowwise.h"
#include "exec/outlet/outlet.h"
#include "exec/outlet/portion.h"
#include "grid/connection.h"
#include "grid/query/insertion.h"
#include "grid/query/portable.h"
#include "grid/query/spread.h"
#include "grid/table/change.h"
#include "grid/table/keys.h"
#include "grid/table/node_unique.h"
#include "grid/table/upkeep.h"
#include "joinindex/remote.h"
#include "store/extent_writer.h"
#include "store/refusals.h"
#include "store/statistics.h"

/* The outlet's expressions over the gather's columns; NIL if it is not at the top. */
static List *expressions_over(const Lowering *lowering, const Rel *gather)
{
    List *expressions = lowering->outlet->expressions;
    const Rel *rel = lowering->top;

    for (; rel->kind == REL_LET || rel->kind == REL_COMPUTE; rel = rel->left)
        expressions = replace_columns(expressions, rel->columns, rel->expressions);
    return rel->id == gather->id && !uses_scalar(expressions) && can_ship(expressions) ? expressions : NIL;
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

bool rows_are_in_place(Relation table, List *values, const Rel *gather)
{
    const Placement *placement = placement_of(RelationGetRelid(table));

    if (!placement || OidIsValid(placement->parent) || node_unique_checked_columns(placement) != NIL ||
        !site_is_within(gather->source_site, placement->table))
        return false;
    if (placement->is_moving)
        return false;
    if (placement->kind == PLACED_AT_RANDOM)
        return site_is_within(placement->table, gather->source_site);
    return spread_implies(spread_of_tree(gather->left), spread_of_table(as_scan(table, values)));
}

/* A table that is spread at random takes rows that are on all its nodes, and so likely to be even. */
static bool keeps_even(Relation table, const Bitmapset *nodes)
{
    const Placement *placement = placement_of(RelationGetRelid(table));

    return placement->kind != PLACED_AT_RANDOM || bms_num_members(nodes) == placement->node_count;
}

static bool may_insert(Relation table, List *values, const Rel *gather, const Bitmapset *nodes)
{
    return list_length(values) == RelationGetNumberOfAttributes(table) &&
           RelationGetIndexList(table) == NIL && rows_are_in_place(table, values, gather) &&
           placement_of(RelationGetRelid(table))->node_unique == NIL && keeps_even(table, nodes);
}

static Insertion *insertion_create(Lowering *lowering, WriteTarget target, List *values)
{
    Insertion *insertion = palloc(sizeof(Insertion));
    ListCell *cell;

    *insertion =
        (Insertion){target, list_make1(makeString(table_name_on_nodes(RelationGetRelid(target.relation))))};
    foreach (cell, values) {
        Form_pg_attribute attribute =
            TupleDescAttr(RelationGetDescr(target.relation), foreach_current_index(cell));

        if (attribute->attisdropped)
            continue;
        insertion->names = lappend(insertion->names, makeString(column_name_on_nodes(attribute->attnum)));
        insertion->expressions = lappend(insertion->expressions, settle_constants(lowering, lfirst(cell)));
        insertion->not_null = lappend_int(insertion->not_null, attribute->attnotnull);
    }
    return insertion;
}

/* Nodes find their own duplicates, so nobody must be between looking for a key and placing it. */
static Insertion *begin_change(Lowering *lowering, const ChangeOutlet *outlet, List *outputs)
{
    int values = list_length(outputs) - 2;
    Insertion *insertion =
        insertion_create(lowering, (WriteTarget){outlet->table, lowering->estate->es_output_cid},
                         list_truncate(list_copy(outputs), values));

    insertion->expressions =
        list_concat(insertion->expressions, settle_constants(lowering, list_copy_tail(outputs, values)));
    insertion->rules = list_make4_int(outlet->command, outlet->rules.events, outlet->rules.locks_key,
                                      RelationGetFKeyList(outlet->table) != NIL);
    if (outlet->rules.events & TRIGGER_TYPE_INSERT)
        insertion->latches = keys_latch_table(outlet->table);
    return insertion;
}

Insertion *insertion_begin(Lowering *lowering, const Rel *gather, const Bitmapset *nodes)
{
    if (gather->exchange != EXCHANGE_GATHER || gather->source != FROM_NODES || !lowering->outlet)
        return NULL;

    const ChangeOutlet *change = as_change_outlet(lowering->outlet);
    WriteTarget target;

    if (change ? !table_is_placed(RelationGetRelid(change->table))
               : !insert_outlet_target(lowering->outlet, &target))
        return NULL;

    List *expressions = expressions_over(lowering, gather);

    if (expressions == NIL)
        return NULL;
    if (change)
        return !(change->rules.events & TRIGGER_TYPE_INSERT) || keeps_even(change->table, nodes)
                   ? begin_change(lowering, change, expressions)
                   : NULL;

    Insertion *insertion = may_insert(target.relation, expressions, gather, nodes)
                               ? insertion_create(lowering, target, expressions)
                               : NULL;

    return insertion && insertion->expressions != NIL ? insertion : NULL;
}

static void count_inserted(const WriteTarget *target, uint64 rows, int nodes)
{
    Relation table = target->relation;

    refuse_if_published(table, CMD_INSERT);
    notice_leave(RelationGetRelid(table), target->command);
    pgstat_count_heap_insert(table, (PgStat_Counter)rows);
    /* Counted as the tail's, the rows are left for VACUUM to learn about. */
    if (rows >= TAIL_BATCH_ROWS && nodes == placement_of(RelationGetRelid(table))->node_count)
        placed_statistics_refresh(table);
    else
        statistics_count(table, (int64)rows, (int64)rows);
}

void insertion_end(Lowering *lowering, const Insertion *insertion, RowsChanged rows, int nodes)
{
    const WriteTarget *target = &insertion->target;

    if (insertion->latches)
        keys_release(insertion->latches);
    if (rows.inserted > 0)
        count_inserted(target, rows.inserted, nodes);
    placed_count_removals(target->relation, target->command, CMD_UPDATE, rows.updated);
    placed_count_removals(target->relation, target->command, CMD_DELETE, rows.deleted);
    if (insertion->rules != NIL)
        as_change_outlet(lowering->outlet)->changed = rows;
    else
        outlet_count(lowering->outlet, rows.inserted);
}

/* -1 for a dropped one. */
static int position_of(const Insertion *insertion, Form_pg_attribute attribute)
{
    for (int i = 1; i < list_length(insertion->names); i++)
        if (strcmp(strVal(list_nth(insertion->names, i)), NameStr(attribute->attname)) == 0)
            return i - 1;
    return -1;
}

static RowsChanged run_change(Lowering *lowering, const Insertion *insertion, Step *input)
{
    Relation table = insertion->target.relation;
    const List *rules = insertion->rules;
    int values = list_length(insertion->expressions) - 2;
    ChangeOutlet outlet = {
        .rules = {lsecond_int(rules), .locks_key = lthird_int(rules), .has_foreign_key = lfourth_int(rules)}};
    List *outputs = NIL;

    for (int i = 0; values > 0 && i < RelationGetNumberOfAttributes(table); i++) {
        int position = position_of(insertion, TupleDescAttr(RelationGetDescr(table), i));

        outputs = lappend(outputs, position < 0 ? makeNullConst(INT4OID, -1, InvalidOid)
                                                : list_nth(insertion->expressions, position));
    }
    lowering->estate->es_output_cid = node_command();
    change_outlet_init(&outlet, linitial_int(rules), table,
                       list_concat(outputs, list_copy_tail(insertion->expressions, values)));
    outlet_take(&outlet.base, lowering, compute_create(lowering->job, input));
    change_outlet_check(&outlet);
    return outlet.changed;
}

static bool run_insert(Lowering *lowering, const Insertion *insertion, Step *input, uint64 *rows)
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
            return false;
        views[i] = value.view;
        column_list_append(lowering->job, &columns, compute_add(top, value.term));
    }
    *rows = batch_write(&target, lowering->job, result_open(top, columns), views);
    return true;
}

bool insertion_run(Lowering *lowering, const Insertion *insertion, Step *input, RowsChanged *rows)
{
    if (insertion->rules == NIL)
        return run_insert(lowering, insertion, input, &rows->inserted);
    *rows = run_change(lowering, insertion, input);
    return true;
}
