/*
 * scan.h
 *    Reads a table's extents: skips by zone maps, filters on encoded data, and decodes what is left.
 */
#pragma once

#include "engine/codec/segment_reader.h"
#include "engine/step/step.h"
#include "engine/term/term.h"

typedef struct ScanSource {
    uint32_t extent_count;
    uint32_t column_count;
    const uint32_t *extent_rows;
    const Segment *segments; /* [extent * column_count + column] */
    const ColumnView *views;
    /* May be NULL.  For each extent: NULL if all its rows are live, else EXTENT_ROWS bits, set for those that
     * are. */
    const uint64_t *const *live;
} ScanSource;

/* The step's columns are the source's, in order.  step_narrow() adds a test on encoded data. */
Step *scan_create(Job *job, ScanSource source);

/*
 * Adds a column of the rows' numbers, for output only.  An extent's rows are numbered on from its first,
 * unless it has a list of their numbers.
 */
Column *scan_add_row_numbers(Step *step, const uint64_t *first_rows, const uint64_t *const *lists);

/* Makes this column, for output only, each row's place: its extent times EXTENT_ROWS, plus its row there. */
void scan_add_places(Step *step, Column *place);

/* The scan that a step's pipeline begins with, if each of the step's rows stems from one of its; or NULL. */
Step *scan_at_source(Step *step);

/* The source's columns, and what it has of one of them. */
ColumnList scan_stored_columns(const Step *step);
ColumnView scan_view(const Step *step, const Column *column);
const Segment *scan_segment(const Step *step, uint32_t extent, const Column *column);

/* As segment_gather(), in the column's type. */
Vector scan_gather(const Column *column, SegmentReader *reader, const uint16_t *rows, uint32_t count);

typedef struct ColumnTest {
    const Column *column;
    ValueSet *set;
} ColumnTest;

/* One arm of an OR, which holds if all its tests do. */
typedef struct Arm {
    ColumnTest *tests;
    int count;
} Arm;

/*
 * Conditions run after every test, in the order added, each on the rows that the one before left.  If there
 * are arms, their OR is the same condition, and runs on the encoded data wherever many rows are left.
 */
void scan_add_condition(Step *step, Term *term, const Arm *arms, int arm_count);

/* For each extent, the blocks still to be read.  The caller may clear some before the step is prepared. */
uint64_t *scan_blocks(Step *scan);

typedef struct ScanCounts {
    uint64_t blocks_read;
    uint64_t blocks_total;
} ScanCounts;

ScanCounts scan_counts(const Step *step);

/* The summary of one column in an extent whose rows all pass. */
typedef struct WholeExtent {
    const Step *scan;
    uint32_t extent;
    uint32_t rows;
} WholeExtent;

/* NULL if the column is not the scan's. */
const SegmentSummary *whole_extent_summary(WholeExtent extent, const Column *column, ColumnView *view);

/*
 * If the prepared step is a scan, offers `use` each extent that the zone maps let through whole.  One
 * that it takes, by returning true, is not read.
 */
void scan_offer_summaries(Step *step, bool (*use)(void *context, WholeExtent extent), void *context);

/* The same, but also for extents that have dead rows, and so no summary.  `rows` counts the live ones. */
void scan_offer_live_rows(Step *step, bool (*use)(void *context, WholeExtent extent), void *context);

/* For a scan with row numbers.  False if the extent's are not consecutive. */
bool whole_extent_place(WholeExtent extent, uint64_t *first_row, uint32_t *rows);

/*
 * For a top-N.  If the prepared step's pipeline begins with a scan of the column, has it start with the
 * extents that hold the best values.
 */
void scan_prefer(Step *step, const Column *column, bool descending);

/* Likewise, has one worker's scan skip by this set, which the worker may narrow between batches. */
void scan_stream_watch(Stream *stream, const Column *column, const ValueSet *set);
