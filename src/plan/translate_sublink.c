/*
 * translate_sublink.c
 *    Subqueries in expressions.
 *
 * EXISTS and IN that stand alone in WHERE are semi-joins and anti-joins.  Every other kind is restated as
 * aggregates over the subquery's rows.  With no outer column, those are computed once, before the rest of
 * the query, and used as constants; otherwise they are joined to the outer rows.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "plan/build.h"
#include "plan/deferral.h"
#include "plan/unnest.h"

/* NOT IN reads its subquery three times, so the work triples with each level of nesting. */
#define MOST_NESTED_NULL_TESTS 3

/* A subquery's rows, and what they must also meet, which may use outer columns. */
typedef struct Rows {
    Rel *rel;
    List *conditions;
} Rows;

static Node *fill_in_outputs(Node *node, List *outputs)
{
    if (node && IsA(node, Param) && ((Param *)node)->paramkind == PARAM_SUBLINK)
        return copyObject(list_nth(outputs, ((Param *)node)->paramid - 1));
    return expression_tree_mutator(node, fill_in_outputs, outputs);
}

static Node *stand_in_for(Scope *scope, const SubLink *link, const char *what)
{
    if (what)
        refuse(scope->translator, "the query uses %s", what);
    return (Node *)makeNullConst(exprType((Node *)link), exprTypmod((Node *)link),
                                 exprCollation((Node *)link));
}

/* Whether a row exists does not depend on its order, on its duplicates, or on a limit above zero. */
static Select translate_for_existence(Scope *scope, Query *query)
{
    Query *simpler = memcpy(palloc(sizeof(Query)), query, sizeof(Query));
    const Const *count = (Const *)eval_const_expressions(NULL, query->limitCount);

    if (!query->limitOffset && !query->hasTargetSRFs &&
        (!count || (IsA(count, Const) && (count->constisnull || DatumGetInt64(count->constvalue) > 0)))) {
        simpler->limitCount = NULL;
        simpler->limitOption = LIMIT_OPTION_COUNT;
        simpler->sortClause = simpler->distinctClause = NIL;
        simpler->hasDistinctOn = false;
    }
    return translate_select(scope, simpler, false);
}

/*
 * The rows that make EXISTS true, or ANY true, or ALL false.  Sets the test that decides the latter two.
 * Where nulls count, this is called several times, and a LIMIT must choose the same rows for each.
 */
static Rows deciding_rows(Scope *scope, const SubLink *link, bool nulls_count, Expr **test)
{
    Query *query = castNode(Query, link->subselect);
    Node *untied = link->testexpr ? translate_row_expression(scope, link->testexpr) : NULL;
    Select select = !untied ? translate_for_existence(scope, query)
                    : nulls_count && (query->limitCount || query->limitOffset)
                        ? translate_select_once(scope, query)
                        : translate_select(scope, query, false);

    if (!untied || scope->translator->refusal)
        return (Rows){select.rel};
    *test = (Expr *)fill_in_outputs(untied, select.outputs);
    if (!free_columns(select.rel) && (may_raise(*test) || tree_may_raise(select.rel)))
        select.rel = rel_fence(select.rel);
    return (Rows){select.rel,
                  fold_conditions(scope, link->subLinkType == ALL_SUBLINK ? make_notclause(*test) : *test)};
}

static Node *as_scalars(Node *node, Bitmapset *columns)
{
    if (node && IsA(node, Var) && bms_is_member(((Var *)node)->varno, columns))
        return (Node *)scalar_for((Var *)node);
    return expression_tree_mutator(node, as_scalars, columns);
}

/* The value of an expression over a group with no keys.  With `reads_all`, PostgreSQL would not stop early.
 */
static Expr *over_one_row(Scope *scope, Rel *group, Expr *value, bool reads_all)
{
    Translator *translator = scope->translator;
    bool is_correlated = free_columns(group) != NULL;
    List *values = list_make1(value);

    /* PostgreSQL would evaluate it only for the outer rows that reach it, and on their matches alone. */
    if (!is_correlated ? scope->guards > 0 && !may_run_unasked(group)
        : reads_all    ? !defer_group_errors(&translator->algebra, group, &values)
                       : tree_may_raise(group))
        refuse(translator, "a subquery could raise an error on rows that it does not need");
    if (is_correlated)
        return linitial(
            unnest_aggregates(translator, scope->rows ? scope->rows : &scope->rel, group, values));

    Rel *definition = rel_make(REL_LET, NULL, group);
    definition->keys = list_concat_copy(group->keys, group->columns);
    translator->algebra.definitions = lappend(translator->algebra.definitions, definition);
    return (Expr *)as_scalars((Node *)value, columns_used(definition->keys));
}

static Expr *count_of(Scope *scope, Rel *group)
{
    return (Expr *)group_aggregate(&scope->translator->algebra, group, build_aggregate(F_COUNT_, NULL));
}

static Expr *exceeds(Expr *count, int64 number)
{
    return build_comparison(Int8LessOperator, build_int8(number), count);
}

static Expr *any_exist(Scope *scope, Rows rows)
{
    if (scope->translator->refusal)
        return (Expr *)makeBoolConst(false, false);

    Rel *rel = rel_filter(rows.rel, rows.conditions);
    Rel *group = rel_make(REL_GROUP, free_columns(rel) ? rel : limit_make(rel, 1), NULL);

    return over_one_row(scope, group, exceeds(count_of(scope, group), 0), false);
}

/* A comparison that is null just when one of its two arguments is. */
static bool is_plain_comparison(const Expr *test)
{
    return is_hashable_equality(test) ||
           (IsA(test, OpExpr) && ((const OpExpr *)test)->opno < FirstGenbkiObjectId &&
            list_length(((const OpExpr *)test)->args) == 2);
}

/* Whether one side of a comparison of rows has a null.  NULL unless it is made of plain comparisons. */
static Expr *side_has_null(Expr *test, int side)
{
    List *tests = NIL;
    ListCell *cell;

    if (!is_andclause(test) && !is_orclause(test))
        return NULL;
    foreach (cell, ((BoolExpr *)test)->args) {
        if (!is_plain_comparison(lfirst(cell)))
            return NULL;
        tests = lappend(tests, build_null_test(list_nth(lfirst_node(OpExpr, cell)->args, side), IS_NULL));
    }
    return make_orclause(tests);
}

/* As in PostgreSQL, only a row with a null, on either side, is compared with every row of the other. */
static Expr *any_row_test_is_null(Scope *scope, const SubLink *link, Rows rows, Expr *test)
{
    List *inner_has_null = list_make2(side_has_null(test, 1), build_null_test(test, IS_NULL));
    Expr *by_inner =
        any_exist(scope, (Rows){rows.rel, fold_conditions(scope, make_andclause(inner_has_null))});

    rows = deciding_rows(scope, link, true, &test);
    if (scope->translator->refusal)
        return by_inner;

    /* An equality with a column is a key of the join, which outer rows without a null then miss. */
    Var *truth = rel_compute(&scope->translator->algebra, &rows.rel, (Expr *)makeBoolConst(true, false));
    Expr *outer_has_null =
        build_comparison(BooleanEqualOperator, fold_expression(scope, side_has_null(test, 0)), (Expr *)truth);
    List *conditions = lcons(outer_has_null, fold_conditions(scope, build_null_test(test, IS_NULL)));

    return make_orclause(list_make2(by_inner, any_exist(scope, (Rows){rows.rel, conditions})));
}

/* Whether the test is null for some row of the subquery.  Asked of each argument apart, it needs no loop. */
static Expr *build_any_test_is_null(Scope *scope, const SubLink *link)
{
    Expr *test = NULL;
    Rows rows = deciding_rows(scope, link, true, &test);

    if (scope->translator->refusal || !test)
        return (Expr *)makeBoolConst(false, false);
    if (side_has_null(test, 0) && !free_columns(rows.rel))
        return any_row_test_is_null(scope, link, rows, test);
    if (!is_plain_comparison(test))
        return any_exist(scope, (Rows){rows.rel, fold_conditions(scope, build_null_test(test, IS_NULL))});

    Expr *outer_is_null = build_null_test(linitial(((OpExpr *)test)->args), IS_NULL);
    Expr *inner_has_null = any_exist(
        scope,
        (Rows){rows.rel, fold_conditions(scope, build_null_test(lsecond(((OpExpr *)test)->args), IS_NULL))});
    Expr *has_rows = any_exist(scope, (Rows){deciding_rows(scope, link, true, &test).rel});

    return make_orclause(list_make2(inner_has_null, make_andclause(list_make2(has_rows, outer_is_null))));
}

static Expr *any_test_is_null(Scope *scope, const SubLink *link)
{
    if (++scope->translator->null_tests > MOST_NESTED_NULL_TESTS)
        refuse(scope->translator, "the query nests NOT IN more than %d deep", MOST_NESTED_NULL_TESTS);

    Expr *is_null = build_any_test_is_null(scope, link);
    scope->translator->null_tests--;
    return is_null;
}

static Expr *quantified_value(Scope *scope, const SubLink *link, bool null_is_false)
{
    bool is_all = link->subLinkType == ALL_SUBLINK;
    Expr *test = NULL;
    Expr *decided = any_exist(scope, deciding_rows(scope, link, is_all || !null_is_false, &test));

    if (link->subLinkType == EXISTS_SUBLINK || (null_is_false && !is_all))
        return decided;
    return build_if(decided, (Expr *)makeBoolConst(!is_all, false),
                    build_if(any_test_is_null(scope, link), (Expr *)makeBoolConst(false, true),
                             (Expr *)makeBoolConst(is_all, false)));
}

static Expr *single_row_check(Expr *count)
{
    Oid function = aisle_function("is_single_row", INT8OID);

    return build_if(exceeds(count, 1), build_call(function, list_make1(count)), exceeds(count, 0));
}

/* Of a subquery with one row, any row's value of each column is that row's. */
static Expr *scalar_value(Scope *scope, const SubLink *link)
{
    Node *comparison = link->testexpr ? translate_row_expression(scope, link->testexpr) : NULL;
    Select select = translate_select(scope, castNode(Query, link->subselect), false);
    ListCell *cell;

    if (scope->translator->refusal)
        return (Expr *)stand_in_for(scope, link, NULL);

    Expr *value = comparison ? (Expr *)fill_in_outputs(comparison, select.outputs) : linitial(select.outputs);
    if (gives_one_row(select.rel))
        return over_one_row(scope, select.rel, value, true);

    Rel *group = rel_make(REL_GROUP, select.rel, NULL);
    const Bitmapset *inner = columns_used(rel_defined_columns(select.rel));

    foreach (cell, pull_var_clause((Node *)select.outputs, 0))
        if (bms_is_member(lfirst_node(Var, cell)->varno, inner))
            group->keys = list_append_unique(group->keys, lfirst(cell));
    return over_one_row(scope, group, build_if(single_row_check(count_of(scope, group)), value, NULL), true);
}

static Expr *sublink_value(Scope *scope, const SubLink *link)
{
    switch (link->subLinkType) {
    case EXPR_SUBLINK:
    case ROWCOMPARE_SUBLINK:
        return scalar_value(scope, link);
    case EXISTS_SUBLINK:
    case ANY_SUBLINK:
    case ALL_SUBLINK:
        return quantified_value(scope, link, list_member_ptr(scope->positive_links, link));
    default:
        return (Expr *)stand_in_for(scope, link, "a subquery that gives an array");
    }
}

Expr *known_sublink(const Scope *scope, const SubLink *link)
{
    for (int i = 0; !scope->rows && i < list_length(scope->known_links); i += 2)
        if (equal(list_nth(scope->known_links, i), link))
            return copyObject(list_nth(scope->known_links, i + 1));
    return NULL;
}

Node *translate_sublink(Scope *scope, const SubLink *link)
{
    Expr *value = known_sublink(scope, link);

    if (value)
        return (Node *)value;
    if ((scope->is_closed && !scope->rows) || scope->translator->refusal)
        return stand_in_for(scope, link, "a subquery in a place where it cannot be joined");

    value = sublink_value(scope, link);
    if (scope->translator->refusal)
        return stand_in_for(scope, link, NULL);
    if (!scope->rows && !list_member_ptr(scope->positive_links, link))
        scope->known_links = lappend(lappend(list_copy(scope->known_links), (void *)link), value);
    return (Node *)copyObject(value);
}

/* The subqueries for which, in this condition, null and false come to the same. */
static List *positive_links_in(Node *condition)
{
    List *links = NIL;
    ListCell *cell;

    if (IsA(condition, SubLink))
        return list_make1(condition);
    if (is_andclause(condition) || is_orclause(condition))
        foreach (cell, ((BoolExpr *)condition)->args)
            links = list_concat(links, positive_links_in(lfirst(cell)));
    return links;
}

/* Makes the join, and returns what more a row must meet. */
static List *join_to_subquery(Scope *scope, const SubLink *link, bool negated)
{
    bool keeps_matches = (link->subLinkType == ALL_SUBLINK) == negated;
    Expr *test = NULL;
    Rows rows = deciding_rows(scope, link, !keeps_matches, &test);

    if (scope->translator->refusal)
        return NIL;
    if (!test && !free_columns(rows.rel)) {
        Expr *exists = any_exist(scope, rows);

        return list_make1(negated ? make_notclause(exists) : exists);
    }
    if (test && free_columns(rows.rel) && tree_may_raise(rows.rel))
        refuse(scope->translator, "a subquery could raise an error on rows that it does not need");
    unnest_join(scope->translator, &scope->rel, rows.rel, keeps_matches ? JOIN_SEMI : JOIN_ANTI,
                rows.conditions);
    return keeps_matches || !test ? NIL
                                  : fold_conditions(scope, make_notclause(any_test_is_null(scope, link)));
}

void translate_subquery_condition(Scope *scope, Node *condition)
{
    bool negated = is_notclause(condition);
    const SubLink *link = (SubLink *)(negated ? (Node *)get_notclausearg(condition) : condition);
    List *conditions;

    if (IsA(link, SubLink) && !scope->groups &&
        (link->subLinkType == EXISTS_SUBLINK || link->subLinkType == ANY_SUBLINK ||
         link->subLinkType == ALL_SUBLINK)) {
        conditions = join_to_subquery(scope, link, negated);
    } else {
        scope->positive_links = positive_links_in(condition);
        conditions = translate_conditions(scope, condition);
        scope->positive_links = NIL;
    }
    scope->rel = rel_filter(scope->rel, conditions);
}
