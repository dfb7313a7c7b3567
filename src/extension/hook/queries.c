/*
 * queries.c
 *    Each hook calls the one that it replaced, so Aisle may be loaded before or after other libraries.
 */
#include "postgres.h"

#include "optimizer/paths.h"

#include "advisor/log/capture.h"
#include "exec/change/node.h"
#include "exec/engine_path.h"
#include "exec/engine_scan.h"
#include "exec/last_query.h"
#include "exec/outlet/outlet.h"
#include "exec/planner.h"
#include "exec/statement_note.h"
#include "extension/hook/queries.h"
#include "grid/query/exchange.h"
#include "grid/query/traffic.h"
#include "grid/table/ahead.h"
#include "joinindex/expand.h"
#include "pg/executor.h"
#include "plan/carve.h"
#include "plan/family.h"
#include "store/citus.h"

static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_set_paths;
static ExecutorEnd_hook_type next_executor_end;
static ExecutorRun_hook_type next_executor_run;
static ExecutorFinish_hook_type next_executor_finish;

static PlannedStmt *plan_statement(Query *query, const char *text, int cursor_options,
                                   ParamListInfo parameters)
{
    bool reads_aisle = query_reads_aisle(query) && !query_uses_citus_shell(query);
    Node *log_note = reads_aisle ? query_log_note(query, text) : NULL;
    Expansion expansion = expand_join_indexes(query);

    if (expansion.count > 0 && query_uses_citus_shell(query))
        reads_aisle = false;

    PlannedStmt *statement = plan_with_engine(query, reads_aisle, text, cursor_options, parameters,
                                              next_planner ? next_planner : standard_planner);

    add_expansion_dependencies(statement, &expansion);
    if (log_note)
        statement_attach(statement, log_note);
    return statement;
}

static void set_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
    if (next_set_paths)
        next_set_paths(root, rel, index, entry);
    add_engine_path(root, rel, index, entry);
}

static void run_statement(QueryDesc *statement, ScanDirection direction, uint64 count RUN_PARAMETERS)
{
    TrafficMark mark = traffic_mark();
    const char *fell_back;

    if (ScanDirectionIsForward(direction) && statement_reads_aisle(statement->plannedstmt, &fell_back)) {
        if (count > 0 && statement->operation == CMD_SELECT)
            engine_scans_expect_stop(statement->planstate);
        outlet_attach(statement, count);
        if (count == 0)
            ahead_attach_to_locks(statement);
    }
    next_executor_run(statement, direction, count RUN_ARGUMENTS);
    traffic_charge(statement->estate, mark);
}

static void finish_statement(QueryDesc *statement)
{
    TrafficMark mark = traffic_mark();

    next_executor_finish(statement);
    traffic_charge(statement->estate, mark);
}

static void end_statement(QueryDesc *statement)
{
    last_query_end_statement(statement, traffic_of(statement->estate),
                             next_executor_end ? next_executor_end : standard_ExecutorEnd);
}

void query_hooks_init(void)
{
    engine_scan_init();
    change_node_init();
    family_init();
    grid_query_init();
    next_planner = planner_hook;
    planner_hook = plan_statement;
    next_set_paths = set_rel_pathlist_hook;
    set_rel_pathlist_hook = set_paths;
    next_executor_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
    ExecutorRun_hook = run_statement;
    next_executor_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
    ExecutorFinish_hook = finish_statement;
    next_executor_end = ExecutorEnd_hook;
    ExecutorEnd_hook = end_statement;
}
