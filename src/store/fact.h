/*
 * fact.h
 *    The stored form of "these rows were inserted".  Only a fact's state ever changes.
 */
#pragma once

#include "postgres.h"

#include "access/htup_details.h"

#include "store/stamp.h"
#include "store/stream.h"

/* More than the largest batch of tail rows, or the widest extent, needs. */
#define FACT_MOST_BYTES (1024 * 1024)

typedef enum FactKind {
    FACT_EXTENT = 1, /* an ExtentFact, in the directory */
    FACT_ROWS,       /* followed by its rows, in the tail */
} FactKind;

typedef struct Fact {
    uint32 checksum; /* of everything from `kind` on */
    uint8 state;     /* StampState */
    uint8 kind;
    uint16 columns; /* that the table had then */
    uint32 length;  /* with what follows; a multiple of 8 */
    uint32 rows;
    TransactionId xid;
    CommandId command;
    uint64 first_row; /* the others are numbered on from it */
} Fact;

typedef struct ExtentColumn {
    SegmentSummary summary; /* zero for a column that was already dropped */
    uint32 offset_words;    /* of the segment in the stream, in units of 8 bytes */
    uint32 zone_bytes;      /* of the ordered zones that follow the segment; 0 if there are none */
} ExtentColumn;

typedef struct ExtentFact {
    Fact fact;
    StreamPlace place;
    ExtentColumn columns[FLEXIBLE_ARRAY_MEMBER];
} ExtentFact;

StaticAssertDecl(sizeof(Fact) == 32 && sizeof(ExtentColumn) == 80, "a new layout needs a new FORMAT_VERSION");

static inline Fact fact_make(FactKind kind, Stamp stamp, uint64 first_row, uint32 rows, int columns,
                             size_t length)
{
    return (Fact){0, stamp.state, kind, columns, length, rows, stamp.xid, stamp.command, first_row};
}

static inline Stamp fact_stamp(const Fact *fact)
{
    return (Stamp){fact->xid, fact->command, fact->state};
}

static inline bool fact_has_row(const Fact *fact, uint64 row)
{
    return row - fact->first_row < fact->rows;
}

/* The rows of a FACT_ROWS are minimal tuples, each aligned to 8 bytes. */
static inline MinimalTuple fact_first_tuple(const Fact *fact)
{
    return (MinimalTuple)(fact + 1);
}

static inline MinimalTuple fact_next_tuple(MinimalTuple tuple)
{
    return (MinimalTuple)((char *)tuple + TYPEALIGN(8, tuple->t_len));
}

static inline Segment extent_segment(const ExtentColumn *column, const Stream *stream)
{
    return (Segment){column->summary, NULL, stream_read_pages, stream, (uint64)column->offset_words * 8};
}
