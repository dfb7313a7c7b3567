/*
 * init.c
 *    The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "advisor/log/capture.h"
#include "extension/hook/copy.h"
#include "extension/hook/join_indexes.h"
#include "extension/hook/options.h"
#include "extension/hook/queries.h"
#include "extension/settings.h"
#include "extension/vendor/vendor.h"
#include "extension/worker/fold.h"
#include "extension/worker/grid.h"
#include "extension/worker/groom.h"
#include "grid/grid.h"
#include "grid/table/forward.h"
#include "store/fault.h"
#include "store/host.h"
#include "store/store.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    if (!process_shared_preload_libraries_in_progress)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("aisle must be preloaded"),
                errhint("Add aisle to shared_preload_libraries and restart the server."));
    fault_init();
    grid_init(); /* first, so that its transaction callback runs last */
    grid_worker_init();
    fold_worker_init();
    groom_worker_init(); /* before the settings, which close their prefix */
    set_table_init();
    query_log_define();
    settings_init();
    host_init();
    query_hooks_init();
    utility_hook_init(); /* first, so that the store's hook surrounds a COPY */
    store_init();
    option_statements_init();
    join_index_hooks_init();
    vendor_hooks_init();
    placed_tables_init(); /* last, so that its hooks surround the others */
    grid_guard_nodes();
    query_log_install_hooks();
}
