/*
 * probe.h
 *    Looks many keys up at once in an index that nodes have.
 */
#pragma once

#include "postgres.h"

#include "grid/table/call.h"

typedef struct Probe Probe;

/* Describe each of the request's keys next.  Only PROBE_LOCK uses the command. */
Probe *probe_begin(const Placement *placement, const char *index, ProbeRequest request, Snapshot snapshot,
                   CommandId command);
void probe_describe_key(Probe *probe, ProbeKey key, Oid value_type);

/* The rows found have the number as their `probe`.  The place may be ANY_PLACE. */
void probe_add(Probe *probe, uint32 number, int place, const Datum *values, const bool *nulls);

Replies *probe_run(const Probe *probe);

/* For PROBE_DIRTY: waits for those who are writing the rows that it finds. */
void probe_wait(Probe *probe);

/* Waits and runs it again, until no row is busy.  By then a row may be on another node. */
Replies *probe_settle(Probe *probe);
