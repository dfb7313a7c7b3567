/*
 * operators.c
 *    Lowers each operator of the algebra to steps.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "engine/step/join.h"
#include "engine/step/rowwise.h"
#include "engine/step/sort.h"
#include "exec/exchange.h"
#include "exec/lower/comparison.h"
#include "exec/lower/grouping.h"
#include "exec/lower/host.h"

Lowering *lowering_create(Job *job, EState *estate, ExprContext *context, int columns, int operators)
{
    Lowering *lowering = palloc(sizeof(Lowering));

    *lowering = (Lowering){job,
                           estate,
                           context,
                           palloc0(sizeof(BoundColumn) * (columns + 1)),
                           palloc0(sizeof(Step *) * operators),
                           palloc0(sizeof(Step *) * operators)};
    return lowering;
}

void bind_column(Lowering *lowering, const Var *var, Column *column, ColumnView view)
{
    lowering->columns[var->varno] = (BoundColumn){column, view};
}

static Step *lower_compute(Lowering *lowering, const Rel *rel, Step *input)
{
    Step *step = compute_create(lowering->job, input);
    ListCell *column, *expression;

    share_common_parts(lowering, step, rel->expressions);
    forboth (column, rel->columns, expression, rel->expressions) {
        Value value = lower_expression(lowering, lfirst(expression));

        bind_column(lowering, lfirst(column), compute_add(step, value.term), value.view);
    }
    lowering->common = NIL;
    return step;
}

static bool lower_join_key(Lowering *lowering, const OpExpr *equality, bool builds_left, JoinKey *key)
{
    Expr *probe = list_nth(equality->args, builds_left), *build = list_nth(equality->args, !builds_left);
    Value probe_value = lower_expression(lowering, probe), build_value = lower_expression(lowering, build);
    Term *terms[2];

    if (!comparable_terms(lowering, operator_relationship(equality->opno, equality->inputcollid).family,
                          probe_value, build_value, terms)) {
        HostClasses *classes =
            host_classes_create(lowering, equality->opno, exprType((Node *)build), equality->inputcollid);

        if (!classes)
            return false;
        terms[0] = host_class_of(lowering, classes, probe_value, false);
        terms[1] = host_class_of(lowering, classes, build_value, true);
    }
    key->probe = terms[0];
    key->build = terms[1];
    return true;
}

static Step *lower_join(Lowering *lowering, const Rel *rel, Step *left, Step *right)
{
    JoinKey *keys = ARENA_ARRAY(lowering->job->arena, JoinKey, list_length(rel->keys));
    LoneRows lone_left = rel->join_type == JOIN_INNER  ? LONE_NONE
                         : rel->join_type == JOIN_SEMI ? LONE_MATCHED
                                                       : LONE_UNMATCHED;
    LoneRows lone_right = rel->join_type == JOIN_FULL ? LONE_UNMATCHED : LONE_NONE;
    JoinSpec spec = {left, right, join_gives_right_side(rel->join_type), lone_left, lone_right, keys};
    List *conditions = NIL;
    ListCell *key, *distinct;

    if (rel->builds_left)
        spec = (JoinSpec){right, left, spec.gives_pairs, lone_right, lone_left, keys};
    forboth (key, rel->keys, distinct, rel->probe_distinct) {
        keys[spec.key_count].probe_distinct = lfirst_int(distinct);
        if (lower_join_key(lowering, lfirst(key), rel->builds_left, &keys[spec.key_count]))
            spec.key_count++;
        else
            conditions = lappend(conditions, lfirst(key));
    }
    conditions = list_concat(conditions, rel->conditions);
    spec.condition = conditions ? lower_conjunction(lowering, conditions) : NULL;
    return join_create(lowering->job, spec);
}

static uint64 row_count(Lowering *lowering, Expr *expression, uint64 if_absent, bool is_offset)
{
    Datum datum = 0;
    bool is_null = true;

    if (expression)
        constant_datum(lowering, expression, &datum, &is_null);
    if (!is_null && DatumGetInt64(datum) < 0)
        ereport(ERROR,
                errcode(is_offset ? ERRCODE_INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE
                                  : ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
                errmsg("%s must not be negative", is_offset ? "OFFSET" : "LIMIT"));
    return is_null ? if_absent : (uint64)DatumGetInt64(datum);
}

OrderKey lower_order_key(Lowering *lowering, Step *compute, Value value, Expr *expression,
                         const SortGroupClause *clause)
{
    Oid collation = exprCollation((Node *)expression);
    Relationship order = operator_relationship(clause->sortop, collation);
    Term *term = comparable_term(lowering, order.family, value);
    OrderKey key = term ? (OrderKey){compute_add(compute, term), order.test == TEST_GREATER}
                        : host_order_key(lowering, compute, value, exprType((Node *)expression),
                                         clause->sortop, collation);

    key.nulls_first = clause->nulls_first;
    return key;
}

static Step *lower_sort(Lowering *lowering, const Rel *rel, Step *input)
{
    Step *compute = compute_create(lowering->job, input);
    OrderKey *keys = ARENA_ARRAY(lowering->job->arena, OrderKey, list_length(rel->keys));
    uint64 offset = row_count(lowering, rel->offset, 0, true),
           count = row_count(lowering, rel->count, UINT64_MAX, false);

    for (int i = 0; i < list_length(rel->keys); i++)
        keys[i] = lower_order_key(lowering, compute, lower_expression(lowering, list_nth(rel->keys, i)),
                                  list_nth(rel->keys, i), list_nth(rel->clauses, i));
    return sort_create(lowering->job, compute, keys, list_length(rel->keys),
                       count == UINT64_MAX ? count : Max(offset + count, 1));
}

static Step *lower_over(Lowering *lowering, const Rel *rel, Step *input)
{
    uint64 offset;

    switch (rel->kind) {
    case REL_COMPUTE:
        return lower_compute(lowering, rel, input);
    case REL_JOIN:
        return lower_join(lowering, rel, input, lower_rel(lowering, rel->right));
    case REL_UNION:
        return lower_union(lowering, rel, input);
    case REL_EXPAND:
        return lower_expand(lowering, rel, input);
    case REL_NUMBER:
        return lower_number(lowering, rel, input);
    case REL_GROUP:
        return lower_group(lowering, rel, input);
    case REL_WINDOW:
        return lower_window(lowering, rel, input);
    case REL_SORT:
        return lower_sort(lowering, rel, input);
    case REL_LIMIT:
        offset = row_count(lowering, rel->offset, 0, true);
        return limit_create(lowering->job, input, offset, row_count(lowering, rel->count, UINT64_MAX, false));
    default:
        if (rel->left->kind == REL_WINDOW)
            narrow_window(lowering, rel->left, input, rel->conditions);
        return rel->conditions
                   ? filter_create(lowering->job, input, lower_conjunction(lowering, rel->conditions))
                   : input;
    }
}

Step *lower_rel(Lowering *lowering, const Rel *rel)
{
    check_stack_depth();
    if (rel->kind == REL_EXCHANGE)
        return lowering->steps[rel->id] = lower_exchange(lowering, rel);
    if (rel->kind == REL_LET || rel->kind == REL_READ)
        return lowering->steps[rel->id] =
                   rel->kind == REL_LET ? lower_let(lowering, rel) : lower_read(lowering, rel);
    return lowering->steps[rel->id] = rel_is_scan(rel)
                                          ? lower_scan(lowering, rel)
                                          : lower_over(lowering, rel, lower_rel(lowering, rel->left));
}
