/*
 * progress.h
 *    Maintenance reports as a CLUSTER does, and the view aisle.progress reads these slots, which that leaves
 *    unused.
 */
#pragma once

#include "postgres.h"

#include "commands/progress.h"
#include "pgstat.h"

#define PROGRESS_PHASE 17
#define PROGRESS_ROWS_DONE 18
#define PROGRESS_ROWS_TOTAL 19

/* A groom's phases count from 1. */
enum {
    PROGRESS_FOLDING = 4,
    PROGRESS_BUILDING,
    PROGRESS_MOVING,
    PROGRESS_WAITING
};

/* pgstat_progress_end_command() ends it. */
static inline void progress_begin(Oid relation)
{
    pgstat_progress_start_command(PROGRESS_COMMAND_CLUSTER, relation);
    pgstat_progress_update_param(PROGRESS_CLUSTER_COMMAND, PROGRESS_CLUSTER_COMMAND_CLUSTER);
}
