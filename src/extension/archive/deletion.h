/*
 * deletion.h
 *    An archive's DELETE as a statement of its own, which can then take all of its own short cuts.
 */
#pragma once

#include "postgres.h"

#include "nodes/plannodes.h"
#include "utils/acl.h"
#include "utils/relcache.h"

typedef struct Deletion {
    Relation source;
    const char *rows_text; /* "FROM source WHERE condition" */

    /* Set by deletion_prepare(). */
    PlannedStmt *plan;
    List *parts;        /* the tables with rows that it may delete from */
    bool is_repeatable; /* the condition gives one answer for a row, in any snapshot */

    /* Set by deletion_run(). */
    CommandId command;
    uint64 rows;
} Deletion;

/* Returns why something must see the rows one by one, or NULL. */
const char *deletion_prepare(Deletion *deletion);
void deletion_run(Deletion *deletion);

/* Pushes a snapshot that sees the deleted rows, with any newer versions that were taken in place of those
 * found.
 */
void push_snapshot_of_deleted(const Deletion *deletion);

/* Why a table that a statement names needs more than its rows stored or removed, or NULL. */
const char *refuse_table(Relation relation, int trigger_event, AclMode privilege);

/* For a statement on tables that have no rules. */
PlannedStmt *plan_text(const char *text);
