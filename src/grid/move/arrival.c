/*
 * arrival.c
 *    The side that gets the rows.  They have passed every constraint already, and on the controller they are
 *    counted already.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "grid/move/writers.h"
#include "store/column_type.h"
#include "store/erase.h"
#include "store/extent_writer.h"
#include "store/fault.h"
#include "store/index.h"
#include "store/statistics.h"

static uint64 receive_parcel(const Cargo *cargo, ParcelHead head, Arena *arena)
{
    TupleDesc descriptor = RelationGetDescr(cargo->relation);
    EncodedSegment *segments = ARENA_ZEROS(arena, EncodedSegment, descriptor->natts);

    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        if (attribute_is_gone(attribute))
            continue;

        ColumnType type = column_type_of(attribute->atttypid, InvalidOid);

        segments[i] = segment_get(cargo->items, arena);
        column_check_kind(&type, &segments[i].summary, attribute);
    }

    ExtentLink extent =
        extent_publish(cargo->relation, stamp_begin_as(cargo, head.writer),
                       extent_reserve_rows(cargo->relation, head.rows), head.rows, segments, 0);

    statistics_count(cargo->relation, cargo->is_on_node ? head.rows : 0, 0);
    stamp_end_as(cargo, head.writer);
    index_add_copies(cargo->relation, &extent);
    return extent.first_row;
}

void cargo_receive(const Cargo *cargo)
{
    Arena *scratch = arena_create_child(cargo->arena);

    LockRelation(cargo->relation, RowExclusiveLock);
    for (ParcelHead head; wire_has_more(cargo->items);) {
        CHECK_FOR_INTERRUPTS();
        WIRE_GET(cargo->items, head);
        cargo_begin_reply(cargo, (RowHead){receive_parcel(cargo, head, scratch)});
        arena_reset(scratch);
    }
    fault_point("rows_arrived");
}

void cargo_erase(const Cargo *cargo)
{
    int count = (cargo->items->len - cargo->items->cursor) / (int)sizeof(Removal);
    Removal *removals = palloc(count * sizeof(Removal));

    pq_copymsgbytes(cargo->items, (char *)removals, count * (int)sizeof(Removal));
    for (int i = 0; i < count;) {
        int64 writer = removals[i].writer;
        Stamp stamp = stamp_begin_as(cargo, writer);

        while (i < count && removals[i].writer == writer) {
            uint64 first = removals[i++].row;
            uint32 rows = 1;

            for (; i < count && removals[i].writer == writer && removals[i].row == first + rows; i++)
                rows++;
            CHECK_FOR_INTERRUPTS();
            erase_unshared_rows(cargo->relation, stamp, first, rows);
        }
        stamp_end_as(cargo, writer);
    }
    statistics_count(cargo->relation, cargo->is_on_node ? -count : 0, 0);
}
