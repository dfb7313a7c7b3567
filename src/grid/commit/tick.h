/*
 * tick.h
 *    What goes before each statement to a node: the controller's snapshot, transaction and settings.
 */
#pragma once

#include "lib/stringinfo.h"

#include "grid/connection.h"

#define TICK_STATEMENT "CALL aisle.node_tick($1)"

/* The xids are the controller's, top-level and with their epochs. */
typedef struct Tick {
    int64 xid; /* 0 unless the statement writes */
    CommandId writes_as;
    CommandId sees_below;
    int64 unseen_from; /* neither this nor any later transaction is seen */
    int running_count;
    int64 *running; /* nor are these */
    int decided_count;
    int64 *decided;  /* have committed, but may still be prepared on the node */
    List *caught_up; /* the tables whose rows are seen where redistribution has put them by now */
    List *settings;  /* names and values in turn */
} Tick;

/* On the controller. */
extern List *(*tables_to_catch_up_with)(void);
void tick_write(StringInfo message, const NodeStatement *statement);

/* On the node. */
Tick tick_read(const bytea *bytes);
bool tick_sees(const Tick *tick, int64 xid);
