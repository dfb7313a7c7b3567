/*
 * batch_writer.h
 *    Writes a job's result to an Aisle table as extents, in the result's order.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "exec/lower/lower.h"

typedef struct WriteTarget {
    Relation relation;
    CommandId command;
    int options; /* of table_tuple_insert() */

    /* To report a null in a NOT NULL column.  A table that the statement made has no such column. */
    ResultRelInfo *result;
    EState *estate;
} WriteTarget;

/* There is an expression for each attribute, and `top` is a compute step.  Returns the number of rows. */
int64 batch_write_expressions(const WriteTarget *target, Lowering *lowering, Step *top, List *expressions);
