/*
 * unnest.c
 *    Pulls the conditions that use outer columns up out of a subquery, where they become those of a join.
 *
 * An equality passes a group or a window by becoming one of its keys, and a top-N becomes such a window.
 * Where aggregates or a top-N depend on the outer row in any other way, the join comes first, and the rows
 * are then grouped or ranked by the outer row's number.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plan/build.h"
#include "plan/optimize.h"
#include "plan/unnest.h"
#include "plan/window.h"

typedef struct Pull {
    Algebra *algebra;
    Bitmapset *outer_columns;
    bool passed_sort; /* whose order the joined rows do not keep */
    bool failed;
} Pull;

static Bitmapset *tree_columns_used(const Rel *rel)
{
    if (!rel)
        return NULL;
    check_stack_depth();
    return bms_join(rel->kind == REL_READ ? NULL : columns_used(rel_expressions(rel)),
                    bms_join(tree_columns_used(rel->left), tree_columns_used(rel->right)));
}

Bitmapset *free_columns(const Rel *rel)
{
    Bitmapset *columns = bms_difference(tree_columns_used(rel), columns_used(rel_defined_columns(rel)));

    return bms_is_empty(columns) ? NULL : columns;
}

bool tree_may_raise(const Rel *rel)
{
    return rel &&
           (may_raise(rel_expressions(rel)) || tree_may_raise(rel->left) || tree_may_raise(rel->right));
}

bool gives_one_row(const Rel *rel)
{
    return rel->kind == REL_GROUP && rel->clauses == NIL;
}

static bool is_correlated(const Pull *pull, void *expression)
{
    return bms_overlap(columns_used(expression), pull->outer_columns);
}

static bool is_all_outer(const Pull *pull, void *expression)
{
    return bms_is_subset(columns_used(expression), pull->outer_columns);
}

/* For `inner = outer`, the position of the inner argument and the operator that groups by it.  Else -1. */
static int inner_side(const Pull *pull, const OpExpr *equality, Oid *grouping_operator)
{
    if (!is_hashable_equality((const Expr *)equality))
        return -1;

    int side = is_correlated(pull, linitial(equality->args));
    Node *inner = list_nth(equality->args, side);

    if (is_correlated(pull, inner) || !is_all_outer(pull, list_nth(equality->args, !side)) ||
        equality->inputcollid != exprCollation(inner) ||
        !get_compatible_hash_operators(equality->opno, side == 0 ? grouping_operator : NULL,
                                       side == 0 ? NULL : grouping_operator))
        return -1;
    return side;
}

static bool can_pass_as_keys(const Pull *pull, List *conditions)
{
    ListCell *cell;
    Oid unused;

    foreach (cell, conditions)
        if (!is_all_outer(pull, lfirst(cell)) && inner_side(pull, lfirst(cell), &unused) < 0)
            return false;
    return true;
}

/* Changes the conditions to use the keys that they add. */
static void pass_as_keys(Pull *pull, Rel *rel, List *conditions)
{
    ListCell *cell;

    foreach (cell, conditions) {
        Oid equality = InvalidOid;
        int side = is_all_outer(pull, lfirst(cell)) ? -1 : inner_side(pull, lfirst(cell), &equality);

        if (side >= 0) {
            ListCell *inner = list_nth_cell(lfirst_node(OpExpr, cell)->args, side);

            lfirst(inner) = rel_compute(pull->algebra, &rel->left, lfirst(inner));
            if (rel->kind == REL_GROUP)
                group_add_key(rel, lfirst(inner), equality);
            else
                pull->failed |= !window_add_partition_key(rel, lfirst(inner), equality);
        }
    }
}

/* False unless the count is a constant that LIMIT takes as it stands. */
static bool read_count(const Expr *expression, int64 *count)
{
    const Const *constant = (const Const *)expression;

    if (!expression)
        return true;
    if (!IsA(expression, Const) || constant->constisnull)
        return false;
    *count = DatumGetInt64(constant->constvalue);
    return *count >= 0;
}

/* A window over what the REL_LIMIT sorts, in that order, if any. */
static Rel *window_in_order_of(const Rel *limit)
{
    const Rel *sort = limit->left;

    if (sort->kind != REL_SORT)
        return rel_make(REL_WINDOW, limit->left, NULL);

    Rel *window = rel_make(REL_WINDOW, sort->left, NULL);
    window->keys = list_copy(sort->keys);
    window->clauses = sort->clauses;
    return window;
}

/* Makes the REL_LIMIT a filter on row numbers.  Returns the window beneath that, or NULL. */
static Rel *number_top_rows(Pull *pull, Rel *limit)
{
    Algebra *algebra = pull->algebra;
    int64 count = PG_INT64_MAX, offset = 0, last;

    if (!read_count(limit->count, &count) || !read_count(limit->offset, &offset) ||
        (pull->passed_sort && limit->left->kind != REL_SORT))
        return NULL;
    if (pg_add_s64_overflow(count, offset, &last))
        last = PG_INT64_MAX;

    Rel *window = window_in_order_of(limit);
    Expr *number = window_rank(algebra, window, F_ROW_NUMBER);
    *limit = *rel_filter(window, list_make1(rank_at_most(number, last)));
    if (offset > 0)
        limit->conditions = lappend(limit->conditions, make_notclause(rank_at_most(number, offset)));
    return window;
}

/* As array_agg does, over a subquery with ORDER BY. */
static bool needs_lost_order(const Pull *pull, const Rel *rel)
{
    return pull->passed_sort && (rel->kind == REL_GROUP ? !group_can_split(rel) : rel->kind == REL_WINDOW);
}

static List *take_correlated(const Pull *pull, List **conditions)
{
    List *taken = NIL, *kept = NIL;
    ListCell *cell;

    foreach (cell, *conditions) {
        List **list = is_correlated(pull, lfirst(cell)) ? &taken : &kept;

        *list = lappend(*list, lfirst(cell));
    }
    *conditions = kept;
    return taken;
}

static List *pull_up(Pull *pull, Rel *rel)
{
    if (!rel || !bms_overlap(tree_columns_used(rel), pull->outer_columns))
        return NIL;

    List *pulled = pull_up(pull, rel->left), *from_right = pull_up(pull, rel->right);
    bool is_inner_join = rel->kind == REL_JOIN && rel->join_type == JOIN_INNER;

    if (is_inner_join || (rel->kind == REL_FILTER && !rel->is_barrier))
        return list_concat(list_concat(pulled, from_right), take_correlated(pull, &rel->conditions));

    pull->failed |= from_right != NIL || is_correlated(pull, rel_expressions(rel));
    pull->failed |= needs_lost_order(pull, rel);
    pull->passed_sort |= rel->kind == REL_SORT;

    Rel *keyed = rel->kind == REL_LIMIT ? number_top_rows(pull, rel) : rel;
    /* The work is then done for every key, also for those that no outer row asks for and that may fail. */
    if (keyed && (keyed->kind == REL_WINDOW || (keyed->kind == REL_GROUP && !gives_one_row(keyed))) &&
        can_pass_as_keys(pull, pulled) && !tree_may_raise(keyed))
        pass_as_keys(pull, keyed, pulled);
    else if (rel->kind == REL_JOIN)
        pull->failed |= rel->join_type == JOIN_FULL;
    else
        pull->failed |= rel->kind != REL_COMPUTE && rel->kind != REL_NUMBER && rel->kind != REL_SORT;
    return pulled;
}

static List *pull_conditions(Translator *translator, Pull *pull, Rel *inner)
{
    List *conditions = pull_up(pull, inner);

    if (pull->failed)
        refuse(translator, "a subquery depends on the outer row in a way that is no join");
    return conditions;
}

/* Outer rows, each with a number of its own, and their matches. */
typedef struct NumberedJoin {
    Rel *rel;
    Var *number;
    Expr *matched; /* null in a padded row */
} NumberedJoin;

static NumberedJoin join_numbered(Algebra *algebra, Rel *outer, Rel *inner, JoinType type, List *conditions)
{
    Rel *numbered = rel_make(REL_NUMBER, outer, NULL);
    Var *matched = rel_compute(algebra, &inner, (Expr *)makeBoolConst(true, false));

    numbered->columns = list_make1(algebra_column(algebra, INT8OID, -1, InvalidOid));
    return (NumberedJoin){join_make(type, numbered, inner, conditions), linitial(numbered->columns),
                          (Expr *)matched};
}

static bool reads_indexed_table(const Rel *rel)
{
    return rel && ((rel->kind == REL_GET && OidIsValid(rel->table) &&
                    DatumGetBool(
                        GetSysCacheOid1(RELOID, Anum_pg_class_relhasindex, ObjectIdGetDatum(rel->table)))) ||
                   reads_indexed_table(rel->left) || reads_indexed_table(rel->right));
}

/* A top-N that no key can stand for, such as the latest rate before each sale.  An index may find that
 * quicker. */
static bool must_rank_after_join(const Translator *translator, Pull pull, const Rel *inner)
{
    int64 count = 0;

    if (inner->kind != REL_LIMIT || inner->left->kind != REL_SORT || inner->offset ||
        !read_count(inner->count, &count) || count == 0 ||
        (!translator->takes_all_inputs && reads_indexed_table(inner)))
        return false;
    pull_up(&pull, copyObjectImpl(inner));
    return pull.failed;
}

/* The expressions that the window sorts by.  Those that use outer columns are no longer computed beneath it.
 */
static List *take_sort_expressions(const Pull *pull, const Rel *window)
{
    Rel *compute = window->left;

    if (compute->kind != REL_COMPUTE)
        return window->keys;

    List *expressions = replace_columns(window->keys, compute->columns, compute->expressions);
    for (int i = list_length(compute->columns) - 1; i >= 0; i--) {
        if (is_correlated(pull, list_nth(compute->expressions, i))) {
            compute->columns = list_delete_nth_cell(compute->columns, i);
            compute->expressions = list_delete_nth_cell(compute->expressions, i);
        }
    }
    return expressions;
}

static NumberedJoin join_then_rank(Translator *translator, Pull *pull, Rel *outer, const Rel *limit,
                                   JoinType type)
{
    Rel *window = window_in_order_of(limit), *inner = window->left;
    List *keys = take_sort_expressions(pull, window), *conditions = pull_conditions(translator, pull, inner);
    NumberedJoin join = join_numbered(pull->algebra, outer, inner, type, conditions);
    int64 count = 0;
    ListCell *cell;

    if (tree_may_raise(inner->kind == REL_COMPUTE ? inner->left : inner))
        refuse(translator, "a subquery could raise an error on rows that it does not need");
    pull->passed_sort = true;
    window->regroups = join.number->varno;
    window->left = join.rel;
    window->keys = NIL;
    foreach (cell, keys)
        window->keys = lappend(
            window->keys,
            rel_compute(pull->algebra, &window->left,
                        IsA(lfirst(cell), Var) ? lfirst(cell) : build_if(join.matched, lfirst(cell), NULL)));
    window_add_partition_key(window, join.number, INT8_EQUAL_OPERATOR);
    read_count(limit->count, &count);
    join.rel =
        rel_filter(window, list_make1(rank_at_most(window_rank(pull->algebra, window, F_ROW_NUMBER), count)));
    return join;
}

void unnest_join(Translator *translator, Rel **outer, Rel *inner, JoinType type, List *conditions)
{
    Pull pull = {&translator->algebra, free_columns(inner)};

    if ((type == JOIN_INNER || type == JOIN_LEFT) && conditions == NIL &&
        must_rank_after_join(translator, pull, inner))
        *outer = join_then_rank(translator, &pull, *outer, inner, type).rel;
    else
        *outer = join_make(type, *outer, inner,
                           list_concat(pull_conditions(translator, &pull, inner), conditions));
}

/* Of no rows, a built-in aggregate gives null, or 0 if it counts. */
static bool all_built_in(List *aggregates)
{
    ListCell *cell;

    foreach (cell, aggregates)
        if (lfirst_node(Aggref, cell)->aggfnoid >= FirstGenbkiObjectId ||
            lfirst_node(Aggref, cell)->aggdirectargs)
            return false;
    return true;
}

static List *group_then_join(Pull *pull, Rel **outer, Rel *group, List *conditions, List *expressions)
{
    List *values = NIL;
    ListCell *column, *cell;

    pass_as_keys(pull, group, conditions);
    *outer = join_make(JOIN_LEFT, *outer, group, conditions);
    forboth (column, group->columns, cell, group->expressions) {
        Oid function = lfirst_node(Aggref, cell)->aggfnoid;
        bool counts = function == F_COUNT_ || function == F_COUNT_ANY || function == F_REGR_COUNT;

        values = lappend(values, counts ? build_coalesce(lfirst(column), build_int8(0)) : lfirst(column));
    }
    return replace_columns(expressions, group->columns, values);
}

static Rel *group_by_number(Rel *group, NumberedJoin join)
{
    ListCell *cell;

    group->left = join.rel;
    group->regroups = join.number->varno;
    group_add_key(group, join.number, INT8_EQUAL_OPERATOR);
    foreach (cell, group->expressions)
        aggregate_restrict(lfirst(cell), join.matched);
    return group;
}

List *unnest_aggregates(Translator *translator, Rel **outer, Rel *group, List *expressions)
{
    Pull pull = {&translator->algebra, free_columns(group)};
    bool ranks = must_rank_after_join(translator, pull, group->left);
    NumberedJoin join =
        ranks ? join_then_rank(translator, &pull, *outer, group->left, JOIN_LEFT) : (NumberedJoin){0};
    List *conditions = ranks ? NIL : pull_conditions(translator, &pull, group->left);

    if (needs_lost_order(&pull, group))
        refuse(translator, "an aggregate takes the rows of a correlated subquery in their order");
    if (!ranks && !is_correlated(&pull, rel_expressions(group)) && can_pass_as_keys(&pull, conditions) &&
        all_built_in(group->expressions))
        return group_then_join(&pull, outer, group, conditions, expressions);
    *outer = group_by_number(
        group, ranks ? join : join_numbered(pull.algebra, *outer, group->left, JOIN_LEFT, conditions));
    return expressions;
}
