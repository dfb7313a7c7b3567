/*
 * rehome.h
 *    Changes a table's home, and its nodes with it.
 *
 * A home never claims more than is true of the rows.  An empty table takes the home that its options ask for.
 * One with rows keeps its own until it is redistributed, and if that stops being true of them, it is said to
 * be placed at random.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef struct OldType {
    AttrNumber attribute;
    Oid type;
    Oid collation;
} OldType;

/* What one statement has done to a table. */
typedef struct TableChange {
    Oid table;
    bool has_new_options;
    bool was_rewritten;
    List *retyped; /* an OldType for each column that was not then rewritten */
} TableChange;

/* Returns the TableChanges that this makes necessary. */
List *apply_table_change(const TableChange *change);

/* A rewrite fills a transient table, which is placed like the original, and then takes its place. */
void rehome_rewrite(Relation transient, Oid original);
void rehome_swap(Oid original, Oid transient);

/* For a redistribution, which holds AccessExclusiveLock.  The second is for a table that is not placed yet.
 */
void rehome_stop_following(Oid table);
void rehome_empty_own_file(Relation relation);

/* These two come before the drop. */
void rehome_drop(Oid table);
void rehome_without_column(Oid table, AttrNumber attribute);

/* The row type gains or loses an attribute, so that its values hash differently. */
void rehome_for_composite(Oid composite);

/* A rewrite can hash rows afresh, but not move families or reread criteria. */
void refuse_retyping_if_it_places(Oid table, AttrNumber attribute);
