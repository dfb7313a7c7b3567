/*
 * transit.h
 *    Takes tables that are spread over nodes to other homes on nodes, with readers and writers going on.
 *
 * Each step is one that transactions still going by the step before can live with, and is begun only when
 * those that go by earlier ones have ended:
 *
 *   1. Readers and keys look on every node, old and new.  Followers, to any depth, do the same.
 *   2. New rows go where the new home puts them.
 *   3. The other rows follow, in batches.
 *   4. The new home is relied on.
 *   5. The nodes that it lacks drop the table.
 *
 * So every home on the way is true, and after a failure the same steps start from whichever was reached.
 * Followers are left in transit, to be moved next.
 */
#pragma once

#include "postgres.h"

#include "grid/table/home.h"

/* None of the tables may follow another of them. */
void transit_tables(const List *tables);

static inline bool home_is_spread(const Home *home)
{
    return home && home->kind != PLACED_EVERYWHERE;
}

/* Between steps: folds the table's join indexes, so that none has changes to catch up with on nodes that have
 * lost their rows. */
void fold_indexes_over(Oid table);
