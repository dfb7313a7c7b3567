/*
 * capture.c
 *    The hooks that feed the log.
 *
 * Only the planner sees a query's tree, so it leaves a note in the plan: the shape's id, and a description if
 * the log wants one.  The executor adds the parameters' values, and counts the run as it ends.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/timestamp.h"

#include "advisor/log/capture.h"
#include "advisor/log/shape.h"
#include "advisor/log/shared.h"
#include "exec/last_query.h"
#include "exec/statement_note.h"
#include "pg/executor.h"

typedef struct Span {
    int start;
    int length; /* 0 for the rest */
} Span;

/* A bytea, so that a cached plan can be copied with it. */
typedef struct Note {
    int32 length_word;
    Span span; /* of the statement in its text */
    uint64 id;
    char description[FLEXIBLE_ARRAY_MEMBER]; /* packed, or absent */
} Note;

/* Cursors take turns, so each open statement has a clock, which ends with the statement's memory. */
typedef struct Clock {
    dlist_node link;
    MemoryContextCallback on_reset;
    const QueryDesc *statement;
    const Note *note;
    Oid role;
    TimestampTz started;
    int64 microseconds;
    uint64 rows;
} Clock;

typedef struct Utility {
    const char *text;
    Span span;
} Utility;

bool aisle_log_queries;

static dlist_head clocks = DLIST_STATIC_INIT(clocks);
static Utility utility; /* the innermost that is running */

static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;
static ProcessUtility_hook_type next_utility;

/* None if the log is off.  The checks of foreign keys, and maintenance such as a refresh, are no user's
 * queries. */
static Oid role_to_log(void)
{
    Oid role;
    int context;

    if (!aisle_log_queries)
        return InvalidOid;
    GetUserIdAndSecContext(&role, &context);
    return context & (SECURITY_NOFORCE_RLS | SECURITY_RESTRICTED_OPERATION) ? InvalidOid : role;
}

static bool only_inserts_values(const Query *query)
{
    ListCell *cell;

    if (query->commandType != CMD_INSERT || query->hasSubLinks || query->cteList)
        return false;
    foreach (cell, query->rtable)
        if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
            return false;
    return true;
}

static Note *note_for(Query *query, const char *text, Oid role)
{
    ShapeKey key = {shape_id(query), MyDatabaseId, role};
    bytea *packed = NULL;

    if (shape_wants_description(&key) && !IsInParallelMode()) {
        ShapeDescription description = describe_query(query);

        packed = description_pack(&description);
    }

    Size size = sizeof(Note) + (packed ? VARSIZE(packed) : 0);
    Note *note = palloc(size);

    /* A query inside EXPLAIN or the like does not know where in the text it is. */
    *note = (Note){0, text == utility.text ? utility.span : (Span){query->stmt_location, query->stmt_len},
                   key.id};
    SET_VARSIZE(note, size);
    if (packed)
        memcpy(note->description, packed, VARSIZE(packed));
    return note;
}

Node *query_log_note(Query *query, const char *text)
{
    Oid role = role_to_log();

    if (!OidIsValid(role) || only_inserts_values(query))
        return NULL;
    return (Node *)makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(note_for(query, text, role)),
                             false, false);
}

/* Its length is less than LOGGED_TEXT_BYTES. */
static const char *text_of(const QueryDesc *statement, Span span, int *length)
{
    const char *text = statement->sourceText ? statement->sourceText : "";

    /* The body of a function in standard SQL has no text, and no place in it. */
    if (span.start < 0 || (span.start > 0 && strnlen(text, span.start) < (size_t)span.start))
        span = (Span){0};
    text += span.start;
    *length = (int)strnlen(text, span.length > 0 ? Min(span.length, LOGGED_TEXT_BYTES) : LOGGED_TEXT_BYTES);
    if (*length == LOGGED_TEXT_BYTES)
        *length = pg_mbcliplen(text, *length, LOGGED_TEXT_BYTES - 1);
    for (; *length > 0 && scanner_isspace(*text); text++)
        --*length;
    return text;
}

static void describe(const QueryDesc *statement, const Note *note, const ShapeKey *key)
{
    ShapeDescription description = description_unpack((bytea *)note->description);
    int length;
    const char *text = text_of(statement, note->span, &length);

    description.text = pnstrdup(text, length);
    if (description.sample && strchr(description.sample, '$'))
        description.sample = with_parameter_values(description.sample, statement->params);
    shape_describe(key, description);
}

static void drop_clock(void *clock)
{
    dlist_delete(&((Clock *)clock)->link);
}

static Clock *clock_of(const QueryDesc *statement)
{
    dlist_iter at;

    dlist_foreach (at, &clocks)
        if (dlist_container(Clock, link, at.cur)->statement == statement)
            return dlist_container(Clock, link, at.cur);
    return NULL;
}

static void start_statement(QueryDesc *statement, int flags)
{
    next_start(statement, flags);

    const Const *attached = (Const *)statement_attachment(statement->plannedstmt);
    Oid role = attached ? role_to_log() : InvalidOid;

    if (!OidIsValid(role) || (flags & EXEC_FLAG_EXPLAIN_ONLY))
        return;

    MemoryContext memory = statement->estate->es_query_cxt;
    const Note *note = (Note *)DatumGetPointer(attached->constvalue);
    Clock *clock = MemoryContextAlloc(memory, sizeof *clock);
    ShapeKey key = {note->id, MyDatabaseId, role};

    *clock = (Clock){.on_reset = {drop_clock, clock}, statement, note, key.role};
    MemoryContextRegisterResetCallback(memory, &clock->on_reset);
    dlist_push_head(&clocks, &clock->link);
    if (VARSIZE(note) > sizeof(Note) && !IsInParallelMode() && shape_wants_description(&key)) {
        MemoryContext outer = MemoryContextSwitchTo(memory);

        describe(statement, note, &key);
        MemoryContextSwitchTo(outer);
    }
}

static void run_statement(QueryDesc *statement, ScanDirection direction, uint64 count RUN_PARAMETERS)
{
    Clock *clock = clock_of(statement);
    TimestampTz start = clock ? GetCurrentTimestamp() : 0;

    next_run(statement, direction, count RUN_ARGUMENTS);
    if (clock) {
        clock->microseconds += Max(GetCurrentTimestamp() - start, 0);
        clock->started = clock->started ? clock->started : start;
        clock->rows += statement->estate->es_processed;
    }
}

static void finish_statement(QueryDesc *statement)
{
    bool writes = statement->operation != CMD_SELECT || statement->plannedstmt->hasModifyingCTE;
    Clock *clock = writes ? clock_of(statement) : NULL;
    TimestampTz start = clock ? GetCurrentTimestamp() : 0;

    next_finish(statement);
    if (clock)
        clock->microseconds += Max(GetCurrentTimestamp() - start, 0);
}

static void count_run(const QueryDesc *statement, const Clock *clock, const LastQuery *query)
{
    LoggedRun run; /* not cleared, since it is large */
    int length;
    const char *text = text_of(statement, clock->note->span, &length);

    run.key = (ShapeKey){clock->note->id, MyDatabaseId, clock->role};
    run.started = clock->started;
    run.pid = MyProcPid;
    run.nodes = query->traffic.nodes;
    run.work = (Work){(double)clock->microseconds / 1000, clock->rows,          query->blocks.blocks_read,
                      query->blocks.blocks_total,         query->spilled_bytes, query->traffic.bytes};
    memset(run.join_indexes, 0, sizeof run.join_indexes);
    for (int i = 0; i < Min(list_length(query->join_indexes), LOGGED_JOIN_INDEXES); i++)
        run.join_indexes[i] = list_nth_oid(query->join_indexes, i);
    if (log_run(&run, query->fell_back, text, length))
        return;

    /* The plan was cached before the log lost its shape, or for another role.  The next will describe it. */
    shape_describe(&run.key, (ShapeDescription){statement->operation, .text = pnstrdup(text, length)});
    log_run(&run, query->fell_back, text, length);
    if (!IsInParallelMode())
        ResetPlanCache();
}

static void end_statement(QueryDesc *statement)
{
    const Clock *running = clock_of(statement);

    if (!running || !running->started) {
        next_end(statement);
        return;
    }

    Clock clock = *running;

    next_end(statement);
    count_run(statement, &clock, last_query());
}

static void run_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                        ProcessUtilityContext context, ParamListInfo parameters,
                        QueryEnvironment *environment, DestReceiver *destination, QueryCompletion *completion)
{
    bool renames = IsA(plan->utilityStmt, RenameStmt) || IsA(plan->utilityStmt, AlterObjectSchemaStmt);
    Utility outer = utility;

    utility = (Utility){text, {plan->stmt_location, plan->stmt_len}};
    PG_TRY();
    {
        next_utility(plan, text, read_only_tree, context, parameters, environment, destination, completion);
    }
    PG_FINALLY();
    {
        utility = outer;
    }
    PG_END_TRY();
    if (renames)
        shapes_note_renaming();
}

/* A plan that was made while the log was off has no note. */
static void replan_on_change(bool value, void *extra)
{
    if (value && !aisle_log_queries)
        ResetPlanCache();
}

void query_log_define(void)
{
    DefineCustomBoolVariable("aisle.log_queries", "Whether statements on Aisle tables go into the query log.",
                             NULL, &aisle_log_queries, true, PGC_SUSET, 0, NULL, replan_on_change, NULL);
    shared_log_init();
    log_file_init();
}

void query_log_install_hooks(void)
{
    next_start = ExecutorStart_hook;
    ExecutorStart_hook = start_statement;
    next_run = ExecutorRun_hook;
    ExecutorRun_hook = run_statement;
    next_finish = ExecutorFinish_hook;
    ExecutorFinish_hook = finish_statement;
    next_end = ExecutorEnd_hook;
    ExecutorEnd_hook = end_statement;
    next_utility = ProcessUtility_hook;
    ProcessUtility_hook = run_utility;
}
