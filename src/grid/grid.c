/*
 * grid.c
 *    Sets the grid up in the postmaster.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "grid/commit/sessions.h"
#include "grid/grid.h"
#include "grid/link.h"
#include "grid/standby/watch.h"

void grid_init(void)
{
    DefineCustomIntVariable("aisle.node_timeout", "How long a node may be silent, or take to connect.",
                            "A silent node that still takes connections is waited for.",
                            &aisle_node_timeout_ms, 10000, 100, INT_MAX / 2, PGC_USERSET, GUC_UNIT_MS, NULL,
                            NULL, NULL);
    DefineCustomIntVariable(
        "aisle.standby_timeout", "How long commits wait for a node's standby that has stopped.",
        "The node then goes on alone.  With 0 they wait for as long as it takes.", &aisle_standby_timeout_ms,
        10000, 0, INT_MAX / 2, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
    sessions_init();
    server_records_init();
    catalog_init();
    channels_init();
    transaction_init();
    node_session_init();
}
