/*
 * pushdown.c
 *    Moves each condition as far down as it can go.
 *
 * A filter's conditions end up in PostgreSQL's order, cheapest first and otherwise as written, so that one
 * that guards another against an error there does so here too.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "plan/build.h"
#include "plan/deferral.h"
#include "plan/optimize.h"

static Rel *push(Algebra *algebra, Rel *rel, List *conditions);

static Cost cost_of(Node *condition)
{
    QualCost cost;

    cost_qual_eval_node(&cost, condition, NULL);
    return columns_used(condition) ? cost.per_tuple : -1; /* PostgreSQL tests those once, before any row */
}

static List *cheapest_first(List *conditions)
{
    Cost *costs = palloc(sizeof(Cost) * (list_length(conditions) + 1));
    List *sorted = NIL;
    ListCell *cell;

    foreach (cell, conditions) {
        Cost cost = cost_of(lfirst(cell));
        int place = list_length(sorted);

        for (; place > 0 && costs[place - 1] > cost; place--)
            costs[place] = costs[place - 1];
        costs[place] = cost;
        sorted = list_insert_nth(sorted, place, lfirst(cell));
    }
    return sorted;
}

static Rel *stop_above(Rel *rel, List *conditions)
{
    return rel_filter(rel, cheapest_first(conditions));
}

/* Takes the conditions that use only these columns out of the list. */
static List *take_within(List **conditions, const Bitmapset *columns)
{
    List *within = NIL, *others = NIL;
    ListCell *cell;

    foreach (cell, *conditions) {
        List **list = bms_is_subset(columns_used(lfirst(cell)), columns) ? &within : &others;

        *list = lappend(*list, lfirst(cell));
    }
    *conditions = others;
    return within;
}

static bool may_leak(void *condition)
{
    return contain_leaked_vars(condition);
}

/* A condition on a computed column takes the column's expression down with it. */
static bool computes_may_raise(const Rel *rel)
{
    return rel && ((rel->kind == REL_COMPUTE && may_raise(rel->expressions)) ||
                   computes_may_raise(rel->left) || computes_may_raise(rel->right));
}

/* Takes the conditions that do not have the fault out of the list. */
static List *take_unless(List **conditions, bool (*has_fault)(void *condition))
{
    List *taken = NIL, *others = NIL;
    ListCell *cell;

    foreach (cell, *conditions) {
        List **list = has_fault(lfirst(cell)) ? &others : &taken;

        *list = lappend(*list, lfirst(cell));
    }
    *conditions = others;
    return taken;
}

/* What an OR implies about these columns alone: (a1 AND b1) OR (a2 AND b2) gives a1 OR a2.  Or NULL. */
static Expr *implied_by_or(BoolExpr *condition, const Bitmapset *columns)
{
    List *arms = NIL;
    ListCell *cell;

    foreach (cell, condition->args) {
        List *conjuncts = make_ands_implicit(lfirst(cell));
        List *within = take_within(&conjuncts, columns);

        /* Only these are sure not to fail on rows that the whole condition never sees. */
        within = take_unless(&within, may_raise);
        if (within == NIL)
            return NULL;
        arms = lappend(arms, make_ands_explicit(within));
    }
    return make_orclause(arms);
}

static List *implied_for_side(List *conditions, const Bitmapset *columns)
{
    List *implied = NIL;
    ListCell *cell;

    foreach (cell, conditions) {
        Expr *part = is_orclause(lfirst(cell)) ? implied_by_or(lfirst(cell), columns) : NULL;

        if (part)
            implied = list_concat(implied, make_ands_implicit(canonicalize_qual(part, false)));
    }
    return implied;
}

static bool rejects_nulls_of(List *conditions, const Bitmapset *columns)
{
    return bms_overlap(find_nonnullable_rels((Node *)conditions), columns);
}

/* A condition that no padded row passes turns an outer join into a simpler one. */
static void reduce_outer_join(Rel *join, List *conditions)
{
    if (join->join_type == JOIN_FULL && rejects_nulls_of(conditions, rel_output_columns(join->right))) {
        Rel *left = join->left;

        join->left = join->right;
        join->right = left;
        join->join_type = JOIN_LEFT;
    }
    if (join->join_type == JOIN_FULL && rejects_nulls_of(conditions, rel_output_columns(join->left)))
        join->join_type = JOIN_LEFT;
    if (join->join_type == JOIN_LEFT && rejects_nulls_of(conditions, rel_output_columns(join->right)))
        join->join_type = JOIN_INNER;
}

/* The conditions of a join that drops unmatched rows reject padded rows anywhere in its inputs. */
static void reduce_joins_below(Rel *rel, List *conditions)
{
    if (rel->kind == REL_JOIN) {
        reduce_outer_join(rel, conditions);
        reduce_joins_below(rel->right, conditions);
    }
    if (rel->kind == REL_JOIN || (rel->kind == REL_FILTER && !rel->is_barrier))
        reduce_joins_below(rel->left, conditions);
}

static List *take_for_columns(List **conditions, const Bitmapset *columns)
{
    List *taken = take_within(conditions, columns);

    return list_concat(taken, implied_for_side(*conditions, columns));
}

static List *take_for_side(List **conditions, const Rel *side)
{
    return take_for_columns(conditions, rel_output_columns(side));
}

static Rel *push_into_join(Algebra *algebra, Rel *join, List *above)
{
    List *gates = take_within(&above, NULL); /* with no column, they keep both sides from being evaluated */
    List *left = NIL, *right = NIL, *on = join->conditions;

    reduce_outer_join(join, above);
    if (join->join_type == JOIN_INNER) {
        on = list_concat_copy(on, above);
        above = NIL;
    }
    if (join->join_type != JOIN_FULL) {
        left = take_for_side(&above, join->left);
        if (join->join_type == JOIN_INNER || join->join_type == JOIN_SEMI)
            left = list_concat(left, take_for_side(&on, join->left));
        right = take_for_side(&on, join->right);
    }
    if (join->join_type == JOIN_INNER || join->join_type == JOIN_SEMI)
        reduce_joins_below(join->left, on);
    if (join->join_type != JOIN_FULL)
        reduce_joins_below(join->right, on);
    join->conditions = cheapest_first(on);
    join->left = push(algebra, join->left, list_concat_copy(gates, left));
    join->right = push(algebra, join->right, list_concat_copy(gates, right));
    return stop_above(join, above);
}

/* The keys of which all equal values are the same, so that a condition treats a whole group alike. */
static Bitmapset *identical_keys(const Rel *group)
{
    Bitmapset *keys = NULL;
    ListCell *key, *clause;

    forboth (key, group->keys, clause, group->clauses) {
        const Var *var = lfirst(key);
        bool is_text = var->vartype == TEXTOID || var->vartype == VARCHAROID;
        bool is_float = var->vartype == FLOAT4OID || var->vartype == FLOAT8OID;
        bool has_one_form = (var->vartype == NUMERICOID || var->vartype == BPCHAROID) && var->vartypmod >= 0;

        if (OidIsValid(var->varcollid) && !get_collation_isdeterministic(var->varcollid))
            continue;
        if (is_text || has_one_form || var->vartype == UUIDOID ||
            (!is_float && var->vartype < FirstGenbkiObjectId && get_typbyval(var->vartype)))
            keys = bms_add_member(keys, var->varno);
    }
    return keys;
}

/* PostgreSQL tests a condition on these before it groups, even one that tells 1.0 from 1.00. */
static Bitmapset *leading_keys(const Rel *rel, int count)
{
    Bitmapset *keys = NULL;

    for (int i = 0; i < count; i++) {
        const Var *key = list_nth(rel->keys, i);

        if (!OidIsValid(key->varcollid) || get_collation_isdeterministic(key->varcollid))
            keys = bms_add_member(keys, key->varno);
    }
    return keys;
}

/* Under windows it does so only for a key that partitions them all. */
static Bitmapset *common_partition_keys(const Rel *window)
{
    Bitmapset *keys = leading_keys(window, window->partition_keys);

    return window->left->kind == REL_WINDOW ? bms_intersect(keys, common_partition_keys(window->left)) : keys;
}

static List *folded(Algebra *algebra, Expr *condition)
{
    return make_ands_implicit(
        canonicalize_qual((Expr *)eval_const_expressions(algebra->root, (Node *)condition), false));
}

static Rel *push_into_union(Algebra *algebra, Rel *all, List *conditions)
{
    Rel **inputs[] = {&all->left, &all->right};
    ListCell *cell;

    for (int side = 0; side < 2; side++) {
        List *sources = NIL;

        foreach (cell, all->expressions)
            sources = lappend(sources, list_nth(lfirst(cell), side));
        *inputs[side] = push(algebra, *inputs[side], replace_columns(conditions, all->columns, sources));
    }
    return all;
}

static bool cannot_be_shared(void *condition)
{
    return may_raise(condition) || raises_kept_error(condition) || uses_scalar(condition);
}

/* For each reader of the shared rows, what it demands of them: a List of conditions. */
static List *readers_demands(const Rel *rel, int shared, List *above)
{
    if (!rel)
        return NIL;
    check_stack_depth();
    if (rel->kind == REL_READ && rel->shared == shared)
        return list_make1(
            replace_columns(take_unless(&above, cannot_be_shared), rel->columns, rel->expressions));
    return list_concat(readers_demands(rel->left, shared, rel->kind == REL_FILTER ? rel->conditions : NIL),
                       readers_demands(rel->right, shared, NIL));
}

static Bitmapset *stored_columns(const Rel *rel)
{
    if (!rel)
        return NULL;
    check_stack_depth();
    return rel->kind == REL_GET ? columns_used(rel->columns)
                                : bms_join(stored_columns(rel->left), stored_columns(rel->right));
}

/* Shared rows that no reader wants need not be made. */
static Rel *push_into_let(Algebra *algebra, Rel *let, List *conditions)
{
    List *arms = NIL;
    ListCell *cell;

    let->left = push(algebra, let->left, conditions);
    foreach (cell, let->shared ? readers_demands(let->left, let->shared, NIL) : NIL) {
        List *demands = lfirst(cell);

        /* A condition on a computed column would carry that expression down, past whatever guards it. */
        if (computes_may_raise(let->right))
            demands = take_within(&demands, stored_columns(let->right));
        arms = lappend(arms, make_ands_explicit(demands));
    }
    let->right = push(algebra, let->right, arms ? folded(algebra, make_orclause(arms)) : NIL);
    return let;
}

static Rel *push(Algebra *algebra, Rel *rel, List *conditions)
{
    List *below = NIL;

    check_stack_depth();
    switch (rel->kind) {
    case REL_GET:
    case REL_READ:
    case REL_EXCHANGE:
        return stop_above(rel, conditions);
    case REL_UNION:
        return push_into_union(algebra, rel, conditions);
    case REL_LET:
        return push_into_let(algebra, rel, conditions);
    case REL_NUMBER:
        below = take_within(&conditions, rel_output_columns(rel->left));
        break;
    case REL_FILTER:
        if (!rel->is_barrier)
            return push(algebra, rel->left, list_union(rel->conditions, conditions));
        if (!rel->is_fence)
            below = take_unless(&conditions, may_leak);
        else if (!computes_may_raise(rel->left))
            below = take_unless(&conditions, may_raise);
        break;
    case REL_COMPUTE:
        below = replace_columns(conditions, rel->columns, rel->expressions);
        if (!equal(below, conditions) && !may_raise(below))
            below = folded(algebra, make_ands_explicit(below));
        conditions = NIL;
        break;
    case REL_JOIN:
        /* A kept error is for the rows that the join gives, not for every key of one side. */
        below = take_unless(&conditions, raises_kept_error);
        return stop_above(push_into_join(algebra, rel, below), conditions);
    case REL_GROUP:
        if (rel->clauses != NIL)
            below =
                take_for_columns(&conditions, rel->regroups ? rel_output_columns(numbering_for(rel))
                                                            : leading_keys(rel, list_length(rel->clauses)));
        break;
    case REL_WINDOW:
        below = take_within(&conditions, identical_keys(&(Rel){
                                             .keys = list_truncate(list_copy(rel->keys), rel->partition_keys),
                                             .clauses = rel->clauses}));
        below = list_concat(below, take_within(&conditions, common_partition_keys(rel)));
        if (rel->regroups)
            below = list_concat(below, take_for_side(&conditions, numbering_for(rel)));
        break;
    case REL_SORT:
        below = conditions;
        conditions = NIL;
        break;
    case REL_LIMIT:
    case REL_EXPAND:
        break;
    }
    rel->left = push(algebra, rel->left, below);
    return stop_above(rel, conditions);
}

Rel *push_conditions_down(Algebra *algebra, Rel *rel)
{
    return push(algebra, rel, NIL);
}
