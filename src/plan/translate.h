/*
 * translate.h
 *    Turns a rewritten Query into algebra, one stage at a time.
 *
 * What the engine cannot run is a refusal, not an error: translation notes the first reason and goes on
 * with stand-ins, and the caller throws the stage away.  The Query is never changed.
 */
#pragma once

#include "plan/algebra.h"

typedef struct Translator {
    Algebra algebra;
    const char *refusal;
    List *queries; /* all that were translated, whose tables still need their privileges checked */
} Translator;

/* After grouping, these expressions are these columns. */
typedef struct Grouping {
    List *expressions;
    List *columns;
    Rel *rel;
} Grouping;

typedef struct Binding {
    Rel *get;      /* for a table */
    List *outputs; /* for a subquery: an expression for each column */
} Binding;

/* One level of a query.  A copy of the struct is a snapshot between stages. */
typedef struct Scope {
    Translator *translator;
    Query *query;
    Binding *bindings; /* by range table index */
    Rel *rel;
    Grouping *groups;
    Grouping *distinct;
} Scope;

void refuse(Translator *translator, const char *format, ...) pg_attribute_printf(2, 3);

Scope scope_create(Translator *translator, Query *query);

/* FROM and WHERE.  With `left_over`, conditions that cannot be translated are listed, not refused. */
void translate_rows(Scope *scope, List **left_over);

/* GROUP BY, the aggregates and HAVING. */
void translate_groups(Scope *scope);
void translate_distinct(Scope *scope);
void translate_order(Scope *scope);
void translate_limit(Scope *scope);

/* An expression of the query, over the columns of the stages translated so far.  Constants are not folded. */
Expr *translate_expression(Scope *scope, Node *expression);

/* The same, folded and ready to be part of an operator. */
Expr *translate_operand(Scope *scope, Node *expression);
List *translate_conditions(Scope *scope, Node *condition);

/* A new REL_GET, and its column for an attribute. */
Rel *get_create(const RangeTblEntry *entry);
Var *get_column(Algebra *algebra, Rel *get, const Var *attribute);

/* The aggregate's value, over columns of the REL_GROUP, which gains what that needs. */
Expr *translate_aggregate(Scope *scope, Aggref *aggregate);

/* Whether the engine can find the equal values of a key: by its own form of them, or by PostgreSQL's hash. */
bool can_group_by(const SortGroupClause *clause, Node *key);

bool table_is_aisle(Oid table);
