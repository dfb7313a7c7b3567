/*
 * fact_log.h
 *    An append-only sequence of facts in a chain of pages.  A table has two: its directory and its tail.
 */
#pragma once

#include "postgres.h"

#include "store/fact.h"
#include "store/meta.h"

/* Where a fact begins.  It never moves. */
typedef struct LogPosition {
    BlockNumber block;
    uint32 offset;
} LogPosition;

/* Sets the fact's checksum and appends it: all of it or, after an error or a crash, none. */
LogPosition log_append(Relation relation, LogName log, Fact *fact);

/* Changes the states of facts that begin on one page, in one WAL record. */
void log_set_states(Relation relation, BlockNumber block, const uint32 *offsets, const StampState *states,
                    int count);

typedef struct LogTotals {
    uint32 facts;
    uint64 rows;
} LogTotals;

/* Whatever their state. */
LogTotals log_totals(Relation relation, const Meta *meta, LogName log);

/* Works on copies of pages, so it holds no pin or lock between calls. */
typedef struct LogReader {
    Relation relation;
    LogPosition position; /* of the fact last returned */
    LogPosition next;
    BlockNumber loaded;
    PGAlignedBlock page;
    char *joined; /* a fact that spans pages */
    size_t joined_size;
} LogReader;

static inline LogPosition log_start(const Meta *meta, LogName log)
{
    return (LogPosition){meta->logs[log].first, sizeof(PageHead)};
}

/* A position in block 0 is the start of an empty log. */
void log_reader_begin(LogReader *reader, Relation relation, LogPosition start);

/* The next fact, verified, or NULL at the end.  It lasts until the next call. */
const Fact *log_reader_next(LogReader *reader);

void log_reader_end(LogReader *reader);
