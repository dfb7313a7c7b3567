/*
 * launch.h
 *    Brings a private warehouse from any state to running: absent, half made, stopped or crashed.
 */
#pragma once

#include "cli/launcher/server.h"
#include "cli/launcher/settings.h"

/*
 * Returns once the warehouse that the user named takes connections; false if it was running already.
 * The settings are kept for later starts, unless the server does not start with them.
 */
bool launch(const Setting *settings, size_t setting_count, Server *server);

/*
 * The same, and also brings back any local node or standby that is down.  It adds nodes until there are
 * `node_count`.  Fallback, once wanted, stays.
 */
bool launch_with_nodes(const Setting *settings, size_t setting_count, int node_count, bool wants_fallback,
                       Server *server);
