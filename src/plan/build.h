/*
 * build.h
 *    Makes the few expressions, clauses and operators that rewrites need.
 */
#pragma once

#include "plan/algebra.h"

#define INT8_EQUAL_OPERATOR 410
#define INT8_LESS_OR_EQUAL_OPERATOR 414

Expr *build_int4(int32 value);
Expr *build_int8(int64 value);
Expr *build_call(Oid function, List *args);

/* A comparison by a built-in operator that needs no collation. */
Expr *build_comparison(Oid operator_id, Expr *left, Expr *right);
Expr *build_null_test(Expr *arg, NullTestType test);
Expr *build_coalesce(Expr *first, Expr *second);

/* `otherwise` may be NULL. */
Expr *build_if(Expr *condition, Expr *then, Expr *otherwise);

/* `arg` is NULL for count(*). */
Aggref *build_aggregate(Oid function, Expr *arg);

Rel *join_make(JoinType type, Rel *left, Rel *right, List *on);
Rel *limit_make(Rel *rel, int64 rows);

/* Makes the aggregate pass over rows where the condition is not true, before it tries its own filter. */
void aggregate_restrict(Aggref *aggregate, Expr *condition);

/* The group's column for the aggregate, which is added unless it is there. */
Var *group_aggregate(Algebra *algebra, Rel *group, Aggref *aggregate);

/* Adds a key that is compared by this operator, before any keys that depend on the others. */
void group_add_key(Rel *group, Var *key, Oid equality);

/* Whether the expression may raise an error on some values, apart from overflowing a sum or product. */
bool may_raise(void *expression);
