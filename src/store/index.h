/*
 * index.h
 *    Feeds rows to indexes, and tells them which of their entries are dead.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"
#include "commands/vacuum.h"

#include "store/directory.h"

void index_set_callbacks(TableAmRoutine *routine);

/* Gives a move's new extent its entries in every index, with no check for uniqueness. */
void index_add_copies(Relation relation, const ExtentLink *extent);

/* Returns whether the table has indexes. */
bool index_vacuum(Relation relation, const VacuumParams *params, BufferAccessStrategy strategy, double rows);
