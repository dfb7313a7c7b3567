/*
 * relation.c
 *    Expressions that are made of comparisons: NULLIF, GREATEST, LEAST, IS DISTINCT FROM and rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "exec/lower/comparison.h"
#include "exec/lower/numeric.h"

/* Two values, each evaluated once however often it is used. */
typedef struct Pair {
    Value left, right;
    Value originals[2];
} Pair;

static Pair pair_of(Lowering *lowering, Value left, Value right)
{
    return (Pair){value_share(lowering, left), value_share(lowering, right), {left, right}};
}

static Pair lower_pair(Lowering *lowering, Expr *left, Expr *right)
{
    Value first = lower_expression(lowering, left);

    return pair_of(lowering, first, lower_expression(lowering, right));
}

static Term *over_pair(Lowering *lowering, const Pair *pair, Term *body)
{
    return term_sharing(lowering, pair->left, pair->originals[0],
                        term_sharing(lowering, pair->right, pair->originals[1], body));
}

static Term *test_pair(Lowering *lowering, const Pair *pair, Oid operator_id, Oid collation, Test test)
{
    return compare_values(lowering, operator_id, collation, test, pair->left, pair->right);
}

static bool is_equality(const OpExpr *operation)
{
    return operator_relationship(operation->opno, operation->inputcollid).test == TEST_EQUAL;
}

Value lower_null_if(Lowering *lowering, const NullIfExpr *choice)
{
    Job *job = lowering->job;
    Pair pair = lower_pair(lowering, linitial(choice->args), lsecond(choice->args));
    Term *equal = is_equality(choice)
                      ? test_pair(lowering, &pair, choice->opno, choice->inputcollid, TEST_EQUAL)
                      : NULL;

    if (!equal)
        return NO_VALUE;
    return (Value){over_pair(lowering, &pair,
                             term_if(job, equal, term_null(job, pair.left.term->shape.type), pair.left.term)),
                   pair.left.view};
}

Value lower_distinct(Lowering *lowering, const DistinctExpr *test)
{
    Job *job = lowering->job;
    Pair pair = lower_pair(lowering, linitial(test->args), lsecond(test->args));
    Term *differ =
        is_equality(test) ? test_pair(lowering, &pair, test->opno, test->inputcollid, TEST_NOT_EQUAL) : NULL;
    Term *one_is_null =
        term_compare(job, NOT_EQUAL, term_is_null(job, pair.left.term), term_is_null(job, pair.right.term));

    return int_value(
        differ ? over_pair(lowering, &pair, term_coalesce(job, (Term *[]){differ, one_is_null}, 2)) : NULL);
}

Value lower_extreme(Lowering *lowering, const MinMaxExpr *choice)
{
    Job *job = lowering->job;
    Oid less = lookup_type_cache(choice->minmaxtype, TYPECACHE_LT_OPR)->lt_opr;
    int count = list_length(choice->args);
    Value *values = palloc(sizeof(Value) * count);

    if (!OidIsValid(less))
        return NO_VALUE;
    for (int i = 0; i < count; i++)
        values[i] = lower_expression(lowering, list_nth(choice->args, i));
    if (column_type_of(choice->minmaxtype, InvalidOid).kind == STORED_DECIMAL)
        unify_numerics(lowering, values, count);

    /* By rounds, to keep the term shallow.  Of equal values the earlier wins. */
    for (int gap = 1; gap < count; gap *= 2) {
        for (int i = 0; i + gap < count; i += 2 * gap) {
            Pair pair = pair_of(lowering, values[i], values[i + gap]);
            Term *later_wins = test_pair(lowering, &pair, less, choice->inputcollid,
                                         choice->op == IS_GREATEST ? TEST_LESS : TEST_GREATER);

            if (!later_wins)
                return NO_VALUE;
            values[i].term =
                over_pair(lowering, &pair,
                          term_if(job, later_wins, pair.right.term,
                                  term_coalesce(job, (Term *[]){pair.left.term, pair.right.term}, 2)));
        }
    }
    return values[0];
}

/* The first pair that is not equal decides, and those after it are not evaluated. */
static Term *compare_fields(Lowering *lowering, const RowCompareExpr *rows, int field)
{
    Oid operator_id = list_nth_oid(rows->opnos, field), collation = list_nth_oid(rows->inputcollids, field);
    Pair pair = lower_pair(lowering, list_nth(rows->largs, field), list_nth(rows->rargs, field));
    Term *result = test_pair(lowering, &pair, operator_id, collation,
                             operator_relationship(operator_id, collation).test);

    if (result && field + 1 < list_length(rows->opnos)) {
        lowering->guards++;
        Term *rest = compare_fields(lowering, rows, field + 1);
        lowering->guards--;
        result = rest ? term_if(lowering->job, test_pair(lowering, &pair, operator_id, collation, TEST_EQUAL),
                                rest, result)
                      : NULL;
    }
    return over_pair(lowering, &pair, result);
}

Value lower_row_comparison(Lowering *lowering, const RowCompareExpr *rows)
{
    return int_value(list_length(rows->opnos) <= FUNC_MAX_ARGS ? compare_fields(lowering, rows, 0) : NULL);
}
