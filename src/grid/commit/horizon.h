/*
 * horizon.h
 *    The controller's half of raising a node's floor: see history.h.
 *
 * A node names its oldest running transaction.  That may be the floor once every snapshot that the controller
 * had at that moment is gone.
 */
#pragma once

#include "postgres.h"

/* Raises the floor, unless it is 0.  The result is the node's oldest running transaction. */
char *forget_statement(int64 floor);

/*
 * The oldest xmin of the sessions in the database that may read nodes; invalid if there is none.  The
 * caller's own does not count if no transaction has ended since.
 */
TransactionId oldest_snapshot_in(Oid database);
