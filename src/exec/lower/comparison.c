/*
 * comparison.c
 *    The allow-list of comparison operators.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "engine/term/json.h"
#include "engine/term/time.h"
#include "exec/lower/collation.h"
#include "exec/lower/comparison.h"
#include "exec/lower/datetime.h"
#include "exec/lower/numeric.h"

static Test test_named(const char *name)
{
    static const char *const names[] = {
        [TEST_LESS] = "<",    [TEST_LESS_OR_EQUAL] = "<=", [TEST_EQUAL] = "=", [TEST_GREATER_OR_EQUAL] = ">=",
        [TEST_GREATER] = ">", [TEST_NOT_EQUAL] = "<>"};

    for (Test test = TEST_LESS; test <= TEST_NOT_EQUAL; test++)
        if (strcmp(name, names[test]) == 0)
            return test;
    return TEST_NONE;
}

/* The widest type whose values include this one's, in the engine's form. */
static Oid widened(Oid type)
{
    return type == INT2OID || type == INT4OID ? INT8OID : type == FLOAT4OID ? FLOAT8OID : type;
}

static Family family_of(Oid type, Oid collation, bool needs_order)
{
    switch (type) {
    case FLOAT8OID:
        return FAMILY_FLOAT;
    case NUMERICOID:
        return FAMILY_NUMERIC;
    case ANYENUMOID:
    case INETOID:
        return needs_order ? FAMILY_NONE : FAMILY_PLAIN;
    case TEXTOID:
    case BPCHAROID:
        if (needs_order ? !collation_is_bytewise(collation) : !equality_is_bytewise(collation))
            return FAMILY_NONE;
        return type == TEXTOID ? FAMILY_PLAIN : FAMILY_PADDED;
    default:
        return column_type_of(type, collation).natively_ordered ? FAMILY_PLAIN : FAMILY_NONE;
    }
}

Relationship operator_relationship(Oid operator_id, Oid collation)
{
    Test test = operator_id < FirstGenbkiObjectId ? test_named(get_opname(operator_id)) : TEST_NONE;
    Oid left, right;

    if (test == TEST_NONE)
        return (Relationship){TEST_NONE, FAMILY_NONE};
    op_input_types(operator_id, &left, &right);
    if (widened(left) != widened(right))
        return (Relationship){test, FAMILY_NONE};
    return (Relationship){test,
                          family_of(widened(left), collation, test != TEST_EQUAL && test != TEST_NOT_EQUAL)};
}

Term *comparable_term(Lowering *lowering, Family family, Value value)
{
    switch (family) {
    case FAMILY_PLAIN:
        return value.term;
    case FAMILY_FLOAT:
        return term_float_canonical(lowering->job, value.term);
    case FAMILY_NUMERIC:
        return value.view.kind == STORED_BYTES ? term_numeric_key(lowering->job, value.term)
                                               : decimal_digits(lowering, value, value.view.scale);
    case FAMILY_PADDED:
        return term_trim_trailing_spaces(lowering->job, value.term);
    default:
        return NULL;
    }
}

bool comparable_terms(Lowering *lowering, Family family, Value left, Value right, Term **terms)
{
    int scale = Max(left.view.scale, right.view.scale);

    terms[0] = family == FAMILY_NUMERIC ? decimal_digits(lowering, left, scale)
                                        : comparable_term(lowering, family, left);
    terms[1] = family == FAMILY_NUMERIC ? decimal_digits(lowering, right, scale)
                                        : comparable_term(lowering, family, right);
    if (family == FAMILY_NUMERIC && !(terms[0] && terms[1])) {
        terms[0] = comparable_term(lowering, family, value_for_host(lowering, left));
        terms[1] = comparable_term(lowering, family, value_for_host(lowering, right));
    }
    return terms[0] && terms[1];
}

/* Whether the operator is a built-in comparison of two values of this type. */
static bool compares(Oid operator_id, Oid type)
{
    Oid left, right;

    op_input_types(operator_id, &left, &right);
    return left == type && right == type && operator_relationship(operator_id, InvalidOid).test != TEST_NONE;
}

/* For intervals, and for the equality of jsonb.  Else NULL. */
static Term *special_key(Job *job, Oid operator_id, Term *value)
{
    if (compares(operator_id, INTERVALOID))
        return term_interval_span(job, value);

    Test test =
        compares(operator_id, JSONBOID) ? operator_relationship(operator_id, InvalidOid).test : TEST_NONE;
    return test == TEST_EQUAL || test == TEST_NOT_EQUAL ? term_json_key(job, value) : NULL;
}

/* For types that have no family, or that differ. */
static bool special_terms(Lowering *lowering, Oid operator_id, Oid collation, Term **terms)
{
    Job *job = lowering->job;
    Oid types[2];

    op_input_types(operator_id, &types[0], &types[1]);
    if (types[0] != types[1])
        return unify_times(lowering, types, terms);
    if (types[0] == INTERVALOID || types[0] == JSONBOID) {
        terms[0] = special_key(job, operator_id, terms[0]);
        terms[1] = special_key(job, operator_id, terms[1]);
        return terms[0] != NULL;
    }

    const TextOrder *order = text_order_of(types[0], collation);
    if (order) {
        terms[0] = text_order_compare(job, order, terms[0], terms[1]);
        terms[1] = term_integer(job, 0);
    }
    return order != NULL;
}

Term *compare_values(Lowering *lowering, Oid operator_id, Oid collation, Test test, Value left, Value right)
{
    static const Comparison comparisons[] = {[TEST_LESS] = LESS,    [TEST_LESS_OR_EQUAL] = LESS_OR_EQUAL,
                                             [TEST_EQUAL] = EQUAL,  [TEST_GREATER_OR_EQUAL] = LESS_OR_EQUAL,
                                             [TEST_GREATER] = LESS, [TEST_NOT_EQUAL] = NOT_EQUAL};
    Relationship relationship = operator_relationship(operator_id, collation);
    bool swapped = test == TEST_GREATER || test == TEST_GREATER_OR_EQUAL;
    Term *terms[2] = {left.term, right.term};

    if (relationship.family == FAMILY_NUMERIC &&
        (left.view.kind == STORED_BYTES || right.view.kind == STORED_BYTES))
        return term_numeric_compare(lowering->job, comparisons[test],
                                    value_for_host(lowering, swapped ? right : left).term,
                                    value_for_host(lowering, swapped ? left : right).term);
    if (relationship.test == TEST_NONE ||
        !(relationship.family == FAMILY_NONE
              ? special_terms(lowering, operator_id, collation, terms)
              : comparable_terms(lowering, relationship.family, left, right, terms)))
        return NULL;
    return term_compare(lowering->job, comparisons[test], terms[swapped], terms[!swapped]);
}

static const TextOrder *text_order_by(Oid operator_id, Oid collation)
{
    Oid left, right;

    op_input_types(operator_id, &left, &right);
    return operator_relationship(operator_id, collation).test != TEST_NONE ? text_order_of(left, collation)
                                                                           : NULL;
}

Term *collated_term(Lowering *lowering, Oid operator_id, Oid collation, Value value)
{
    const TextOrder *order = text_order_by(operator_id, collation);

    if (order && operator_relationship(operator_id, collation).test == TEST_EQUAL)
        return text_equality_key(lowering->job, order, value.term);
    return order ? text_order_key(lowering->job, order, value.term)
                 : special_key(lowering->job, operator_id, value.term);
}

const HostOrder *collated_comparer(Oid operator_id, Oid collation)
{
    const TextOrder *order = text_order_by(operator_id, collation);

    return order ? text_order_comparer(order) : NULL;
}

const Fold *collated_extreme(Oid operator_id, Oid collation)
{
    const TextOrder *order = text_order_by(operator_id, collation);

    bool greatest = operator_relationship(operator_id, collation).test == TEST_GREATER;

    if (compares(operator_id, INTERVALOID))
        return greatest ? &longest_interval_fold : &shortest_interval_fold;
    return order ? text_order_extreme(order, greatest) : NULL;
}
