/*
 * statistics.c
 *    Folds each new extent into a running total for each column, and samples the tail where that matters.
 */
#include "postgres.h"

#include <math.h>

#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "engine/codec/decimal.h"
#include "store/column_type.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/row_list.h"
#include "store/space.h"
#include "store/statistics.h"
#include "store/walk.h"

#define TAIL_SAMPLE_ROWS 1024
#define TAIL_SAMPLE_BYTES ((size_t)64 * 1024)

/* Stored.  All zeros is the total of nothing. */
typedef struct ColumnTotal {
    uint64 rows;
    uint64 nulls;
    double low;
    double high;
    uint64 has_range;
    Sketch sketch;
} ColumnTotal;

#define PAGE_COLUMNS ((int)(STREAM_PAGE_BYTES / sizeof(ColumnTotal)))

StaticAssertDecl(PAGE_COLUMNS *STATISTICS_PAGES >= MaxHeapAttributeNumber, "every column has a total");

static double as_number(const SegmentSummary *summary, int64 value)
{
    if (summary->kind == STORED_FLOAT)
        return float_from_key(value);
    return (double)value / (summary->kind == STORED_DECIMAL ? (double)decimal_power(summary->scale) : 1);
}

typedef struct Export {
    int64 rows;
    ColumnTotal totals[FLEXIBLE_ARRAY_MEMBER];
} Export;

static void widen_range(ColumnTotal *total, double low, double high)
{
    total->low = total->has_range ? Min(total->low, low) : low;
    total->high = total->has_range ? Max(total->high, high) : high;
    total->has_range = true;
}

static void add_segment(ColumnTotal *total, const EncodedSegment *segment)
{
    const SegmentSummary *summary = &segment->summary;

    total->rows += summary->rows;
    total->nulls += summary->nulls;
    sketch_merge(&total->sketch, &segment->sketch);
    if (summary->kind == STORED_BYTES || summary->nulls == summary->rows)
        return;

    double low = as_number(summary, summary->low);
    double high = as_number(summary, summary->high);

    /* NaN sorts above infinity. */
    widen_range(total, isnan(low) ? INFINITY : low, isnan(high) ? INFINITY : high);
}

/* InvalidBuffer if there is no such page yet.  One that is being lowered is looked for again. */
static Buffer lock_totals(Relation relation, int index, int mode)
{
    for (BlockNumber tried = InvalidBlockNumber, block;; tried = block) {
        block = meta_read(relation).statistics[index];
        if (block == META_BLOCK)
            return InvalidBuffer;
        if (block == tried)
            page_damaged(relation, block);

        Buffer buffer = page_lock_if(relation, block, PAGE_STATISTICS, mode);

        if (!BufferIsValid(buffer))
            continue;
        if (page_head(BufferGetPage(buffer))->low == (uint64)index)
            return buffer;
        UnlockReleaseBuffer(buffer);
    }
}

static void add_page_of_totals(Relation relation, int index)
{
    LockRelationForExtension(relation, ExclusiveLock);
    if (meta_read(relation).statistics[index] == META_BLOCK) {
        PGAlignedBlock page;

        page_init(page.data, PAGE_STATISTICS, 0, PAGE_COLUMNS * sizeof(ColumnTotal));
        page_head(page.data)->low = index;

        BlockNumber block = space_add_page(relation, page.data);
        MetaChange change = meta_begin_change(relation);

        change.meta.statistics[index] = block;
        meta_finish_change(&change);
    }
    UnlockRelationForExtension(relation, ExclusiveLock);
}

static void change_totals(Relation relation,
                          void (*change)(ColumnTotal *total, int column, const void *argument),
                          const void *argument)
{
    TupleDesc descriptor = RelationGetDescr(relation);

    for (int first = 0; first < descriptor->natts; first += PAGE_COLUMNS) {
        if (meta_read(relation).statistics[first / PAGE_COLUMNS] == META_BLOCK)
            add_page_of_totals(relation, first / PAGE_COLUMNS);

        Buffer buffer = lock_totals(relation, first / PAGE_COLUMNS, BUFFER_LOCK_EXCLUSIVE);
        PGAlignedBlock page;
        ColumnTotal *totals = page_payload(memcpy(page.data, BufferGetPage(buffer), BLCKSZ));

        for (int i = first; i < Min(first + PAGE_COLUMNS, descriptor->natts); i++)
            if (!attribute_is_gone(TupleDescAttr(descriptor, i)))
                change(&totals[i - first], i, argument);
        page_replace(relation, &buffer, &page, 1);
        UnlockReleaseBuffer(buffer);
    }
}

static void add_own_segment(ColumnTotal *total, int column, const void *segments)
{
    add_segment(total, (const EncodedSegment *)segments + column);
}

void statistics_add_extent(Relation relation, const EncodedSegment *segments)
{
    change_totals(relation, add_own_segment, segments);
}

static ColumnTotal stored_total(Relation relation, AttrNumber attribute)
{
    Buffer buffer = lock_totals(relation, (attribute - 1) / PAGE_COLUMNS, BUFFER_LOCK_SHARE);

    if (!BufferIsValid(buffer))
        return (ColumnTotal){0};

    ColumnTotal total = ((ColumnTotal *)page_payload(BufferGetPage(buffer)))[(attribute - 1) % PAGE_COLUMNS];

    UnlockReleaseBuffer(buffer);
    return total;
}

Sketch statistics_sketch(Relation relation, AttrNumber attribute)
{
    return stored_total(relation, attribute).sketch;
}

/* Rows of transactions that are running or aborted are left out: they may have other columns. */
static void add_tail_sample(ColumnTotal *total, Relation relation, AttrNumber attribute)
{
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "aisle sample", ALLOCSET_SMALL_SIZES);
    RowList rows = {.arena = arena_in_context(context, SIZE_MAX)};
    Walk *walk = walk_begin(relation, SnapshotSelf, 0, ROW_NUMBER_LIMIT);

    for (const Found *found;
         rows.count < TAIL_SAMPLE_ROWS && rows.bytes < TAIL_SAMPLE_BYTES && (found = walk_next(walk));)
        if (found->tuple)
            row_list_add_tuple(&rows, found->tuple);
    walk_end(walk);
    if (rows.count > 0)
        add_segment(total,
                    row_list_encode(&rows, RelationGetDescr(relation), &attribute, 1, true, rows.arena));
    MemoryContextDelete(context);
}

Bytes statistics_export(Relation relation, int skipped_columns)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    size_t length = sizeof(Export) + (descriptor->natts - skipped_columns) * sizeof(ColumnTotal);
    Export *export = palloc0(length);

    export->rows = (int64)table_row_estimate(relation);
    for (int i = skipped_columns; i < descriptor->natts; i++) {
        ColumnTotal *total = &export->totals[i - skipped_columns];

        if (attribute_is_gone(TupleDescAttr(descriptor, i)))
            continue;
        *total = stored_total(relation, (AttrNumber)(i + 1));
        if ((uint64) export->rows > 2 * total->rows)
            add_tail_sample(total, relation, (AttrNumber)(i + 1));
    }
    return (Bytes){(const uint8 *)export, length};
}

static void take_total(ColumnTotal *total, int column, const void *totals)
{
    *total = ((const ColumnTotal *)totals)[column];
}

void statistics_import(Relation relation, const Bytes *parts, int count)
{
    int columns = RelationGetNumberOfAttributes(relation);
    ColumnTotal *totals = palloc0(columns * sizeof(ColumnTotal));
    int64 rows = 0, summed = 0;

    for (const Bytes *part = parts; part < parts + count; part++) {
        const Export *export = (const Export *)part->data;

        rows += export->rows;
        for (int i = 0; i < columns && sizeof(Export) + (i + 1) * sizeof(ColumnTotal) <= part->length; i++) {
            totals[i].rows += export->totals[i].rows;
            totals[i].nulls += export->totals[i].nulls;
            sketch_merge(&totals[i].sketch, &export->totals[i].sketch);
            if (export->totals[i].has_range)
                widen_range(&totals[i], export->totals[i].low, export->totals[i].high);
            summed = Max(summed, (int64)totals[i].rows);
        }
    }
    change_totals(relation, take_total, totals);

    MetaChange change = meta_begin_change(relation);

    change.meta.rows = rows;
    change.meta.tail_rows = Max(rows - summed, 0);
    meta_finish_change(&change);
    table_hints(relation)->uncounted_rows = table_hints(relation)->uncounted_tail_rows = 0;
    statistics_forget(relation);
}

ColumnStatistics column_statistics(Relation relation, AttrNumber attribute)
{
    if (attribute <= 0)
        return (ColumnStatistics){table_row_estimate(relation)};

    Meta meta = meta_read(relation);
    ColumnTotal total = stored_total(relation, attribute);
    uint64 tail_rows = Max(meta.tail_rows + table_hints(relation)->uncounted_tail_rows, 0);
    double covered = (double)(total.rows + tail_rows);
    bool mostly_tail = tail_rows > total.rows;

    if (mostly_tail)
        add_tail_sample(&total, relation, attribute);
    if (total.rows == 0)
        return (ColumnStatistics){0};

    double values = (double)(total.rows - total.nulls);
    double distinct = Min(sketch_estimate(&total.sketch), values);

    /* A column whose values seldom repeat in the rows seen is taken to go on that way. */
    if (distinct > values / 2)
        distinct *= covered / (double)total.rows;
    return (ColumnStatistics){
        .distinct = Min(distinct, table_row_estimate(relation)),
        .null_fraction = (double)total.nulls / (double)total.rows,
        .has_range = total.has_range && (double)total.rows >= covered / 2,
        .low = total.low,
        .high = total.high,
    };
}
