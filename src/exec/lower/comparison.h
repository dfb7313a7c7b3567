/*
 * comparison.h
 *    Which of PostgreSQL's comparisons are comparisons of the engine's integers or bytes.
 */
#pragma once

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

/* NULL if the values have no native comparison. */
Term *lower_comparison(Lowering *lowering, Relationship relationship, Expr *left, Expr *right);
