/*
 * membership.h
 *    Restates a condition as "this value is in this set".
 */
#pragma once

#include "exec/lower/comparison.h"

typedef struct Membership {
    Term *subject;
    ValueSet *set;   /* holds every value for which the condition is true */
    bool exact;      /* and no other */
    bool two_valued; /* the condition is null for a null, and for nothing else */
} Membership;

bool find_membership(Lowering *lowering, Expr *condition, Membership *membership);

/* `subject <operator> value`, for any or for all of some constants. */
typedef struct ConstantTest {
    Expr *subject;
    Oid operator_id;
    Oid collation;
    Oid value_type;
    bool any;
    int count;
    Datum *values;
    bool *nulls;
} ConstantTest;

bool find_constant_test(Lowering *lowering, Expr *condition, ConstantTest *test);

/* Sets only the type and the values, from a constant array that is not null. */
bool find_constant_list(Lowering *lowering, Expr *array, ConstantTest *test);

/* Where a constant falls among a subject's integers: the first that is not less, and the first above it. */
typedef struct Position {
    Wide not_less;
    Wide greater;
    int64 slack; /* either may be off by this much */
} Position;

/* monotone.c: a subject that never falls as one integer column rises */
typedef struct Monotone Monotone;

/* NULL if the test's subject is not known to be so. */
Monotone *monotone_create(Lowering *lowering, const ConstantTest *test);
Term *monotone_column(const Monotone *self);
Position monotone_position(Monotone *self, Datum value);

/* The column's values for which the subject cannot safely be tried; NULL if it holds none. */
ValueSet *monotone_untried(const Monotone *self);
