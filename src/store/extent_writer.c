/*
 * extent_writer.c
 *    Lays an extent's segments and ordered zones out in a stream, and publishes it.
 *
 * The fact is logged after all the pages, and readers reach pages only through facts, so neither a standby
 * nor a recovered server sees half an extent.  An error or a crash before it leaves pages for VACUUM to free.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "store/extent_writer.h"
#include "store/fault.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/ordered_zones.h"
#include "store/refusals.h"
#include "store/shipping.h"
#include "store/statistics.h"
#include "store/tree.h"

static ExtentLink publish(Relation relation, Stamp stamp, uint64 first_row, uint32 rows,
                          const EncodedSegment *segments, const Bytes *known_zones, uint32 level)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle extent", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    Arena *arena = arena_in_context(context, SIZE_MAX);
    TupleDesc descriptor = RelationGetDescr(relation);
    Extent *extent = arena_alloc_zero(arena, extent_length(descriptor->natts));
    ExtentFact fact = {fact_make(FACT_EXTENT, stamp, first_row, rows, sizeof(ExtentFact))};
    Bytes *parts = ARENA_ARRAY(arena, Bytes, 2 * descriptor->natts);
    int part_count = 0;
    uint64 offset = 0;

    require_rows_here(relation);
    *extent = (Extent){first_row, level, descriptor->natts};
    for (int i = 0; i < descriptor->natts; i++) {
        if (attribute_is_gone(TupleDescAttr(descriptor, i)))
            continue;

        Bytes zones = known_zones && known_zones[i].data
                          ? known_zones[i]
                          : ordered_zones_build(TupleDescAttr(descriptor, i), &segments[i], arena);

        if (offset / 8 > PG_UINT32_MAX)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("extent is larger than 32 GB"));
        extent->columns[i] = (ExtentColumn){segments[i].summary, (uint32)(offset / 8), (uint32)zones.length};
        if (segments[i].summary.bytes > 0)
            parts[part_count++] = (Bytes){segments[i].data, segments[i].summary.bytes};
        parts[part_count++] = zones;
        offset += segments[i].summary.bytes + zones.length;
    }
    statistics_add_extent(relation, segments);
    LockRelationForExtension(relation, ExclusiveLock);
    extent->place = stream_write(relation, parts, part_count, true, arena);
    fault_point("extent_written");
    fact.extent = directory_add(relation, extent, rows);
    tree_add(relation, &fact.fact);
    UnlockRelationForExtension(relation, ExclusiveLock);

    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
    return fact.extent;
}

ExtentLink extent_publish(Relation relation, Stamp stamp, uint64 first_row, uint32 rows,
                          const EncodedSegment *segments, uint32 level)
{
    return publish(relation, stamp, first_row, rows, segments, NULL, level);
}

uint64 extent_reserve_rows(Relation relation, uint32 rows)
{
    /* Rows that this backend inserts later must get higher numbers, for scans to keep their order. */
    table_hints(relation)->next_row = table_hints(relation)->end_row;
    return meta_reserve_rows(relation, rows);
}

static void write_at(Relation relation, Stamp stamp, uint64 first_row, uint32 rows,
                     const EncodedSegment *segments, const Bytes *zones)
{
    publish(relation, stamp, first_row, rows, segments, zones, 0);
    statistics_count(relation, rows, 0);
    CheckForSerializableConflictIn(relation, NULL, InvalidBlockNumber);
}

void extent_write_at(Relation relation, Stamp stamp, uint64 first_row, uint32 rows,
                     const EncodedSegment *segments)
{
    write_at(relation, stamp, first_row, rows, segments, NULL);
}

uint64 extent_write(Relation relation, Stamp stamp, const EncodedSegment *segments)
{
    return extent_write_zoned(relation, stamp, segments, NULL);
}

uint64 extent_write_zoned(Relation relation, Stamp stamp, const EncodedSegment *segments, const Bytes *zones)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    uint32 rows = 0;

    for (int i = 0; i < descriptor->natts && rows == 0; i++)
        if (!attribute_is_gone(TupleDescAttr(descriptor, i)))
            rows = segments[i].summary.rows;
    if (rows == 0)
        elog(ERROR, "an extent needs a column that tells its number of rows");
    refuse_if_published(relation, CMD_INSERT);

    uint64 first_row = extent_reserve_rows(relation, rows);

    write_at(relation, stamp, first_row, rows, segments, zones);
    pgstat_count_heap_insert(relation, rows);
    return first_row;
}
