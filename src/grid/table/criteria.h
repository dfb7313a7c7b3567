/*
 * criteria.h
 *    The conditions that give each node its rows, as they are stored: text in which $n stands for a column.
 *
 * The text survives renames, dumps and upgrades, because it names nothing but what PostgreSQL has built in.
 */
#pragma once

#include "postgres.h"

#include "nodes/primnodes.h"
#include "utils/relcache.h"

#include "grid/placement.h"

/* Checks a user's condition.  Adds the columns that it reads to the list, and returns the text to store. */
char *criterion_write(Relation relation, const char *condition, List **columns);

Expr *criterion_read(Oid table, const char *stored, const List *columns);

/* The text to keep in a home, or NULL.  It is written anew, since a function that was inlined could be
 * replaced. */
char *criterion_from_label(Oid table, const char *labelled, const List *columns);

/* As a user would write it. */
char *criterion_show(Oid table, const Expr *criterion);

/* "WHERE ...", in nodes' terms, for the rows that the criteria do not give to just this node. */
char *strays_clause(const Placement *wanted, NodeId node);
