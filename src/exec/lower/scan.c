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
    int position = 0;

    while (scan->step->columns.items[position] != column)
        position++;
    return position;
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

/* `sets` has one for each column. */
static void narrow_set(const TableScan *scan, ValueSet **sets, const Membership *membership)
{
    ValueSet **set = &sets[column_position(scan, membership->subject->column)];

    *set = *set ? ranges_intersect(scan->lowering->job->arena, membership->subject->shape.type, *set,
                                   membership->set)
                : membership->set;
}

/* A column that every arm restricts is in the union of their sets, as under (a, b) IN ((1, 2), (3, 4)). */
static void narrow_by_arms(TableScan *scan, const List *arms)
{
    int width = scan->step->columns.count, count = list_length(arms);
    ValueSet ***unions = palloc0(sizeof(ValueSet **) * width), **own = palloc(sizeof(ValueSet *) * width);
    Term **subjects = palloc(sizeof(Term *) * width);
    bool has_any = true;
    ListCell *cell;

    for (int arm = 0; has_any && arm < count; arm++) {
        Membership membership;

        memset(own, 0, sizeof(ValueSet *) * width);
        foreach (cell, make_ands_implicit(list_nth(arms, arm))) {
            if (find_column_set(scan, lfirst(cell), &membership)) {
                narrow_set(scan, own, &membership);
                subjects[column_position(scan, membership.subject->column)] = membership.subject;
            }
        }
        has_any = false;
        for (int i = 0; i < width; i++) {
            unions[i] = !own[i] ? NULL : arm == 0 ? palloc(sizeof(ValueSet *) * count) : unions[i];
            if (unions[i])
                unions[i][arm] = own[i];
            has_any |= unions[i] != NULL;
        }
    }
    for (int i = 0; i < width; i++)
        if (unions[i])
            narrow_set(scan, scan->sets,
                       &(Membership){subjects[i], ranges_union(scan->lowering->job->arena,
                                                               subjects[i]->shape.type, unions[i], count)});
}

static void add_condition(TableScan *scan, Expr *condition)
{
    Membership membership;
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
        narrow_set(scan, scan->sets, &membership);
        if (membership.exact)
            return;
    } else if (is_orclause(condition)) {
        narrow_by_arms(scan, ((BoolExpr *)condition)->args);
    }

    Term *term = lower_expression(scan->lowering, condition).term;
    if (term->form != TERM_CONSTANT) {
        prune_by_order(scan, condition, scan_blocks(scan->step));
        scan_add_condition(scan->step, term);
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
