/*
 * clustering.h
 *    Guesses how much of a table its zone maps rule out.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

/* The share of the blocks whose zones admit one value of the column. */
double column_spread(Relation relation, AttrNumber attribute);

/* The same for one of so many organizing keys. */
double key_spread(double rows, int keys);
