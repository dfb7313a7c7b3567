/*
 * slot_hash.h
 *    Hashes rows, and whole columns of a load, as placement.h hashes one key.
 */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"

#include "engine/codec/segment_writer.h"
#include "grid/placement.h"

/* The key is in these attributes. */
int slot_hash_row(const SlotHash *hash, const List *columns, TupleTableSlot *row);

/* False if only PostgreSQL can hash one of the types. */
bool slot_hash_is_native(const SlotHash *hash);

/* For a native hash, with the values of each key column.  Any thread may call it. */
void slot_hash_columns(const SlotHash *hash, const ColumnValues *const *keys, uint16 *slots);
