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
    List *queries;         /* all that were translated, whose tables still need their privileges checked */
    List *member_tables;   /* Oids of the partitions and children that are read */
    List *shared_queries;  /* translated once for all their readers */
    int null_tests;        /* of NOT IN, around what is being translated */
    bool takes_all_inputs; /* even those that PostgreSQL might read quicker */
} Translator;

/* After grouping, these expressions are these columns. */
typedef struct Grouping {
    List *expressions;
    List *columns;
    Rel *rel;
    List *sets; /* as expand_grouping_sets() gives them */
    Var *set_number;
    List *known_aggregates; /* each that has a subquery, then its translation */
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
    Grouping *windows;   /* each WindowFunc, and its value */
    struct Scope *outer; /* NULL if PostgreSQL runs the levels above */

    /* For subqueries in expressions. */
    Rel **rows;           /* inside an aggregate, the rows to join them to; else NULL for `rel` */
    bool is_closed;       /* no more can be joined */
    int guards;           /* enclosing CASE, COALESCE, AND and OR */
    List *known_links;    /* each SubLink, then its value */
    List *positive_links; /* where null counts as false */
} Scope;

void refuse(Translator *translator, const char *format, ...) pg_attribute_printf(2, 3);

Scope scope_create(Translator *translator, Query *query);
Scope *scope_above(Scope *scope, Index levels);

/* A whole subquery, and an expression for each of its columns.  Constants are not folded. */
typedef struct Select {
    Rel *rel;
    List *outputs;
} Select;

/* With `nullable`, the outputs are null where an outer join pads the rows. */
Select translate_select(Scope *outer, Query *query, bool nullable);

/* The arms of an AND, and of those in it. */
List *conjuncts_of(Node *condition);

/* Filters the scope's rows.  With `left_over`, conditions that cannot be translated are listed there. */
void translate_filter(Scope *scope, Node *condition, List **left_over);

/* FROM and WHERE.  With `left_over`, conditions that cannot be translated are listed, not refused. */
void translate_rows(Scope *scope, List **left_over);

/* GROUP BY, the aggregates and HAVING. */
void translate_groups(Scope *scope);
/* Window functions, then DISTINCT. */
void translate_distinct(Scope *scope);
void translate_order(Scope *scope);
void translate_limit(Scope *scope);

/* An expression of the query, over the columns of the stages translated so far.  Constants are not folded. */
Expr *translate_expression(Scope *scope, Node *expression);

/* The same, folded and ready to be part of an operator. */
Expr *translate_operand(Scope *scope, Node *expression);
List *translate_conditions(Scope *scope, Node *condition);

Expr *fold_expression(Scope *scope, Expr *expression);
List *fold_conditions(Scope *scope, Expr *condition);

/* A part of the expression being translated: over groups, unless that is an aggregate's argument. */
Node *translate_row_expression(Scope *scope, Node *expression);

/* translate_from.c */
Rel *translate_from(Scope *scope);
Rel *translate_table(Scope *scope, int index, const RangeTblEntry *entry);

/* For a subquery with no outer column, whose rows are kept for all who call this. */
Select translate_select_once(Scope *outer, Query *query);

/* translate_sets.c */
void translate_set_operations(Scope *scope);
void add_grouping_sets(Scope *scope, Grouping *grouping);
Expr *translate_grouping_function(const Grouping *grouping, const GroupingFunc *function);

/* translate_sublink.c */
Node *translate_sublink(Scope *scope, const SubLink *link);
Expr *known_sublink(const Scope *scope, const SubLink *link);
void translate_subquery_condition(Scope *scope, Node *condition);

/* A new REL_GET, and its column for an attribute. */
Rel *get_create(const RangeTblEntry *entry);
Var *get_column(Algebra *algebra, Rel *get, const Var *attribute);

/* The aggregate's value, over columns of the REL_GROUP, which gains what that needs. */
Expr *translate_aggregate(Scope *scope, Aggref *aggregate);

bool table_is_aisle(Oid table);
