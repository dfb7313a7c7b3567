/*
 * row_facts.h
 *    What is known of one row, and what each kind of snapshot makes of it.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"

#define NO_ROW PG_UINT64_MAX

/* Copies, with settled stamps.  One that is missing or aborted is of the kind FACT_NONE. */
typedef struct RowFacts {
    union {
        Fact insert; /* FACT_HELD while the row is in a running writer's memory */
        ExtentFact in_extent;
        StreamFact in_stream;
    };
    Fact end; /* deleted or replaced */
    uint64 successor;
    Fact move;
    uint64 move_link;
    Fact copy;
    uint64 copy_link;
    bool has_locks; /* perhaps ended ones */
} RowFacts;

/* The leaf is locked.  If the row is in it and `tuple` is given, that gets up to INLINE_ROW_BYTES. */
void row_facts_in_leaf(Page leaf, uint64 row, RowFacts *facts, void *tuple);
void row_facts_read(Relation relation, uint64 row, RowFacts *facts, void *tuple);

/* For a Dirty snapshot, sets the transactions to wait for.  Any sees every row that did not abort. */
bool row_is_visible(Relation relation, uint64 row, const RowFacts *facts, Snapshot snapshot);

/* Whether no snapshot will ever see a row that has been given an index entry. */
bool row_is_dead(Relation relation, const RowFacts *facts);

/* Whether the snapshot sees the insert of the row, or of one that it is a copy of. */
bool row_existed_for(Relation relation, uint64 row, Snapshot snapshot);

/* The copy that a finished move made of the row, and the row that it was made of; else NO_ROW. */
uint64 row_copy(Relation relation, uint64 row, const RowFacts *facts);
uint64 row_original(Relation relation, uint64 row, const RowFacts *facts);
