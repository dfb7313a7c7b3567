/*
 * shape.h
 *    What the log learns from a query before it is planned.
 */
#pragma once

#include "postgres.h"

#include "nodes/params.h"
#include "nodes/parsenodes.h"

#include "advisor/log/query_log.h"

/* fingerprint.c.  The same after a restart, and on a standby. */
uint64 shape_id(Query *query);

/* uses.c.  Fills in `tables` and `uses`. */
void find_column_uses(Query *query, ShapeDescription *description);

/* description.c */

/* Lacks `text`, and its sample still has $1 for a parameter.  The query is left as it is. */
ShapeDescription describe_query(Query *query);

/* NULL if a value is too long or cannot be written as a constant. */
char *with_parameter_values(const char *sample, ParamListInfo parameters);

bytea *description_pack(const ShapeDescription *description);

/* The result points into the bytes. */
ShapeDescription description_unpack(bytea *packed);
