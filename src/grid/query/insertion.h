/*
 * insertion.h
 *    INSERT ... SELECT and CREATE TABLE AS, when each row is made on the node that it belongs to.
 *
 * A node that cannot rule out a null in a NOT NULL column inserts nothing, and gives its rows to the gather
 * as usual.  So every error of a constraint is the controller's own.
 */
#pragma once

#include "exec/lower/lower.h"
#include "exec/outlet/batch_writer.h"

typedef struct Insertion {
    WriteTarget target;
    List *names;       /* on nodes: the table's, and then those of its columns */
    List *expressions; /* for each of those columns, settled */
    List *not_null;    /* likewise, as integers */
} Insertion;

/* NULL unless the statement inserts all of this gather's rows, and they may stay on these nodes. */
Insertion *insertion_of(Lowering *lowering, const Rel *gather, const Bitmapset *nodes);

/* On the controller, for the rows that so many nodes have inserted. */
void insertion_count(Lowering *lowering, const Insertion *insertion, uint64 rows, int nodes);

/* On a node, whose target has only its relation.  Returns how many rows it inserted, or -1 before running
 * anything. */
int64 insertion_run(Lowering *lowering, const Insertion *insertion, Step *input);
