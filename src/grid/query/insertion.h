/*
 * insertion.h
 *    The writing that a fragment does, when each row is made on the node that it belongs to: that of
 *    INSERT ... SELECT and CREATE TABLE AS, or of a change in batches (change.h).
 *
 * A node that cannot rule out a null in a NOT NULL column inserts nothing, and gives its rows to the gather
 * as usual.  A change that meets an obstacle is rolled back.  So every error of a constraint is the
 * controller's own.
 */
#pragma once

#include "exec/change/writer.h"
#include "exec/outlet/batch_writer.h"

typedef struct Insertion {
    WriteTarget target;
    List *names;             /* on nodes: the table's, and then those of its columns */
    List *expressions;       /* for each of those columns, settled; a change's row and action follow */
    List *not_null;          /* for each column, as integers */
    List *rules;             /* of a change, as integers; else NIL */
    struct Latches *latches; /* on the controller; may be NULL */
} Insertion;

/* Whether rows with these values, from beneath the gather, are on the nodes where the table would put them.
 */
bool rows_are_in_place(Relation table, List *values, const Rel *gather);

/* On the controller.  NULL unless the statement writes all of this gather's rows, and they may stay on these
 * nodes. */
Insertion *insertion_begin(Lowering *lowering, const Rel *gather, const Bitmapset *nodes);
void insertion_end(Lowering *lowering, const Insertion *insertion, RowsChanged rows, int nodes);

/* On a node, whose target has only its relation.  False if it has run nothing, and leaves the rows to the
 * gather. */
bool insertion_run(Lowering *lowering, const Insertion *insertion, Step *input, RowsChanged *rows);
