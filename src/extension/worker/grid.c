/*
 * grid.c
 *    Runs the rounds of grid/commit/worker.c.  It sleeps for good on a server that has no nodes.
 */
#include "postgres.h"

#include <signal.h>

#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#include "extension/worker/background.h"
#include "extension/worker/grid.h"
#include "grid/commit/sessions.h"
#include "grid/commit/worker.h"
#include "grid/standby/watch.h"

PGDLLEXPORT void aisle_grid_worker(Datum unused);
PGDLLEXPORT void aisle_standby_worker(Datum database);

void aisle_grid_worker(Datum unused)
{
    MemoryContext context =
        AllocSetContextCreate(TopMemoryContext, "aisle grid worker", ALLOCSET_DEFAULT_SIZES);

    begin_process(InvalidOid);
    pqsignal(SIGTERM, die); /* also while it waits for a node */
    worker_announce();
    for (;;) {
        MemoryContextSwitchTo(context);
        MemoryContextReset(context);
        wait_for_latch(worker_run_round());
    }
}

void aisle_standby_worker(Datum database)
{
    begin_process(DatumGetObjectId(database));
    review_standby();
}

void grid_worker_init(void)
{
    register_launcher("aisle_grid_worker", "aisle grid worker");
}
