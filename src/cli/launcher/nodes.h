/*
 * nodes.h
 *    A private warehouse's local nodes, once they have been made: see warehouse.h for where they are.
 */
#pragma once

#include "cli/launcher/server.h"

#define MAX_LOCAL_NODES 256

/* How the controller names the directory of a local node's socket, from its own data directory. */
#define NODE_HOST_START "/proc/self/cwd/../nodes/node"
char *node_host(int number, Twin twin);

/* Adds the nodes to each database that has the extension, template1 included, unless that was done before. */
void nodes_register(const Warehouse *controller, const Server *server, int count);

/* For databases that know of their nodes already. */
void nodes_set_registered(const Warehouse *controller, int count);

/* False if none was running. */
bool nodes_stop(const Warehouse *controller, StopMode mode);

/* Of a node, or of its standby, that is running. */
char *node_url(const Warehouse *controller, const char *name, bool wants_standby);
