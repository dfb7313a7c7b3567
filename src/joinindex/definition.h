/*
 * definition.h
 *    What a join index holds, as algebra, and where each value lies among its attributes.
 *
 * A row of the index has a value for each key, then for each measure.  With measures, the keys are a group's,
 * and a group may have several rows, which add up.  Without, each row of the block is one row of the index.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "joinindex/block.h"

#define MOST_TABLES 32

/* A bit for each leaf. */
typedef uint32 LeafSet;

#define LEAF_BIT(leaf) ((LeafSet)1 << (leaf))

typedef struct Definition {
    Oid index;
    Oid owner;
    const char *refusal; /* why it cannot be kept exact.  If set, the fields below these are not. */
    bool is_dormant;     /* the refusal is only that a table has no partitions yet */

    JoinBlock block; /* of tables, with no computed columns */
    int column_count;
    List *keys;
    List *measures;   /* count(*) first, if there are any */
    List *attributes; /* for each key and measure.  0 for a hidden one that the view still lacks. */
    List *hidden;     /* the keys and measures that have no visible column */

    /* Leaves that should match each row of the others just once, and for inner ones the equalities that say
     * so. */
    LeafSet removable;
    List *links[MOST_TABLES];

    List *relations;  /* Oids of the tables and of all their partitions */
    List *composites; /* Oids of the relations behind the composite types that it uses */
    uint32 signature; /* changes with anything that changes the rows' meaning */
    bool is_harmless; /* its expressions are PostgreSQL's own, and fail on no row but by overflow */
} Definition;

/* The extension sets this to what it does to any query before planning it. */
extern void (*adapt_view_query)(Query *query);

/* The stored query, adapted but not rewritten. */
Query *view_query(Relation view);

/* Locks the tables.  The caller runs as the view's owner. */
Definition *definition_read(Relation view);

/* The same for a view that need not exist.  The query is used up. */
Definition *definition_for(Query *query, Oid index, Oid owner, TupleDesc descriptor);

/* A copy whose columns are new ones of the algebra. */
Definition *definition_copy(const Definition *definition, Algebra *algebra);

static inline int definition_leaves(const Definition *definition)
{
    return list_length(definition->block.leaves);
}

static inline const Leaf *definition_leaf(const Definition *definition, int leaf)
{
    return list_nth(definition->block.leaves, leaf);
}

static inline LeafSet all_leaves(const Definition *definition)
{
    return (LeafSet)(((uint64)1 << definition_leaves(definition)) - 1);
}

/* The keys, then the measures. */
static inline List *definition_values(const Definition *definition)
{
    return list_concat_copy(definition->keys, definition->measures);
}

/* The leaves whose columns the expression uses. */
LeafSet leaves_used(const Definition *definition, void *expression);

/* The tables that have a leaf's rows. */
static inline List *leaf_members(const Leaf *leaf)
{
    return get_members(leaf->rel);
}

/* The place of an equal member of the list, or -1. */
int position_in(const List *list, const void *node);

/* refusal.c: why the query cannot be a join index of that owner's, or NULL.  Locks its tables. */
const char *refuse_definition(Query *query, Oid owner);

/* links.c */
void find_removable_leaves(Definition *definition);
