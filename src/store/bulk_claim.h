/*
 * bulk_claim.h
 *    Deletes, replaces or locks many rows that a snapshot sees, with one fact for all that a leaf has.
 *
 * It waits for no writer.  If one is in the way it stops half done, and the caller rolls back.
 */
#pragma once

#include "postgres.h"

#include "store/row_claim.h"

/* A row's number, and below it the caller's own for that row. */
#define TAG_BITS 16

static inline uint64 tagged_row(uint64 row, uint32 tag)
{
    return row << TAG_BITS | tag;
}

static inline uint32 tag_of(uint64 tagged)
{
    return (uint16)tagged;
}

typedef struct TaggedRows {
    uint64 *items;
    uint32 count;
} TaggedRows;

/* Otherwise such rows are in the way. */
typedef struct Tolerance {
    bool repeats;  /* those that this subtransaction has claimed before; they are left out */
    bool own_rows; /* those that this transaction has inserted */
} Tolerance;

/*
 * The claim's results are ignored.  Afterwards the list is in the order of the successors, which are numbered
 * on from the claim's.
 */
bool bulk_claim(const Claim *claim, TaggedRows *rows, Tolerance tolerance);

/* Whether nobody has removed any of the rows, or is about to. */
bool bulk_rows_stand(Relation relation, TaggedRows *rows);
