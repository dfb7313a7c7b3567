/*
 * change.h
 *    The access method's callbacks that insert, delete, update and lock rows.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

#include "store/fact.h"

/* For the cumulative statistics: a FACT_DELETED or FACT_REPLACED was added for one row. */
void change_count_removal(Relation relation, FactKind kind);

/* The same for any number of rows, at once. */
void change_count_removals(Relation relation, FactKind kind, uint64 rows);

void change_set_callbacks(TableAmRoutine *routine);
