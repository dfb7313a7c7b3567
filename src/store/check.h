/*
 * check.h
 *    Verifies what a snapshot sees of a table, while others go on using it.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"
#include "utils/snapshot.h"

/* A finding that is no error costs only time.  No finding tells anything of the table's values. */
typedef void (*ReportFinding)(void *argument, bool is_error, const char *problem);

void check_table(Relation relation, Snapshot snapshot, ReportFinding report, void *argument);
