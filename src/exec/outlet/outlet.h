/*
 * outlet.h
 *    Ways for a statement's rows to leave the engine in batches, past PostgreSQL's executor.
 *
 * An outlet takes all the rows of the engine scan at the top of a plan.  The plan then runs as usual, and
 * finds none.
 */
#pragma once

#include "postgres.h"

#include "executor/execdesc.h"

#include "exec/lower/lower.h"

typedef struct Outlet Outlet;

struct Outlet {
    /*
     * Called when the scan is first asked for a row, with a compute step on top of its steps.  Returns how
     * many rows it took, or -1 before running anything to leave them to the plan.
     */
    int64 (*take)(Outlet *self, Lowering *lowering, Step *top);
    QueryDesc *statement; /* NULL if the outlet counts the rows itself */
    PlanState *plan;      /* whose rows these are */
    List *expressions;    /* its target list, over the engine's columns */
};

/* For a statement that is about to run for `count` rows, or if that is 0 to its end.  Gives its engine scan
 * an outlet, if one suits. */
void outlet_attach(QueryDesc *statement, uint64 count);

typedef struct OutletCopy {
    const CopyStmt *statement;
    uint64 rows; /* sent past PostgreSQL, and so missing from its count */
} OutletCopy;

/* The innermost utility statement in progress, if it is a COPY. */
extern OutletCopy *outlet_copy;

#define LEAST_PRINTED_ROWS 1000

/* Whether it sends rows to the client, in a format that the engine prints. */
bool copy_can_be_printed(const CopyStmt *copy);

/* copy_table.c: the same COPY, or one that gives the same output sooner */
PlannedStmt *copy_table_as_query(PlannedStmt *plan);

/* For the scan.  False if the rows are left to the plan. */
bool outlet_take(Outlet *outlet, Lowering *lowering, Step *top);

/* Adds to the statement's rows some that went their way without reaching the scan. */
void outlet_count(const Outlet *outlet, uint64 rows);

/* False unless the outlet writes to a table. */
struct WriteTarget;
bool insert_outlet_target(const Outlet *outlet, struct WriteTarget *target);

/* insert.c and client.c.  Each sets only `take`, and gives NULL if the statement is not for it. */
Outlet *insert_outlet(QueryDesc *statement);
Outlet *client_outlet(QueryDesc *statement);

/* The client outlet's step on top of a compute step, or NULL if PostgreSQL had better print the rows. */
Step *client_print(const Outlet *outlet, Lowering *lowering, Step *top);
void client_send(const Outlet *outlet, const Bytes *rows, uint32 count);

/* Whether the type's binary form is its stored one. */
bool is_sent_as_stored(Oid type);
