/*
 * balance.h
 *    Chooses a group's map: the one that evens out its tables, and moves the fewest rows.
 */
#pragma once

#include "postgres.h"

#include "grid/table/home.h"

/* A table, and the home in the group that it has or is about to get. */
typedef struct Resident {
    Oid table;
    const Home *home;
} Resident;

/* The group's tables as they are now. */
List *residents_of_group(int32 group);

/* How a table, or all partitions of one, would lie under the new map.  The arrays are for the new nodes. */
typedef struct Forecast {
    Oid table;
    int64 *rows;
    int64 *arriving; /* of those, the rows whose slots are new to the node */
} Forecast;

/*
 * Fills `slots` with a map over `nodes`, which ascend.  It is the group's own if those are its nodes and its
 * tables are even.  Only residents that are hashed, or follow one that is, have weight; their rows are
 * counted wherever they are now, in the active snapshot.  A table that the map leaves uneven gets a WARNING
 * that says what would help.  Returns Forecasts, and changes nothing.
 */
List *balance_group(const NodeGroup *group, const List *residents, const NodeId *nodes, int node_count,
                    NodeId *slots);
