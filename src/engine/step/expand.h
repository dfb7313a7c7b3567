/*
 * expand.h
 *    Steps that give each row more than it had: a copy for each grouping set, or a number of its own.
 */
#pragma once

#include "engine/step/step.h"

/*
 * Gives each row once for each set.  After the input's columns come a copy of each key, which is null in
 * the sets that lack it; the set's number; and whether the row is real.  A set with no key also gets one
 * row that is not, and is null in every other column, so that it makes a group even of no input.
 * has_key[set * keys.count + key] says which keys a set has.
 */
Step *expand_create(Job *job, Step *input, ColumnList keys, const bool *has_key, int sets);

/* After the input's columns comes one that is different in every row. */
Step *number_create(Job *job, Step *input);
