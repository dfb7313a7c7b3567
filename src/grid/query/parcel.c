/*
 * parcel.c
 *    A parcel's packet holds its head, a summary for each column, and then the columns' segments.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "engine/organize/row_order.h"
#include "engine/runtime/pool.h"
#include "engine/step/rowwise.h"
#include "exec/lower/run_feed.h"
#include "exec/outlet/portion.h"
#include "grid/catalog.h"
#include "grid/placement.h"
#include "grid/query/parcel.h"
#include "grid/table/slot_hash.h"

#define LEAST_PORTION_BYTES ((size_t)256 * 1024)
#define MOST_PORTION_BYTES ((size_t)16 * 1024 * 1024)

/*
 * A parcel is copied several times on its way, and libpq moves all that is left of a message after each
 * write. So it should fit the processor's cache, unless that leaves its columns too short to be worth their
 * summaries.
 */
#define PARCEL_BYTES ((size_t)512 * 1024)
#define PARCEL_COLUMN_BYTES ((size_t)128 * 1024)

/* Fewer are encoded before other threads would have woken. */
#define VALUES_WORTH_THREADS 16384

typedef struct PacketHead {
    uint32 kind, length;
} PacketHead;

typedef struct ParcelHead {
    uint32 exchange, place, rows, columns;
} ParcelHead;

/* The rows of a portion that go to one place. */
typedef struct Share {
    uint32 *rows; /* NULL for all */
    uint32 count;
    Segment *segments;
} Share;

struct Packer {
    Job *job;
    const Rel *exchange;
    PortionSource source; /* the exchange's columns, and then those that are hashed */
    const uint8 *map;
    SlotHash *hash;
    MemoryContext hashing;
    int places;

    /* Of the current portion. */
    Portion portion;
    Share *shares;
    Arena **outputs, **scratches; /* for each worker */
};

static void append_head(StringInfo message, PacketKind kind, size_t length)
{
    if (length >= MaxAllocSize - (size_t)message->len - sizeof(PacketHead))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("cannot move a row of %zu bytes between servers", length));
    enlargeStringInfo(message, (int)(sizeof(PacketHead) + length));
    appendBinaryStringInfo(message, (char *)&(PacketHead){kind, (uint32)length}, sizeof(PacketHead));
}

void packet_append(StringInfo message, PacketKind kind, const void *body, size_t length)
{
    append_head(message, kind, length);
    appendBinaryStringInfo(message, body, (int)length);
}

const uint8 *packet_take(Bytes *rest, void *to, size_t length)
{
    const uint8 *taken = rest->data;

    if (length > rest->length)
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("a message between servers is cut short"));
    if (to)
        memcpy(to, taken, length);
    *rest = (Bytes){taken + length, rest->length - length};
    return taken;
}

bool packet_next(Bytes *message, Packet *packet)
{
    PacketHead head;

    if (message->length == 0)
        return false;
    packet_take(message, &head, sizeof head);
    *packet = (Packet){head.kind, {packet_take(message, NULL, head.length), head.length}};
    return true;
}

Parcel *parcel_keep(Step *owner, Bytes body)
{
    Parcel *parcel = palloc(sizeof(Parcel));
    Arena *arena = step_arena(owner);
    bool spills = step_is_full(owner, arena_held(arena) + body.length);
    ParcelHead head;

    packet_take(&body, &head, sizeof head);

    Segment *segments = palloc0(sizeof(Segment) * head.columns);
    *parcel =
        (Parcel){{1, head.columns, palloc(sizeof(uint32)), segments}, (int)head.exchange, (int)head.place};
    parcel->view.extent_rows[0] = head.rows;
    for (uint32 i = 0; i < head.columns; i++)
        packet_take(&body, &segments[i].summary, sizeof(SegmentSummary));
    if (!spills)
        body.data = memcpy(arena_alloc(arena, body.length), body.data, body.length);
    for (uint32 i = 0; i < head.columns; i++)
        segments[i].memory = packet_take(&body, NULL, segments[i].summary.bytes);
    if (spills)
        spill_segments(&owner->file, segments, (int)head.columns);
    return parcel;
}

void parcel_append(StringInfo message, const Parcel *parcel)
{
    const Segment *first = parcel->view.segments, *end = first + parcel->view.column_count;
    ParcelHead head = {parcel->exchange, parcel->place, parcel->view.extent_rows[0],
                       parcel->view.column_count};
    size_t length = sizeof head;

    for (const Segment *segment = first; segment < end; segment++)
        length += sizeof(SegmentSummary) + segment->summary.bytes;
    append_head(message, PACKET_PARCEL, length);
    appendBinaryStringInfo(message, (char *)&head, sizeof head);
    for (const Segment *segment = first; segment < end; segment++)
        appendBinaryStringInfo(message, (const char *)&segment->summary, sizeof(SegmentSummary));
    for (const Segment *segment = first; segment < end; message->len += (int)segment++->summary.bytes) {
        if (segment->memory)
            memcpy(message->data + message->len, segment->memory, segment->summary.bytes);
        else
            spill_file_read(segment->stream, segment->offset, message->data + message->len,
                            segment->summary.bytes);
    }
}

static void prepare_hashing(Packer *self)
{
    Oid types[MOST_HASH_COLUMNS], collations[MOST_HASH_COLUMNS];
    ListCell *cell;

    foreach (cell, self->exchange->expressions) {
        types[foreach_current_index(cell)] = exprType(lfirst(cell));
        collations[foreach_current_index(cell)] = exprCollation(lfirst(cell));
    }
    self->hash = slot_hash_create(list_length(self->exchange->expressions), types, collations);
    self->hashing = AllocSetContextCreate(CurrentMemoryContext, "aisle repartition", ALLOCSET_DEFAULT_SIZES);
    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        self->places = Max(self->places, self->map[slot] + 1);
}

Packer *packer_create(Lowering *lowering, Step *input, const Rel *exchange, const uint8 *map)
{
    Packer *self = palloc(sizeof(Packer));
    Job *job = lowering->job;
    Step *top = compute_create(job, input);
    List *expressions = list_concat_copy(exchange->keys, exchange->expressions);
    ColumnType *types = palloc(sizeof(ColumnType) * list_length(expressions));
    ColumnView *views = palloc(sizeof(ColumnView) * list_length(expressions));
    ColumnList columns = {0};
    ListCell *cell;

    foreach (cell, expressions) {
        Value value = value_for_extent(lowering, lower_expression(lowering, lfirst(cell)));

        types[foreach_current_index(cell)] = column_type_of(exprType(lfirst(cell)), InvalidOid);
        views[foreach_current_index(cell)] = value.view;
        column_list_append(job, &columns, compute_add(top, value.term));
    }
    *self =
        (Packer){job, exchange, {result_open(top, columns), columns.count, types, views}, map, .places = 1};
    result_hold_chunks(self->source.result);
    if (exchange->exchange == EXCHANGE_REPARTITION)
        prepare_hashing(self);
    return self;
}

static uint16 slot_of_row(const Packer *self, const Chunk *chunk, uint32 row)
{
    Datum values[MOST_HASH_COLUMNS];
    bool nulls[MOST_HASH_COLUMNS];

    for (int i = 0, column = list_length(self->exchange->keys); column < self->source.column_count;
         i++, column++) {
        const Vector *vector = &chunk->vectors[column];

        nulls[i] = vector_is_null(vector, row);
        values[i] =
            nulls[i] ? 0 : column_datum(&self->source.types[column], self->source.views[column], vector, row);
    }
    return (uint16)slot_hash_key(self->hash, values, nulls);
}

static void hash_through_host(const Packer *self, uint16 *slots)
{
    const Portion *portion = &self->portion;
    MemoryContext before = MemoryContextSwitchTo(self->hashing);

    for (const Piece *piece = portion->pieces; piece < portion->pieces + portion->piece_count; piece++) {
        for (uint32 row = piece->first; row < piece->first + piece->count; row++)
            *slots++ = slot_of_row(self, piece->chunk, row);
        MemoryContextReset(self->hashing);
    }
    MemoryContextSwitchTo(before);
}

static void hash_natively(Packer *self, uint16 *slots, Arena *arena)
{
    ColumnValues values[MOST_HASH_COLUMNS];
    const ColumnValues *keys[MOST_HASH_COLUMNS];

    for (int i = 0, column = list_length(self->exchange->keys); column < self->source.column_count;
         i++, column++) {
        values[i] = portion_column(&self->portion, column, arena);
        keys[i] = &values[i];
    }
    slot_hash_columns(self->hash, keys, slots);
}

static void deal_rows(Packer *self, Arena *arena)
{
    uint32 rows = self->portion.rows;
    uint16 *slots = ARENA_ARRAY(arena, uint16, rows);

    if (slot_hash_is_native(self->hash))
        hash_natively(self, slots, arena);
    else
        hash_through_host(self, slots);
    for (uint32 row = 0; row < rows; row++)
        self->shares[self->map[slots[row]]].count++;
    for (Share *share = self->shares; share < self->shares + self->places; share++)
        *share = (Share){ARENA_ARRAY(arena, uint32, share->count)};
    for (uint32 row = 0; row < rows; row++) {
        Share *share = &self->shares[self->map[slots[row]]];

        share->rows[share->count++] = row;
    }
}

static void encode_column(void *argument, size_t column, int worker)
{
    Packer *self = argument;
    Arena *scratch = self->scratches[worker];
    ColumnValues all = portion_column(&self->portion, (int)column, scratch);

    for (const Share *share = self->shares; share < self->shares + self->places; share++) {
        ColumnValues values =
            share->rows ? column_values_take(&all, share->rows, share->count, scratch) : all;
        EncodedSegment encoded;

        if (share->count == 0)
            continue;
        values.transient = true;
        segment_encode(&values, self->outputs[worker], scratch, &encoded);
        share->segments[column] = (Segment){encoded.summary, encoded.data};
    }
    arena_reset(scratch);
}

static void pack_portion(Packer *self, StringInfo message, Arena *arena)
{
    uint32 columns = list_length(self->exchange->keys);
    int workers = self->portion.rows * columns < VALUES_WORTH_THREADS ? 1 : self->job->threads;

    self->shares = ARENA_ZEROS(arena, Share, self->places);
    self->outputs = arena_create_children(arena, workers);
    self->scratches = arena_create_children(arena, workers);
    if (self->hash)
        deal_rows(self, arena);
    else
        self->shares->count = self->portion.rows;
    for (int place = 0; place < self->places; place++)
        self->shares[place].segments = ARENA_ARRAY(arena, Segment, columns + 1);
    if (columns > 0)
        pool_for(workers, columns, encode_column, self);
    for (int place = 0; place < self->places; place++) {
        Share *share = &self->shares[place];

        if (share->count > 0)
            parcel_append(message,
                          &(Parcel){{1, columns, &share->count, share->segments}, self->exchange->id, place});
    }
}

bool packer_append(Packer *self, StringInfo message)
{
    Arena *arena = arena_create_child(self->job->arena);
    size_t enough = self->places * Max(PARCEL_BYTES, self->source.column_count * PARCEL_COLUMN_BYTES);

    self->source.most_bytes =
        Min(Max(arena_share(arena) / 4, LEAST_PORTION_BYTES), Min(enough, MOST_PORTION_BYTES));

    bool goes_on = portion_fill(&self->portion, &self->source, arena);
    if (self->portion.rows > 0)
        pack_portion(self, message, arena);
    arena_destroy(arena);
    result_free_held(self->source.result);
    return goes_on;
}
