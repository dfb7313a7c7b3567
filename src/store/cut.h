/*
 * cut.h
 *    A snapshot that can be stored, and judged against stamps for good.
 *
 * It lists running subtransactions too, since pg_subtrans forgets their parents.
 */
#pragma once

#include "postgres.h"

#include "utils/snapshot.h"

#include "store/stamp.h"

/* Flat, so that it is stored as it is. */
typedef struct Cut {
    uint64 xmin; /* every earlier transaction is before the cut, if it committed */
    uint64 xmax;
    CommandId command; /* the transaction that took it is before it up to this command */
    uint32 own_count;
    uint32 running_count;
    uint32 padding;
    uint64 xids[FLEXIBLE_ARRAY_MEMBER]; /* its own, then the running ones, each in order */
} Cut;

static inline size_t cut_size(const Cut *cut)
{
    return sizeof(Cut) + sizeof(uint64) * ((size_t)cut->own_count + cut->running_count);
}

/* Of an MVCC snapshot on a primary. */
Cut *cut_take(Snapshot snapshot);

/* Whether this transaction took it. */
bool cut_is_own(const Cut *cut);

/* Whether the stamp, unless it aborted, is before the cut.  `next` is a recent xid_next(). */
bool cut_follows(const Cut *cut, Stamp stamp, uint64 next);
