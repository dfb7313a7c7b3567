/*
 * statement.h
 *    COPY FROM into Aisle tables.
 */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"
#include "utils/queryenvironment.h"

/* False if the statement is left to PostgreSQL.  It changes nothing in the statement. */
bool copy_from_statement(const CopyStmt *statement, const char *query_text, QueryEnvironment *environment,
                         bool engine_is_on, uint64 *rows);
