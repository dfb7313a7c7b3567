/*
 * batch_writer.h
 *    Writes a job's result to an Aisle table as extents, in the result's order.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "engine/step/result.h"
#include "exec/lower/lower.h"

typedef struct WriteTarget {
    Relation relation;
    CommandId command;
    int options; /* of table_tuple_insert() */

    /* To report a null in a NOT NULL column.  A table that the statement made has no such column. */
    ResultRelInfo *result;
    EState *estate;
} WriteTarget;

/*
 * The result has a column, and there is a view, for each attribute.  A DECIMAL's integers have at most 18
 * digits.  Returns the number of rows.
 */
uint64 batch_write(const WriteTarget *target, Job *job, Result *result, const ColumnView *views);

/* The same from an expression for each attribute.  `top` is a compute step. */
int64 batch_write_expressions(const WriteTarget *target, Lowering *lowering, Step *top, List *expressions);
