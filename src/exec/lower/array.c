/*
 * array.c
 *    Subscripts, searches and sizes of arrays, and tests against each element of a constant one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "engine/term/array.h"
#include "exec/lower/host.h"
#include "exec/lower/membership.h"

#define MOST_TESTS 64

List *constant_elements(Lowering *lowering, Expr *array, int most)
{
    ConstantTest list;
    List *terms = NIL;

    if (!find_constant_list(lowering, array, &list) || list.count > most)
        return NIL;
    for (int i = 0; i < list.count; i++) {
        if (list.nulls[i])
            return NIL;
        terms = lappend(terms, lower_datum(lowering, list.value_type, list.values[i], false).term);
    }
    return terms;
}

/* InvalidOid unless the engine can read the array's elements. */
static Oid element_type_of(Expr *array, ElementForm *form)
{
    static const Oid known[] = {INT2OID, INT4OID,    INT8OID,      FLOAT4OID,      FLOAT8OID,
                                BOOLOID, DATEOID,    TIMESTAMPOID, TIMESTAMPTZOID, UUIDOID,
                                TEXTOID, VARCHAROID, NUMERICOID};
    Oid element = get_base_element_type(exprType((Node *)array));

    for (size_t i = 0; i < lengthof(known); i++) {
        if (known[i] == element) {
            ColumnType type = column_type_of(element, InvalidOid);

            *form = (ElementForm){type.length, datum_shape(&type).type, type.kind == STORED_FLOAT};
            return element;
        }
    }
    return InvalidOid;
}

Value lower_subscript(Lowering *lowering, const SubscriptingRef *reference)
{
    ElementForm form;

    if (reference->refassgnexpr || reference->reflowerindexpr ||
        list_length(reference->refupperindexpr) != 1 ||
        !OidIsValid(element_type_of(reference->refexpr, &form)))
        return NO_VALUE;

    /* A subscript is not evaluated for a null array, so it must be one that cannot fail. */
    Expr *subscript = linitial(reference->refupperindexpr);
    if (!IsA(subscript, Const) && !IsA(subscript, Var))
        return NO_VALUE;

    ColumnType type = column_type_of(reference->refrestype, InvalidOid);
    Term *index = lower_expression(lowering, subscript).term;
    Value group = lower_regex_group(lowering, reference->refexpr, index);

    if (group.term)
        return group;
    return (Value){term_array_element(lowering->job, lower_expression(lowering, reference->refexpr).term,
                                      index, form, datum_shape(&type)),
                   datum_view(&type)};
}

static bool is_plain(Oid operator_id, Oid collation, Test test)
{
    Relationship relationship = operator_relationship(operator_id, collation);

    return relationship.test == test && relationship.family == FAMILY_PLAIN;
}

/* value = ANY (array), or its opposite.  Nothing is in an empty array, not even a null. */
static Term *search_array(Lowering *lowering, const ScalarArrayOpExpr *test)
{
    Job *job = lowering->job;
    ElementForm form;

    if (!is_plain(test->opno, test->inputcollid, test->useOr ? TEST_EQUAL : TEST_NOT_EQUAL) ||
        !OidIsValid(element_type_of(lsecond(test->args), &form)))
        return NULL;

    Value value = lower_expression(lowering, linitial(test->args)),
          array = lower_expression(lowering, lsecond(test->args));
    Value shared = value.term->shape.nullable ? value_share(lowering, array) : array;
    Term *found = term_array_has(job, shared.term, value.term, form, true);

    if (value.term->shape.nullable)
        found = term_junction(
            job, TERM_AND,
            (Term *[]){found, term_compare(job, NOT_EQUAL, term_array_cardinality(job, shared.term),
                                           term_integer(job, 0))},
            2);
    return term_sharing(lowering, shared, array, test->useOr ? found : term_not(job, found));
}

/* Such as x LIKE ANY (ARRAY['a%', 'b%']). */
static Term *test_each_constant(Lowering *lowering, const ScalarArrayOpExpr *test, const ConstantTest *list)
{
    Value subject = lower_expression(lowering, linitial(test->args)), shared = value_share(lowering, subject);
    Expr *left = stand_in_for(lowering, linitial(test->args), shared);
    Term *tests[MOST_TESTS];

    if (list->count == 0 || list->count > MOST_TESTS)
        return NULL;
    for (int i = 0; i < list->count; i++) {
        Const *right =
            makeConst(list->value_type, -1, exprCollation(lsecond(test->args)), get_typlen(list->value_type),
                      list->values[i], list->nulls[i], get_typbyval(list->value_type));
        Expr *one =
            make_opclause(test->opno, BOOLOID, false, left, (Expr *)right, InvalidOid, test->inputcollid);

        set_opfuncid((OpExpr *)one);
        tests[i] = lower_expression(lowering, one).term;
        if (tests[i]->form == TERM_HOST)
            return NULL;
    }
    return term_sharing(lowering, shared, subject,
                        term_junction(lowering->job, test->useOr ? TERM_OR : TERM_AND, tests, list->count));
}

Value lower_array_test(Lowering *lowering, const ScalarArrayOpExpr *test)
{
    ConstantTest list;

    if (find_constant_list(lowering, lsecond(test->args), &list))
        return int_value(test_each_constant(lowering, test, &list));
    return int_value(search_array(lowering, test));
}

/* Whether the array has all, or any, of some constants. */
static Term *search_for_constants(Lowering *lowering, Expr *array, Expr *constants, Oid collation,
                                  TermForm and_or)
{
    ElementForm form;
    Oid element = element_type_of(array, &form);
    List *wanted = OidIsValid(element) && is_plain(lookup_type_cache(element, TYPECACHE_EQ_OPR)->eq_opr,
                                                   collation, TEST_EQUAL)
                       ? constant_elements(lowering, constants, MOST_TESTS)
                       : NIL;
    Term *tests[MOST_TESTS];

    if (wanted == NIL)
        return NULL;

    Value value = lower_expression(lowering, array), shared = value_share(lowering, value);
    for (int i = 0; i < list_length(wanted); i++)
        tests[i] = term_array_has(lowering->job, shared.term, list_nth(wanted, i), form, false);
    return term_sharing(lowering, shared, value,
                        term_junction(lowering->job, and_or, tests, list_length(wanted)));
}

Value lower_array_function(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Job *job = lowering->job;
    ElementForm form;
    Term **terms;
    Oid element;
    int searched;

    switch (function) {
    case F_CARDINALITY:
        return int_value(term_array_cardinality(job, lower_expression(lowering, linitial(args)).term));
    case F_ARRAY_LENGTH:
        terms = lower_terms(lowering, args);
        return int_value(
            term_is_constant(terms[1]) && terms[1]->integer == 1 ? term_array_length(job, terms[0]) : NULL);
    case F_ARRAYCONTAINS:
    case F_ARRAYCONTAINED:
    case F_ARRAYOVERLAP:
        searched =
            function == F_ARRAYCONTAINED || (function == F_ARRAYOVERLAP && !columns_used(linitial(args)));
        return int_value(search_for_constants(lowering, list_nth(args, searched), list_nth(args, !searched),
                                              collation, function == F_ARRAYOVERLAP ? TERM_OR : TERM_AND));
    case F_ARRAY_TO_STRING_ANYARRAY_TEXT:
        element = element_type_of(linitial(args), &form);
        if (element != TEXTOID && element != VARCHAROID)
            return NO_VALUE;
        return host_fallback(lowering, term_array_join(job, lower_terms(lowering, args)), function,
                             collation);
    default:
        return NO_VALUE;
    }
}
