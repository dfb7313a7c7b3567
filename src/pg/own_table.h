/*
 * own_table.h
 *    Reads and writes the extension's own heap tables, in schema aisle, whatever the user's privileges.
 */
#pragma once

#include "postgres.h"

#include "access/htup.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* In this database. */
bool extension_is_installed(void);
bool is_aisle_schema(Oid schema);
bool is_own_function(Oid function, const char *name);

/* InvalidOid where the extension is not installed. */
Oid own_table_id(const char *name);

Relation own_table_open(const char *name, LOCKMODE mode);

/* No column may be null. */
void own_table_insert(Relation table, Datum *values);
Datum own_table_value(Relation table, HeapTuple row, AttrNumber column);

/* The rows whose first column, a smallint or an integer, has this value. */
void own_table_delete(const char *name, int32 id);
