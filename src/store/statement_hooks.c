/*
 * statement_hooks.c
 *    Writes pending rows when their statement ends, and drops them when it fails.
 *
 * The access method hears of no INSERT's end, hence the hooks.  Writers that use neither the executor nor
 * finish_bulk_insert, such as logical replication, are caught by the commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/utility.h"

#include "store/fault.h"
#include "store/fetch.h"
#include "store/foreign_clock.h"
#include "store/move.h"
#include "store/move_map.h"
#include "store/pending.h"
#include "store/refusals.h"
#include "store/statement_hooks.h"
#include "store/statistics.h"

static ExecutorStart_hook_type next_executor_start;
static ExecutorFinish_hook_type next_executor_finish;
static ProcessUtility_hook_type next_process_utility;

static int running_copies;

bool copy_is_running(void)
{
    return running_copies > 0;
}

static bool is_plain_insert(const PlannedStmt *plan)
{
    return plan->commandType == CMD_INSERT && !plan->hasReturning && !plan->hasModifyingCTE;
}

static void start_executor(QueryDesc *query, int flags)
{
    /* Parallel workers can read only what is in pages. */
    if (query->plannedstmt->parallelModeNeeded && !IsInParallelMode())
        pending_finish_commands(FirstCommandId);
    next_executor_start(query, flags);
    if (query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE)
        pending_note_plain_insert(is_plain_insert(query->plannedstmt) ? query->estate->es_output_cid
                                                                      : InvalidCommandId);
}

static void finish_executor(QueryDesc *query)
{
    next_executor_finish(query);
    if (query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE)
        pending_finish_commands(query->estate->es_output_cid);
}

static void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                            ProcessUtilityContext context, ParamListInfo parameters,
                            QueryEnvironment *environment, DestReceiver *destination,
                            QueryCompletion *completion)
{
    const Node *statement = plan->utilityStmt;

    /* On a node a writer outlasts its statement, and an index build's workers read only pages. */
    if (foreign_clock && !IsA(statement, TransactionStmt))
        pending_finish_commands(FirstCommandId);
    if (IsA(statement, CopyStmt)) {
        CommandId command = GetCurrentCommandId(false);

        running_copies++;
        PG_TRY();
        next_process_utility(plan, text, read_only_tree, context, parameters, environment, destination,
                             completion);
        PG_FINALLY();
        running_copies--;
        PG_END_TRY();
        pending_finish_commands(command);
        return;
    }

    /* Decided now, since a statement that ends transactions may not outlive itself. */
    bool may_publish = IsA(statement, CreatePublicationStmt) || IsA(statement, AlterPublicationStmt);

    refuse_concurrent_index(statement);
    next_process_utility(plan, text, read_only_tree, context, parameters, environment, destination,
                         completion);
    if (may_publish)
        refuse_publishing(statement);
}

static void discard(SubTransactionId subtransaction)
{
    pending_discard(subtransaction);
    pending_note_plain_insert(InvalidCommandId);
    statistics_discard(subtransaction);
    fetch_forget();
    move_map_forget();
}

static void on_transaction_event(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        pending_finish_subtransaction(TopSubTransactionId);
        move_check_finished();
        statistics_commit();
        if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
            fault_point("commit");
    } else {
        discard(TopSubTransactionId);
    }
}

static void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
                                    void *unused)
{
    if (event == SUBXACT_EVENT_PRE_COMMIT_SUB) {
        pending_finish_subtransaction(own);
    } else if (event == SUBXACT_EVENT_ABORT_SUB) {
        discard(own);
    }
}

void statement_hooks_install(void)
{
    next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
    next_executor_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
    next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ExecutorStart_hook = start_executor;
    ExecutorFinish_hook = finish_executor;
    ProcessUtility_hook = process_utility;
    RegisterXactCallback(on_transaction_event, NULL);
    RegisterSubXactCallback(on_subtransaction_event, NULL);
}
