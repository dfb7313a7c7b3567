/*
 * estimate.c
 *    Assumes even spread and independent columns.  A scan reorders its tests by what it then sees, so a
 *    poor guess costs little unless it picks the wrong side of a join to build.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "plan/estimate.h"
#include "plan/substitute.h"
#include "store/column_type.h"

#define UNKNOWN_SELECTIVITY 0.25
#define PATTERN_SELECTIVITY 0.1
#define INEQUALITY_SELECTIVITY (1.0 / 3)
#define UNKNOWN_DISTINCT 200.0
#define UNKNOWN_LIST_LENGTH 10
#define MEMBER_SAMPLES 16

const Suppositions *suppositions;

Estimator *estimator_create(Algebra *algebra)
{
    Estimator *estimator = palloc(sizeof(Estimator));

    *estimator = (Estimator){algebra, palloc0(sizeof(ColumnEstimate) * (algebra->column_count + 1))};
    return estimator;
}

static double table_rows(Oid table)
{
    Relation relation = table_open(table, NoLock);
    double rows = table_row_estimate(relation);

    table_close(relation, NoLock);
    return rows;
}

static ColumnStatistics table_column_statistics(Oid table, AttrNumber attribute)
{
    Relation relation = table_open(table, NoLock);
    ColumnStatistics statistics = column_statistics(relation, attribute);

    table_close(relation, NoLock);
    return statistics;
}

/* Member number `sample` of MEMBER_SAMPLES, spread evenly from the first to the last. */
static Oid sampled_member(const Rel *get, int sample)
{
    int count = list_length(get->members);

    return list_nth_oid(get->members,
                        count <= MEMBER_SAMPLES ? sample : sample * (count - 1) / (MEMBER_SAMPLES - 1));
}

static double get_rows(const Rel *get)
{
    int samples = Min(list_length(get->members), MEMBER_SAMPLES);
    double rows = 0;

    if (get->row_source)
        return get->row_source->rows;
    if (get->feed)
        return castNode(PlannedStmt, get->feed)->planTree->plan_rows;
    if (samples == 0)
        return table_rows(get->table);
    for (int sample = 0; sample < samples; sample++)
        rows += table_rows(sampled_member(get, sample));
    return rows / samples * list_length(get->members);
}

/* Members whose ranges are apart have different values; others are taken to share theirs. */
static ColumnStatistics members_statistics(const Rel *get, AttrNumber attribute)
{
    int samples = Min(list_length(get->members), MEMBER_SAMPLES);
    const char *name = get_attname(get->table, attribute, false);
    ColumnStatistics all = {0};
    double widest = 0;

    for (int sample = 0; sample < samples; sample++) {
        Oid member = sampled_member(get, sample);
        ColumnStatistics one = table_column_statistics(member, get_attnum(member, name));

        if (one.has_range) {
            all.low = all.has_range ? Min(all.low, one.low) : one.low;
            all.high = all.has_range ? Max(all.high, one.high) : one.high;
            all.has_range = true;
            widest = Max(widest, one.high - one.low);
        }
        all.distinct = Max(all.distinct, one.distinct);
        all.null_fraction += one.null_fraction / samples;
    }
    if (all.has_range && isfinite(all.high - all.low))
        all.distinct *= Min((all.high - all.low + 1) / (widest + 1), list_length(get->members));
    return all;
}

/* What ANALYZE found, for a table that is not Aisle's.  Without that, its values are taken to be unique. */
static ColumnStatistics feed_statistics(const Rel *get, AttrNumber attribute)
{
    HeapTuple tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(get->table), Int16GetDatum(attribute),
                                      BoolGetDatum(false));
    ColumnStatistics statistics = {.distinct = get->rows};

    if (HeapTupleIsValid(tuple)) {
        Form_pg_statistic form = (Form_pg_statistic)GETSTRUCT(tuple);

        statistics.distinct = form->stadistinct < 0 ? -form->stadistinct * get->rows : form->stadistinct;
        statistics.null_fraction = form->stanullfrac;
        ReleaseSysCache(tuple);
    }
    return statistics;
}

ColumnStatistics get_column_statistics(const Rel *get, AttrNumber attribute)
{
    if (attribute == ROW_NUMBER_ATTRIBUTE)
        return (ColumnStatistics){.distinct = get->rows};
    if (get->feed)
        return feed_statistics(get, attribute);
    return get->members ? members_statistics(get, attribute) : table_column_statistics(get->table, attribute);
}

static const ColumnEstimate *column_estimate(Estimator *estimator, int number)
{
    ColumnEstimate *estimate = &estimator->columns[number];
    const Rel *rel = estimate->definer;
    int position = 0;

    if (estimate->known || !rel)
        return estimate;
    while (list_nth_node(Var, rel->columns, position)->varno != number)
        position++;
    if (rel->kind == REL_GET) {
        estimate->statistics = (suppositions ? suppositions->statistics : get_column_statistics)(
            rel, (AttrNumber)list_nth_int(rel->attributes, position));
    } else if (rel->kind == REL_READ || rel->kind == REL_UNION ||
               (rel->kind == REL_EXPAND && position < list_length(rel->keys))) {
        Node *source = list_nth(rel->kind == REL_EXPAND ? rel->keys : rel->expressions, position);

        estimate->statistics =
            column_estimate(estimator,
                            castNode(Var, IsA(source, List) ? linitial((List *)source) : source)->varno)
                ->statistics;
        if (rel->kind == REL_UNION)
            estimate->statistics.distinct = Max(
                estimate->statistics.distinct, Max(2, estimate_distinct(estimator, lsecond((List *)source))));
    } else if (rel->kind == REL_EXPAND) {
        estimate->statistics.distinct = list_length(rel->sets);
    } else {
        estimate->statistics.distinct =
            rel->kind == REL_COMPUTE ? estimate_distinct(estimator, list_nth(rel->expressions, position))
                                     : rel->rows;
    }
    if (estimate->statistics.distinct == 0)
        estimate->statistics.distinct = Max(UNKNOWN_DISTINCT, sqrt(rel->rows));
    estimate->statistics.distinct = Max(1, Min(estimate->statistics.distinct, rel->rows));
    estimate->table_rows = rel->rows;
    estimate->known = true;
    return estimate;
}

static const ColumnStatistics *statistics_of(Estimator *estimator, Expr *expression)
{
    expression = strip_relabels(expression);
    return IsA(expression, Var) ? &column_estimate(estimator, ((Var *)expression)->varno)->statistics : NULL;
}

double estimate_distinct(Estimator *estimator, Expr *expression)
{
    const Bitmapset *columns = columns_used(expression);
    double distinct = 1;

    if (exprType((Node *)expression) == BOOLOID)
        return 2;
    for (int number = -1; (number = bms_next_member(columns, number)) >= 0;)
        distinct *= Max(column_estimate(estimator, number)->statistics.distinct, 1);
    return Min(distinct, estimate_source_rows(estimator, expression));
}

double estimate_source_rows(Estimator *estimator, Expr *expression)
{
    const Bitmapset *columns = columns_used(expression);
    double rows = 1;

    for (int number = -1; (number = bms_next_member(columns, number)) >= 0;)
        rows = Max(rows, column_estimate(estimator, number)->table_rows);
    return rows;
}

/* The value on the scale of a column's statistics. */
static bool constant_number(Estimator *estimator, Expr *expression, Oid column_type, double *number)
{
    const Const *value = (Const *)estimate_expression_value(estimator->algebra->root, (Node *)expression);

    if (!IsA(value, Const) || value->constisnull)
        return false;

    ColumnType type = column_type_of(value->consttype, InvalidOid);
    if (type.kind == STORED_BYTES)
        return false;
    if (type.kind == STORED_DECIMAL) {
        *number = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value->constvalue));
    } else {
        int64 integer = column_int_from_datum(&type, value->constvalue);

        *number = type.kind == STORED_FLOAT ? float_from_key(integer) : (double)integer;
    }
    if ((column_type == DATEOID) != (type.base_type == DATEOID))
        *number = column_type == DATEOID ? *number / USECS_PER_DAY : *number * USECS_PER_DAY;
    return !isnan(*number);
}

/* Bounds on one column, as shares of its range, so that two of them make a window and not a product. */
typedef struct Window {
    const ColumnStatistics *column;
    double from, to;
} Window;

static bool narrow_window(Estimator *estimator, const OpExpr *comparison, bool is_less, List **windows)
{
    bool flipped = columns_used(linitial(comparison->args)) == NULL;
    Expr *subject = list_nth(comparison->args, flipped), *bound = list_nth(comparison->args, !flipped);
    const ColumnStatistics *column = statistics_of(estimator, subject);
    Window *window = NULL;
    ListCell *cell;
    double number;

    if (!column || !column->has_range || !isfinite(column->high - column->low) || columns_used(bound) ||
        !constant_number(estimator, bound, exprType((Node *)subject), &number))
        return false;
    foreach (cell, *windows)
        if (((Window *)lfirst(cell))->column == column)
            window = lfirst(cell);
    if (!window) {
        window = palloc(sizeof(Window));
        *window = (Window){column, 0, 1};
        *windows = lappend(*windows, window);
    }

    double share = (number - column->low) / Max(column->high - column->low, 1e-9);
    if (is_less != flipped)
        window->to = Min(window->to, share);
    else
        window->from = Max(window->from, share);
    return true;
}

static double equality_selectivity(Estimator *estimator, List *args)
{
    return 1 / Max(estimate_distinct(estimator, linitial(args)), estimate_distinct(estimator, lsecond(args)));
}

static double operator_selectivity(Estimator *estimator, const OpExpr *operation, List **windows)
{
    RegProcedure kind = list_length(operation->args) == 2 ? get_oprrest(operation->opno) : InvalidOid;

    switch (kind) {
    case F_EQSEL:
        return equality_selectivity(estimator, operation->args);
    case F_NEQSEL:
        return Max(1 - equality_selectivity(estimator, operation->args), 0.5);
    case F_SCALARLTSEL:
    case F_SCALARLESEL:
    case F_SCALARGTSEL:
    case F_SCALARGESEL:
        return narrow_window(estimator, operation, kind == F_SCALARLTSEL || kind == F_SCALARLESEL, windows)
                   ? 1
                   : INEQUALITY_SELECTIVITY;
    case F_NLIKESEL:
    case F_ICNLIKESEL:
    case F_REGEXNESEL:
        return 1 - PATTERN_SELECTIVITY;
    default:
        return PATTERN_SELECTIVITY;
    }
}

static double list_selectivity(Estimator *estimator, const ScalarArrayOpExpr *test)
{
    const Const *list = lsecond(test->args);
    double length = UNKNOWN_LIST_LENGTH;

    if (IsA(list, Const) && !list->constisnull) {
        ArrayType *array = DatumGetArrayTypeP(list->constvalue);

        length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    }

    double listed = Min(length / estimate_distinct(estimator, linitial(test->args)), 1);
    return test->useOr ? listed : Max(1 - listed, 0.1);
}

static double condition_selectivity(Estimator *estimator, Expr *condition, List **windows)
{
    double failing = 1;
    ListCell *cell;

    check_stack_depth();
    if (is_andclause(condition))
        return estimate_selectivity(estimator, ((BoolExpr *)condition)->args);
    if (is_notclause(condition))
        return 1 - estimate_selectivity(estimator, ((BoolExpr *)condition)->args);
    if (is_orclause(condition)) {
        foreach (cell, ((BoolExpr *)condition)->args)
            failing *= 1 - estimate_selectivity(estimator, list_make1(lfirst(cell)));
        return 1 - failing;
    }
    if (IsA(condition, Const))
        return !((Const *)condition)->constisnull && DatumGetBool(((Const *)condition)->constvalue);
    if (columns_used(condition) == NULL)
        return 1;
    if (IsA(condition, OpExpr))
        return operator_selectivity(estimator, (OpExpr *)condition, windows);
    if (IsA(condition, ScalarArrayOpExpr))
        return list_selectivity(estimator, (ScalarArrayOpExpr *)condition);
    if (IsA(condition, NullTest)) {
        const ColumnStatistics *column = statistics_of(estimator, ((NullTest *)condition)->arg);
        double nulls = Max(column ? column->null_fraction : 0, 0.01);

        return ((NullTest *)condition)->nulltesttype == IS_NULL ? nulls : 1 - nulls;
    }
    return IsA(condition, Var) ? 0.5 : UNKNOWN_SELECTIVITY;
}

double estimate_selectivity(Estimator *estimator, List *conditions)
{
    List *windows = NIL;
    double selectivity = 1;
    ListCell *cell;

    foreach (cell, conditions)
        selectivity *= condition_selectivity(estimator, lfirst(cell), &windows);
    foreach (cell, windows) {
        const Window *window = lfirst(cell);

        selectivity *= Min(Max(window->to - window->from, 0) + 1 / window->column->distinct, 1);
    }
    return selectivity;
}

static double group_rows(Estimator *estimator, const Rel *group)
{
    double groups = 1, most_distinct = 1;

    /* Keys are seldom independent, so each after the most varied one counts for less. */
    for (int i = 0; i < list_length(group->clauses); i++) {
        double distinct = estimate_distinct(estimator, list_nth(group->keys, i));

        groups *= sqrt(distinct);
        most_distinct = Max(most_distinct, distinct);
    }
    return Min(groups * sqrt(most_distinct), Max(group->left->rows, 1));
}

double estimate_join_factor(Estimator *estimator, JoinType type, List *conditions, const Rel *right)
{
    const Bitmapset *right_columns = rel_output_columns(right);
    double left_values = 1, right_values = 1, left_source = 1, others = 1;
    ListCell *cell;

    foreach (cell, conditions) {
        List *args = is_hashable_equality(lfirst(cell)) ? lfirst_node(OpExpr, cell)->args : NIL;
        bool flipped = args && bms_overlap(columns_used(linitial(args)), right_columns);

        if (args) {
            left_source = Max(left_source, estimate_source_rows(estimator, list_nth(args, flipped)));
            left_values =
                Min(left_values * estimate_distinct(estimator, list_nth(args, flipped)), left_source);
            right_values =
                Min(right_values * estimate_distinct(estimator, list_nth(args, !flipped)), right->rows);
        } else {
            others *= estimate_selectivity(estimator, list_make1(lfirst(cell)));
        }
    }

    double matches = right->rows / right_values * others;
    double matched = Min(right_values / left_values, 1) * Min(matches, 1);
    if (type == JOIN_SEMI)
        return matched;
    return type == JOIN_ANTI ? Max(1 - matched, UNKNOWN_SELECTIVITY) : Max(matched * matches, 1);
}

static double join_rows(Estimator *estimator, const Rel *join)
{
    double rows =
        join->left->rows * estimate_join_factor(estimator, join->join_type,
                                                list_concat_copy(join->keys, join->conditions), join->right);

    return join->join_type == JOIN_FULL ? Max(rows, join->right->rows) : rows;
}

static double limited_rows(const Rel *rel)
{
    const Const *count = (Const *)rel->count;

    if (count && IsA(count, Const) && !count->constisnull)
        return Min(rel->left->rows, (double)DatumGetInt64(count->constvalue));
    return rel->left->rows;
}

static double rows_of(Estimator *estimator, const Rel *rel)
{
    switch (rel->kind) {
    case REL_GET:
        return get_rows(rel);
    case REL_UNION:
        return rel->left->rows + rel->right->rows;
    case REL_EXPAND:
        return rel->left->rows * list_length(rel->sets);
    case REL_READ:
        return estimator->columns[rel->shared].table_rows;
    case REL_FILTER:
        return rel->left->rows * estimate_selectivity(estimator, rel->conditions);
    case REL_JOIN:
        return join_rows(estimator, rel);
    case REL_GROUP:
        return group_rows(estimator, rel);
    default:
        return limited_rows(rel);
    }
}

void estimate_rows(Estimator *estimator, Rel *rel)
{
    ListCell *cell;

    rel->rows = clamp_row_est(rows_of(estimator, rel));
    foreach (cell, rel->columns)
        estimator->columns[lfirst_node(Var, cell)->varno].definer = rel;
}
