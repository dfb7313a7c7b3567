/*
 * contents.h
 *    Algebra for rows of a join index: the stored ones, those that changes add or take back, and the two
 *    together.
 *
 * Each function gives an output for each of `values`: a List of places among definition_values(), in order.
 */
#pragma once

#include "joinindex/delta.h"

List *all_values(const Definition *definition);
int key_count(const Definition *definition, const List *values);

/* With `numbered`, a last output has each row's number. */
Select stored_rows(const Backlog *backlog, List *values, bool numbered);

/* What the index would hold for the joined rows of an age; with ROWS_KEPT, for all that there are now. */
Select index_rows_of_age(const Backlog *backlog, RowAge age, List *values);

/* All the values, computed from the tables, of the groups that have the keys of these rows, which were
 * stored. */
Select rows_of_groups(const Backlog *backlog, Select groups);

Select negated_rows(const Backlog *backlog, Select rows, List *values);

/* One row for each group, of the rows' measures combined. */
Select combined_rows(const Backlog *backlog, Select rows, List *values);

/* The same for rows that add up to whole groups: it leaves no trace of what was taken back. */
Select netted_rows(const Backlog *backlog, Select rows, List *values);

/* Conditions that two sets of rows, of which the right are or were stored, have identical keys. */
List *same_keys(const Backlog *backlog, Select left, Select right);

/* For an index with no measures: the numbers of the stored rows that changes have removed. */
Select removed_row_numbers(const Backlog *backlog);

/* Rows that are right in the backlog's snapshot, with none negative.  Each measure must subtract if any row
 * is removed. */
Select current_rows(const Backlog *backlog, List *values);
