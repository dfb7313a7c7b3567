/*
 * scan.c
 *    Lowers a table and the filters on it: to sets of values where it can, since those skip zones and run
 *    on encoded data.  Sets never fail or leak, so they may run before row security's conditions.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "engine/codec/wide_digits.h"
#include "engine/step/rowwise.h"
#include "engine/step/scan.h"
#include "engine/term/ranges.h"
#include "exec/lower/membership.h"
#include "exec/lower/table_source.h"
#include "plan/deferral.h"

#define MAX_PRUNING_LIST 64

typedef struct TableScan {
    Lowering *lowering;
    const TableSource *source;
    const TableView *view;
    Step *step;
    ValueSet **sets; /* for each column */
    bool is_empty;   /* no row will reach a further condition, so none is evaluated */
} TableScan;

static int column_position(const TableScan *scan, const Column *column)
{
    return column->slot - scan->step->columns.items[0]->slot;
}

/* For `column <operator> value`, on a column whose order only PostgreSQL knows. */
static void prune_by_comparison(const TableScan *scan, const Var *var, Oid operator_id, Oid collation,
                                Datum value, uint64 *blocks)
{
    int position = column_position(scan, scan->lowering->columns[var->varno].column);
    Oid family = lookup_type_cache(getBaseType(var->vartype), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    int strategy = OidIsValid(family) ? get_op_opfamily_strategy(operator_id, family) : InvalidStrategy;
    Oid left, right;
    FmgrInfo compare;

    if (strategy == InvalidStrategy)
        return;
    op_input_types(operator_id, &left, &right);
    if (!OidIsValid(get_opfamily_proc(family, left, right, BTORDER_PROC)))
        return;
    fmgr_info(get_opfamily_proc(family, left, right, BTORDER_PROC), &compare);
    table_source_prune(scan->source, position, strategy, &compare, collation, value, blocks);
}

static uint64 *copy_blocks(const TableScan *scan, const uint64 *blocks)
{
    size_t size = sizeof(uint64) * scan->view->extent_count;

    return blocks ? memcpy(palloc(size), blocks, size) : palloc0(size);
}

static void add_blocks(const TableScan *scan, uint64 *blocks, uint64 *more)
{
    for (uint32 extent = 0; extent < scan->view->extent_count; extent++)
        blocks[extent] |= more[extent];
    pfree(more);
}

static void prune_by_comparisons(const TableScan *scan, Expr *condition, uint64 *blocks)
{
    ConstantTest test;

    if (!find_constant_test(scan->lowering, condition, &test) || !IsA(strip_relabels(test.subject), Var) ||
        test.count > MAX_PRUNING_LIST)
        return;

    uint64 *possible = copy_blocks(scan, NULL);
    for (int i = 0; i < test.count; i++) {
        uint64 *for_value = test.any ? copy_blocks(scan, blocks) : blocks;

        if (!test.nulls[i])
            prune_by_comparison(scan, (Var *)strip_relabels(test.subject), test.operator_id, test.collation,
                                test.values[i], for_value);
        if (test.any)
            add_blocks(scan, possible, for_value);
    }
    if (test.any)
        memcpy(blocks, possible, sizeof(uint64) * scan->view->extent_count);
}

static void prune_by_order(const TableScan *scan, Expr *condition, uint64 *blocks)
{
    ListCell *cell;

    if (is_andclause(condition)) {
        foreach (cell, ((BoolExpr *)condition)->args)
            prune_by_order(scan, lfirst(cell), blocks);
    } else if (is_orclause(condition)) {
        uint64 *possible = copy_blocks(scan, NULL);

        foreach (cell, ((BoolExpr *)condition)->args) {
            uint64 *for_arm = copy_blocks(scan, blocks);

            prune_by_order(scan, lfirst(cell), for_arm);
            add_blocks(scan, possible, for_arm);
        }
        memcpy(blocks, possible, sizeof(uint64) * scan->view->extent_count);
    } else {
        prune_by_comparisons(scan, condition, blocks);
    }
}

static bool find_column_set(const TableScan *scan, Expr *condition, Membership *membership)
{
    return find_membership(scan->lowering, condition, membership) && membership->subject->form == TERM_COLUMN;
}

/* The first set may be NULL. */
static ValueSet *intersection(const TableScan *scan, const Column *column, ValueSet *first, ValueSet *second)
{
    return first ? ranges_intersect(scan->lowering->job->arena, column->shape.type, first, second) : second;
}

static void narrow_set(TableScan *scan, const Column *column, ValueSet *narrower)
{
    ValueSet **set = &scan->sets[column_position(scan, column)];

    *set = intersection(scan, column, *set, narrower);
}

/* Returns whether the arm's tests are all that the condition says. */
static bool find_arm(const TableScan *scan, Expr *condition, Arm *arm)
{
    List *parts = make_ands_implicit(condition);
    bool exact = true;
    ListCell *cell;

    *arm = (Arm){palloc(sizeof(ColumnTest) * list_length(parts))};
    foreach (cell, parts) {
        Membership membership;
        bool is_found = find_column_set(scan, lfirst(cell), &membership);

        if (is_found)
            arm->tests[arm->count++] = (ColumnTest){membership.subject->column, membership.set};
        exact &= is_found && membership.exact;
    }
    return exact;
}

/* A column that every arm restricts is in the union of their sets, as under (a, b) IN ((1, 2), (3, 4)). */
static void narrow_by_arms(TableScan *scan, const Arm *arms, int count)
{
    ValueSet **sets = palloc(sizeof(ValueSet *) * count);

    for (const ColumnTest *first = arms->tests; first < arms->tests + arms->count; first++) {
        const Column *column = first->column;
        Arena *arena = scan->lowering->job->arena;
        int found = 0;

        for (const Arm *arm = arms; arm == arms + found && found < count; arm++) {
            sets[found] = NULL;
            for (const ColumnTest *test = arm->tests; test < arm->tests + arm->count; test++)
                if (test->column == column)
                    sets[found] = intersection(scan, column, sets[found], test->set);
            found += sets[found] != NULL;
        }
        if (found == count)
            narrow_set(scan, column, ranges_union(arena, column->shape.type, sets, count));
    }
}

/* NULL unless they are all that the OR says. */
static const Arm *add_arms(TableScan *scan, const List *conditions)
{
    Arm *arms = palloc(sizeof(Arm) * list_length(conditions));
    bool exact = true;

    for (int i = 0; i < list_length(conditions); i++) {
        exact &= find_arm(scan, list_nth(conditions, i), &arms[i]);
        if (arms[i].count == 0)
            return NULL;
    }
    narrow_by_arms(scan, arms, list_length(conditions));
    return exact ? arms : NULL;
}

static void add_condition(TableScan *scan, Expr *condition)
{
    Membership membership;
    const Arm *arms = NULL;
    ListCell *cell;

    if (scan->is_empty)
        return;
    condition = settle_constant_arms(scan->lowering, condition);
    if (is_andclause(condition)) {
        foreach (cell, ((BoolExpr *)condition)->args)
            add_condition(scan, lfirst(cell));
        return;
    }

    if (find_column_set(scan, condition, &membership)) {
        narrow_set(scan, membership.subject->column, membership.set);
        if (membership.exact)
            return;
    } else if (is_orclause(condition)) {
        arms = add_arms(scan, ((BoolExpr *)condition)->args);
    }

    Term *term = lower_expression(scan->lowering, condition).term;
    if (term->form != TERM_CONSTANT) {
        prune_by_order(scan, condition, scan_blocks(scan->step));
        scan_add_condition(scan->step, term, arms, arms ? list_length(((BoolExpr *)condition)->args) : 0);
    } else if (!term_is_constant(term) || term->integer == 0) {
        scan->is_empty = true;
        memset(scan_blocks(scan->step), 0, sizeof(uint64) * scan->view->extent_count);
    }
}

/* Unlike a table's other readers, the scan can give NUMERIC as 128-bit integers.  It does so for a WIDE
 * column. */
static void bind_scanned_column(const TableScan *scan, const Var *var, int position)
{
    const TableView *table = scan->view;
    Column *column = scan->step->columns.items[position];
    ColumnView view = table->views[position];
    WideColumn wide;

    if (view.kind == STORED_BYTES &&
        wide_digits_cover(table->segments + position, table->extent_count, table->column_count, &wide)) {
        column->shape = (Shape){VALUE_WIDE, column->shape.nullable, wide.low, wide.high};
        view = (ColumnView){STORED_DECIMAL, wide.scale};
    }
    bind_column(scan->lowering, var, column, view);
}

static void open_table(TableScan *scan, const Rel *get, List *conditions)
{
    Lowering *lowering = scan->lowering;
    bool has_numbers = get->attributes && llast_int(get->attributes) == ROW_NUMBER_ATTRIBUTE;
    int count = list_length(get->attributes) - has_numbers;

    scan->source = table_source_open(lowering, get, count, conditions);

    const TableView *view = scan->view = &scan->source->whole;
    scan->step =
        scan_create(lowering->job, (ScanSource){view->extent_count, view->column_count, view->extent_rows,
                                                view->segments, view->views, view->live});
    scan->sets = palloc0(sizeof(ValueSet *) * list_length(get->attributes));
    scan->is_empty = view->extent_count == 0;
    for (int i = 0; i < count; i++)
        bind_scanned_column(scan, list_nth(get->columns, i), i);
    if (has_numbers)
        bind_column(lowering, llast(get->columns),
                    scan_add_row_numbers(scan->step, view->first_rows, view->row_numbers),
                    (ColumnView){.kind = STORED_INT});
}

Step *lower_scan(Lowering *lowering, const Rel *rel)
{
    TableScan scan = {lowering};
    List *conditions = NIL, *later = NIL;
    ListCell *cell;

    for (; rel->kind != REL_GET; rel = rel->left)
        conditions = list_concat_copy(rel->conditions, conditions);
    open_table(&scan, rel, conditions);
    foreach (cell, conditions) {
        if (later || (lowering->row_by_row && may_fail(lfirst(cell))))
            later = lappend(later, lfirst(cell));
        else
            add_condition(&scan, lfirst(cell));
    }
    for (int i = 0; i < scan.step->columns.count; i++)
        if (scan.sets[i])
            step_narrow(scan.step, scan.step->columns.items[i], scan.sets[i], true);
    for (int i = 0; !scan.is_empty && i < list_length(later); i++)
        scan.step =
            filter_create(lowering->job, scan.step, lower_expression(lowering, list_nth(later, i)).term);
    return scan.step;
}
