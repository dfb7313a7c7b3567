/*
 * executor.c
 *    Hands a plan's rows to a function, and hides the arguments that PostgreSQL's versions differ in.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "pg/executor.h"

typedef struct Receiver {
    DestReceiver base;
    TakeRow take;
    void *argument;
} Receiver;

static bool receive(TupleTableSlot *row, DestReceiver *receiver)
{
    const Receiver *self = (Receiver *)receiver;

    if (self->take) {
        slot_getallattrs(row);
        self->take(row, self->argument);
    }
    return true;
}

uint64 run_plan(PlannedStmt *plan, const char *text, TakeRow take, void *argument)
{
    Receiver receiver = {*None_Receiver, take, argument};
    QueryDesc *query =
        CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, &receiver.base, NULL, NULL, 0);

    receiver.base.receiveSlot = receive;
    ExecutorStart(query, 0);
    ExecutorRun(query, ForwardScanDirection, 0 RUN_ONCE);
    ExecutorFinish(query);

    uint64 rows = query->estate->es_processed;

    ExecutorEnd(query);
    FreeQueryDesc(query);
    return rows;
}

IndexScanDesc index_scan_begin(Relation table, Relation index, Snapshot snapshot, int key_count)
{
#if PG_VERSION_NUM >= 180000
    return index_beginscan(table, index, snapshot, NULL, key_count, 0);
#else
    return index_beginscan(table, index, snapshot, key_count, 0);
#endif
}

void insert_index_entries(ResultRelInfo *table, TupleTableSlot *row, EState *estate, bool *is_doubtful)
{
#if PG_VERSION_NUM >= 160000
    list_free(ExecInsertIndexTuples(table, row, estate, false, is_doubtful != NULL, is_doubtful, NIL, false));
#else
    list_free(ExecInsertIndexTuples(table, row, estate, false, is_doubtful != NULL, is_doubtful, NIL));
#endif
}

bool column_differs(TupleTableSlot *old, TupleTableSlot *new, AttrNumber number)
{
    Form_pg_attribute attribute = TupleDescAttr(old->tts_tupleDescriptor, number - 1);
    bool old_is_null, new_is_null;
    Datum old_value = slot_getattr(old, number, &old_is_null);
    Datum new_value = slot_getattr(new, number, &new_is_null);

    if (old_is_null || new_is_null)
        return old_is_null != new_is_null;
    return !datum_image_eq(old_value, new_value, attribute->attbyval, attribute->attlen);
}
