/*
 * targets.h
 *    The tables that a batched change writes to: one, or the partitions that its rows turn out to be in.
 */
#pragma once

#include "postgres.h"

#include "engine/organize/row_order.h"
#include "plan/translate_change.h"
#include "store/bulk_claim.h"
#include "store/index.h"

typedef struct ChangeRules {
    int events;         /* the TRIGGER_TYPE bit of each thing that the statement may do */
    Bitmapset *updated; /* these two as in a ChangeQuery */
    bool locks_key;
    List *members;        /* of the scan that numbers the rows; NIL unless the table is partitioned */
    bool has_foreign_key; /* on a node, where the table itself has none */
} ChangeRules;

/* Nothing may need to see the rows one by one, and no key may depend on the order in which they change. */
bool table_suits_batches(Relation table, const ChangeRules *rules);

typedef struct ChangeTarget {
    Relation table;
    bool has_foreign_key;
    OrderKeys keys;
    IndexWriter *indexes; /* may be NULL */

    /* For the writer. */
    bool is_listed;
    TaggedRows rows[ACTION_COUNT];
} ChangeTarget;

typedef struct ChangeTargets ChangeTargets;

ChangeTargets *change_targets_begin(Relation table, const ChangeRules *rules);

/* By a row's number from the scan, or by routing a new row.  NULL if that partition does not suit. */
ChangeTarget *change_target_of(ChangeTargets *self, uint64 number);
ChangeTarget *change_target_for(ChangeTargets *self, TupleTableSlot *row);

void change_targets_end(ChangeTargets *self);
