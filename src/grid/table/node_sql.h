/*
 * node_sql.h
 *    Types, indexes and expressions, as nodes are told of them.
 */
#pragma once

#include "postgres.h"

#include "nodes/primnodes.h"
#include "utils/rel.h"

#include "grid/placement.h"

#define NODE_SCHEMA "public"

/* A replicated table's first column, by which a row is found on every node. */
#define ID_COLUMN "id"

/* Of the indexes that Aisle adds: on that column, on a follower's foreign key, and on a node-unique column.
 */
char *id_index_name(Oid table);
char *follower_index_name(Oid table, const List *columns);
char *node_unique_index_name(Oid table, AttrNumber attribute);

/* The two names that a user's index may have there. */
char *index_name_on_nodes(Oid index, bool is_unique);

/* Whether nodes check it as rows arrive.  They must, to tell a change of a key from any other. */
static inline bool index_is_unique_at_once(Relation index)
{
    return index->rd_index->indisunique && index->rd_index->indimmediate && !index->rd_index->indisexclusion;
}

/* "c1, c3" */
char *column_list_on_nodes(const List *attributes);

/*
 * Those that take `needs` append to it, as Strings, the statements that make on a node what their text names.
 * It may be NULL.
 */

char *column_type_on_nodes(Form_pg_attribute attribute, List **needs);

/* Nodes know it, or have it from the same extension. */
bool type_is_ordered_on_nodes(Oid type);

/* The same, or it is an enum. */
bool type_is_matched_on_nodes(Oid type);

/* The text that a column's type there reads as this value. */
char *value_on_nodes(Form_pg_attribute attribute, Datum value);

/* From USING on.  NULL if nodes cannot have the index. */
char *index_on_nodes(Relation index, List **needs);

/* node_expression.c */

/* For an expression over one table's columns.  NULL unless nodes would compute exactly the same. */
char *expression_on_nodes(const Expr *expression);

/* Parses a user's condition on the table, and simplifies it. */
Expr *condition_on_table(Relation relation, const char *alias, const char *text, const char *clause);
