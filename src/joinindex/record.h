/*
 * record.h
 *    Which facts a join index reflects.  A fold changes the record in the transaction that changes the rows,
 *    so a snapshot sees the two in step.
 */
#pragma once

#include "postgres.h"

#include "engine/base.h"
#include "joinindex/definition.h"
#include "store/cut.h"

typedef struct Member {
    uint32 leaf;
    Oid table;
    uint64 hold_id;
} Member;

/* Stored as it is, before the members and the cut. */
typedef struct RecordHead {
    uint32 version;
    uint32 signature;
    LeafSet tried;       /* the removable leaves that were looked into */
    LeafSet lossless;    /* of those, the ones that neither drop nor repeat a row */
    int64 compact_rows;  /* when each group last had one row */
    int64 appended_rows; /* since */
    uint32 has_negative_rows;
    uint32 member_count;
} RecordHead;

typedef struct Record {
    RecordHead head;
    const Member *members;
    const Cut *cut;  /* NULL if the rows are of no use */
    Bytes node_cuts; /* see remote.h */
    const char *problem;
    bool exists;
} Record;

/* False in a database without the extension. */
bool records_exist(void);

Record record_read(Oid index, Snapshot snapshot);

/* Whether a record with a cut was made for this very definition. */
bool record_suits(const Record *record, const Definition *definition);

#define OUT_OF_DATE "something that it uses has changed, and it has yet to be rebuilt"

/* The caller has the index to itself.  NULL removes the record. */
void record_write(Oid index, const Record *record);

/* The least xmin of a cut of these indexes that some snapshot may see; 0 if there is none.  Lists their
 * node_cuts. */
uint64 oldest_cut(const List *indexes, List **node_cuts);
