/*
 * fact.h
 *    The stored form of "this transaction and command did that to these rows".
 */
#pragma once

#include "postgres.h"

#include "access/htup_details.h"

#include "store/directory.h"
#include "store/stamp.h"

/* The rows of a list or a bitmap lie in one aligned window of this many. */
#define WINDOW_ROWS 16384
#define WINDOW_WORDS (WINDOW_ROWS / 64)

/* A larger row of the tail gets a stream, so that its leaf has room for its locks. */
#define INLINE_ROW_BYTES 4000

typedef enum FactKind {
    FACT_NONE,
    FACT_EXTENT,   /* an ExtentFact: inserted, into this extent */
    FACT_ROWS,     /* inserted; the rows follow */
    FACT_WIDE_ROW, /* a StreamFact: inserted, into this stream */
    FACT_HELD,     /* inserted, but may still be in the writer's memory; for index entries to find */
    FACT_MAP,      /* a StreamFact: the map of the move whose link is this row */
    FACT_VACATED,  /* an ExtentFact on a row number of its own: where an extent was before it was lowered */
    FACT_COPIED,   /* made by a move; this kind and the later ones are Marks */
    FACT_LOCKED,
    FACT_DELETED,
    FACT_REPLACED,
    FACT_MOVED,
} FactKind;

/* Which rows, from first_row up to first_row + rows, the fact is about. */
typedef enum FactForm {
    FORM_RUN, /* all */
    FORM_LIST,
    FORM_BITMAP, /* bit 0 is first_row rounded down to a multiple of 64 */
} FactForm;

typedef struct Fact {
    uint64 first_row;
    uint32 rows;
    TransactionId xid;
    CommandId command;
    uint16 length; /* with what follows; a multiple of 8 */
    uint16 count;  /* of a list's entries */
    uint8 kind;
    uint8 state; /* StampState */
    uint8 form;
    uint8 mode;    /* a Mark's LockTupleMode */
    uint32 detail; /* an insert's speculative token; of a delete, whether the row went to another partition */
} Fact;

typedef struct ExtentFact {
    Fact fact; /* may cover only a part of the extent */
    ExtentLink extent;
} ExtentFact;

typedef struct StreamFact {
    Fact fact;
    StreamPlace place;
    uint64 bytes;
} StreamFact;

typedef struct MarkEntry {
    uint16 row;       /* in the window */
    uint16 successor; /* above `link` */
} MarkEntry;

typedef struct Mark {
    Fact fact;
    uint64 link; /* REPLACED, always a list: the first new row.  COPIED, MOVED: the move's link. */
    MarkEntry entries[FLEXIBLE_ARRAY_MEMBER];
} Mark;

StaticAssertDecl(sizeof(Fact) == 32 && sizeof(Mark) == 40, "a new layout needs a new FORMAT_VERSION");

#define MARK_LIST_BYTES(count) TYPEALIGN(8, sizeof(Mark) + (count) * sizeof(MarkEntry))

#define FOR_EACH_FACT(fact, page)                                                                            \
    for (Fact *fact = page_payload(page), *end_ = (Fact *)((page) + page_end(page)); (fact) < end_;          \
         (fact) = (Fact *)((char *)(fact) + (fact)->length))

static inline Fact fact_make(FactKind kind, Stamp stamp, uint64 first_row, uint32 rows, size_t length)
{
    return (Fact){first_row, rows, stamp.xid, stamp.command, (uint16)length, 0, kind, stamp.state};
}

static inline Stamp fact_stamp(const Fact *fact)
{
    return (Stamp){fact->xid, fact->command, fact->state};
}

static inline uint64 fact_end(const Fact *fact)
{
    return fact->first_row + fact->rows;
}

static inline bool fact_inserts(const Fact *fact)
{
    return fact->kind >= FACT_EXTENT && fact->kind <= FACT_WIDE_ROW;
}

/* Whether a snapshot that sees the fact no longer sees its rows. */
static inline bool fact_removes(const Fact *fact)
{
    return fact->kind >= FACT_DELETED;
}

static inline uint64 window_of(uint64 row)
{
    return row - row % WINDOW_ROWS;
}

static inline uint64 *mark_bitmap(const Fact *fact)
{
    return (uint64 *)((const Mark *)fact + 1);
}

/* The rows of a FACT_ROWS are minimal tuples, each aligned to 8 bytes.  A removed one leaves a hole. */
#define HOLE_BYTES 8

static inline MinimalTuple fact_first_tuple(const Fact *fact)
{
    return (MinimalTuple)(fact + 1);
}

static inline size_t tuple_bytes(MinimalTuple tuple)
{
    return TYPEALIGN(8, tuple->t_len);
}

static inline MinimalTuple fact_next_tuple(MinimalTuple tuple)
{
    return (MinimalTuple)((char *)tuple + tuple_bytes(tuple));
}

static inline bool tuple_is_hole(MinimalTuple tuple)
{
    return tuple->t_len == HOLE_BYTES;
}

MinimalTuple fact_tuple(const Fact *fact, uint64 row);

/* The list's entry for a row of its window, or NULL. */
const MarkEntry *mark_find(const Fact *fact, uint64 row);

static inline bool fact_has_row(const Fact *fact, uint64 row)
{
    if (row - fact->first_row >= fact->rows)
        return false;
    if (fact->form == FORM_BITMAP)
        return mark_bitmap(fact)[row / 64 - fact->first_row / 64] >> row % 64 & 1;
    if (fact->form == FORM_LIST)
        return mark_find(fact, row) != NULL;
    return fact->kind != FACT_ROWS || !tuple_is_hole(fact_tuple(fact, row));
}

/* Adds a row of the list's window.  There must be room for MARK_LIST_BYTES() of one entry more. */
void mark_add(Mark *mark, uint64 row, uint16 successor);

/*
 * Makes the mark one about the rows whose bits are set, in a window's words, in the shortest form.  There
 * must be room for the bitmap.  False if there is no such row.
 */
bool mark_set_rows(Mark *mark, uint64 window, const uint64 *words);

/* Writes the part of the fact that is about rows from `low` up to `high`.  Returns its length, perhaps 0. */
uint32 fact_clip(const Fact *fact, uint64 low, uint64 high, Fact *part);
