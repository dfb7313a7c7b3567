/*
 * serve.c
 *    Runs a fragment, an extent at a time, so that rows leave as the controller takes them.
 *
 * Parcels too many for the fragment's own message come before it, in the same transaction.  The first
 * message begins the job, whose memory or file then holds them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "portability/instr_time.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "engine/runtime/pool.h"
#include "exec/job_host.h"
#include "exec/settings.h"
#include "grid/connection.h"
#include "grid/query/follow.h"
#include "grid/query/fragment.h"
#include "grid/query/parcel.h"
#include "grid/query/serve.h"
#include "pg/compat.h"

typedef struct Serving {
    instr_time start;
    NodeFragment *fragment;
    MemoryContext memory;
    MemoryContextCallback on_end;
    Job *job;
    Step *parcel_owner;
    List *parcels;
    Lowering *lowering;
    RowsChanged changed;
    Packer *packer;
    bool has_ended;
} Serving;

static Serving *gathering; /* whose fragment is still to come */
static List *received;

static void forget(void *serving)
{
    if (gathering == serving)
        gathering = NULL;
}

/* The node keeps within its own memory limit as well as the session's. */
static Serving *serving_begin(MemoryLimits limits)
{
    MemoryContext memory =
        AllocSetContextCreate(CurTransactionContext, "aisle fragment", ALLOCSET_DEFAULT_SIZES);
    Serving *self = MemoryContextAlloc(memory, sizeof *self);
    ResourceOwner statements = CurrentResourceOwner;

    CurrentResourceOwner = CurTransactionResourceOwner;
    *self = (Serving){.memory = memory, .on_end = {forget, self}, .job = job_begin(memory, false)};
    CurrentResourceOwner = statements;
    MemoryContextRegisterResetCallback(memory, &self->on_end);
    self->job->forced_share = (size_t)limits.spill_after_kb * 1024;
    job_limit_memory(self->job, limits.memory_limit_kb);
    self->parcel_owner = step_create(self->job, sizeof(Step), NULL, NULL);
    return self;
}

/* The controller reads no answers while it sends parcels, so they must not queue behind other queries. */
static void keep_parcels(Serving *self, Bytes message)
{
    MemoryContext before = MemoryContextSwitchTo(self->memory);
    void (*admit)(void *job) = self->job->admit;

    self->job->admit = NULL;
    for (Packet packet; packet_next(&message, &packet);)
        if (packet.kind == PACKET_PARCEL)
            self->parcels = lappend(self->parcels, parcel_keep(self->parcel_owner, packet.body));
    self->job->admit = admit;
    MemoryContextSwitchTo(before);
}

/* The controller has given the query up before it sent the fragment. */
static void on_transaction_event(XactEvent event, void *unused)
{
    if (gathering && (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
        job_end(gathering->job);
}

void serve_fragments_init(void)
{
    RegisterXactCallback(on_transaction_event, NULL);
}

List *parcels_received(const Rel *exchange)
{
    List *parcels = NIL;
    ListCell *cell;

    foreach (cell, received)
        if (((Parcel *)lfirst(cell))->exchange == exchange->id)
            parcels = lappend(parcels, lfirst(cell));
    return parcels;
}

/* A copy, with a zero after it; or NULL. */
static void *find_packet(Bytes message, PacketKind kind)
{
    for (Packet packet; packet_next(&message, &packet);)
        if (packet.kind == kind)
            return memcpy(palloc0(packet.body.length + 1), packet.body.data, packet.body.length);
    return NULL;
}

static int apply_settings(List *settings)
{
    int level = NewGUCNestLevel();

    for (int i = 0; i < list_length(settings); i += 2) {
        const char *name = strVal(list_nth(settings, i)), *value = strVal(list_nth(settings, i + 1));

        if (strcmp(GetConfigOption(name, false, false), value) != 0)
            set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    }
    return level;
}

static void start_run(Serving *self, Bytes message, int sharers)
{
    const NodeFragment *fragment = self->fragment;
    EState *estate = CreateExecutorState();
    Job *job = self->job;

    job->counts_rows = fragment->counts_rows;
    job->threads =
        ((fragment->threads > 0 ? fragment->threads : pool_thread_limit()) - 1) / Max(sharers, 1) + 1;
    job->batch_rows = (uint32)fragment->batch_rows;
    estate->es_snapshot = GetActiveSnapshot();
    self->lowering = lowering_create(job, estate, CreateExprContext(estate), fragment->column_count,
                                     fragment->operator_count);
    follow_set_sources(fragment->exchange, message);
    self->lowering->has_scalars = fragment->keeps_errors;
    received = self->parcels;

    Step *rows = lower_rel(self->lowering, fragment->exchange->left);
    if (!fragment->insertion || !insertion_run(self->lowering, fragment->insertion, rows, &self->changed))
        self->packer =
            packer_create(self->lowering, rows, fragment->exchange, find_packet(message, PACKET_MAP));
}

static void end_run(Serving *self, StringInfo answer)
{
    const NodeFragment *fragment = self->fragment;
    StringInfoData counts;
    instr_time time;

    count_operators(self->lowering, fragment->exchange->left);
    INSTR_TIME_SET_CURRENT(time);
    INSTR_TIME_SUBTRACT(time, self->start);
    initStringInfo(&counts);
    appendBinaryStringInfo(
        &counts,
        (char *)&(NodeCounts){INSTR_TIME_GET_MILLISEC(time), self->changed, fragment->operator_count},
        sizeof(NodeCounts));
    appendBinaryStringInfo(&counts, (char *)self->lowering->counts,
                           (int)sizeof(OperatorCounts) * fragment->operator_count);
    packet_append(answer, PACKET_COUNTS, counts.data, counts.len);
    job_end(self->lowering->job);
    FreeExecutorState(self->lowering->estate);
    close_tables(fragment->relations);
    self->has_ended = true;
}

/* NULL if the message has no fragment.  Otherwise it lasts as long as the current memory context. */
static Serving *take_message(Bytes *message)
{
    MemoryLimits limits;
    Packet first = {0};

    node_require_controller();
    packet_next(message, &first);
    packet_take(&first.body, &limits, sizeof limits);
    if (!gathering)
        gathering = serving_begin(limits);

    Serving *self = gathering;
    const char *text = find_packet(*message, PACKET_FRAGMENT);

    INSTR_TIME_SET_CURRENT(self->start);
    keep_parcels(self, *message);
    if (!text)
        return NULL;
    gathering = NULL;
    MemoryContextSetParent(self->memory, CurrentMemoryContext);
    self->fragment = fragment_read(text);
    return self;
}

Datum serve_fragment(FunctionCallInfo fcinfo)
{
    bool is_first = SRF_IS_FIRSTCALL();
    FuncCallContext *calls = is_first ? SRF_FIRSTCALL_INIT() : SRF_PERCALL_SETUP();
    MemoryContext before = CurrentMemoryContext;
    const bytea *argument = PG_GETARG_BYTEA_PP(0);
    Bytes message = {(const uint8 *)VARDATA_ANY(argument), VARSIZE_ANY_EXHDR(argument)};
    StringInfoData answer;

    if (is_first) {
        MemoryContextSwitchTo(calls->multi_call_memory_ctx);
        calls->user_fctx = take_message(&message);
        MemoryContextSwitchTo(before);
    }

    Serving *self = calls->user_fctx;
    if (!self || self->has_ended)
        SRF_RETURN_DONE(calls);
    initStringInfo(&answer);
    appendStringInfoSpaces(&answer, VARHDRSZ);
    MemoryContextSwitchTo(self->memory);

    int level = apply_settings(self->fragment->settings);
    if (is_first)
        start_run(self, message, PG_GETARG_INT32(1));
    if (!self->packer || !packer_append(self->packer, &answer))
        end_run(self, &answer);
    AtEOXact_GUC(true, level);
    MemoryContextSwitchTo(before);
    SET_VARSIZE(answer.data, answer.len);
    SRF_RETURN_NEXT(calls, PointerGetDatum(answer.data));
}
