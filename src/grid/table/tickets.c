/*
 * tickets.c
 *    A ticket is a TID whose place is beyond any node's.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "grid/placement.h"
#include "grid/table/tickets.h"
#include "store/meta.h"

#define FIRST_OFFSET (MOST_TABLE_NODES * TID_BLOCK_ROWS + 1)
#define TICKETS_A_BLOCK 128 /* PostgreSQL keeps the highest offsets */
#define FIRST_ISSUED (REFUSED_TICKET + 1)

static ItemPointerData *tids;
static size_t issued, capacity;

Ticket ticket_issue(void)
{
    if (issued == capacity) {
        size_t wanted = Max(2 * capacity, 64);

        tids = tids ? repalloc_huge(tids, wanted * sizeof *tids)
                    : MemoryContextAlloc(TopTransactionContext, wanted * sizeof *tids);
        capacity = wanted;
    }
    ItemPointerSetInvalid(&tids[issued]);
    return FIRST_ISSUED + issued++;
}

void ticket_give(Ticket ticket, Relation relation, TupleTableSlot *slot)
{
    slot->tts_tableOid = RelationGetRelid(relation);
    ItemPointerSet(&slot->tts_tid, (BlockNumber)(ticket / TICKETS_A_BLOCK),
                   (OffsetNumber)(FIRST_OFFSET + ticket % TICKETS_A_BLOCK));
}

void ticket_redeem(Ticket ticket, int place, uint64 row)
{
    if (ticket >= FIRST_ISSUED && place < 0)
        ItemPointerSetInvalid(&tids[ticket - FIRST_ISSUED]);
    else if (ticket >= FIRST_ISSUED)
        tid_on_controller(&tids[ticket - FIRST_ISSUED], place, row);
}

bool tid_is_ticket(ItemPointer tid)
{
    return ItemPointerGetOffsetNumberNoCheck(tid) >= FIRST_OFFSET;
}

Ticket tid_ticket(ItemPointer tid)
{
    return (Ticket)ItemPointerGetBlockNumber(tid) * TICKETS_A_BLOCK + ItemPointerGetOffsetNumber(tid) -
           FIRST_OFFSET;
}

bool ticket_resolve(ItemPointer tid)
{
    size_t index = tid_ticket(tid) - FIRST_ISSUED;

    if (index >= issued || !ItemPointerIsValid(&tids[index]))
        return false;
    *tid = tids[index];
    return true;
}

void tickets_forget(void)
{
    tids = NULL;
    issued = capacity = 0;
}
