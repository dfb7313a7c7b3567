/*
 * catalog.h
 *    The controller's nodes, and their groups.
 *
 * A node is a foreign server.  Each database of the controller has a database of its own on each node, made
 * at first use with the same encoding and locale, so schemas, types and tables there may have any names.
 *
 * What these functions return is cached, and lasts until the transaction ends.
 */
#pragma once

#include "postgres.h"

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

#define MAX_NODES 1023
#define GROUP_SLOTS 32768
#define DEFAULT_GROUP "all"

/* From 1 to MAX_NODES. */
typedef uint16 NodeId;

typedef struct GridNode {
    NodeId id;
    NameData name;
    Oid server;
    const char *host;     /* "" for a Unix socket */
    const char *conninfo; /* with the password */
} GridNode;

/*
 * A map changes only while it has no tables.  Otherwise the group gets a new map with a new id, and the old
 * one stays until its tables have left it.
 */
typedef struct NodeGroup {
    int32 id;
    NameData name;
    int node_count;
    NodeId nodes[MAX_NODES];   /* ascending */
    NodeId slots[GROUP_SLOTS]; /* the distribution map */
    Bitmapset *members;        /* the nodes that its next map is to have */
} NodeGroup;

/* 0 on a warehouse without nodes, and on a node. */
int grid_node_count(void);

/* In the order of their ids. */
const GridNode *grid_node_at(int index);

const GridNode *grid_node(NodeId id);
const GridNode *grid_node_named(const char *name, bool missing_ok);
Bitmapset *grid_nodes_named(Datum text_array);

/* In ascending order.  Returns their number. */
int list_node_ids(const Bitmapset *nodes, NodeId *ids);

/* DEFAULT_GROUP exists once there is a node. */
List *grid_groups(void);
List *grid_maps(void);                   /* those, and then the old maps */
const NodeGroup *grid_old_map(int32 id); /* NULL unless it is one */
const NodeGroup *grid_group(int32 id);
const NodeGroup *grid_group_named(const char *name, bool missing_ok);

/* Keeps every group and node as it is until the transaction ends.  Call it before looking one up for a new
 * table. */
void grid_lock_groups(void);

/* Says whether any table has been placed in the group. */
extern bool (*grid_group_has_tables)(int32 id);
