/*
 * copy.c
 *    The ProcessUtility hook.
 */
#include "postgres.h"

#include "tcop/utility.h"

#include "exec/copy/statement.h"
#include "exec/outlet/outlet.h"
#include "exec/settings.h"
#include "extension/hook/copy.h"

static ProcessUtility_hook_type next_hook;

static void process_utility(PlannedStmt *plan, const char *query_text, bool read_only_tree,
                            ProcessUtilityContext context, ParamListInfo parameters,
                            QueryEnvironment *environment, DestReceiver *destination,
                            QueryCompletion *completion)
{
    uint64 rows;

    if (IsA(plan->utilityStmt, CopyStmt) &&
        copy_from_statement((CopyStmt *)plan->utilityStmt, query_text, environment,
                            aisle_engine != ENGINE_OFF, &rows)) {
        if (completion)
            SetQueryCompletion(completion, CMDTAG_COPY, rows);
        return;
    }

    PlannedStmt *volatile restated =
        IsA(plan->utilityStmt, CopyStmt) && aisle_engine != ENGINE_OFF ? copy_table_as_query(plan) : plan;
    OutletCopy copy = {(CopyStmt *)restated->utilityStmt}, *outer = outlet_copy;

    outlet_copy = IsA(plan->utilityStmt, CopyStmt) ? &copy : NULL;
    PG_TRY();
    {
        next_hook(restated, query_text, read_only_tree, context, parameters, environment, destination,
                  completion);
    }
    PG_FINALLY();
    {
        outlet_copy = outer;
    }
    PG_END_TRY();
    if (completion)
        completion->nprocessed += copy.rows;
}

void utility_hook_init(void)
{
    next_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
}
