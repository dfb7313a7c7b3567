/*
 * remote.h
 *    What planning asks about tables whose rows are on other servers.  The grid supplies the answers.
 */
#pragma once

#include "plan/algebra.h"

typedef struct RemotePlanning {
    bool (*is_remote)(Oid table);
    /* Puts each scan of a remote table, and as much of the tree as pays, beneath a REL_EXCHANGE. */
    Rel *(*place_operators)(Algebra *algebra, Rel *rel, List *outputs);
    /* The nanoseconds that those exchanges would take, for a tree with ordered joins, which is used up. */
    double (*moving_time)(Algebra *algebra, Rel *rel);
} RemotePlanning;

extern const RemotePlanning *remote_planning;

bool table_is_remote(Oid table);
bool tree_reads_remote(const Rel *rel);
