/*
 * placement.h
 *    Where a table's rows are, and what the table and its parts are called there.
 *
 * Options say where rows should be, and a Placement where they really are.  The two differ on a warehouse
 * without nodes, after a restore, and once the options of a table with rows have changed.  Queries go by the
 * Placement alone.  Nothing here talks to a node.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

#include "grid/catalog.h"

#define MOST_HASH_COLUMNS 4

/* A TID has room for this many. */
#define MOST_TABLE_NODES 255

typedef enum PlacementKind {
    PLACED_BY_HASH = 'h', /* also a table whose foreign key holds the hash columns of the one it follows */
    PLACED_AT_RANDOM = 'r',
    PLACED_BY_CRITERIA = 'c', /* each row is on the one node whose criterion is true of it */
    PLACED_WITH_PARENT = 'p',
    PLACED_EVERYWHERE = 'e', /* replicated */
    PLACED_IN_TRANSIT = 't', /* a row may be on any of the nodes, but a new one goes where `rule` says */
} PlacementKind;

typedef struct Placement {
    Oid table;
    PlacementKind kind;
    const NodeGroup *group; /* NULL if criteria place the table, or the one that it follows */

    /* A node's `place` is its index here.  With a group, these are the group's nodes in the group's order. */
    int node_count;
    const GridNode **nodes;
    const NodeId *node_ids;

    List *hash_columns; /* attribute numbers, in the order in which they are hashed */
    List *criteria;     /* for each node, an immutable Expr over Vars with varno 1 */

    /*
     * Of a table that follows another, whatever its kind: a row is on the node of the parent's row that it
     * refers to.  One with a null in its key is on any node, unless the table is placed by hash.
     */
    Oid parent;
    List *child_columns;
    List *parent_columns;

    List *followers; /* the tables that are PLACED_WITH_PARENT under this one */

    List *node_unique; /* attribute numbers: no two nodes have equal values in such a column, but for nulls */

    /*
     * In transit, the placement that new rows obey.  Its nodes are the first of these, in the same places.
     * Both are moving, and neither's parent or node_unique says anything of where the rows are.
     */
    const struct Placement *rule;
    bool is_moving;
    int32 earlier_map; /* see home.h */

    int64 version;       /* of its home */
    TransactionId since; /* rows that were removed before this transaction may lie otherwise */
} Placement;

static inline const Placement *placement_rule(const Placement *placement)
{
    return placement->rule ? placement->rule : placement;
}

/* -1 if the table is not on that node. */
int placement_place_of_node(const Placement *placement, NodeId node);

/*
 * NULL if the table's rows are on this server.  It lasts until the transaction ends, and no step of another
 * session's redistribution replaces it before then.
 */
const Placement *placement_of(Oid table);

static inline bool table_is_placed(Oid table)
{
    return placement_of(table) != NULL;
}

/* Takes the tables out of the default group if all are empty, so that it can change. */
void placement_before_adding_node(void);

/* Gives each empty table the placement that its options ask for. */
void placement_nodes_added(void);

/* Hashing.  These need only the types' catalog entries, so nodes can call them too. */

typedef struct SlotHash SlotHash;

bool type_is_hashable(Oid type);

/* Whether values of the two that are equal have the same hash. */
bool types_hash_alike(Oid type, Oid collation, Oid other_type, Oid other_collation);

/* For keys of these types and collations, in the current memory context. */
SlotHash *slot_hash_create(int count, const Oid *types, const Oid *collations);

/* The key's slot in a group's map.  Nulls hash like any other value. */
int slot_hash_key(const SlotHash *hash, const Datum *values, const bool *nulls);

/* The place of the node that has a slot of a hashed table. */
int placement_place_of_slot(const Placement *placement, int slot);

/* Names on nodes.  They are made from numbers, so renaming changes none, and need no quoting. */

char *table_name_on_nodes(Oid table); /* with its schema */
char *column_name_on_nodes(AttrNumber attribute);

/*
 * Nodes know built-in types, and a domain as its base type.  They hold the stored form of any other type in
 * an integer or a bytea, and can only give it back.
 */
bool type_is_known_on_nodes(Oid type);

/* Of a collation that a column has there, or that nodes have anyway.  It is quoted, and has its schema. */
char *collation_name_on_nodes(Oid collation);

/* The TID, on the controller, of a row that has this number on the node with this place. */
void tid_on_controller(ItemPointer tid, int place, uint64 row);
int tid_place(ItemPointer tid);
uint64 tid_row_on_node(ItemPointer tid);
