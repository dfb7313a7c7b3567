/*
 * reread.c
 *    Every deleted row meets the condition, so if as many do as were deleted, they are the same rows.
 *
 * There are more only if another transaction has committed some meanwhile.  Then the delete is rolled back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "exec/attempt.h"
#include "extension/archive/reread.h"
#include "pg/executor.h"

typedef struct Rereading {
    Deletion *deletion;
    Snapshot snapshot; /* in which the count was right */
} Rereading;

static void take_count(TupleTableSlot *row, void *count)
{
    *(uint64 *)count = DatumGetUInt64(row->tts_values[0]);
}

static void delete_and_count(void *argument)
{
    Rereading *self = argument;
    const char *text = psprintf("SELECT pg_catalog.count(*) %s", self->deletion->rows_text);
    uint64 count = 0;

    deletion_run(self->deletion);
    push_snapshot_of_deleted(self->deletion);
    run_plan(plan_text(text), text, take_count, &count);
    if (count != self->deletion->rows)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg_internal("more rows have come"));
    self->snapshot = RegisterSnapshotOnOwner(GetActiveSnapshot(), TopTransactionResourceOwner);
    PopActiveSnapshot();
}

const char *archive_by_rereading(Deletion *deletion, Relation target, const char *insertion)
{
    const char *text = psprintf("%s %s", insertion, deletion->rows_text);
    Rereading self = {deletion};

    if (!deletion->is_repeatable)
        return "the condition may give another answer when asked again";
    if (target->rd_rules)
        return "the target has rules";
    if (attempt(delete_and_count, &self))
        return "other rows have come to meet the condition, or it has raised an error";
    PushActiveSnapshot(self.snapshot);
    UnregisterSnapshotFromOwner(self.snapshot, TopTransactionResourceOwner);
    run_plan(plan_text(text), text, NULL, NULL);
    PopActiveSnapshot();
    CommandCounterIncrement();
    return NULL;
}
