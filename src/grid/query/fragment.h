/*
 * fragment.h
 *    The part of a tree beneath an exchange, as it goes to nodes.  They lower it and run it, with no
 *    planning.
 */
#pragma once

#include "exec/engine_scan.h"
#include "grid/query/insertion.h"

typedef struct NodeFragment {
    Rel *exchange;        /* other exchanges in its tree have no input: their rows come with the fragment */
    Insertion *insertion; /* may be NULL */
    int column_count, operator_count;
    List *relations; /* open, on the node */
    List *settings;  /* each name, then its value */
    int threads;     /* the session's aisle.threads */
    int batch_rows;
    bool counts_rows;
    bool keeps_errors; /* some constants fail once a row reaches them */
} NodeFragment;

/* What a node's run did.  Operators follow it, by Rel.id, with no `node_runs`. */
typedef struct NodeCounts {
    double milliseconds;
    RowsChanged changed;
    uint64 operator_count;
} NodeCounts;

/*
 * A copy of an exchange's tree as far as the exchanges beneath it, which are listed in `inputs`, with this
 * execution's constants and only the partitions that they admit.
 */
Rel *fragment_settle(Lowering *lowering, const Rel *exchange, List **inputs);

/* The text of a settled tree, with the session's settings. */
char *fragment_write(const Rel *exchange, const Insertion *insertion, const Job *job);

/* On a node.  Locks and opens the tables. */
NodeFragment *fragment_read(const char *text);
