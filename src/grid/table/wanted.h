/*
 * wanted.h
 *    The home that a table's options ask for.
 */
#pragma once

#include "postgres.h"

#include "grid/table/home.h"
#include "store/options.h"

/* Raises an error if the options are wrong.  NULL if the rows belong on the controller. */
Home *home_wanted(Relation relation);

/* The same, without holding up the parent's writers.  They must have ended before the home is relied on. */
Home *home_to_move_to(Relation relation);

/* A table is placed in one way, so setting distribute_on, follows or the criteria removes the other two. */
void forget_other_schemes(Relation relation, const Option *option, bool is_set);

/* For a partition that has just been detached, so that it asks for the home that it did. */
void keep_parents_options(Relation relation, Oid parent);

/* Records criteria.  The arguments are C strings: a node's name, its condition, and so on. */
void set_criteria(Relation relation, const List *arguments);

/* InvalidOid unless the options name a foreign key to follow, and the table has it. */
Oid followed_table(Relation relation);

/* Whether the home's rows are still bound to be on their parents' nodes. */
bool home_still_follows(Relation relation, const Home *home);
