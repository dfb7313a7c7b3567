/*
 * statement_note.h
 *    What planning tells the hooks that run a statement.
 */
#pragma once

#include "postgres.h"

#include "nodes/plannodes.h"

/* For a statement that reads Aisle tables. */
void statement_add_note(PlannedStmt *statement, const char *fell_back);

/* Whether the statement reads Aisle tables.  If so, sets why PostgreSQL does some of that work, or NULL. */
bool statement_reads_aisle(const PlannedStmt *statement, const char **fell_back);

/* Only such a statement keeps a node that is attached to it, and not in a parallel worker. */
void statement_attach(PlannedStmt *statement, Node *attachment);
Node *statement_attachment(const PlannedStmt *statement);
