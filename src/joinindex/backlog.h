/*
 * backlog.h
 *    What a snapshot sees of a join index: its stored rows, and the changes to its tables that those lack.
 */
#pragma once

#include "joinindex/record.h"
#include "plan/substitute.h"
#include "store/history.h"

typedef struct LeafHistory {
    double rows; /* now */
    int64 added;
    int64 removed;
} LeafHistory;

typedef struct Backlog {
    Algebra *algebra;
    const Definition *definition; /* in that algebra */
    Record record;
    Snapshot snapshot;
    LeafSet leaves; /* those that count; the others are lossless */

    LeafHistory histories[MOST_TABLES];
    int64 changes;     /* of all the tables, each counted once */
    bool removes_rows; /* of the joins, as a new match for a padded row does too */
    bool has_held_facts;
    List *tables;

    List *supposed_keys; /* the organizing keys of an index that does not exist */
} Backlog;

/* The record suits the definition.  With one that has no cut, all rows count as added.  Returns why the
 * record is of no use, or NULL. */
const char *backlog_read(Backlog *backlog);

/* Reads the leaf's rows of these RowAges, into new columns. */
Rel *backlog_get(const Backlog *backlog, int leaf, int ages);

/* Reads the stored rows.  It has no column yet. */
Rel *backlog_get_stored(const Backlog *backlog);
Var *stored_column(const Backlog *backlog, Rel *get, int value);

/* What a node gives history_view() for a placed table that one of these REL_GETs reads. */
typedef struct RemoteRows {
    int ages;
    const struct NodeCut *cut; /* may be NULL */
} RemoteRows;

RemoteRows backlog_remote_rows(const RowSource *source, Oid table, int node);

/* Of these attributes, the places of those that are null in some row, or may be if the rows are on nodes. */
Bitmapset *null_attributes(const Rel *get, List *attributes, Snapshot snapshot);
