/*
 * references.h
 *    Follows foreign keys for many rows at once.
 *
 * PostgreSQL's triggers check them one row at a time, with a few round trips each.  But they pass over a row
 * that is gone, so one whose parents are already found and locked is made to look gone to them.
 */
#pragma once

#include "postgres.h"

#include "grid/table/new_rows.h"
#include "grid/table/probe.h"

typedef struct ForeignKey {
    Oid constraint;
    Oid parent;
    List *child_columns;
    List *parent_columns;
    bool is_valid;
    bool is_deferrable;
} ForeignKey;

List *foreign_keys_of(Relation relation);

/* Whether either side's index can be probed with the other side's values. */
bool foreign_key_is_probed(Oid child, const ForeignKey *key);

/* Whether the two columns' equal values hash alike. */
bool columns_hash_alike(Oid table, int column, Oid other_table, int other_column);

/* Some rows of a parent or of a child, for their keys. */
typedef struct Keys {
    Relation relation;
    const List *columns; /* in the order of the foreign key's */
    NewRows rows;
} Keys;

#define NO_KEY (-2)

typedef struct Parent {
    int place;    /* ANY_PLACE if there is none, and NO_KEY if the key has a null */
    bool is_sure; /* the foreign key's trigger would pass the row */
} Parent;

/* One for each key.  Those that are found are locked FOR KEY SHARE.  A table on the controller has place 0.
 * With InvalidCommandId, those of a placed table are only looked for, in the active snapshot.
 */
Parent *find_parents(Oid table, const List *parent_columns, const Keys *keys, CommandId command);

/* The rows of a placed table that the active snapshot has for the keys.  Each has its key's number as
 * `probe`. */
Replies *fetch_parents(Relation parent, const List *parent_columns, const Keys *keys, bool wants_values);

/* Locks and fetches the rows of a follower that have the keys, from every node but that in `except`. */
Replies *lock_children(const Placement *child, const Keys *keys, const Parent *except, bool wants_orphans,
                       CommandId command);

/*
 * Sets is_doubtful unless all of the table's AFTER INSERT row triggers check foreign keys that hold.  The key
 * by which the rows were placed with their parents has been seen to already.
 */
void references_check(const Placement *placement, Relation relation, NewRows *rows, CommandId command);

/* For a lock's request: what the transaction sees throughout, if there is such a thing. */
Snapshot lasting_snapshot(void);
