/*
 * roster.h
 *    The node databases that this cluster has made, and how to reach them.
 *
 * It is kept in files, so that one worker can look after the nodes of every database without connecting to
 * any, and can clean up after a database that has been dropped.
 */
#pragma once

#include "nodes/pg_list.h"

#include "grid/link.h"

/* False if it is not listed.  An address from the roster needs standby_redirect() before it is used. */
bool roster_find(Oid database, NodeId id, NodeAddress *address);

/* Whether it is listed just so, with no promotion since. */
bool roster_has(const NodeAddress *address);

/* Adds or replaces, durably and whatever becomes of the transaction. */
void roster_write(const NodeAddress *address);
void roster_remove(const NodeAddress *address);

/* Of NodeAddress. */
List *roster_list(void);
