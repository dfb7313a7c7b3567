/*
 * apply.h
 *    Changes a join index's rows to those that the backlog's snapshot calls for.
 *
 * Each returns the record's counts of rows, and whether some are negative.
 */
#pragma once

#include "joinindex/backlog.h"

RecordHead build_rows(const Backlog *backlog);
RecordHead apply_backlog(const Backlog *backlog);
