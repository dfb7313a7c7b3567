/*
 * row_claim.h
 *    Deletes, replaces or locks one row, after waiting for those who are in the way.
 *
 * The check for a conflict and the new fact share one page lock.  Of a row that was moved, the last copy
 * decides.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"
#include "storage/lmgr.h"

#include "store/row_facts.h"

typedef struct Claim {
    Relation relation;
    FactKind kind; /* FACT_DELETED, FACT_REPLACED or FACT_LOCKED */
    LockTupleMode mode;
    CommandId command;
    LockWaitPolicy policy;
    Snapshot snapshot;   /* that the row was found with; may be NULL */
    Snapshot crosscheck; /* may be NULL */
    uint64 successor;
    bool changes_partition;
    bool is_later_version; /* of a row just locked: whoever wrote it may still be running */

    /* Results. */
    RowFacts facts;         /* of the last copy */
    TransactionId own_lock; /* if this transaction had locked the row */
} Claim;

/* A lock that a replacement does not conflict with succeeds, and leaves that in `facts`. */
TM_Result row_claim(Claim *claim, uint64 row);
