/*
 * home.h
 *    The catalog of where tables' rows really are, from which placements are made.
 *
 * A table has a row in aisle.homes exactly if its rows are on nodes.  The catalog is never dumped, so a
 * restored table starts on the controller.
 */
#pragma once

#include "postgres.h"

#include "grid/placement.h"

/* The lists are of integers, but for `criteria`. */
typedef struct Home {
    PlacementKind kind;
    int32 group; /* 0 for none */
    List *nodes;
    List *columns;  /* that are hashed, or that the criteria read */
    List *criteria; /* Strings, in which $n stands for the nth of those columns */
    Oid parent;
    List *child_columns;
    List *parent_columns;
    List *node_unique;

    /* While it is moving, the fields above say only where new rows go, and the other nodes may have rows too.
     */
    bool is_moving;
    List *other_nodes; /* that have the table */
    int32 earlier_map; /* if not 0, a hashed row that has not moved is where this map of the group puts it */

    int64 version; /* these two are set as it is written; an amendment keeps the version */
    TransactionId writer;
} Home;

/* NULL if the table has none. */
Home *home_read(Oid table);

/* NULL removes it.  The caller holds a lock that keeps everyone out. */
void home_write(Oid table, const Home *home);

/*
 * For a home that was read, and changed so that running transactions can go on by the one that they have. The
 * caller holds ShareUpdateExclusiveLock.
 */
void home_amend(Oid table, const Home *home);

/* Its nodes and its other nodes. */
List *home_all_nodes(const Home *home);

List *tables_with_homes(void);

/* The tables that have a home in the group, or that follow the parent there. */
List *tables_in_group(int32 group);
List *tables_following(Oid parent);

/* Whether both put any row on the same node. */
bool homes_place_alike(const Home *first, const Home *second);

/* placement.c */

void placements_init(void);

/* In the current memory context, and good until the transaction ends.  It lists no followers. */
Placement *placement_from_home(Oid table, const Home *home);

void placement_forget(Oid table);
