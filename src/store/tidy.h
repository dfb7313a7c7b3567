/*
 * tidy.h
 *    Rewrites one leaf without what no snapshot needs.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"

/* Facts of transactions before this one are the same to every snapshot. */
TransactionId fact_horizon(Relation relation);

/* Under old_snapshot_threshold VACUUM's limit passes snapshots, and only heap's pages tell them so. */
TransactionId within_horizon(Relation relation, TransactionId limit);

typedef struct Tidying {
    TransactionId horizon;
    TransactionId freeze_limit; /* inserts before it are frozen; may be invalid */
} Tidying;

/* The leaf is locked exclusively.  False, with nothing changed, in the rare case that the result is too
 * large. */
bool leaf_tidy(Relation relation, Buffer leaf, const Tidying *tidying);
