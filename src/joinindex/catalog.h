/*
 * catalog.h
 *    Which views are join indexes, and their definitions, kept for the connection.
 */
#pragma once

#include "joinindex/definition.h"

/* Parts of a relation, as far as object locks go. */
enum {
    FOLD_LOCK = 0x7ffe,
    HOLD_LOCK
};

void join_index_catalog_init(void);

bool is_join_index(Oid relation);

/* The Oids of those whose definitions name the table. */
List *join_indexes_on(Oid table);

/* Has every connection look again for the join indexes of the view's tables, and plan again. */
void announce_join_index(Relation view);

/* The Oids of the tables that its definition names. */
List *named_tables(Relation view);

/* All in this database. */
List *all_join_indexes(void);

/*
 * Locks the index and its tables to read, and returns the definition.  Copy it before taking another lock.
 * NULL if it is no join index, or if a lock is not to be had without waiting, and the caller will not.
 */
const Definition *definition_of(Oid index, bool waits);

/* Gives the view the hidden columns that its definition needs, in place of any that it has. */
void add_hidden_columns(Relation view, const Definition *definition);

/* pg_upgrade makes a view from its query, yet in some releases lists a version for each column that it had.
 */
void upgrade_without_hidden_columns(const Query *query);

/* Runs the work as that role, restricted, with an empty search_path and no join index in use. */
void run_as_owner(Oid owner, void (*work)(void *argument), void *argument);
