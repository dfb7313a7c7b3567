/*
 * confirm.h
 *    Holds the controller's decision back until the nodes' standbys have all that it depends on.
 *
 * The controller asks for the standby's position itself.  PostgreSQL's own wait would not do: a cancel, or a
 * change of the node's settings, ends it with success.
 */
#pragma once

#include "postgres.h"

#include "grid/link.h"

/* The transaction will commit something that it has read from the node, so a standby or backup needs it too.
 */
void node_rely_on(NodeId node);

/* Just before the commit.  Raises an error if a promotion has replaced one of these Channels' nodes. */
void standbys_confirm(List *channels);

/* The same for what the node has done so far, on a link to its database that is not in pipeline mode. */
void standby_confirm(Link *link);

/* Waits a moment for the standby to flush all that the node has, and says whether it did. */
char *confirm_statement(const char *slot);
