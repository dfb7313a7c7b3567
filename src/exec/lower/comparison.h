/*
 * comparison.h
 *    Which of PostgreSQL's comparisons are comparisons of the engine's integers or bytes.
 */
#pragma once

#include "engine/step/order.h"
#include "exec/lower/lower.h"

typedef enum Test {
    TEST_NONE,
    TEST_LESS,
    TEST_LESS_OR_EQUAL,
    TEST_EQUAL,
    TEST_GREATER_OR_EQUAL,
    TEST_GREATER,
    TEST_NOT_EQUAL
} Test;

/* What must be done to values before their integers or bytes compare rightly. */
typedef enum Family {
    FAMILY_NONE, /* nothing will do */
    FAMILY_PLAIN,
    FAMILY_FLOAT,
    FAMILY_NUMERIC,
    FAMILY_PADDED, /* char(n) */
} Family;

typedef struct Relationship {
    Test test; /* TEST_NONE unless the operator is a built-in comparison */
    Family family;
} Relationship;

Relationship operator_relationship(Oid operator_id, Oid collation);

/* A term that compares as the value does with others of its view.  NULL if there is none. */
Term *comparable_term(Lowering *lowering, Family family, Value value);

/* The same for two values, whatever their views. */
bool comparable_terms(Lowering *lowering, Family family, Value left, Value right, Term **terms);

/* Applies a test in the operator's order, which must be an inequality if the test is.  NULL without a kernel.
 */
Term *compare_values(Lowering *lowering, Oid operator_id, Oid collation, Test test, Value left, Value right);

/* For text, intervals or jsonb, which have no family: a term that compares as it does, its ascending order,
 * and the aggregate of its first value.  Each may be NULL. */
Term *collated_term(Lowering *lowering, Oid operator_id, Oid collation, Value value);
const HostOrder *collated_comparer(Oid operator_id, Oid collation);
const Fold *collated_extreme(Oid operator_id, Oid collation);

/* relation.c */
Value lower_null_if(Lowering *lowering, const NullIfExpr *choice);
Value lower_distinct(Lowering *lowering, const DistinctExpr *test);
Value lower_extreme(Lowering *lowering, const MinMaxExpr *choice);
Value lower_row_comparison(Lowering *lowering, const RowCompareExpr *rows);
