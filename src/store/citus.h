/*
 * citus.h
 *    A table that Citus distributes is an empty shell, whatever its access method: its rows are in shards.
 *    Citus insists on loading first, so Aisle's hooks run before its own and must leave shells alone.
 */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"

bool table_is_citus_shell(Oid table);

/* At any depth, as a source or as a target. */
bool query_uses_citus_shell(Query *query);
