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
#include "engine/term/numeric.h"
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
    lowering->counts = palloc0(sizeof(OperatorCounts) * operators);
    return lowering;
}

#define SMALL_BUILD_ROWS 4096

/* A top-N of no more rows compares most rows just once, which is quicker than making their collation keys. */
#define SHORT_TOP_ROWS 1024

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

/* Only the first condition is tested on every row. */
static Step *lower_filter(Lowering *lowering, List *conditions, Step *input)
{
    Step *compute = compute_create(lowering->job, input);

    share_common_parts(lowering, compute, list_make1(linitial(conditions)));

    Step *filter = filter_create(lowering->job, lowering->common ? compute : input,
                                 lower_conjunction(lowering, conditions));
    lowering->common = NIL;
    return filter;
}

/* Exact deviations are costly and cannot fail.  So the filter estimates them, and they come after it. */
static Step *lower_having(Lowering *lowering, const Rel *rel, Step *finals)
{
    List *deferred = NIL;
    ListCell *cell;

    foreach (cell, rel->left->columns) {
        BoundColumn *bound = &lowering->columns[lfirst_node(Var, cell)->varno];
        Term *term = compute_term_of(finals, bound->column);
        NumericParts parts;

        if (term && numeric_parts_of(term, &parts) && parts.operation == big_divide && parts.scales[0] >= 0) {
            bound->deferred = term;
            deferred = lappend(deferred, bound);
        }
    }
    if (!deferred)
        return lower_filter(lowering, rel->conditions, finals);

    Step *after = compute_create(
        lowering->job, filter_create(lowering->job, finals, lower_conjunction(lowering, rel->conditions)));

    foreach (cell, deferred) {
        BoundColumn *bound = lfirst(cell);

        *bound = (BoundColumn){compute_add(after, bound->deferred), bound->view};
    }
    return after;
}

/* The first may be NULL. */
static Term *both(Job *job, Term *first, Term *second)
{
    return first ? term_junction(job, TERM_AND, (Term *[]){first, second}, 2) : second;
}

/*
 * If the build side's classes outgrow their memory, later values have only a hash, so their pairs are tested.
 * A join that gives no pairs would test far more of them than it needs.
 */
static bool lower_host_key(Lowering *lowering, OpExpr *equality, Oid type, Value probe, Value build,
                           JoinSpec *spec, JoinKey *key)
{
    Job *job = lowering->job;
    bool may_close = spec->gives_pairs && spec->build->row_bound > SMALL_BUILD_ROWS;
    HostClasses *classes =
        host_classes_create(lowering, equality->opno, type, equality->inputcollid, may_close);

    if (!classes)
        return false;
    key->probe = host_class_of(lowering, classes, probe, false);
    key->build = host_class_of(lowering, classes, build, true);
    if (may_close) {
        spec->build = compute_create(job, spec->build);
        key->build = term_column(job, compute_add(spec->build, key->build));
        spec->condition =
            both(job, spec->condition,
                 term_if(job, term_compare(job, LESS, key->build, term_integer(job, 0)),
                         lower_expression(lowering, (Expr *)equality).term, term_integer(job, 1)));
    }
    return true;
}

static bool lower_join_key(Lowering *lowering, OpExpr *equality, bool builds_left, JoinSpec *spec,
                           JoinKey *key)
{
    Value probe = lower_expression(lowering, list_nth(equality->args, builds_left));
    Value build = lower_expression(lowering, list_nth(equality->args, !builds_left));
    Term *terms[2];

    if (!comparable_terms(lowering, operator_relationship(equality->opno, equality->inputcollid).family,
                          probe, build, terms) &&
        !((terms[0] = collated_term(lowering, equality->opno, equality->inputcollid, probe)) &&
          (terms[1] = collated_term(lowering, equality->opno, equality->inputcollid, build))))
        return lower_host_key(lowering, equality, exprType(list_nth(equality->args, !builds_left)), probe,
                              build, spec, key);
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
        if (lower_join_key(lowering, lfirst(key), rel->builds_left, &spec, &keys[spec.key_count]))
            spec.key_count++;
        else
            conditions = lappend(conditions, lfirst(key));
    }
    conditions = list_concat(conditions, rel->conditions);
    if (conditions)
        spec.condition = both(lowering->job, spec.condition, lower_conjunction(lowering, conditions));
    return join_create(lowering->job, spec);
}

static uint64 row_count(Lowering *lowering, Expr *expression, uint64 if_absent, bool is_offset)
{
    Datum datum = 0;
    bool is_null = true;

    if (expression)
        required_datum(lowering, expression, &datum, &is_null);
    if (!is_null && DatumGetInt64(datum) < 0)
        ereport(ERROR,
                errcode(is_offset ? ERRCODE_INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE
                                  : ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
                errmsg("%s must not be negative", is_offset ? "OFFSET" : "LIMIT"));
    return is_null ? if_absent : (uint64)DatumGetInt64(datum);
}

static OrderKey order_key(Lowering *lowering, Step *compute, Value value, Expr *expression,
                          const SortGroupClause *clause, bool compares_text)
{
    Oid collation = exprCollation((Node *)expression);
    Relationship order = operator_relationship(clause->sortop, collation);
    Term *term = comparable_term(lowering, order.family, value);
    const HostOrder *comparer = NULL;
    OrderKey key;

    if (!term && !compares_text)
        term = collated_term(lowering, clause->sortop, collation, value);
    if (!term)
        comparer = collated_comparer(clause->sortop, collation);
    if (term || comparer)
        key = (OrderKey){compute_add(compute, term ? term : value.term), order.test == TEST_GREATER,
                         .host = comparer};
    else
        key =
            host_order_key(lowering, compute, value, exprType((Node *)expression), clause->sortop, collation);
    key.nulls_first = clause->nulls_first;
    return key;
}

OrderKey lower_order_key(Lowering *lowering, Step *compute, Value value, Expr *expression,
                         const SortGroupClause *clause)
{
    return order_key(lowering, compute, value, expression, clause, false);
}

static Step *lower_sort(Lowering *lowering, const Rel *rel, Step *input)
{
    Step *compute = compute_create(lowering->job, input);
    OrderKey *keys = ARENA_ARRAY(lowering->job->arena, OrderKey, list_length(rel->keys));
    uint64 offset = row_count(lowering, rel->offset, 0, true),
           count = row_count(lowering, rel->count, UINT64_MAX, false);

    uint64 wanted = count == UINT64_MAX ? count : Max(offset + count, 1);

    for (int i = 0; i < list_length(rel->keys); i++)
        keys[i] = order_key(lowering, compute, lower_expression(lowering, list_nth(rel->keys, i)),
                            list_nth(rel->keys, i), list_nth(rel->clauses, i), wanted <= SHORT_TOP_ROWS);
    return sort_create(lowering->job, compute, keys, list_length(rel->keys), wanted);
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
        if (rel->left->kind == REL_GROUP && rel->conditions)
            return lower_having(lowering, rel, input);
        return rel->conditions ? lower_filter(lowering, rel->conditions, input) : input;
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
