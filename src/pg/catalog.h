/*
 * catalog.h
 *    Lookups of relations and their columns.
 */
#pragma once

#include "postgres.h"

#include "access/transam.h"
#include "nodes/pg_list.h"

/* Such an object has the same Oid on every server of one major version. */
static inline bool is_built_in(Oid object)
{
    return object < FirstGenbkiObjectId;
}

/* InvalidOid if it is gone. */
Oid relation_owner(Oid relation);
bool user_owns(Oid relation);
void require_owner(Oid relation, const char *name);

/* Both are quoted.  The first always has its schema; the second is as a regclass prints. */
char *relation_sql(Oid relation);
char *relation_shown(Oid relation);

/* Reads the name as SQL, and takes no lock. */
Oid relation_named(const char *name, bool missing_ok);

/* The attributes' quoted names, with commas between. */
char *columns_sql(Oid table, const List *attributes);

/* The attributes of `other` with the same names; NIL if it lacks one. */
List *same_columns(Oid table, const List *attributes, Oid other);
