/*
 * whole.c
 *    A change is simple if it scans only its own tables, returns nothing, fires no trigger, leaves keys and
 *    places as they are, and has only expressions that nodes can compute.
 *
 * Nodes have no constraints.  Every row passed them before, so one that fails them afterwards is this
 * statement's, and is fetched for PostgreSQL to word the error.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "grid/table/change.h"
#include "grid/table/conditions.h"
#include "grid/table/index.h"
#include "grid/table/node_sql.h"
#include "grid/table/scan.h"
#include "grid/table/whole.h"
#include "grid/table/writing.h"
#include "store/table_view.h"

/* Fewer rows than this are changed through an index sooner than a node plans a statement. */
#define ROWS_WORTH_A_STATEMENT 4

/* The statement for one table. */
typedef struct Part {
    ResultRelInfo *result;
    const Placement *placement;
    Bitmapset *places;
    char *sql;
    StringInfoData failing; /* the condition that a row breaks a constraint; empty if none can */
} Part;

static ExecProcNodeMtd change_row_by_row;

static bool add_failure(Part *part, const char *condition)
{
    if (condition)
        appendStringInfo(&part->failing, "%s %s", part->failing.len == 0 ? "WHERE" : " OR", condition);
    return condition != NULL;
}

static bool reads_any(Node *expression, const List *columns)
{
    ListCell *cell;

    foreach (cell, pull_var_clause(expression, 0))
        if (lfirst_node(Var, cell)->varattno <= 0 ||
            list_member_int(columns, lfirst_node(Var, cell)->varattno))
            return true;
    return false;
}

static bool add_checks(Part *part, const List *columns)
{
    const TupleConstr *constraints = RelationGetDescr(part->result->ri_RelationDesc)->constr;

    for (int i = 0; constraints && i < constraints->num_check; i++) {
        Expr *check = expression_planner(stringToNode(constraints->check[i].ccbin));

        if (!constraints->check[i].ccvalid ||
            (reads_any((Node *)check, columns) &&
             !add_failure(part, expression_on_nodes(make_notclause(check)))))
            return false;
    }
    return true;
}

static bool keeps_keys_and_places(const Writing *writing, Relation relation, const List *columns)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    List *fixed = router_fixed_columns(writing->router);

    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attgenerated)
            return false;
    return !writing->has_exclusion && !indexes_need_controller(relation) &&
           !bms_overlap_list(writing->key_columns, columns) && list_intersection_int(columns, fixed) == NIL &&
           !(relation->rd_rel->relispartition &&
             reads_any((Node *)RelationGetPartitionQual(relation), columns));
}

/* The scan gives the new values first.  NULL if the update is not simple. */
static char *assignments(Part *part, const ModifyTableState *change, const PlanState *scan)
{
    Relation relation = part->result->ri_RelationDesc;
    const List *columns = list_nth(((ModifyTable *)change->ps.plan)->updateColnosLists,
                                   (int)(part->result - change->resultRelInfo));
    StringInfoData text;
    ListCell *cell;

    if (!keeps_keys_and_places(writing_for(relation, change->ps.state->es_output_cid), relation, columns) ||
        !add_checks(part, columns))
        return NULL;
    initStringInfo(&text);
    foreach (cell, columns) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), lfirst_int(cell) - 1);
        Expr *expression =
            list_nth_node(TargetEntry, scan->plan->targetlist, foreach_current_index(cell))->expr;
        const char *column = column_name_on_nodes(attribute->attnum);
        const char *value = expression_on_nodes(with_safe_values(expression, scan));

        if (!value || !type_is_known_on_nodes(attribute->atttypid))
            return NULL;
        appendStringInfo(&text, "%s%s = %s", text.len > 0 ? ", " : "", column, value);
        if (attribute->attnotnull)
            add_failure(part, psprintf("%s IS NULL", column));
    }
    return text.data;
}

static ResultRelInfo *result_scanned_by(ModifyTableState *change, const PlanState *scan)
{
    if (!IsA(scan, SeqScanState) &&
        !(IsA(scan, IndexScanState) && scan->plan->plan_rows >= ROWS_WORTH_A_STATEMENT))
        return NULL;
    for (ResultRelInfo *result = change->resultRelInfo; result < change->resultRelInfo + change->mt_nrels;
         result++)
        if (result->ri_RangeTableIndex == ((Scan *)scan->plan)->scanrelid)
            return result;
    return NULL;
}

/* NULL if it is not simple. */
static Part *prepare_part(ModifyTableState *change, const PlanState *scan)
{
    ResultRelInfo *result = result_scanned_by(change, scan);
    const Placement *placement = result ? placement_of(RelationGetRelid(result->ri_RelationDesc)) : NULL;

    /* Copies that each met other writers by themselves could end up different. */
    if (!placement || placement->kind == PLACED_EVERYWHERE || result->ri_TrigDesc ||
        result->ri_WithCheckOptions)
        return NULL;

    List *conditions = IsA(scan, IndexScanState) ? ((IndexScan *)scan->plan)->indexqualorig : NIL;

    /* The planner leaves out the conditions that a partial index implies. */
    if (IsA(scan, IndexScanState) &&
        RelationGetIndexPredicate(((IndexScanState *)scan)->iss_RelationDesc) != NIL)
        return NULL;

    NodeFilter filter = filter_for_nodes(placement, list_concat_copy(conditions, scan->plan->qual), scan);
    const char *table = table_name_on_nodes(placement->table);
    Part *part = palloc(sizeof *part);

    *part = (Part){result, placement, filter.places};
    initStringInfo(&part->failing);

    const char *set =
        change->operation == CMD_UPDATE && filter.is_whole ? assignments(part, change, scan) : NULL;

    if (!filter.is_whole || (change->operation == CMD_UPDATE && !set))
        return NULL;
    part->sql = set ? psprintf("UPDATE %s SET %s %s", table, set, filter.clause)
                    : psprintf("DELETE FROM %s %s", table, filter.clause);
    return part;
}

static void check_constraints(const Part *part, EState *estate)
{
    Relation relation = part->result->ri_RelationDesc;
    Replies *failing =
        scan_nodes(relation, NULL, part->places, ALL_COLUMNS, psprintf("%s LIMIT 1", part->failing.data));

    if (replies_count(failing) > 0) {
        TupleTableSlot *slot = table_slot_create(relation, &estate->es_tupleTable);

        remote_row_store(replies_at(failing, 0), RelationGetRelid(relation), slot);
        ExecConstraints(part->result, slot, estate);
    }
    replies_free(failing);
}

static uint64 run_part(const Part *part, const ModifyTableState *change)
{
    Relation relation = part->result->ri_RelationDesc;
    EState *estate = change->ps.state;
    NodeId nodes[MOST_TABLE_NODES];
    int count = 0;

    for (int place = -1; (place = bms_next_member(part->places, place)) >= 0;)
        nodes[count++] = part->placement->node_ids[place];

    uint64 rows = nodes_run(
        nodes, count, &(NodeStatement){part->sql, NODE_WRITE, estate->es_snapshot, estate->es_output_cid});

    placed_count_removals(relation, estate->es_output_cid, change->operation, rows);
    if (rows > 0 && part->failing.len > 0)
        check_constraints(part, estate);
    return rows;
}

/* NIL unless all are simple. */
static List *prepare_parts(ModifyTableState *change)
{
    PlanState *input = outerPlanState(change);
    const AppendState *append = IsA(input, AppendState) ? (AppendState *)input : NULL;
    List *parts = NIL;

    for (int i = 0; i < (append ? append->as_nplans : 1); i++) {
        Part *part = prepare_part(change, append ? append->appendplans[i] : input);

        if (!part)
            return NIL;
        parts = lappend(parts, part);
    }
    return parts;
}

static TupleTableSlot *run_change(PlanState *plan)
{
    ModifyTableState *change = (ModifyTableState *)plan;
    List *parts = change->mt_done ? NIL : prepare_parts(change);
    ListCell *cell;

    if (parts == NIL) {
        ExecSetExecProcNode(plan, change_row_by_row);
        return change_row_by_row(plan);
    }
    foreach (cell, parts) {
        uint64 rows = run_part(lfirst(cell), change);

        plan->state->es_processed += change->canSetTag ? rows : 0;
    }
    change->mt_done = true;
    return NULL;
}

void whole_change_attach(ModifyTableState *change)
{
    const ModifyTable *plan = (ModifyTable *)change->ps.plan;
    const EState *estate = change->ps.state;

    if ((change->operation != CMD_UPDATE && change->operation != CMD_DELETE) || plan->returningLists ||
        change->rootResultRelInfo->ri_TrigDesc || estate->es_crosscheck_snapshot ||
        estate->es_plannedstmt->hasModifyingCTE || change->ps.ExecProcNodeReal == run_change)
        return;
    change_row_by_row = change->ps.ExecProcNodeReal;
    ExecSetExecProcNode(&change->ps, run_change);
}
