/*
 * node_session.c
 *    The node's side of a connection: who may use its database, and the clock that statements run under.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "grid/commit/history.h"
#include "grid/commit/sessions.h"
#include "grid/grid.h"
#include "grid/provision.h"
#include "pg/own_table.h"
#include "store/fault.h"
#include "store/foreign_clock.h"
#include "store/hold.h"

typedef struct Owner {
    const char *copy; /* of the controller; NULL before the first attaches */
    int64 latest_xid; /* of the controller's, among the records that have been deleted */
    ItemPointerData row;
} Owner;

PG_FUNCTION_INFO_V1(aisle_node_attach);
PG_FUNCTION_INFO_V1(aisle_node_check_owner);
PG_FUNCTION_INFO_V1(aisle_node_claim);
PG_FUNCTION_INFO_V1(aisle_node_tick);
PG_FUNCTION_INFO_V1(aisle_node_forget);

static ExecutorStart_hook_type next_executor_start;
static ProcessUtility_hook_type next_process_utility;

static bool is_attached;
static int64 controller_xid;
static Snapshot translated; /* of the last tick */

bool is_node_database(void)
{
    static int answer = -1;

    if (answer < 0) {
        char system[32], database[16], node[8], rest;

        answer = sscanf(get_database_name(MyDatabaseId), "aisle_%20[0-9]_%10[0-9]_%4[0-9]%c", system,
                        database, node, &rest) == 3 &&
                 strlen(system) >= 18;
    }
    return answer;
}

static void refuse_stranger(void)
{
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("only a grid's controller may call this function, on a node"));
}

void node_require_controller(void)
{
    if (!is_attached)
        refuse_stranger();
}

CommandId node_command(void)
{
    return command_to_stamp(GetCurrentCommandId(true));
}

static Owner read_owner(LOCKMODE mode)
{
    Relation table = own_table_open("node_owner", mode);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
    HeapTuple row = systable_getnext(scan);
    Owner owner = {0};

    if (row)
        owner = (Owner){TextDatumGetCString(own_table_value(table, row, 1)),
                        DatumGetInt64(own_table_value(table, row, 2)), row->t_self};
    systable_endscan(scan);
    table_close(table, NoLock);
    return owner;
}

/* Read it with a lock that conflicts with itself. */
static void write_owner(Owner *owner)
{
    Relation table = own_table_open("node_owner", RowExclusiveLock);

    if (ItemPointerIsValid(&owner->row))
        CatalogTupleDelete(table, &owner->row);
    own_table_insert(table, (Datum[]){CStringGetTextDatum(owner->copy), Int64GetDatum(owner->latest_xid)});
    table_close(table, NoLock);
}

static void require_superuser_on_node(void)
{
    if (!superuser() || !is_node_database())
        refuse_stranger();
}

static void refuse_other_copy(const Owner *owner, const char *copy)
{
    if (owner->copy && strcmp(owner->copy, copy) != 0)
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the node belongs to another copy of this controller"),
            errhint("If this copy replaces the other, as a promoted standby does, call aisle.claim_nodes."));
}

Datum aisle_node_check_owner(PG_FUNCTION_ARGS)
{
    require_superuser_on_node();

    Owner owner = read_owner(AccessShareLock);

    refuse_other_copy(&owner, TextDatumGetCString(PG_GETARG_DATUM(0)));
    PG_RETURN_VOID();
}

Datum aisle_node_attach(PG_FUNCTION_ARGS)
{
    require_superuser_on_node();

    const char *copy = TextDatumGetCString(PG_GETARG_DATUM(0));
    Owner owner = read_owner(AccessShareLock);

    if (!owner.copy && !(owner = read_owner(ExclusiveLock)).copy) {
        owner.copy = copy;
        write_owner(&owner);
    }
    refuse_other_copy(&owner, copy);
    history_open();
    is_attached = true;
    PG_RETURN_VOID();
}

Datum aisle_node_claim(PG_FUNCTION_ARGS)
{
    require_superuser_on_node();

    Owner owner = read_owner(ExclusiveLock);

    if (Max(owner.latest_xid, history_latest()) >= PG_GETARG_INT64(1))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the node has transactions that this copy of the controller lacks"),
                errhint("Restore the controller and its nodes to one point in time."));
    owner.copy = TextDatumGetCString(PG_GETARG_DATUM(0));
    write_owner(&owner);
    PG_RETURN_VOID();
}

/* Returns the oldest running transaction, which is the next floor once today's snapshots are gone. */
Datum aisle_node_forget(PG_FUNCTION_ARGS)
{
    node_require_controller();
    if (foreign_clock)
        elog(ERROR, "the floor cannot be raised from within a statement");

    FullTransactionId floor = FullTransactionIdFromU64(PG_GETARG_INT64(0));
    FullTransactionId oldest = FullTransactionIdFromU64(widened_xid(GetLatestSnapshot()->xmin, xid_next()));

    /* After a crash, the node may give out again the ids that it had named. */
    if (FullTransactionIdIsValid(floor) && !FullTransactionIdPrecedes(oldest, floor)) {
        Owner owner = read_owner(ExclusiveLock);
        int64 latest = history_forget(floor);

        if (latest > owner.latest_xid) {
            owner.latest_xid = latest;
            write_owner(&owner);
        }
    }
    PG_RETURN_INT64(U64FromFullTransactionId(oldest));
}

static void apply_settings(List *settings)
{
    for (int i = 0; i + 1 < list_length(settings); i += 2) {
        const char *name = list_nth(settings, i), *value = list_nth(settings, i + 1);

        if (strcmp(GetConfigOption(name, false, false), value) != 0)
            SetConfigOption(name, value, PGC_USERSET, PGC_S_SESSION);
    }
}

static void set_clock(const Tick *tick)
{
    List *decided = NIL, *seen = NIL;

    for (int i = 0; i < tick->decided_count; i++) {
        List *xids = history_xids(tick->decided[i]);

        decided = list_concat(decided, xids);
        seen = tick_sees(tick, tick->decided[i]) ? list_concat(seen, xids) : seen;
    }

    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
    ForeignClock *clock = foreign_clock ? foreign_clock : palloc0(sizeof *clock);
    ClockReading *last = clock->readings ? llast(clock->readings) : NULL;

    if (!last || last->command != tick->sees_below || !equal(last->decided, seen)) {
        last = palloc(sizeof *last);
        *last = (ClockReading){tick->sees_below, list_copy(seen)};
        clock->readings = lappend(clock->readings, last);
    }
    list_free(clock->decided);
    clock->decided = list_copy(decided);
    clock->command = tick->writes_as;
    foreign_clock = clock;
    MemoryContextSwitchTo(outer);
}

static void release_snapshot(void)
{
    UnregisterSnapshotFromOwner(translated, TopTransactionResourceOwner);
    translated = NULL;
}

/* While this holds, nothing that a statement calls can become the superuser that logged in. */
static void lock_role(bool locks)
{
    SetUserIdAndSecContext(GetUserId(), locks ? SECURITY_LOCAL_USERID_CHANGE : 0);
}

Datum aisle_node_tick(PG_FUNCTION_ARGS)
{
    node_require_controller();

    Tick tick = tick_read(PG_GETARG_BYTEA_PP(0));

    apply_settings(tick.settings);
    release_snapshot();
    translated = history_snapshot(&tick);
    set_clock(&tick);
    translated->speculativeToken = list_length(foreign_clock->readings);

    controller_xid = Max(controller_xid, tick.xid);
    lock_role(true);
    PG_RETURN_VOID();
}

static bool is_direct_session(void)
{
    return !is_attached && MyBackendType == B_BACKEND && !creating_extension && IsTransactionState() &&
           is_node_database();
}

static void refuse_direct_write(void)
{
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
            errmsg("cannot change a node's database directly"), errhint("Connect to the grid's controller."));
}

static void use_translated_snapshot(QueryDesc *query)
{
    /* Heap tables, the catalogs among them, go by the node's own commands. */
    translated->curcid = query->snapshot->curcid;
    PopActiveSnapshot();
    PushCopiedSnapshot(translated);
    UnregisterSnapshot(query->snapshot);
    query->snapshot = RegisterSnapshot(GetActiveSnapshot());
}

static void start_executor(QueryDesc *query, int flags)
{
    const PlannedStmt *plan = query->plannedstmt;

    if ((plan->commandType != CMD_SELECT || plan->hasModifyingCTE || plan->rowMarks) && is_direct_session())
        refuse_direct_write();
    if (translated && query->snapshot && query->snapshot->speculativeToken == 0)
        use_translated_snapshot(query);
    next_executor_start(query, flags);
    query->estate->es_output_cid = command_to_stamp(query->estate->es_output_cid);
}

static bool changes_database(Node *statement)
{
    switch (nodeTag(statement)) {
    case T_AlterSystemStmt:
    case T_AlterDatabaseSetStmt:
    case T_CreateExtensionStmt:
    case T_AlterExtensionStmt:
        return false;
    default:
        return GetCommandLogLevel(statement) != LOGSTMT_ALL;
    }
}

static void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                            ProcessUtilityContext context, ParamListInfo parameters,
                            QueryEnvironment *environment, DestReceiver *destination,
                            QueryCompletion *completion)
{
    Node *statement = plan->utilityStmt;

    if (is_direct_session() && changes_database(statement))
        refuse_direct_write();
    if (IsA(statement, CreatedbStmt))
        refuse_copying_placed_tables((CreatedbStmt *)statement);
    if (IsA(statement, TransactionStmt) && ((TransactionStmt *)statement)->kind == TRANS_STMT_COMMIT_PREPARED)
        fault_point("node_commit");
    next_process_utility(plan, text, read_only_tree, context, parameters, environment, destination,
                         completion);
}

static void end_statements(void)
{
    if (foreign_clock) {
        lock_role(false);
        release_snapshot();
    }
    if (stamp_was_made && is_node_database())
        history_record(controller_xid);
}

static void on_transaction_event(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT) {
        if (controller_xid != 0 || (foreign_clock && stamp_was_made))
            elog(ERROR, "the controller's writes must be prepared before they commit");
        end_statements();
    } else if (event == XACT_EVENT_PRE_PREPARE) {
        end_statements();
        fault_point("node_prepare");
    } else {
        foreign_clock = NULL;
        translated = NULL;
        controller_xid = 0;
        stamp_was_made = false;
    }
}

void node_session_init(void)
{
    next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = start_executor;
    RegisterXactCallback(on_transaction_event, NULL);
}

void grid_guard_nodes(void)
{
    next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
}
