/*
 * slot_hash.h
 *    Hashes whole columns of a load as placement.h hashes one key.
 */
#pragma once

#include "postgres.h"

#include "engine/codec/segment_writer.h"
#include "grid/placement.h"

/* False if only PostgreSQL can hash one of the types. */
bool slot_hash_is_native(const SlotHash *hash);

/* For a native hash, with the values of each key column.  Any thread may call it. */
void slot_hash_columns(const SlotHash *hash, const ColumnValues *const *keys, uint16 *slots);
