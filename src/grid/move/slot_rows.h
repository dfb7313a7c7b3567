/*
 * slot_rows.h
 *    Counts a table's rows in each slot of a map.  The caller has locked the tables, and set a snapshot.
 */
#pragma once

#include "postgres.h"

#include "grid/placement.h"
#include "grid/table/serve.h"

/* Rows that lie by the hash of these columns: the table's own, or those of a table that follows it. */
typedef struct KeyedRows {
    Oid table;
    const List *columns;
    const char *join; /* follows "FROM <table> t" on a node, and gives a row for each follower's; or "" */
} KeyedRows;

/* The join for the rows that another gives of a follower, whose placement this is, in terms of its parent. */
char *join_through(const Placement *follower, const char *join);

/* Adds to GROUP_SLOTS counts. */
void slot_rows_count(const KeyedRows *rows, int64 *counts);

/* Adds, for each place of a hashed table, its rows that belong in another. */
void slot_rows_count_strays(const Placement *placement, int64 *strays);

/*
 * Describes the commonest key in a slot that has so many of these KeyedRows, from a sample.  NULL if the user
 * may not read it.
 */
char *slot_commonest_key(const List *parts, int slot, int64 slot_rows);

/* The table that users know: a partition's root. */
Oid shown_table(Oid table);

/* OP_SLOT_ROWS */
void serve_slot_rows(Serving *serving);
