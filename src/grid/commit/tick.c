/*
 * tick.c
 *    Makes and reads a tick's bytes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/pqformat.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "grid/commit/sessions.h"
#include "grid/commit/tick.h"
#include "pg/compat.h"
#include "store/hold.h"

static const char *const passed_settings[] = {"timezone", "lock_timeout", "aisle.threads"};

List *(*tables_to_catch_up_with)(void);

static void write_xid(StringInfo message, TransactionId xid, FullTransactionId next)
{
    pq_sendint64(message, widened_xid(xid, U64FromFullTransactionId(next)));
}

static void write_decided(StringInfo message, FullTransactionId next)
{
    List *xids = sessions_committing();
    ListCell *cell;

    foreach (cell, xids) {
        TransactionId xid = lfirst_oid(cell);

        if (TransactionIdIsInProgress(xid) || !TransactionIdDidCommit(xid))
            xids = foreach_delete_current(xids, cell);
    }
    pq_sendint32(message, list_length(xids));
    foreach (cell, xids)
        write_xid(message, lfirst_oid(cell), next);
    list_free(xids);
}

static void write_tables(StringInfo message, List *tables)
{
    ListCell *cell;

    pq_sendint32(message, list_length(tables));
    foreach (cell, tables)
        pq_sendint32(message, lfirst_oid(cell));
    list_free(tables);
}

static void write_string(StringInfo message, const char *text)
{
    appendBinaryStringInfo(message, text, (int)strlen(text) + 1);
}

void tick_write(StringInfo message, const NodeStatement *statement)
{
    FullTransactionId next = ReadNextFullTransactionId();
    Snapshot snapshot =
        statement->snapshot && IsMVCCSnapshot(statement->snapshot) ? statement->snapshot : NULL;

    /* The old controller raised the nodes' floors with no regard for it. */
    if (snapshot && snapshot->takenDuringRecovery && !RecoveryInProgress())
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("cannot read nodes with a snapshot from before this controller's promotion"));
    pq_sendint64(message,
                 statement->access == NODE_WRITE ? U64FromFullTransactionId(GetTopFullTransactionId()) : 0);
    pq_sendint32(message, statement->command);
    pq_sendint32(message, snapshot ? snapshot->curcid : InvalidCommandId);
    if (snapshot)
        write_xid(message, snapshot->xmax, next);
    else
        pq_sendint64(message, PG_INT64_MAX);
    pq_sendint32(message, snapshot ? snapshot->xcnt : 0);
    for (uint32 i = 0; snapshot && i < snapshot->xcnt; i++)
        write_xid(message, snapshot->xip[i], next);
    write_decided(message, next);
    write_tables(message, tables_to_catch_up_with());

    for (size_t i = 0; i < lengthof(passed_settings); i++) {
        write_string(message, passed_settings[i]);
        write_string(message, GetConfigOption(passed_settings[i], false, false));
    }
}

static int64 *read_xids(StringInfo message, int *count)
{
    *count = (int)pq_getmsgint(message, 4);

    int64 *xids = palloc(*count * sizeof *xids);

    for (int i = 0; i < *count; i++)
        xids[i] = pq_getmsgint64(message);
    return xids;
}

Tick tick_read(const bytea *bytes)
{
    StringInfo message = makeStringInfo();
    Tick tick = {0};

    appendBinaryStringInfo(message, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
    tick.xid = pq_getmsgint64(message);
    tick.writes_as = pq_getmsgint(message, 4);
    tick.sees_below = pq_getmsgint(message, 4);
    tick.unseen_from = pq_getmsgint64(message);
    tick.running = read_xids(message, &tick.running_count);
    tick.decided = read_xids(message, &tick.decided_count);
    for (uint32 left = pq_getmsgint(message, 4); left > 0; left--)
        tick.caught_up = lappend_oid(tick.caught_up, pq_getmsgint(message, 4));
    while (message->cursor < message->len)
        tick.settings = lappend(tick.settings, unconstify(char *, pq_getmsgrawstring(message)));
    return tick;
}

bool tick_sees(const Tick *tick, int64 xid)
{
    for (int i = 0; i < tick->running_count; i++)
        if (tick->running[i] == xid)
            return false;
    return xid < tick->unseen_from;
}
