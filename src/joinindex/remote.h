/*
 * remote.h
 *    Join indexes whose tables, or whose own rows, are on nodes.  The grid supplies the routine.
 *
 * A node's facts have the node's own transaction ids, so a record has a cut and a hold for each node of each
 * placed table.  So that readers need not ask the nodes whether anything is pending, each command that writes
 * such a table leaves a notice for its indexes, in its transaction, and the fold that reflects it takes the
 * notice away.
 */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"

#include "engine/base.h"
#include "store/history.h"

/* Stored as it is, one after another, each before its Cut. */
typedef struct NodeCut {
    Oid table;
    int32 node;
    uint64 hold_id;
    uint32 has_held_facts; /* that a later cut would let go */
    uint32 cut_bytes;
} NodeCut;

static inline size_t node_cut_size(const NodeCut *cut)
{
    return sizeof(NodeCut) + cut->cut_bytes;
}

/* NULL if there is none.  Node 0 stands for any. */
const NodeCut *node_cut_find(Bytes cuts, Oid table, int node);

/* Whether a later record could let some node's facts go. */
bool node_cuts_hold_facts(Bytes cuts);

typedef struct RemoteRoutine {
    /* Has each of the table's nodes begin a hold, and appends its NodeCut. */
    void (*take_cuts)(Oid table, Snapshot snapshot, StringInfo cuts);
    /* Adds up the nodes' histories.  False if one has none from its cut. */
    bool (*read_history)(Oid table, Bytes cuts, Snapshot snapshot, History *history);
    /* Keeps the nodes' holds just behind all these, each a Bytes of cuts, or ends them. */
    void (*review_holds)(Oid table, const List *records);

    /* For an index on nodes: as erase.h, with the numbers that a scan gives; and for new hidden columns. */
    void (*erase_row)(Relation view, uint64 row, Snapshot snapshot);
    void (*erase_all_rows)(Relation view, Snapshot snapshot);
    void (*reshape)(Relation view);
    /* Whether two scans of it in one snapshot number a row alike, though a groom has ended between them. */
    bool (*keeps_numbers)(Oid view);
} RemoteRoutine;

extern const RemoteRoutine *remote_routine;

/* As erase.h, wherever the index's rows are. */
void erase_index_row(Relation view, uint64 row, Snapshot snapshot);
void erase_index_rows(Relation view, Snapshot snapshot);

/* For a command that changes the rows of a placed table. */
void notice_leave(Oid table, CommandId command);

bool notice_is_seen(Oid index, Oid table, Snapshot snapshot);

/* Those that the snapshot sees.  Returns whether there were any. */
bool notices_take(Oid index, Snapshot snapshot);
