/*
 * outline.h
 *    A join index as pieces of SQL, spelled one way whichever query they came from, so that equal text means
 *    equal things and two outlines can be merged.
 *
 * An outline has no constant that a query compares with.  It keeps the column, and so serves any other.
 */
#pragma once

#include "advisor/advisor.h"

typedef struct Term {
    char *sql;
    char *name;
    double filtering; /* how much the log would gain if it organized the index */
} Term;

typedef struct Outline {
    Oid table;  /* the largest */
    char *from; /* with any WHERE */
    bool has_groups;
    bool is_guess; /* it has months for days, since the sample's bounds were the ends of months */
    List *keys;    /* Terms, in the order of their SQL */
    List *measures;
} Outline;

/* outline.c: those that could answer the piece. */
List *outlines_for(const Advisor *advisor, const Piece *piece);

/* outline_text.c */

/* Adds a copy, or else its filtering to the equal one's. */
List *terms_with(List *terms, const Term *term);
int term_position(const List *terms, const char *sql);

/* They have the same FROM. */
Outline *outline_merge(const Outline *first, const Outline *second);

/* Of its columns, the keys first. */
List *outline_names(const Outline *outline);
char *outline_query(const Outline *outline);
