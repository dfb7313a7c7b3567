/*
 * hold.h
 *    Keeps a table's recent facts as they were written, so that the table can serve as its own change log.
 *
 * A hold is in the meta page, and is not transactional.  Its id is random, so it tells whether the table has
 * been emptied, rewritten or let go in the meantime.  Transaction ids here have all 64 bits.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "store/stamp.h"

typedef struct Hold {
    uint64 id;   /* 0 if the table has none */
    uint64 from; /* no fact of this or a later transaction has been frozen or applied */
} Hold;

/* Returns the id of a hold that covers all that a snapshot taken from now on does not see. */
uint64 hold_begin(Relation relation);

/* Lets the facts before that transaction go. */
void hold_advance(Relation relation, uint64 from);
void hold_end(Relation relation);

/* The horizon, which the caller has already computed, or the start of the hold if that is earlier. */
TransactionId hold_limit(Relation relation, TransactionId horizon);

/* Maintenance calls this first, and the hook advances or ends a hold that has outlived its use. */
void hold_review(Relation relation);
extern void (*hold_review_hook)(Relation relation);

/* For new rows.  They are frozen on request, unless the table has a hold. */
Stamp insert_stamp(Relation relation, CommandId command, bool may_freeze);

/* For an id that is within two billion of the next one. */
uint64 widened_xid(TransactionId xid, uint64 next);
uint64 xid_next(void);
