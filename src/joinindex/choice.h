/*
 * choice.h
 *    Puts join indexes in the place of the parts of a query that they answer more cheaply.
 */
#pragma once

#include "plan/substitute.h"

bool table_has_join_indexes(Oid table);
Rel *choose_join_indexes(Substitution *substitution, Rel *rel, const Bitmapset *needed);
