/*
 * serve.c
 *    Runs a fragment, an extent at a time, so that rows leave as the controller takes them.
 *
 * Parcels too many for the fragment's own message come before it, and wait in a temporary file.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "pgstat.h"
#include "portability/instr_time.h"
#include "storage/fd.h"
#include "utils/guc.h"
#include "utils/memutils.h"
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
    Lowering *lowering;
    RowsChanged changed;
    Packer *packer;
    bool has_ended;
} Serving;

/* Each piece is its length, and then a message of parcels. */
static struct {
    File file; /* 0 for none */
    uint64 used;
    uint64 message_bytes;
} stash;

static List *received;

static void drop_stash(void)
{
    File file = stash.file;

    memset(&stash, 0, sizeof stash);
    if (file > 0)
        FileClose(file);
}

static void stash_write(const void *data, size_t length)
{
    if (FileWrite(stash.file, (char *)data, (int)length, (off_t)stash.used, WAIT_EVENT_BUFFILE_WRITE) !=
        (int)length)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not write to temporary file \"%s\": %m", FilePathName(stash.file)));
    stash.used += length;
}

static void *stash_read(void *data, size_t length, uint64 *offset)
{
    if (FileRead(stash.file, data, (int)length, (off_t)*offset, WAIT_EVENT_BUFFILE_READ) != (int)length)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not read temporary file \"%s\": %m", FilePathName(stash.file)));
    *offset += length;
    return data;
}

static void stash_parcels(Bytes parcels)
{
    if (stash.file == 0)
        stash.file = OpenTemporaryFile(true);
    stash_write(&parcels.length, sizeof parcels.length);
    stash_write(parcels.data, parcels.length);
    stash.message_bytes += parcels.length;
}

/* What an earlier query left, because it failed, is dropped. */
static void check_stash(Bytes *message)
{
    Packet packet;
    uint64 expected = 0;

    if (packet_next(message, &packet) && packet.kind == PACKET_STASH)
        packet_take(&packet.body, &expected, sizeof expected);
    if (expected == 0)
        drop_stash();
    if (expected != stash.message_bytes)
        ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                errmsg("rows that were sent for a query have been lost"));
}

static List *keep_parcels(List *parcels, Step *owner, Bytes message)
{
    for (Packet packet; packet_next(&message, &packet);)
        if (packet.kind == PACKET_PARCEL)
            parcels = lappend(parcels, parcel_keep(owner, packet.body));
    return parcels;
}

static List *take_parcels(Job *job, Bytes message)
{
    Step *owner = step_create(job, sizeof(Step), NULL, NULL);
    List *parcels = NIL;

    for (uint64 offset = 0; offset < stash.used;) {
        Bytes piece;

        stash_read(&piece.length, sizeof piece.length, &offset);
        piece.data = stash_read(palloc(piece.length), piece.length, &offset);
        parcels = keep_parcels(parcels, owner, piece);
        pfree((void *)piece.data);
    }
    drop_stash();
    return keep_parcels(parcels, owner, message);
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

/* The node keeps within its own memory limit as well as the session's. */
static Job *begin_job(const Serving *self, int sharers)
{
    const NodeFragment *fragment = self->fragment;
    Job *job = job_begin(self->memory, fragment->counts_rows);

    job->threads = ((fragment->threads > 0 ? fragment->threads : job->threads) - 1) / Max(sharers, 1) + 1;
    job->forced_share = (size_t)fragment->spill_after_kb * 1024;
    job->batch_rows = (uint32)fragment->batch_rows;
    job_limit_memory(job, fragment->memory_limit_kb);
    return job;
}

static void start_run(Serving *self, Bytes message, int sharers)
{
    const NodeFragment *fragment = self->fragment;
    EState *estate = CreateExecutorState();
    Job *job = begin_job(self, sharers);

    estate->es_snapshot = GetActiveSnapshot();
    self->lowering = lowering_create(job, estate, CreateExprContext(estate), fragment->column_count,
                                     fragment->operator_count);
    follow_set_sources(fragment->exchange, message);
    self->lowering->has_scalars = fragment->keeps_errors;
    received = take_parcels(job, message);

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

/* NULL if the message has no fragment. */
static Serving *take_message(Bytes *message)
{
    Serving *self = palloc0(sizeof(Serving));

    node_require_controller();
    INSTR_TIME_SET_CURRENT(self->start);
    check_stash(message);

    const char *text = find_packet(*message, PACKET_FRAGMENT);
    if (!text) {
        stash_parcels(*message);
        return NULL;
    }
    self->fragment = fragment_read(text);
    self->memory = AllocSetContextCreate(CurrentMemoryContext, "aisle fragment", ALLOCSET_DEFAULT_SIZES);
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
