/*
 * run.h
 *    Runs algebra about a join index in the engine, in the backlog's snapshot.  Rows with no rel are no rows.
 */
#pragma once

#include "postgres.h"

#include "joinindex/delta.h"
#include "pg/executor.h"

/* The outputs are the index's values.  Returns the number of rows. */
int64 write_index_rows(const Backlog *backlog, Select rows);

/* The one output is a stored row's number.  Returns the number of rows. */
int64 delete_index_rows(const Backlog *backlog, Select numbers);

void read_rows(const Backlog *backlog, Select rows, TakeRow take, void *argument);

int64 count_rows(const Backlog *backlog, Rel *rel);
