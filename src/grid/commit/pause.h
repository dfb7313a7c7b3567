/*
 * pause.h
 *    Lets a backup hold back the commits that touch nodes, while it marks a point in each server's log.
 *
 * Whatever the controller has committed by its point was then prepared before the nodes' points, and no node
 * has committed anything else.
 */
#pragma once

#include "postgres.h"

#include "catalog/pg_database.h"
#include "storage/lmgr.h"

/* A commit takes it in ShareLock mode, after its nodes have prepared. */
static inline void lock_decisions(LOCKMODE mode)
{
    LockSharedObject(DatabaseRelationId, InvalidOid, 1, mode);
}
