/*
 * scan.h
 *    Sequential scans and samples of a placed table.  The nodes' rows are all fetched when the first is
 *    wanted.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"
#include "nodes/execnodes.h"

#include "grid/table/call.h"

/* Among a scan's rs_flags, whose other bits are PostgreSQL's. */
#define SO_PLACED (1U << 30)

TableScanDesc placed_scan_begin(Relation relation, Snapshot snapshot, uint32 flags);
void placed_scan_end(TableScanDesc scan);
void placed_scan_rewind(TableScanDesc base);
bool placed_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot);

bool placed_scan_next_sample_block(TableScanDesc base, SampleScanState *state);
bool placed_scan_next_sample_row(TableScanDesc base, SampleScanState *state, TupleTableSlot *slot);

/* ANALYZE gets its whole sample from the first block that it asks for. */
bool placed_scan_next_analyzed_row(TableScanDesc base, double *live_rows, TupleTableSlot *slot);

/* Has the nodes test what they can of the plan's conditions, and send only the columns that it needs. */
void placed_scan_attach(SeqScanState *plan);

#define ALL_COLUMNS list_make1_int(0)

/* Other columns come as nulls.  `clause` follows FROM; the places may be NULL for all. */
Replies *scan_nodes(Relation relation, Snapshot snapshot, const Bitmapset *places, const List *columns,
                    const char *clause);

/* The place of the row that a rewrite has just read. */
int place_being_rewritten(void);
