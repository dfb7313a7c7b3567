/*
 * key_criteria.h
 *    A parent's criteria, as they apply to a foreign key that holds all the columns which they read.
 */
#pragma once

#include "postgres.h"

#include "grid/placement.h"

/* For each of the table's places, what is true of its rows there.  NIL if that is not known. */
List *criteria_of(const Placement *placement);

/* The same for the parent's places and the keys that refer to its rows there, over the other table's columns.
 */
List *criteria_for_key(const Placement *parent, const List *parent_columns, Oid table, const List *columns);
