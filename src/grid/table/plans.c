/*
 * plans.c
 *    Keeps the planner to the scans that can be forwarded, and tells those scans about their plans.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "utils/rel.h"

#include "grid/table/ahead.h"
#include "grid/table/ddl.h"
#include "grid/table/node_sql.h"
#include "grid/table/plans.h"
#include "grid/table/scan.h"
#include "grid/table/whole.h"
#include "store/table_view.h"

/* Any scan makes one, but an index scan in a loop makes one each time. */
#define ROWS_A_ROUND_TRIP 300

static planner_hook_type next_planner;
static get_relation_info_hook_type next_relation_info;
static ExecutorStart_hook_type next_executor_start;

/* Such as the query with which ALTER TABLE checks a foreign key on a column that it has just added. */
static PlannedStmt *plan_statement(Query *query, const char *text, int cursor_options,
                                   ParamListInfo parameters)
{
    ddl_catch_up_all();
    return next_planner(query, text, cursor_options, parameters);
}

static bool nodes_can_scan(const IndexOptInfo *info)
{
    Relation index = index_open(info->indexoid, NoLock);
    bool can = (info->relam == BTREE_AM_OID || info->relam == HASH_AM_OID) && index_on_nodes(index, NULL);

    index_close(index, NoLock);
    return can;
}

static void estimate_index_scan(PlannerInfo *root, IndexPath *path, double loops, Cost *startup, Cost *total,
                                Selectivity *selectivity, double *correlation, double *pages)
{
    GetIndexAmRoutineByAmId(path->indexinfo->relam, false)
        ->amcostestimate(root, path, loops, startup, total, selectivity, correlation, pages);
    *startup += (loops - 1) / loops * ROWS_A_ROUND_TRIP * cpu_tuple_cost;
    *total += (loops - 1) / loops * ROWS_A_ROUND_TRIP * cpu_tuple_cost;
}

/* Rows come from several nodes, so in no order.  The planner reads no hypothetical index for its estimates.
 */
static void restrict_index(IndexOptInfo *info)
{
    info->amhasgettuple &= nodes_can_scan(info);
    info->amhasgetbitmap = info->amcanparallel = info->amcanorderbyop = info->amcanmarkpos =
        info->amsearcharray = false;
    info->sortopfamily = NULL;
    info->hypothetical = true;
    info->amcostestimate = estimate_index_scan;
    memset(info->canreturn, false, info->ncolumns);
}

static void get_relation_info_for(PlannerInfo *root, Oid table, bool is_parent, RelOptInfo *rel)
{
    ListCell *cell;

    if (next_relation_info)
        next_relation_info(root, table, is_parent, rel);
    if (table < FirstNormalObjectId || !table_is_placed(table))
        return;
    root->glob->parallelModeOK = root->glob->parallelModeNeeded = false;
    rel->rel_parallel_workers = 0;
    foreach (cell, rel->indexlist)
        restrict_index(lfirst(cell));
}

static bool is_placed(Relation relation)
{
    return relation && relation_is_aisle(relation) && table_is_placed(RelationGetRelid(relation));
}

static bool attach(PlanState *plan, void *unused)
{
    if (IsA(plan, SeqScanState) && is_placed(((ScanState *)plan)->ss_currentRelation))
        placed_scan_attach((SeqScanState *)plan);
    if (IsA(plan, ModifyTableState)) {
        whole_change_attach((ModifyTableState *)plan);
        ahead_attach((ModifyTableState *)plan);
    }
    return planstate_tree_walker(plan, attach, NULL);
}

/* An INSERT opens partitions only when it has rows for them. */
static bool uses_placed_table(const EState *estate)
{
    bool inserts = estate->es_plannedstmt->commandType == CMD_INSERT;

    for (Index i = 0; i < estate->es_range_table_size; i++)
        if (is_placed(estate->es_relations[i]) ||
            (estate->es_relations[i] &&
             estate->es_relations[i]->rd_rel->relkind == RELKIND_PARTITIONED_TABLE && inserts))
            return true;
    return false;
}

static void start_executor(QueryDesc *query, int flags)
{
    next_executor_start(query, flags);
    if (flags & EXEC_FLAG_EXPLAIN_ONLY || !uses_placed_table(query->estate))
        return;

    MemoryContext outer = MemoryContextSwitchTo(query->estate->es_query_cxt);

    attach(query->planstate, NULL);
    MemoryContextSwitchTo(outer);
}

void plans_init(void)
{
    next_planner = planner_hook ? planner_hook : standard_planner;
    next_relation_info = get_relation_info_hook;
    next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
    planner_hook = plan_statement;
    get_relation_info_hook = get_relation_info_for;
    ExecutorStart_hook = start_executor;
}
