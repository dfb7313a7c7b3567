/*
 * remote.h
 *    What planning asks about tables whose rows are on other servers.  The grid supplies the answers.
 */
#pragma once

#include "plan/algebra.h"

struct ChangeQuery;

/* Where an input of a join has its rows. */
typedef struct Whereabouts {
    int nodes; /* 0 on the controller */
    bool is_replicated;
    const struct Spread *spread;
} Whereabouts;

typedef struct RemotePlanning {
    bool (*is_remote)(Oid table);
    /* Puts each scan of a remote table, and as much of the tree as pays, beneath a REL_EXCHANGE. */
    Rel *(*place_operators)(Algebra *algebra, Rel *rel, List *outputs);
    /* The nanoseconds that those exchanges would take, for a tree with ordered joins, which is used up. */
    double (*moving_time)(Algebra *algebra, Rel *rel);
    /* Places a change's tree so that the table's nodes can each make their own part of it.  NULL if they
     * cannot. */
    Rel *(*place_change)(Algebra *algebra, Rel *rel, List *outputs, Oid table,
                         const struct ChangeQuery *change);
    Whereabouts (*whereabouts_of)(const Rel *input);
    /* Whether two inputs on nodes meet there, given equalities whose left arguments are the first's. */
    bool (*lie_together)(Whereabouts left, Whereabouts right, List *equalities);
    /* Whether these conditions, over a REL_GET's columns alone, spare some of its nodes. */
    bool (*spares_nodes)(Rel *get, List *conditions);
} RemotePlanning;

extern const RemotePlanning *remote_planning;

bool table_is_remote(Oid table);
bool tree_reads_remote(const Rel *rel);

/* As optimize(), for a change of a remote table.  NULL unless its nodes can make the change. */
Rel *optimize_remote_change(Algebra *algebra, List *outputs, Oid table, const struct ChangeQuery *change);
