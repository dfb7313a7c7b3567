/*
 * wire.h
 *    What the controller asks of a node's part of a table, and what comes back.
 *
 * A request is an Operation, the table's id on the controller, that operation's struct, and then its items.
 * A reply is a run of RowHeads, each followed by its values.  Values keep their stored form, and numbers the
 * machine's byte order, as they do in extents.
 */
#pragma once

#include "postgres.h"

#include "access/skey.h"
#include "access/tableam.h"
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"

typedef enum Operation {
    OP_SCAN,       /* ScanRequest, a bool for each column, and the text that follows FROM t */
    OP_PROBE,      /* ProbeRequest, its ProbeKeys, then for each probe a uint32 and a value for each key */
    OP_FETCH,      /* a FetchMode, then row numbers */
    OP_INSERT,     /* InsertRequest, then rows, each after its id if the table is replicated */
    OP_EXTENTS,    /* the first row's id, then each column's EncodedSegment and its data */
    OP_CHANGE,     /* ChangeRequest, then row numbers or ids, each with a row if it is an update */
    OP_DIGESTS,    /* DigestRequest, then RowRanges in order */
    OP_STATISTICS, /* nothing */
    OP_SLOT_ROWS,  /* the text that follows FROM t, then the numbers of the columns to hash */
    OP_ARCHIVE,    /* the table that the snapshot's command deleted from, then a DeletedCopy's columns */
    OP_CARGO,      /* see move/cargo.h */
} Operation;

typedef struct ScanRequest {
    int16 column_count;
    bool wants_stamps;
} ScanRequest;

typedef enum ProbeMode {
    PROBE_VISIBLE,
    PROBE_DIRTY, /* also finds the rows that others are writing, as ROW_IS_BUSY */
    PROBE_WAIT,  /* waits until there are none of those */
    PROBE_LOCK,  /* locks the rows that have committed; one that was changed meanwhile is ROW_IS_BUSY */
} ProbeMode;

typedef struct ProbeRequest {
    NameData index;
    ProbeMode mode;
    LockTupleMode lock;
    int key_count;
    bool wants_values;
    bool wants_one; /* row for each probe */
} ProbeRequest;

/* A null value finds nulls, and needs no strategy. */
typedef struct ProbeKey {
    AttrNumber column; /* of the index */
    StrategyNumber strategy;
    Oid type; /* built in, or InvalidOid for the operator class's own */
} ProbeKey;

/* The replies' values are Digests of a B-tree's entries, whether or not anyone sees their rows. */
typedef struct DigestRequest {
    NameData index;
    uint64 seed;
    uint64 most_entries; /* past which the node gives up, with a last reply that is ROW_IS_BUSY */
    bool has_range;      /* of the first column, which then holds integers */
    int64 low, high;
} DigestRequest;

typedef struct RowRange {
    uint64 first, end;
} RowRange;

typedef struct Digest {
    uint64 hash; /* is the same for equal keys */
    uint64 row;  /* NO_ROW unless it is in one of the request's ranges */
} Digest;

typedef enum FetchMode {
    FETCH_VISIBLE,
    FETCH_ANY,
    FETCH_SATISFYING, /* no values; whichever copy of a groomed row is named, the answer is for the row */
    FETCH_LATEST,     /* the version that the snapshot sees */
    FETCH_LAST,       /* the last version on this node, seen or not */
} FetchMode;

typedef struct InsertRequest {
    bool more_follow; /* in this command, so the node may hold the rows until they fill an extent */
} InsertRequest;

typedef enum ChangeKind {
    CHANGE_DELETE,
    CHANGE_MOVE_AWAY,
    CHANGE_UPDATE,
    CHANGE_LOCK,
    CHANGE_WITHDRAW, /* a speculative insert */
} ChangeKind;

typedef struct ChangeRequest {
    ChangeKind kind;
    LockTupleMode lock;
    uint8 lock_flags;
    bool waits;
    bool by_id;
} ChangeRequest;

#define ROW_IS_OWN 0x01
#define ROW_IS_BUSY 0x02
#define ROW_IS_VISIBLE 0x04    /* to the request's snapshot; set by PROBE_LOCK */
#define ROW_WAS_LOCKED 0x08    /* by this transaction, before an update */
#define ROW_WAS_TRAVERSED 0x10 /* these three are of a change's TM_FailureData */
#define ROW_HAS_MOVED_AWAY 0x20
#define ROW_CHANGED_JUST_NOW 0x40 /* by the request's command */
#define ROW_STARTS_EXTENT 0x80    /* the first reply to OP_EXTENTS */

typedef struct RowHead {
    uint64 row;
    int64 id;         /* in a replicated table */
    uint64 last_copy; /* of a row that was locked, which a groom may have moved since it was read */
    uint32 probe;
    uint32 length;      /* of the values; 0 for none */
    TransactionId xmin; /* the node's */
    CommandId cmin;
    uint8 flags;
    uint8 result; /* a change's TM_Result */
    uint8 unused[6];
} RowHead;

#define WIRE_PUT(message, item) appendBinaryStringInfoNT(message, (const char *)&(item), sizeof(item))
#define WIRE_GET(message, item) pq_copymsgbytes(message, (char *)&(item), sizeof(item))

static inline bool wire_has_more(const StringInfoData *message)
{
    return message->cursor < message->len;
}

/* A value is described by its type's length, and whether it is passed by value. */
void wire_put_value(StringInfo message, int16 length, bool by_value, Datum value, bool is_null);
Datum wire_get_value(StringInfo message, int16 length, bool by_value, bool *is_null);

/* The slot's columns from `first` on, counted from 0. */
void wire_put_row(StringInfo message, TupleTableSlot *slot, int first);

/*
 * Stores a row in an empty virtual slot, whose columns before `first` are set.  Values go in the current
 * memory context.  Columns that were added since the row was sent get their defaults.
 */
void wire_get_row(StringInfo message, TupleTableSlot *slot, int first);
