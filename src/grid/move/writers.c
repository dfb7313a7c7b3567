/*
 * writers.c
 *    On a node, a subtransaction stands in for the writer.  On the controller its own id does, so the facts
 *    outlive a rollback; they are in a placed table's own file, which nobody reads, and are erased before
 *    anybody does.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/resowner.h"

#include "grid/commit/history.h"
#include "grid/connection.h"
#include "grid/move/writers.h"
#include "store/hold.h"

struct Writers {
    HTAB *on_node; /* NULL on the controller */
    uint64 next_xid;
};

static ResourceOwner outer_owner;

Writers *writers_read(const Cargo *cargo)
{
    if (cargo->request.first_writer == NO_WRITERS_MATTER)
        return NULL;

    HASHCTL control = {
        .keysize = sizeof(TransactionId), .entrysize = sizeof(Writer), .hcxt = CurrentMemoryContext};
    Writers *writers = palloc(sizeof *writers);
    ListCell *cell;

    *writers = (Writers){.next_xid = xid_next()};
    if (!cargo->is_on_node)
        return writers;
    writers->on_node = hash_create("aisle writers", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    foreach (cell, history_writers(cargo->request.first_writer))
        *(Writer *)hash_search(writers->on_node, lfirst(cell), HASH_ENTER, NULL) = *(Writer *)lfirst(cell);
    return writers;
}

int64 writer_of(Writers *writers, TransactionId xid)
{
    if (!writers || !TransactionIdIsNormal(xid))
        return NO_WRITER;
    if (!writers->on_node)
        return (int64)widened_xid(SubTransGetTopmostTransaction(xid), writers->next_xid);

    const Writer *writer = hash_search(writers->on_node, &xid, HASH_FIND, NULL);

    return writer ? writer->controller_xid : NO_WRITER;
}

Stamp stamp_begin_as(const Cargo *cargo, int64 writer)
{
    if (!cargo->is_on_node)
        return writer == NO_WRITER ? FROZEN_STAMP
                                   : (Stamp){(TransactionId)writer, FirstCommandId, STAMP_COMMITTED};
    if (writer != NO_WRITER) {
        MemoryContext context = CurrentMemoryContext;

        outer_owner = CurrentResourceOwner;
        BeginInternalSubTransaction(NULL);
        MemoryContextSwitchTo(context);
        history_backdate(writer);
    }
    return stamp_now(node_command());
}

void stamp_end_as(const Cargo *cargo, int64 writer)
{
    if (cargo->is_on_node && writer != NO_WRITER) {
        MemoryContext context = CurrentMemoryContext;

        ReleaseCurrentSubTransaction();
        MemoryContextSwitchTo(context);
        CurrentResourceOwner = outer_owner;
    }
}
