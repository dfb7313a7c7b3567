/*
 * unsteady.h
 *    What PostgreSQL takes as fixed, though a setting or ALTER TYPE can change it.  Nothing that is stored,
 * or that another server computes, may rest on it unawares.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* Whether this node calls an immutable function that obeys timezone_abbreviations or quote_all_identifiers.
 */
bool is_unsteady_call(const Node *node);

/* The relations that define the composite types within the type, at any depth. */
List *composites_within(Oid type);
