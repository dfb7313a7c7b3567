/*
 * settle.h
 *    Finishes the prepared transactions that their own backends could not, as the commit log says.
 */
#pragma once

#include "access/transam.h"

#include "grid/link.h"

#define LIST_PREPARED "SELECT gid FROM pg_prepared_xacts WHERE database = current_database()"

char *prepared_name(const NodeAddress *address, FullTransactionId xid);

/* `prepared` is LIST_PREPARED's result.  False, with link->problem, if one is left that should not be. */
bool settle_prepared(Link *link, const PGresult *prepared, TimestampTz deadline);
