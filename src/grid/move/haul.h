/*
 * haul.h
 *    Takes the rows of a table in transit to where its rule puts them, in batches that are each a
 *    transaction.
 *
 * A batch keeps the table's writers out.  One that comes later is shown the batch whatever its snapshot, so
 * it never meets a row that has moved away.
 */
#pragma once

#include "postgres.h"

#include "grid/placement.h"

/*
 * Every running transaction must already go by the rule, so that none makes a new stray.  False if the table
 * has left transit meanwhile.  Otherwise it has no strays under the home of that version.
 */
bool haul_table(Oid table, int64 *version);

/* In a step: raises the error that a stored row would get from the placement. */
void haul_rehearse(Relation relation, const Placement *wanted);

/* In a step: for a table spread at random, whether evening it out would be worth moving rows. */
bool haul_would_even_out(const Placement *placement);
