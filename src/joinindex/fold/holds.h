/*
 * holds.h
 *    Keeps each table's hold just behind the oldest record that some snapshot may see.
 */
#pragma once

#include "joinindex/record.h"

/* On the table, or on any that it is a partition or a child of. */
List *join_indexes_over(Oid table);

/* Gives every table of the definition a hold, which stays at least until this transaction ends. */
Member *hold_members(const Definition *definition, uint32 *count);

/* Advances the table's hold, or ends it if no index needs it.  It never waits. */
void review_hold(Relation table);
