/*
 * vacuum.h
 *    VACUUM.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

void vacuum_set_callbacks(TableAmRoutine *routine);

/* Records a table's or an index's size in pg_class.  Invalid limits are left as they are. */
void set_relation_size(Relation relation, BlockNumber pages, double rows, bool has_indexes,
                       TransactionId frozen_xid, MultiXactId oldest_multi);
