/*
 * grouping.c
 *    Lowers GROUP BY: its keys, and the aggregates that the engine has states for.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "engine/step/aggregate.h"
#include "engine/step/rowwise.h"
#include "engine/term/time.h"
#include "exec/lower/comparison.h"
#include "exec/lower/grouping.h"
#include "exec/lower/host.h"
#include "exec/lower/numeric.h"
#include "plan/build.h"
#include "plan/window.h"

/* With room for the count of rows as a factor. */
#define LARGEST_SAFE_SQUARE_ROOT 1e135

/* One aggregate's argument, as a column. */
typedef struct Input {
    Value value;
    Column *distinct;
} Input;

Column *equality_column(const GroupSteps *group, Value value, Expr *expression, Oid equality)
{
    Lowering *lowering = group->lowering;
    Oid collation = exprCollation((Node *)expression);
    Family family = operator_relationship(equality, collation).family;
    bool equally_padded = family == FAMILY_PADDED && exprTypmod((Node *)expression) >= 0;
    Term *term = equally_padded ? value.term : comparable_term(lowering, family, value);

    if (!term)
        term = collated_term(lowering, equality, collation, value);
    return term ? compute_add(group->derived, term)
                : host_equality_column(lowering, group->derived, value, equality, expression,
                                       !group->keeps_order);
}

/* Rows that the filter rejects give null, and do not evaluate the expression. */
static Value argument(GroupSteps *group, Expr *expression, Expr *filter)
{
    Lowering *lowering = group->lowering;
    Job *job = lowering->job;
    List *identity = list_make2(expression, filter);
    int position = position_of_equal(group->known_args, identity);

    if (position < list_length(group->known_args))
        return *(Value *)list_nth(group->known_values, position);

    Value *value = palloc(sizeof(Value));
    lowering->guards += filter != NULL;
    *value = expression ? lower_expression(lowering, expression) : int_value(term_integer(job, 1));
    lowering->guards -= filter != NULL;
    if (filter)
        value->term = term_if(job, lower_expression(lowering, filter).term, value->term,
                              term_null(job, value->term->shape.type));
    value->term = term_column(job, compute_add(group->args, value->term));
    group->known_args = lappend(group->known_args, identity);
    group->known_values = lappend(group->known_values, value);
    return *value;
}

Term *add_state(const GroupSteps *group, AggregateKind kind, Term *arg, Column *distinct)
{
    Column *column = arg ? compute_add(group->derived, arg) : NULL;
    if (group->adds_subtotals && kind == AGGREGATE_SUM)
        return term_column(group->lowering->job, aggregate_add_bounded_sum(group->step, column));

    Column *result =
        group->frame
            ? window_add(group->step, (WindowFunction){WINDOW_FOLD, group->frame, column, .aggregate = kind})
            : aggregate_add(group->step, kind, column, distinct);

    return result ? term_column(group->lowering->job, result) : NULL;
}

static Value add_fold(const GroupSteps *group, const Fold *fold, Value arg, Column *distinct)
{
    if (group->frame)
        return NO_VALUE;

    Column *column = compute_add(group->derived, value_for_host(group->lowering, arg).term);

    return bytes_value(
        term_column(group->lowering->job, aggregate_add_fold(group->step, fold, column, distinct)));
}

/* With `evaluates`, an argument that is never null is computed all the same, for the errors that it raises.
 */
static Term *count_of(const GroupSteps *group, Input input, bool evaluates)
{
    Term *arg = input.value.term;

    return add_state(group, AGGREGATE_COUNT, arg && (evaluates || arg->shape.nullable) ? arg : NULL,
                     input.distinct);
}

/* sum(x + c) is sum(x) + c * count(x), which such sums can share, and zone maps can answer. */
static Term *sum_of(const GroupSteps *group, Term *arg, Column *distinct)
{
    Job *job = group->lowering->job;
    const Term *computed =
        arg->form == TERM_COLUMN && !distinct ? compute_term_of(group->args, arg->column) : NULL;
    Wide offset;
    Term *base = computed ? term_without_offset(computed, &offset) : NULL;
    Term *sum = base && base->form == TERM_COLUMN ? add_state(group, AGGREGATE_SUM, base, NULL) : NULL;

    if (sum) {
        Term *extra =
            term_multiply(job, count_of(group, (Input){int_value(base)}, false), term_integer(job, offset));

        sum = extra ? term_add(job, sum, extra) : NULL;
    }
    return sum ? sum : add_state(group, AGGREGATE_SUM, arg, distinct);
}

static bool has_computed_argument(const Aggref *aggregate)
{
    const Expr *arg = argument_of(aggregate);

    return arg && !IsA(arg, Var) && !IsA(arg, Const);
}

static Value sum_of_numerics(const GroupSteps *group, Input input)
{
    Lowering *lowering = group->lowering;
    int scale = input.value.view.scale;
    Term *digits = decimal_digits(lowering, input.value, scale);
    Term *sum = digits ? sum_of(group, digits, input.distinct) : NULL;
    Value result = decimal_value(sum, scale);

    if (sum && input.value.view.packed)
        result = decimal_pack(
            lowering, sum,
            add_state(group, AGGREGATE_MAX, decimal_display_scale(lowering, input.value), input.distinct),
            scale);
    if (result.term)
        return result;
    result = add_fold(group, &sum_fold, input.value, input.distinct);
    return result.term ? bytes_value(term_numeric_total(lowering->job, result.term)) : NO_VALUE;
}

Value add_numeric_sum(const GroupSteps *group, Value value)
{
    return sum_of_numerics(group, (Input){value});
}

static void interval_out_of_range(void *unused)
{
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("interval out of range"));
}

static Value sum_of_intervals(const GroupSteps *group, Input input, bool takes_mean)
{
    Job *job = group->lowering->job;
    Term *sums[INTERVAL_PARTS], *infinities = NULL;

    if (group->frame)
        return NO_VALUE;
    for (IntervalPart part = 0; part < INTERVAL_PARTS; part++)
        sums[part] =
            add_state(group, AGGREGATE_SUM, term_interval_part(job, input.value.term, part), input.distinct);
    if (PG_VERSION_NUM >= 170000)
        infinities = add_state(group, AGGREGATE_BIT_OR, term_interval_infinity(job, input.value.term), NULL);

    Value total = bytes_value(term_interval_total(job, sums, infinities, interval_out_of_range));
    if (!takes_mean)
        return total;

    List *vars = variables_of_types((Oid[]){INTERVALOID, FLOAT8OID}, 2);
    Value count = float_value(term_float_from_integer(job, count_of(group, input, false), 0));
    return host_apply(group->lowering, build_call(F_INTERVAL_DIV, vars), vars, (Value[]){total, count});
}

Oid extreme_operator(const Aggref *aggregate)
{
    if (aggregate->aggfnoid >= FirstGenbkiObjectId)
        return InvalidOid;
    return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop, ObjectIdGetDatum(aggregate->aggfnoid));
}

/* Values of one char(n) type compare without their padding, which the winner then gets back. */
static Value padded_extreme(const GroupSteps *group, AggregateKind kind, Value value, int32 typmod)
{
    Var *winner = makeVar(1, 1, BPCHAROID, -1, InvalidOid, 0);
    List *args = list_make3(winner, build_int4(typmod), makeBoolConst(false, false));

    value.term = add_state(group, kind, comparable_term(group->lowering, FAMILY_PADDED, value), NULL);
    return host_apply(group->lowering,
                      (Expr *)makeFuncExpr(F_BPCHAR_BPCHAR_INT4_BOOL, BPCHAROID, args, InvalidOid, InvalidOid,
                                           COERCE_EXPLICIT_CALL),
                      list_make1(winner), &value);
}

static Value extreme(const GroupSteps *group, const Aggref *aggregate, Value value)
{
    Oid sort_operator = extreme_operator(aggregate);
    int32 typmod = exprTypmod((Node *)argument_of(aggregate));
    Relationship order = operator_relationship(sort_operator, aggregate->inputcollid);
    AggregateKind kind = order.test == TEST_LESS ? AGGREGATE_MIN : AGGREGATE_MAX;

    if (order.family == FAMILY_PADDED && typmod >= 0)
        return padded_extreme(group, kind, value, typmod);
    if (order.family == FAMILY_NUMERIC && value.view.kind == STORED_BYTES)
        return add_fold(group, order.test == TEST_LESS ? &least_fold : &greatest_fold, value, NULL);
    if (order.family == FAMILY_NONE || order.family == FAMILY_PADDED) {
        const Fold *fold = collated_extreme(sort_operator, aggregate->inputcollid);

        return fold ? add_fold(group, fold, value, NULL) : NO_VALUE;
    }
    return (Value){add_state(group, kind, value.term, NULL), value.view};
}

/* PostgreSQL's avg also sums squares, and fails if they overflow.  It is left the columns that are known to
 * be so large. */
static bool squares_may_overflow(Shape shape)
{
    double low = fabs(float_from_key((int64)shape.low)), high = fabs(float_from_key((int64)shape.high));

    return (isfinite(low) && low > LARGEST_SAFE_SQUARE_ROOT) ||
           (isfinite(high) && high > LARGEST_SAFE_SQUARE_ROOT);
}

Value lower_native_aggregate(const GroupSteps *group, const Aggref *aggregate, const Value *args,
                             Column *distinct)
{
    Input input = {args[0], distinct};
    Term *arg = input.value.term;

    switch (aggregate->aggfnoid) {
    case F_COUNT_:
    case F_COUNT_ANY:
        if (arg && !arg->shape.nullable && !aggregate->aggfilter && IsA(argument_of(aggregate), Var))
            arg = NULL;
        return int_value(count_of(group, input, has_computed_argument(aggregate)));
    case F_SUM_INT2:
    case F_SUM_INT4:
        return int_value(within_integer_type(group->lowering, sum_of(group, arg, input.distinct), INT8OID));
    case F_SUM_INT8:
        return decimal_value(sum_of(group, arg, input.distinct), 0);
    case F_SUM_NUMERIC:
        return sum_of_numerics(group, input);
    case F_SUM_INTERVAL:
    case F_AVG_INTERVAL:
        return sum_of_intervals(group, input, aggregate->aggfnoid == F_AVG_INTERVAL);
    case F_SUM_FLOAT4:
        return float_value(add_state(group, AGGREGATE_SUM_SINGLE, arg, input.distinct));
    case F_SUM_FLOAT8:
        return float_value(add_state(group, AGGREGATE_SUM_DOUBLE, arg, input.distinct));
    case F_AVG_FLOAT4:
    case F_AVG_FLOAT8:
        if (squares_may_overflow(arg->shape))
            return NO_VALUE;
        return float_value(term_float_mean(group->lowering->job,
                                           add_state(group, AGGREGATE_SUM_DOUBLE, arg, input.distinct),
                                           count_of(group, input, false)));
    case F_BIT_AND_INT2:
    case F_BIT_AND_INT4:
    case F_BIT_AND_INT8:
        return int_value(add_state(group, AGGREGATE_BIT_AND, arg, NULL));
    case F_BIT_OR_INT2:
    case F_BIT_OR_INT4:
    case F_BIT_OR_INT8:
        return int_value(add_state(group, AGGREGATE_BIT_OR, arg, NULL));
    default:
        return OidIsValid(extreme_operator(aggregate)) ? extreme(group, aggregate, input.value)
                                                       : lower_statistic(group, aggregate, args);
    }
}

Value *lower_arguments(GroupSteps *group, const Aggref *aggregate)
{
    int count = Max(list_length(aggregate->args), 1);
    Value *args = palloc0(sizeof(Value) * (count + 1));
    ListCell *cell;

    foreach (cell, aggregate->args)
        args[foreach_current_index(cell)] =
            argument(group, lfirst_node(TargetEntry, cell)->expr, aggregate->aggfilter);
    if (aggregate->aggfilter) {
        if (aggregate->args == NIL)
            args[0] = argument(group, NULL, aggregate->aggfilter);
        args[count] = argument(group, aggregate->aggfilter, NULL);
    }
    return args;
}

static Value lower_aggregate(GroupSteps *group, Aggref *aggregate, const Value *args)
{
    Column *distinct = NULL;

    if (aggregate->aggdistinct)
        distinct = equality_column(group, args[0], argument_of(aggregate),
                                   linitial_node(SortGroupClause, aggregate->aggdistinct)->eqop);

    Value value = lower_native_aggregate(group, aggregate, args, distinct);
    if (value.term)
        return value;

    /* Those that take DISTINCT all pass over nulls, so the filter has done its work in the argument. */
    HostResult host = host_aggregate_create(group->lowering, group->derived, aggregate, args,
                                            distinct ? NULL : filter_among(aggregate, args), false);
    return (Value){term_column(group->lowering->job,
                               aggregate_add_host(group->step, host.aggregate, distinct, host.shape)),
                   host.view};
}

static List *unfiltered_arguments(List *aggregates)
{
    List *arguments = NIL;
    ListCell *cell;

    foreach (cell, aggregates) {
        const Aggref *aggregate = lfirst(cell);

        if (IsA(aggregate, Aggref) && aggregate->args && !aggregate->aggfilter)
            arguments = lappend(arguments, argument_of(aggregate));
    }
    return arguments;
}

static bool any_sees_order(List *aggregates)
{
    ListCell *cell;

    foreach (cell, aggregates)
        if (!aggregate_needs_order(lfirst(cell)) && !aggregate_takes_any_order(lfirst(cell)))
            return true;
    return false;
}

/*
 * Whether it sums, within each grouping set, the sums of a finer grouping.  Their bounds allow for all of the
 * rows, and so hold for the total too.
 */
static bool adds_subtotals(const Rel *rel, const Aggref *aggregate)
{
    const Rel *finer = rel->left->kind == REL_EXPAND ? rel->left->left : NULL;
    ListCell *column, *subtotal;

    if (aggregate->aggfnoid != F_SUM_NUMERIC || aggregate->aggdistinct || !finer ||
        finer->kind != REL_GROUP || finer->left->kind == REL_EXPAND)
        return false;
    forboth (column, finer->columns, subtotal, finer->expressions)
        if (equal(lfirst(column), argument_of(aggregate)))
            return lfirst_node(Aggref, subtotal)->aggfnoid == F_SUM_NUMERIC &&
                   !lfirst_node(Aggref, subtotal)->aggorder;
    return false;
}

Step *lower_group(Lowering *lowering, const Rel *rel, Step *input)
{
    Job *job = lowering->job;
    GroupSteps group = {lowering, compute_create(job, input)};
    List *vars = list_concat_copy(rel->keys, rel->columns);
    Value *results = palloc(sizeof(Value) * list_length(vars));
    ColumnList keys = {0};
    List *arguments = NIL;
    ListCell *cell;

    share_common_parts(lowering, group.args, unfiltered_arguments(rel->expressions));
    foreach (cell, rel->expressions)
        arguments = lappend(arguments, lower_arguments(&group, lfirst(cell)));
    lowering->common = NIL;
    group.derived = compute_create(job, group.args);
    foreach (cell, rel->keys) {
        int i = foreach_current_index(cell);

        results[i] = lower_expression(lowering, lfirst(cell));
        if (i < list_length(rel->clauses))
            column_list_add(job, &keys,
                            equality_column(&group, results[i], lfirst(cell),
                                            list_nth_node(SortGroupClause, rel->clauses, i)->eqop));
    }

    List *ordered = lower_ordered_aggregates(&group, rel->expressions, arguments, &keys);
    group.step = aggregate_create(job, group.derived, keys);
    group.keeps_order = any_sees_order(rel->expressions);
    for (int i = 0; i < list_length(rel->keys); i++)
        if (!column_list_has(&keys, results[i].term->column))
            results[i].term = add_state(&group, AGGREGATE_ANY, results[i].term, NULL);
    foreach (cell, rel->expressions) {
        int i = foreach_current_index(cell);

        group.adds_subtotals = adds_subtotals(rel, lfirst(cell));
        results[list_length(rel->keys) + i] =
            list_nth(ordered, i) ? finish_ordered(&group, list_nth(ordered, i))
                                 : lower_aggregate(&group, lfirst(cell), list_nth(arguments, i));
    }

    Step *finals = compute_create(job, group.step);
    foreach (cell, vars)
        bind_column(lowering, lfirst(cell), compute_add(finals, results[foreach_current_index(cell)].term),
                    results[foreach_current_index(cell)].view);
    return finals;
}
