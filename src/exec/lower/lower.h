/*
 * lower.h
 *    Turns algebra into the engine's steps and terms, once for each execution.
 *
 * Lowering sees the snapshot's zone maps, the parameters and the settings, so a cached plan freezes none
 * of them.  It never fails for want of a kernel: the engine calls PostgreSQL for that part.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "engine/step/step.h"
#include "engine/term/term.h"
#include "plan/algebra.h"
#include "store/column_type.h"

/* A term, and what its integers or bytes mean.  With no term, it stands for "no native form". */
typedef struct Value {
    Term *term;
    ColumnView view;
} Value;

#define NO_VALUE ((Value){0})

typedef struct BoundColumn {
    Column *column;
    ColumnView view;
    struct SharedRows *rows; /* instead, under the number of a REL_LET */
    const char *error;       /* instead of those, if making them failed */
    Term *deferred;          /* instead of the column, which a later step computes */
} BoundColumn;

typedef struct Lowered {
    const Expr *expression;
    Value value;
} Lowered;

typedef struct Lowering {
    Job *job;
    EState *estate;
    ExprContext *context; /* for everything that PostgreSQL evaluates */

    BoundColumn *columns; /* by number */
    Step **steps;         /* by Rel.id */
    Step **feeds;         /* likewise: what holds a feed's rows */
    int guards;           /* how many CASE or COALESCE branches enclose the current expression */
    uint64 host_calls;    /* how many values PostgreSQL has computed, for EXPLAIN */
    int depth;            /* of calls to lower_expression() */
    List *lowered;        /* the parts of the outermost expression so far */
    List *common;         /* the parts that share_common_parts() has computed */
    bool has_scalars;     /* constants may be a subquery's values, and so their errors must wait too */
    bool row_by_row;      /* see early_stop.h */

    const Rel *top;
    struct Outlet *outlet;         /* for its rows; may be NULL */
    struct OperatorCounts *counts; /* by Rel.id: an exchange adds what other servers did */
} Lowering;

/* operators.c */
Lowering *lowering_create(Job *job, EState *estate, ExprContext *context, int columns, int operators);
Step *lower_rel(Lowering *lowering, const Rel *rel);
void bind_column(Lowering *lowering, const Var *var, Column *column, ColumnView view);

/* scan.c: a REL_GET, or a stack of filters on one */
Step *lower_scan(Lowering *lowering, const Rel *rel);

/* inputs.c */
Step *lower_union(Lowering *lowering, const Rel *rel, Step *left);
Step *lower_expand(Lowering *lowering, const Rel *rel, Step *input);
Step *lower_number(Lowering *lowering, const Rel *rel, Step *input);
Step *lower_let(Lowering *lowering, const Rel *rel);
Step *lower_read(Lowering *lowering, const Rel *rel);

/* grouping.c */
Step *lower_group(Lowering *lowering, const Rel *rel, Step *input);

/* expression.c */
Value lower_expression(Lowering *lowering, Expr *expression);
Term **lower_terms(Lowering *lowering, List *expressions);
Term *lower_conjunction(Lowering *lowering, List *conditions);

/* Evaluates the arms of AND and OR that have no column, in order, and drops the arms that those settle. */
Expr *settle_constant_arms(Lowering *lowering, Expr *condition);
Value lower_datum(Lowering *lowering, Oid type, Datum datum, bool is_null);

/* The expression's value, if it has no column and is evaluated whatever the rows hold. */
bool constant_datum(Lowering *lowering, Expr *expression, Datum *datum, bool *is_null);

/* The value of an expression with no column, or its error. */
void required_datum(Lowering *lowering, Expr *expression, Datum *datum, bool *is_null);

/* The same, but returns an error that may be a subquery's, as attempt() does, for a row to reach it. */
const char *attempt_datum(Lowering *lowering, Expr *expression, Datum *datum, bool *is_null);

/* The same value, in a form that column_datum() takes. */
Value value_for_host(Lowering *lowering, Value value);

/* A value that a term may use more than once, and the way to make the term that does. */
Value value_share(Lowering *lowering, Value value);
Term *term_sharing(Lowering *lowering, Value shared, Value original, Term *body);

/* An expression that lowers to this value, until the outermost one is done.  The original must have a column.
 */
Expr *stand_in_for(Lowering *lowering, Expr *original, Value value);

static inline Value int_value(Term *term)
{
    return (Value){term, {STORED_INT}};
}

static inline Value float_value(Term *term)
{
    return (Value){term, {STORED_FLOAT}};
}

static inline Value bytes_value(Term *term)
{
    return (Value){term, {STORED_BYTES}};
}

/* Each of these knows some built-in functions, and returns NO_VALUE for any other. */
Value lower_arithmetic(Lowering *lowering, Oid function, List *args);
Value lower_numeric_function(Lowering *lowering, Oid function, List *args);
Value lower_datetime_function(Lowering *lowering, Oid function, List *args);
Value lower_interval_function(Lowering *lowering, Oid function, List *args);
Value lower_array_function(Lowering *lowering, Oid function, List *args, Oid collation);
Value lower_json_function(Lowering *lowering, Oid function, List *args);
Value lower_text_function(Lowering *lowering, Oid function, List *args, Oid collation);

/* array.c */
Value lower_subscript(Lowering *lowering, const SubscriptingRef *reference);
Value lower_array_test(Lowering *lowering, const ScalarArrayOpExpr *test);

/* The Terms of a constant array.  NIL if it has a null, or too many. */
List *constant_elements(Lowering *lowering, Expr *array, int most);

/* json.c: as term_json_text(), with its fallback */
Term *json_text(Lowering *lowering, Term *document, bool bare);

/* text.c: an element of regexp_match(), or NO_VALUE for any other array */
Value lower_regex_group(Lowering *lowering, Expr *array, Term *index);

/*
 * common_parts.c: has the step compute the parts that the expressions repeat.  They stand as its columns
 * until the caller, having lowered the expressions, empties lowering->common.
 */
void share_common_parts(Lowering *lowering, Step *compute, List *expressions);

/* The integer, or PostgreSQL's error where it does not fit the type. */
Term *within_integer_type(Lowering *lowering, Term *term, Oid type);

/* text.c: whether text in this collation is equal just when its bytes are */
bool equality_is_bytewise(Oid collation);
