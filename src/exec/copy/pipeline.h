/*
 * pipeline.h
 *    The fast path: loads an opened COPY's text into extents, on several threads.
 */
#pragma once

#include "postgres.h"

#include "commands/copyfrom_internal.h"

#include "engine/text/format.h"

/* Returns the number of rows loaded.  target_refuse_table() and target_refuse_copy() must have agreed. */
uint64 pipeline_load(CopyFromState state, const TextFormat *format);
