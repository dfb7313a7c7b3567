/*
 * inspect.c
 *    Counts rows, and prints the bounds in the directory and in ordered zones.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "store/inspect.h"
#include "store/meta.h"
#include "store/ordered_zones.h"
#include "store/pending.h"
#include "store/walk.h"

TableSummary inspect_table(Relation relation, Snapshot snapshot)
{
    TableSummary summary = {0};
    Walk *walk = walk_begin(relation, snapshot, 0, ROW_NUMBER_LIMIT);

    pending_flush_visible(relation, snapshot);
    walk_skip_values(walk);
    for (const Found *found; (found = walk_next(walk));) {
        summary.rows += found->live_rows;
        summary.extents += !found->tuple;
        summary.tail_rows += found->tuple != NULL;
    }
    summary.deleted_rows = walk_dead_rows(walk);
    walk_end(walk);
    summary.bytes = (int64)RelationGetNumberOfBlocks(relation) * BLCKSZ;
    return summary;
}

static char *print(const ColumnType *type, Datum value)
{
    Oid function;
    bool is_varlena;

    getTypeOutputInfo(type->base_type, &function, &is_varlena);
    return OidOutputFunctionCall(function, value);
}

static char *print_prefix(const ColumnType *type, const ByteBound *bound)
{
    Bytes value = {bound->data, bound->length};

    if (!bound->truncated)
        return print(type, column_datum_from_bytes(type, value));
    if (type->base_type != BYTEAOID)
        value.length =
            pg_encoding_verifymbstr(GetDatabaseEncoding(), (const char *)value.data, bound->length);
    return psprintf("%s...", print(type, column_datum_from_bytes(type, value)));
}

static void print_bounds(ZoneMap *zone, Form_pg_attribute attribute, const ExtentColumn *column,
                         const PageStream *stream)
{
    const SegmentSummary *summary = &column->summary;
    ColumnType type = column_type_of(attribute->atttypid, attribute->attcollation);

    column_check_kind(&type, summary, attribute);
    if (summary->nulls == summary->rows)
        return;
    if (type.natively_ordered && type.kind == STORED_BYTES) {
        zone->minimum = print_prefix(&type, &summary->low_bytes);
        zone->maximum = print_prefix(&type, &summary->high_bytes);
    } else if (type.natively_ordered && type.kind != STORED_DECIMAL) {
        zone->minimum = print(&type, column_datum_from_int(&type, summary->low));
        zone->maximum = print(&type, column_datum_from_int(&type, summary->high));
    } else {
        ZoneOrder order = zone_order(&type, attribute->attcollation);
        Segment segment = extent_segment(column, stream);
        Datum low, high;

        if (ordered_zones_bounds(&order, &segment, column->zone_bytes, &low, &high)) {
            zone->minimum = print(&type, low);
            zone->maximum = print(&type, high);
        }
    }
}

void inspect_zone_maps(Relation relation, Snapshot snapshot, const Bitmapset *attributes,
                       void (*show)(void *argument, const ZoneMap *zone), void *argument)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle inspect", ALLOCSET_DEFAULT_SIZES);
    Walk *walk = walk_begin(relation, snapshot, 0, ROW_NUMBER_LIMIT);
    int64 number = 0;

    pending_flush_visible(relation, snapshot);
    walk_skip_values(walk);
    for (const Found *found; (found = walk_next(walk));) {
        if (found->tuple)
            continue;

        MemoryContext outer = MemoryContextSwitchTo(context);
        const Extent *extent = directory_read(relation, &found->extent, NULL, NULL);
        PageStream stream = stream_open(table_files_create(relation), &extent->place);

        for (int i = -1; (i = bms_next_member(attributes, i)) >= 0 && i <= (int)extent->column_count;) {
            Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i - 1);
            const ExtentColumn *column = &extent->columns[i - 1];
            char encoding[128];
            ZoneMap zone = {.extent = number,
                            .column = &attribute->attname,
                            .rows = found->rows,
                            .nulls = column->summary.nulls,
                            .encoding = encoding,
                            .bytes = (int64)column->summary.bytes + column->zone_bytes};

            segment_encoding_name(&column->summary, encoding, sizeof encoding);
            print_bounds(&zone, attribute, column, &stream);
            show(argument, &zone);
        }
        MemoryContextSwitchTo(outer);
        MemoryContextReset(context);
        number++;
    }
    walk_end(walk);
    MemoryContextDelete(context);
}
