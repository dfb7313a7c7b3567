/*
 * archive.h
 *    Has nodes copy the rows that a command has deleted from one placed table into another, where they are.
 */
#pragma once

#include "postgres.h"

#include "grid/table/serve.h"
#include "store/deleted_copy.h"

/* Why the rows must pass through the controller, or NULL.  At least one of the tables is placed. */
const char *placed_copy_refuse(Relation source, Relation target, const AttrNumber *columns);

/*
 * As copy_deleted_rows(), but it checks and indexes the rows itself.  `requests_before` is what
 * node_requests_sent was before the delete: a node that has had none since has nothing to copy.
 */
uint64 placed_copy_deleted_rows(const DeletedCopy *copy, uint64 requests_before);

/* If the table's constraints may refuse a row that the source had, a condition for such a row.  Else NULL. */
Expr *rows_refused_by(Relation target, Relation source, const AttrNumber *columns);

/* OP_ARCHIVE */
void serve_archive(Serving *serving);
