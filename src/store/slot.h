/*
 * slot.h
 *    The slot of an aisle table: a virtual slot that knows its row's stamp, and decodes on demand.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"

#include "store/stamp.h"

/* Fills in the slot's attributes from tts_nvalid to at least `count`, and advances tts_nvalid. */
typedef void (*DecodeRow)(void *source, TupleTableSlot *slot, int count);

extern TupleTableSlotOps aisle_slot_ops;

void slot_init(void);

/* The source must stay on the row until the slot is cleared or materialized.  Takes any virtual slot too. */
void slot_store(TupleTableSlot *slot, DecodeRow decode, void *source);

/* Takes any slot, though only ours can keep the stamp. */
void slot_set_origin(TupleTableSlot *slot, Oid table, uint64 row, Stamp stamp);

/* What the row's xmax shows. */
void slot_set_locker(TupleTableSlot *slot, TransactionId locker);

/* Clears one of our slots, and returns memory that lasts until this is next called for it. */
MemoryContext slot_reset_memory(TupleTableSlot *slot);

/* Raises an error if the slot's row did not come from a table or go into one. */
Stamp slot_stamp(TupleTableSlot *slot);
