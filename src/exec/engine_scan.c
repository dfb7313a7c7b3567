/*
 * engine_scan.c
 *    Lowers the algebra when the first row is wanted, and again after each rescan.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

#include "engine/runtime/pool.h"
#include "engine/step/print.h"
#include "engine/step/result.h"
#include "engine/step/rowwise.h"
#include "engine/step/shared.h"
#include "exec/attempt.h"
#include "exec/early_stop.h"
#include "exec/engine_scan.h"
#include "exec/job_host.h"
#include "exec/last_query.h"
#include "exec/lower/host.h"
#include "exec/outlet/portal.h"
#include "exec/settings.h"
#include "exec/statement_note.h"
#include "exec/table_rows.h"
#include "pg/explain.h"
#include "plan/feed.h"
#include "plan/substitute.h"
#include "store/host.h"

typedef struct EngineScan {
    CustomScanState base;
    const Rel *rel;
    List *outputs;
    int column_count;
    int operator_count;
    bool may_run_again; /* see early_stop.h */
    List *relations;
    List *substitute_notes;
    ExprContext *host_context;
    RunCounts counts;
    Outlet *outlet;       /* may be NULL */
    PortalOutlet *portal; /* likewise */
    bool was_diverted;
    Tuplestorestate *kept; /* the rows so far, for a cursor that may move backward */
    TupleTableSlot *kept_row;
    TableRows *table_rows; /* may be NULL */
    TupleTableSlot *row;   /* of the outputs */

    /* Of the current run, and in its memory. */
    MemoryContext memory;
    Lowering *lowering;
    bool is_lowered;
    DatumReader *readers;
    Result *result;
    const Chunk *chunk;
    uint32 next_row;
    uint64 fetches; /* the one that found the end included */
    uint64 digest;  /* of the rows so far, in any order, if it may run again */
    bool finished;
} EngineScan;

static bool check_function(Oid function, void *unused)
{
    if (!user_may_execute(function))
        aclcheck_error(ACLCHECK_NO_PRIV,
                       get_func_prokind(function) == PROKIND_AGGREGATE ? OBJECT_AGGREGATE : OBJECT_FUNCTION,
                       get_func_name(function));
    InvokeFunctionExecuteHook(function);
    return false;
}

/* PostgreSQL checks as it prepares an expression, which it never does for one that a kernel runs. */
static bool check_functions(Node *node, void *unused)
{
    if (node && !IsA(node, CoerceViaIO))
        check_functions_in_node(node, check_function, NULL);
    return expression_tree_walker(node, check_functions, NULL);
}

static void check_tree(const Rel *rel)
{
    if (!rel)
        return;
    check_functions((Node *)rel_expressions(rel), NULL);
    check_tree(rel->left);
    check_tree(rel->right);
}

/* Returns whether the tree has changed. */
static bool take_substitutes(EngineScan *self, EState *estate)
{
    Substitution substitution = {{algebra_root(NULL, estate->es_param_list_info), self->column_count},
                                 estate->es_snapshot};
    Rel *rel = optimize_with_substitutes(&substitution, self->rel, self->outputs);

    self->substitute_notes = substitution.notes;
    if (rel) {
        self->rel = rel;
        self->column_count = substitution.algebra.column_count;
    }
    return rel != NULL;
}

static void require_populated(const List *relations)
{
    ListCell *cell;

    foreach (cell, relations) {
        Relation relation = lfirst(cell);

        if (!RelationIsScannable(relation))
            ereport(
                ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("materialized view \"%s\" has not been populated", RelationGetRelationName(relation)),
                errhint("Use the REFRESH MATERIALIZED VIEW command."));
    }
}

/* The operator that decides the order of the rows. */
static RelKind ordering_kind(const Rel *rel)
{
    while (rel->kind == REL_FILTER || rel->kind == REL_COMPUTE || rel->kind == REL_LIMIT)
        rel = rel->left;
    return rel->kind == REL_EXCHANGE ? REL_SORT : rel->kind; /* neither need repeat its order */
}

bool engine_scan_scrolls(const Rel *rel)
{
    return ordering_kind(rel) == REL_GET || ordering_kind(rel) == REL_SORT;
}

static void start_keeping_rows(EngineScan *self)
{
    EState *estate = self->base.ss.ps.state;
    MemoryContext before = MemoryContextSwitchTo(estate->es_query_cxt);

    self->kept = tuplestore_begin_heap(true, false, work_mem);
    self->kept_row = ExecInitExtraTupleSlot(estate, self->row->tts_tupleDescriptor, &TTSOpsMinimalTuple);
    MemoryContextSwitchTo(before);
}

static void begin_scan(CustomScanState *node, EState *estate, int flags)
{
    EngineScan *self = (EngineScan *)node;

    check_tree(self->rel);

    bool has_changed = self->rel->unordered && !IsInParallelMode() && take_substitutes(self, estate);

    self->operator_count = rel_count(self->rel);
    self->relations = rel_open_tables(self->rel);
    if (!(flags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_WITH_NO_DATA)))
        require_populated(self->relations);
    self->table_rows = table_rows_begin(node);
    self->row = self->table_rows ? table_rows_outputs(self->table_rows) : node->ss.ss_ScanTupleSlot;
    self->counts.operators = palloc0(sizeof(OperatorCounts) * self->operator_count);
    self->host_context = CreateExprContext(estate);
    self->memory = AllocSetContextCreate(CurrentMemoryContext, "aisle run", ALLOCSET_DEFAULT_SIZES);
    /* A second run may order ties differently.  A plain scan keeps nothing until the cursor turns back. */
    if ((flags & EXEC_FLAG_BACKWARD) && (has_changed || ordering_kind(self->rel) == REL_SORT))
        start_keeping_rows(self);
}

static void end_run(EngineScan *self);

static void begin_run(EngineScan *self, bool row_by_row)
{
    const PlanState *node = &self->base.ss.ps;
    Job *job = job_begin(self->memory, node->instrument != NULL);

    self->lowering =
        lowering_create(job, node->state, self->host_context, self->column_count, self->operator_count);
    self->lowering->counts = self->counts.operators;
    self->lowering->top = self->rel;
    self->lowering->outlet = self->outlet;
    self->lowering->row_by_row = row_by_row;
    if (row_by_row) {
        job->threads = 1;
        job->batch_rows = 1;
    }
}

/* The printed rows are a column after the outputs. */
static Result *lower_printed_result(EngineScan *self, Step *rows)
{
    Lowering *lowering = self->lowering;
    Step *top = compute_create(lowering->job, rows);
    ColumnList columns = lower_outputs(lowering, top, self->outputs, self->readers);
    Step *print = client_print(self->portal->client, lowering, top);

    if (!print) {
        self->portal = NULL;
        return result_open(top, columns);
    }
    column_list_append(lowering->job, &columns, printed_column(print));
    return result_open(print, columns);
}

static void lower_run(EngineScan *self)
{
    Lowering *lowering = self->lowering;
    Job *job = lowering->job;
    Step *top = lower_rel(lowering, self->rel);

    self->is_lowered = true;
    if (self->outlet && outlet_take(self->outlet, lowering, compute_create(job, top))) {
        self->was_diverted = true;
        return;
    }
    self->readers = palloc(sizeof(DatumReader) * list_length(self->outputs));
    self->result = self->portal ? lower_printed_result(self, top)
                                : lower_result(lowering, top, self->outputs, self->readers);
    if (self->table_rows && rel_is_scan(self->rel) && !self->may_run_again)
        table_rows_delete_extents(self->table_rows, lowering->steps[self->rel->id]);
}

static void next_chunk(void *argument)
{
    EngineScan *self = argument;

    if (!self->is_lowered)
        lower_run(self);
    self->chunk = self->result ? result_next(self->result) : NULL;
    self->next_row = 0;
}

static TupleTableSlot *row_from_engine(EngineScan *self);

/* The rows so far are passed over.  If a join now gives others first, none can be, and the error stands. */
static void run_again_row_by_row(EngineScan *self, const char *error)
{
    uint64 fetches = self->fetches, digest = self->digest;

    error = MemoryContextStrdup(self->base.ss.ps.state->es_query_cxt, error); /* out of the run's memory */
    end_run(self);
    begin_run(self, true);
    while (self->fetches + 1 < fetches && !self->finished) {
        CHECK_FOR_INTERRUPTS();
        row_from_engine(self);
        ResetExprContext(self->base.ss.ps.ps_ExprContext);
    }
    if (self->digest != digest || self->finished)
        raise_again(error);
    ExecClearTuple(self->row);
    self->fetches++;
    if (!self->chunk || self->next_row == self->chunk->count)
        next_chunk(self);
}

static bool fetch_chunk(EngineScan *self)
{
    MemoryContext before = MemoryContextSwitchTo(self->memory);
    const char *error = NULL;

    if (!self->lowering)
        begin_run(self, false);
    if (self->may_run_again && !self->outlet && !self->lowering->row_by_row &&
        !tree_awaits_subplan(self->rel, self->lowering->estate))
        error = attempt(next_chunk, self);
    else
        next_chunk(self);
    if (error)
        run_again_row_by_row(self, error);
    MemoryContextSwitchTo(before);
    self->finished = self->chunk == NULL;
    return !self->finished;
}

static bool has_row(EngineScan *self)
{
    return (self->chunk && self->next_row < self->chunk->count) || fetch_chunk(self);
}

/* The plan then finds no row, and takes the fetch's count from the outlet. */
static void send_fetched_rows(EngineScan *self)
{
    do
        self->next_row +=
            portal_send(self->portal, self->chunk->vectors[list_length(self->outputs)].bytes + self->next_row,
                        self->chunk->count - self->next_row);
    while (self->portal->wanted > 0 && has_row(self));
}

static TupleTableSlot *row_from_engine(EngineScan *self)
{
    const ScanState *node = &self->base.ss;
    TupleTableSlot *slot = ExecClearTuple(self->row);

    self->fetches += !self->finished;

    if (!has_row(self))
        return slot;
    if (self->portal && self->portal->wanted > 0) {
        send_fetched_rows(self);
        return slot;
    }

    MemoryContext before = MemoryContextSwitchTo(node->ps.ps_ExprContext->ecxt_per_tuple_memory);
    for (int i = 0, count = list_length(self->outputs); i < count; i++) {
        NullableDatum field = datum_read(&self->readers[i], &self->chunk->vectors[i], self->next_row);

        slot->tts_values[i] = field.value;
        slot->tts_isnull[i] = field.isnull;
    }
    if (self->may_run_again)
        self->digest += row_digest(slot, list_length(self->outputs));
    MemoryContextSwitchTo(before);
    self->next_row++;
    return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *row_from_kept(EngineScan *self, bool forward)
{
    TupleTableSlot *slot = ExecClearTuple(self->row);
    bool at_end = tuplestore_ateof(self->kept);

    /* The store's end is past its last row, but until the run is over the cursor is on that row. */
    if (!forward && at_end && !self->finished && !tuplestore_advance(self->kept, false))
        return slot;
    if (!(forward && at_end) && tuplestore_gettupleslot(self->kept, forward, false, self->kept_row))
        return ExecCopySlot(slot, self->kept_row);
    if (forward && !TTS_EMPTY(row_from_engine(self)))
        tuplestore_puttupleslot(self->kept, slot);
    return slot;
}

/* Runs again to where the cursor is, and keeps the rows this time. */
static void replay(EngineScan *self)
{
    uint64 fetches = self->fetches;

    end_run(self);
    start_keeping_rows(self);
    while (self->fetches < fetches && !self->finished) {
        CHECK_FOR_INTERRUPTS();
        ResetExprContext(self->base.ss.ps.ps_ExprContext);
        row_from_kept(self, true);
    }
}

static TupleTableSlot *next_row(ScanState *node)
{
    EngineScan *self = (EngineScan *)node;
    bool forward = ScanDirectionIsForward(node->ps.state->es_direction);

    if (!forward && !self->kept)
        replay(self);

    TupleTableSlot *row = self->kept ? row_from_kept(self, forward) : row_from_engine(self);
    return self->table_rows ? table_rows_store(self->table_rows, row) : row;
}

/*
 * While a locked row is rechecked, some releases of PostgreSQL ask this for the rows of a subplan's scan.
 * A scan of a table's rows is given one to test.  Any other is beneath a subquery whose row was kept, and
 * does not run.
 */
static bool recheck_next_row(ScanState *node, TupleTableSlot *slot)
{
    TableRows *rows = ((EngineScan *)node)->table_rows;

    return rows ? table_rows_recheck(rows, slot) : !TTS_EMPTY(next_row(node));
}

static TupleTableSlot *execute_scan(CustomScanState *node)
{
    return ExecScan(&node->ss, next_row, recheck_next_row);
}

/* An operator is lowered to a chain of steps, which ends above those of its inputs. */
static uint64 spilled_by(const Lowering *lowering, const Rel *rel)
{
    Step *const *steps = lowering->steps;
    const Step *left = rel->left ? steps[rel->left->id] : NULL;
    const Step *right = rel->right ? steps[rel->right->id] : NULL;
    uint64 bytes = rel->kind == REL_LET && rel->shared && lowering->columns[rel->shared].rows
                       ? shared_rows_spilled(lowering->columns[rel->shared].rows)
                       : 0;

    if (rel->kind == REL_EXCHANGE)
        return lowering->feeds[rel->id]->file.used;
    for (const Step *step = steps[rel->id]; step && step != left && step != right; step = step->input)
        bytes += step->file.used;
    for (rel = rel_is_scan(rel) ? rel : NULL; rel; rel = rel->left)
        bytes += lowering->feeds[rel->id] ? lowering->feeds[rel->id]->file.used : 0;
    return bytes;
}

static void count_operator(const Lowering *lowering, const Rel *rel, const Step *step)
{
    OperatorCounts *counts = &lowering->counts[rel->id];

    counts->rows += step->rows;
    counts->spilled_bytes += spilled_by(lowering, rel);
    counts->done_by_scan = rel->kind == REL_JOIN && step->passes_rows;
    if (rel_is_scan(rel) && !feed_plans(rel)) {
        while (step->input) /* filters, in a run that goes row by row */
            step = step->input;
        counts->blocks.blocks_read += scan_counts(step).blocks_read;
        counts->blocks.blocks_total += scan_counts(step).blocks_total;
    }
}

void count_operators(const Lowering *lowering, const Rel *rel)
{
    if (!rel)
        return;
    if (lowering->steps[rel->id])
        count_operator(lowering, rel, lowering->steps[rel->id]);
    count_operators(lowering, rel->left);
    count_operators(lowering, rel->right);
}

static void end_run(EngineScan *self)
{
    if (self->lowering) {
        count_operators(self->lowering, self->rel);
        self->counts.runs++;
        self->counts.host_calls += self->lowering->host_calls;
        self->counts.threads = self->lowering->job->threads;
        self->counts.peak_memory = Max(self->counts.peak_memory, arena_peak(self->lowering->job->arena));
        job_end(self->lowering->job);
    }
    self->lowering = NULL;
    self->is_lowered = false;
    self->result = NULL;
    self->outlet = NULL;
    self->portal = NULL;
    self->chunk = NULL;
    self->fetches = self->digest = 0;
    self->finished = false;
    MemoryContextReset(self->memory);
}

static void rescan(CustomScanState *node)
{
    EngineScan *self = (EngineScan *)node;

    /* Only a cursor's own rewind reaches a scan that keeps rows, so no parameter has changed. */
    if (self->kept)
        tuplestore_rescan(self->kept);
    else
        end_run(self);
    ExecScanReScan(&node->ss);
}

static void end_scan(CustomScanState *node)
{
    EngineScan *self = (EngineScan *)node;
    ListCell *cell;

    end_run(self);
    if (self->kept)
        tuplestore_end(self->kept);
    for (int id = 0; id < self->operator_count; id++) {
        last_query_add_blocks(self->counts.operators[id].blocks);
        last_query_add_spill(self->counts.operators[id].spilled_bytes);
    }
    foreach (cell, self->substitute_notes)
        if (!((SubstituteNote *)lfirst(cell))->reason)
            last_query_add_join_index(((SubstituteNote *)lfirst(cell))->relation);
    close_tables(self->relations);
}

static void explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
    EngineScan *self = (EngineScan *)node;
    const char *fell_back = NULL;

    end_run(self);
    if (statement_reads_aisle(node->ss.ps.state->es_plannedstmt, &fell_back) && fell_back)
        ExplainPropertyText("Fell Back", fell_back, explain);
    if (self->was_diverted)
        ExplainPropertyBool("Writes Batches", true, explain);
    explain_substitutes(self->substitute_notes, explain);
    explain_algebra(self->rel, self->column_count, &self->counts,
                    lcons(node->ss.ps.plan, list_copy(ancestors)), explain);
}

static Node *create_state(CustomScan *plan)
{
    static const CustomExecMethods methods = {.CustomName = ENGINE_SCAN_NAME,
                                              .BeginCustomScan = begin_scan,
                                              .ExecCustomScan = execute_scan,
                                              .EndCustomScan = end_scan,
                                              .ReScanCustomScan = rescan,
                                              .ExplainCustomScan = explain_scan};
    EngineScan *self = (EngineScan *)newNode(sizeof(EngineScan), T_CustomScanState);

    self->base.methods = &methods;
    self->rel = linitial(plan->custom_private);
    self->outputs = lsecond(plan->custom_private);
    self->column_count = intVal(lthird(plan->custom_private));
    self->may_run_again = intVal(lfourth(plan->custom_private));
    return (Node *)self;
}

static bool is_engine_scan(const PlanState *node)
{
    return IsA(node, CustomScanState) &&
           ((const CustomScanState *)node)->methods->ExecCustomScan == execute_scan;
}

List *engine_scan_outputs(PlanState *node)
{
    const EngineScan *self = (EngineScan *)node;

    return !is_engine_scan(node) || self->lowering || self->table_rows ? NIL : self->outputs;
}

void engine_scans_expect_stop(PlanState *top)
{
    EngineScan *self = (EngineScan *)top;

    check_stack_depth();
    if (!top || IsA(top, AggState) || IsA(top, SortState) || IsA(top, ModifyTableState))
        return;
    if (is_engine_scan(top) && !self->lowering && !self->may_run_again)
        self->may_run_again = may_fail_past_stop(self->rel, true);
    if (IsA(top, AppendState))
        for (int i = 0; i < ((AppendState *)top)->as_nplans; i++)
            engine_scans_expect_stop(((AppendState *)top)->appendplans[i]);
    engine_scans_expect_stop(IsA(top, SubqueryScanState) ? ((SubqueryScanState *)top)->subplan
                                                         : outerPlanState(top));
}

bool engine_scan_may_run_again(const PlanState *node)
{
    return ((const EngineScan *)node)->may_run_again;
}

void engine_scan_divert(PlanState *node, Outlet *outlet)
{
    ((EngineScan *)node)->outlet = outlet;
}

PortalOutlet *engine_scan_portal(const PlanState *node)
{
    return is_engine_scan(node) ? ((const EngineScan *)node)->portal : NULL;
}

void engine_scan_set_portal(PlanState *node, PortalOutlet *portal)
{
    ((EngineScan *)node)->portal = portal;
}

void engine_scan_discard(PlanState *node)
{
    ((EngineScan *)node)->lowering = NULL;
    end_run((EngineScan *)node);
    /* Its timer was started, and never stopped. */
    if (node->instrument)
        INSTR_TIME_SET_ZERO(node->instrument->starttime);
}

static const CustomScanMethods scan_methods = {ENGINE_SCAN_NAME, create_state};

CustomScan *engine_scan_create(Rel *rel, List *outputs, int column_count, bool is_read_in_part)
{
    CustomScan *scan = makeNode(CustomScan);

    scan->methods = &scan_methods;
    scan->custom_private = list_make4(rel, outputs, makeInteger(column_count),
                                      makeInteger(may_fail_past_stop(rel, is_read_in_part)));
    return scan;
}

void engine_scan_init(void)
{
    algebra_init();
    RegisterCustomScanMethods(&scan_methods);
}
