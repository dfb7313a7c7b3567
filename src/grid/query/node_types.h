/*
 * node_types.h
 *    Expressions in the form that a node can read.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

#define ENUM_EQUAL_OPERATOR 3516
#define ENUM_NOT_EQUAL_OPERATOR 3517

static inline bool is_enum_equality(Oid operator_id)
{
    return operator_id == ENUM_EQUAL_OPERATOR || operator_id == ENUM_NOT_EQUAL_OPERATOR;
}

/* A part of an expression that has no type of its own. */
static inline bool is_structure(const Node *node)
{
    return IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen) || IsA(node, SortGroupClause) ||
           IsA(node, WindowClause);
}

/* What the expressions of one fragment need on a node. */
typedef struct Needs {
    List *collations; /* Oids of those that are not built in */
    bool formats;     /* the session's time zone and ways of printing */
    bool locale;
    bool abbreviations; /* of time zones */
    Oid raise_again;    /* if some constant is a kept error: see plan/deferral.h */
} Needs;

/* A copy of a settled expression, SortGroupClause or List, in the types that a node has. */
void *in_node_types(void *expression, Needs *needs);

/* On a node, changes the expression in place.  `collations` are its own for those that are needed. */
void use_own_objects(void *expression, const Needs *needs, List *collations);
