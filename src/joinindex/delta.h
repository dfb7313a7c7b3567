/*
 * delta.h
 *    Algebra for the rows of a definition's joins that have come or gone since the fold.
 *
 * Each row that it gives is one that the joins give now, or gave then.  So it raises no error that neither
 * would.
 */
#pragma once

#include "joinindex/backlog.h"
#include "plan/translate.h"

/*
 * Each gives a column for each of the expressions, which use the definition's columns.  The age is ROWS_ADDED
 * or ROWS_REMOVED, and the result has no rel if there can be no such row.
 */
Select joined_rows_of_age(const Backlog *backlog, RowAge age, List *expressions);
Select joined_rows_now(const Backlog *backlog, List *expressions);

/* The rows of both, either of which may have no rel. */
Select union_all(Algebra *algebra, Select left, Select right);
