/*
 * match.h
 *    Decides whether a join index has the rows that a part of a query needs, and rewrites that part over it.
 */
#pragma once

#include "joinindex/backlog.h"

/* A block of a query, and the group just above it, if there is one. */
typedef struct Part {
    JoinBlock block;
    const Rel *group;
    const Bitmapset *needed; /* the columns that are used above the block, by the group too */
    bool ignores_copies;     /* how often a row occurs does not matter, as on the right of a semi join */
} Part;

/* One way to pair the definition's leaves with the part's. */
typedef struct Match {
    Backlog backlog; /* not yet read.  Its definition is the match's own, with one column for each set of
                        equals. */
    const Part *part;
    const char *failure;

    int partners[MOST_TABLES]; /* the part's leaf, or -1 */
    List *from;                /* columns of the part and of the definition, and those that stand for them */
    List *to;
    Bitmapset *covered; /* the columns of both sides' paired leaves, and of the leaves that are left out */
    LeafSet taken_as_inner; /* the part left-joins these, so they must be lossless in the snapshot too */
    List *residue;          /* the part's conditions that the index's rows may fail, in those columns */

    Var **columns; /* for each of the definition's values, once it is wanted */
    bool uses_organizing_key;
} Match;

/* Gives the index's rows, which must have an output for each of the values. */
typedef struct Select (*IndexRows)(const Backlog *backlog, List *values);

/*
 * pairing.c: calls `accept` with each pairing in which the index has all the rows, until it returns true.
 * Returns why there was none, or NULL.  The backlog has its definition, record and snapshot.
 */
const char *find_match(const Backlog *backlog, const Part *part, bool (*accept)(Match *match, void *argument),
                       void *argument);

/* A quick test that spares most indexes the rest: why there can be no match, or NULL. */
const char *table_not_joined(const Definition *definition, const Part *part);

/* In the columns that stand for the part's. */
void *match_columns(const Match *match, void *expression);

/*
 * rewrite.c: what takes the place of the block, and of any group if the index has measures.  NULL, with the
 * failure set, if the index lacks something.  It shares nothing with the part.
 */
Rel *match_rewrite(Match *match, IndexRows rows);

/* Whether the last rewrite wants a measure that cannot be taken back. */
bool match_needs_whole_groups(const Match *match);
