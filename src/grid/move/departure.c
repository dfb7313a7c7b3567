/*
 * departure.c
 *    The side that has the rows: shows their keys, packs parcels, and deletes the rows that have left.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/organize/rebuild.h"
#include "grid/connection.h"
#include "grid/move/stretch.h"
#include "grid/move/writers.h"
#include "store/bulk_claim.h"
#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/fault.h"
#include "store/organizing_keys.h"
#include "store/row_set.h"
#include "store/walk.h"

typedef struct Consignee {
    int64 writer;
    int64 place;
} Consignee;

/* The rows that go to one place in one writer's name. */
typedef struct Consignment {
    Consignee consignee;
    BatchExtent *extents;
    uint32 *sources; /* each one's number in the stretch */
    uint32 count;
} Consignment;

typedef struct Departure {
    const Cargo *cargo;
    Stretch stretch;
    Writers *writers;
    HTAB *consignments;
    Consignment *latest[ROW_STAYS];
    TaggedRows leaving;
} Departure;

void cargo_survey(const Cargo *cargo)
{
    int count = (cargo->items->len - cargo->items->cursor) / (int)sizeof(AttrNumber);
    AttrNumber *attributes = palloc(count * sizeof(AttrNumber));

    pq_copymsgbytes(cargo->items, (char *)attributes, count * (int)sizeof(AttrNumber));

    Stretch stretch = stretch_read(cargo, attributes, count, &(OrderKeys){0});
    Rebuilt runs = rebuild_batch(&stretch.batch, &(OrderKeys){0}, EXTENT_VALUE_BYTES, cargo->arena);

    for (const RebuiltExtent *run = runs.extents; run < runs.extents + runs.count; run++) {
        int start = cargo_begin_reply(cargo, (RowHead){stretch.end, .probe = run->rows});

        for (int column = 0; column < count; column++)
            segment_put(cargo->reply, &run->segments[column]);
        cargo_end_reply(cargo, start);
    }
    if (runs.count == 0)
        cargo_begin_reply(cargo, (RowHead){stretch.end});
}

static Consignment *consignment_for(Departure *self, Consignee consignee)
{
    Consignment *latest = self->latest[consignee.place];
    uint32 extents = self->stretch.batch.extent_count;
    bool exists;

    if (latest && latest->consignee.writer == consignee.writer)
        return latest;
    latest = hash_search(self->consignments, &consignee, HASH_ENTER, &exists);
    if (!exists)
        *latest =
            (Consignment){consignee, palloc(extents * sizeof(BatchExtent)), palloc(extents * sizeof(uint32))};
    return self->latest[consignee.place] = latest;
}

static void consign(Departure *self, Consignee consignee, uint32 extent, uint32 row)
{
    Consignment *consignment = consignment_for(self, consignee);

    if (consignment->count == 0 || consignment->sources[consignment->count - 1] != extent) {
        consignment->sources[consignment->count] = extent;
        consignment->extents[consignment->count] = self->stretch.batch.extents[extent];
        consignment->extents[consignment->count++].chosen = palloc0(EXTENT_WORDS * sizeof(uint64));
    }
    unconstify(uint64 *, consignment->extents[consignment->count - 1].chosen)[row / 64] |= UINT64CONST(1)
                                                                                           << row % 64;
}

/* NO_ROW unless a groom made the row, and some snapshot may see what it was made of. */
static uint64 original_of(Relation relation, uint64 row, TransactionId *inserter)
{
    RowFacts facts;

    row_facts_read(relation, row, &facts, NULL);
    *inserter = facts.insert.state == STAMP_FROZEN ? InvalidTransactionId : facts.insert.xid;
    return row_original(relation, row, &facts);
}

static Claim removal_claim(const Cargo *cargo)
{
    return (Claim){cargo->relation, FACT_DELETED,        LockTupleExclusive,       node_command(),
                   LockWaitSkip,    GetActiveSnapshot(), .changes_partition = true};
}

static _Noreturn void report_busy_row(void)
{
    ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("a row that is to move is being changed"));
}

/* A snapshot that is shown the move may not see the groom, so the originals go too.  Returns who wrote the
 * first. */
static TransactionId remove_groomed_row(const Cargo *cargo, uint64 row)
{
    Claim claim = removal_claim(cargo);
    TransactionId inserter = InvalidTransactionId;

    if (row_claim(&claim, row) != TM_Ok)
        report_busy_row();
    while (row != NO_ROW)
        row = original_of(cargo->relation, row, &inserter);
    return inserter;
}

static void consign_extent(Departure *self, uint32 index, const uint8 *places)
{
    const Cargo *cargo = self->cargo;
    const BatchExtent *extent = &self->stretch.batch.extents[index];
    TransactionId inserter, known_inserter = InvalidTransactionId;
    int64 writer = NO_WRITER;
    bool is_groomed = false;

    CHECK_FOR_INTERRUPTS();
    for (uint32 row = 0, number = extent->first; row < extent->rows; row++) {
        if (extent->chosen && !bits_have(extent->chosen, row))
            continue;

        uint64 stored = stretch_row(&self->stretch, index, row);

        if (number == extent->first && !cargo->request.is_copy)
            is_groomed = original_of(cargo->relation, stored, &inserter) != NO_ROW;
        inserter = self->stretch.inserters[number];
        if (places[number++] == ROW_STAYS)
            continue;
        if (is_groomed)
            inserter = remove_groomed_row(cargo, stored);
        else if (!cargo->request.is_copy)
            self->leaving.items[self->leaving.count++] = tagged_row(stored, 0);
        if (inserter != known_inserter)
            writer = writer_of(self->writers, known_inserter = inserter);
        consign(self, (Consignee){writer, places[number - 1]}, index, row);
    }
}

static void put_row_numbers(const Departure *self, const Consignment *consignment,
                            const RebuiltExtent *parcel, Arena *arena)
{
    ColumnValues numbers = {STORED_INT, parcel->rows, .ints = ARENA_ARRAY(arena, int64, parcel->rows)};
    EncodedSegment segment;

    for (uint32 i = 0; i < parcel->rows; i++)
        numbers.ints[i] =
            (int64)stretch_row(&self->stretch, consignment->sources[parcel->origins[i] / EXTENT_ROWS],
                               parcel->origins[i] % EXTENT_ROWS);
    segment_encode(&numbers, arena, arena_create_child(arena), &segment);
    segment_put(self->cargo->reply, &segment);
}

static void pack(const Departure *self, const Consignment *consignment, const OrderKeys *keys)
{
    const Cargo *cargo = self->cargo;
    Arena *arena = arena_create_child(cargo->arena);
    Batch batch = self->stretch.batch;

    CHECK_FOR_INTERRUPTS();
    batch.extents = consignment->extents;
    batch.extent_count = consignment->count;
    batch.workers = consignment->count > 1 ? batch.workers : 1;

    Rebuilt parcels = rebuild_batch(&batch, keys, EXTENT_VALUE_BYTES, arena);

    for (const RebuiltExtent *parcel = parcels.extents; parcel < parcels.extents + parcels.count; parcel++) {
        int start = cargo_begin_reply(cargo, (RowHead){parcel->rows, consignment->consignee.writer,
                                                       .probe = (uint32)consignment->consignee.place});

        if (cargo->request.is_copy)
            put_row_numbers(self, consignment, parcel, arena);
        for (int column = 0; column < batch.column_count; column++)
            segment_put(cargo->reply, &parcel->segments[column]);
        cargo_end_reply(cargo, start);
    }
    arena_destroy(arena);
}

void cargo_dispatch(const Cargo *cargo)
{
    HASHCTL control = {
        .keysize = sizeof(Consignee), .entrysize = sizeof(Consignment), .hcxt = CurrentMemoryContext};
    OrderKeys keys = organizing_keys(cargo->relation);
    AttrNumber *attributes;
    int count = live_attributes(cargo->relation, &attributes), skipped = cargo->request.drops_ids;
    Departure self = {cargo, stretch_read(cargo, attributes + skipped, count - skipped, &keys),
                      writers_read(cargo),
                      hash_create("aisle consignments", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
    const uint8 *places = (const uint8 *)pq_getmsgbytes(cargo->items, (int)self.stretch.batch.rows);
    HASH_SEQ_STATUS all;

    pq_getmsgend(cargo->items);
    self.leaving.items = palloc(self.stretch.batch.rows * sizeof(uint64));
    for (uint32 extent = 0; extent < self.stretch.batch.extent_count; extent++)
        consign_extent(&self, extent, places);
    hash_seq_init(&all, self.consignments);
    for (const Consignment *consignment; (consignment = hash_seq_search(&all));)
        pack(&self, consignment, &keys);
    if (cargo->request.is_copy)
        return;

    Claim claim = removal_claim(cargo);

    if (!bulk_claim(&claim, &self.leaving, (Tolerance){0}))
        report_busy_row();
    fault_point("rows_left");
}
