/*
 * attempt.c
 *    An error's text is its SQLSTATE, message, detail and hint, with a unit separator after each but the
 *    last.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/nodeFuncs.h"
#include "utils/resowner.h"

#include "exec/attempt.h"

#define SEPARATOR "\x1f"
#define STATE_LENGTH 5

static bool is_querys_own(int state)
{
    switch (ERRCODE_TO_CATEGORY(state)) {
    case ERRCODE_CONNECTION_EXCEPTION:
    case ERRCODE_INVALID_TRANSACTION_STATE:
    case ERRCODE_TRANSACTION_ROLLBACK:
    case ERRCODE_INSUFFICIENT_RESOURCES:
    case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
    case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
    case ERRCODE_OPERATOR_INTERVENTION:
    case ERRCODE_SYSTEM_ERROR:
    case ERRCODE_INTERNAL_ERROR:
        return false;
    default:
        return state != ERRCODE_ASSERT_FAILURE;
    }
}

static char *text_of(ErrorData *error)
{
    if (!is_querys_own(error->sqlerrcode))
        ReThrowError(error);

    char *text = psprintf("%s" SEPARATOR "%s" SEPARATOR "%s" SEPARATOR "%s",
                          unpack_sql_state(error->sqlerrcode), error->message ? error->message : "",
                          error->detail ? error->detail : "", error->hint ? error->hint : "");
    FreeErrorData(error);
    return text;
}

char *attempt(void (*body)(void *argument), void *argument)
{
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;

    if (IsInParallelMode()) {
        body(argument);
        return NULL;
    }
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(memory);
    PG_TRY();
    {
        body(argument);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(memory);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    return error ? text_of(error) : NULL;
}

bool awaits_subplan(void *expression, EState *estate)
{
    const Param *parameter = expression;

    if (parameter && IsA(parameter, Param))
        return parameter->paramkind == PARAM_EXEC && estate->es_param_exec_vals[parameter->paramid].execPlan;
    return expression_tree_walker(expression, awaits_subplan, estate);
}

bool tree_awaits_subplan(const Rel *rel, EState *estate)
{
    return rel && estate->es_param_exec_vals &&
           (awaits_subplan(rel_expressions(rel), estate) || tree_awaits_subplan(rel->left, estate) ||
            tree_awaits_subplan(rel->right, estate));
}

void raise_again(const char *error)
{
    char *rest = pstrdup(error);
    const char *state = strsep(&rest, SEPARATOR), *message = strsep(&rest, SEPARATOR);
    const char *detail = strsep(&rest, SEPARATOR), *hint = rest;

    if (!hint || strlen(state) != STATE_LENGTH ||
        strspn(state, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") != STATE_LENGTH)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the text is not that of a kept error"));
    ereport(ERROR, errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
            errmsg_internal("%s", message), *detail ? errdetail_internal("%s", detail) : 0,
            *hint ? errhint("%s", hint) : 0);
}
