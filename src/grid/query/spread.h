/*
 * spread.h
 *    How the rows of an operator that runs on nodes lie there.
 */
#pragma once

#include "grid/placement.h"
#include "plan/algebra.h"

/* One place of an anchor.  Each of the columns holds its value. */
typedef struct AnchorKey {
    Oid type, collation;
    Bitmapset *columns;
} AnchorKey;

/*
 * Columns whose values decide a row's node.  Rows with equal values for anchors of one scheme are on one
 * node, whatever their tables.
 */
typedef struct Anchor {
    List *scheme; /* compared by equal() */
    List *keys;
    bool nulls_scatter; /* a row with a null among them may be on any node */
    const char *origin; /* for EXPLAIN: "the hash key of orders" */
} Anchor;

typedef struct Spread {
    Oid site;           /* a placed table that has these nodes */
    bool is_replicated; /* every node has all the rows; else each row is on one */
    List *anchors;
} Spread;

/* The table that stands for all those that a REL_GET reads, which are placed alike. */
Oid get_site(const Rel *get);

/* The attribute number in `table`, the REL_GET's own or a member, of the column at this position. */
AttrNumber get_attribute_in(const Rel *get, int position, Oid table);

static inline bool scan_numbers_rows(const Rel *get)
{
    return get->attributes != NIL && llast_int(get->attributes) == ROW_NUMBER_ATTRIBUTE;
}

Spread spread_of_table(const Rel *get);

/* Of rows that a repartition has sent to a site by the hash of these expressions. */
Spread spread_by_hash(Oid site, List *expressions);

Spread spread_of_join(const Rel *join, Spread left, Spread right);
Spread spread_of_union(const Rel *all, Spread left, Spread right);

/* The right input's columns that a union puts under those of the left's anchor, if nodes can hash them; or
 * NIL. */
List *united_with(const Rel *all, const Anchor *anchor);

/* Of a tree that has been placed on nodes. */
Spread spread_of_tree(const Rel *rel);

/* Whether rows that lie like this are on the nodes where the table's hash or criteria would put them. */
bool spread_implies(Spread rows, Spread table);

/* Looks through casts that keep every value equal to what it was. */
Expr *same_value_in(Expr *expression);

/* Whether a repartition to the site would send rows to where the anchor puts them. */
bool anchor_is_hash_of(const Anchor *anchor, Oid site);

bool site_is_within(Oid site, Oid other);
bool sites_are_alike(Oid site, Oid other);

/* For each of the anchor's keys, the join's equality that has it on this side (0 is left); or NIL. */
List *equalities_on(const Anchor *anchor, const Rel *join, int side);

/* The left side's anchor that puts each row on the node of all its matches, or NULL. */
const Anchor *common_anchor(const Rel *join, Spread left, Spread right);

/*
 * An anchor that puts rows with equal values of these Vars on one node, or NULL.  Rows in which `counted`,
 * one of the Vars or NULL, is null do not matter.
 */
const Anchor *anchor_among(Spread spread, List *vars, List *clauses, const Var *counted);
