/*
 * scan.h
 *    The access method's scans, for PostgreSQL's own executor, COPY TO, ANALYZE and rewrites.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

/* Sets the callbacks for sequential, parallel, sample and ANALYZE scans. */
void scan_set_callbacks(TableAmRoutine *routine);

/* False if nobody has removed the row last returned, even unseen by the snapshot. */
bool scan_has_unseen_removals(TableScanDesc scan);

/* To TABLESAMPLE, each TID_BLOCK_ROWS visible rows are a block.  False after the last. */
bool choose_sample_block(struct SampleScanState *state, uint64 rows, BlockNumber *block);
