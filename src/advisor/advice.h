/*
 * advice.h
 *    Proposes a physical design for the logged queries, or judges the caller's own.  It changes nothing.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

typedef struct Effect {
    const char *query;
    double speedup; /* below 1 if it is slowed */
} Effect;

/* Its figures suppose that those before it are carried out. */
typedef struct Proposal {
    const char *kind;
    const char *subject; /* a name as SQL writes it, or NULL */
    List *statements;    /* strings; none if it only informs */
    const char *reason;

    double saved_milliseconds; /* of the log's */
    double added_bytes;
    double rewritten_bytes;
    double share_before, share_after; /* of the subject's blocks that the log reads; 0 if beside the point */
    List *effects;                    /* the greatest gain first */
} Proposal;

typedef struct Advice {
    List *proposals; /* the last is their total */
    double logged_milliseconds;
    double allowed_bytes; /* for all that they add */
} Advice;

/*
 * Join indexes, old and new, may take this share of the tables' space.  A node should have no more than
 * `node_rows` of a table.  `what_if` is SQL, or NULL.
 */
Advice advise(double space_share, double node_rows, const char *what_if);
