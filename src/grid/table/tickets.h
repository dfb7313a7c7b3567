/*
 * tickets.h
 *    TIDs for rows that have not been sent yet.
 *
 * The executor queues a row's AFTER triggers with its TID, and needs nothing else of it.  So a held row is
 * given a ticket, for which its real TID is recorded when it is sent.  Tickets last for the transaction.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/relcache.h"

typedef uint64 Ticket;

/* For rows whose triggers, if any, have nothing left to do, and for one that was not inserted. */
#define BLANK_TICKET 0
#define REFUSED_TICKET 1

Ticket ticket_issue(void);
void ticket_give(Ticket ticket, Relation relation, TupleTableSlot *slot);

/* A negative place leaves it as good as blank. */
void ticket_redeem(Ticket ticket, int place, uint64 row);

bool tid_is_ticket(ItemPointer tid);
Ticket tid_ticket(ItemPointer tid);

/* Puts the real TID in its place.  False if there is none. */
bool ticket_resolve(ItemPointer tid);

/* At a transaction's end. */
void tickets_forget(void);
