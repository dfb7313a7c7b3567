/*
 * ordered_zones.c
 *    Finds, stores and tests the least and greatest value of each block, and of the whole segment.
 *
 * Bounds are whole values, since a prefix bounds nothing in a linguistic order.  So a block with a long value
 * has no zone, and then neither has its segment.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#include "engine/codec/wide_digits.h"
#include "engine/hash.h"
#include "store/collation_order.h"
#include "store/host.h"
#include "store/ordered_zones.h"
#include "store/stream.h"

#define LONGEST_BOUND 256

/* Sorting a larger dictionary takes more comparisons than going through the rows. */
#define LARGEST_RANKED_DICTIONARY 8192

typedef enum ZoneState {
    ZONE_EMPTY, /* every row is null */
    ZONE_BOUNDED,
    ZONE_UNKNOWN,
} ZoneState;

/*
 * Stored: the order's fingerprint, then the segment's zone and each block's.  A zone is this head followed
 * by its two values as a vector holds them, unaligned.
 */
typedef struct ZoneHead {
    uint16 state;
    uint16 low_length;
    uint16 high_length;
} ZoneHead;

typedef struct Zone {
    ZoneState state;
    Datum low;
    Datum high;
} Zone;

/*
 * Left out are records, whose fields can change or lack an order; jsonb, which sorts by a collation that it
 * does not declare; and other extensions' types, of which nothing is known.
 */
static bool order_is_dependable(Oid type)
{
    Oid element = get_element_type(type);

    if (OidIsValid(element))
        return type != OIDVECTOROID && order_is_dependable(getBaseType(element));
    switch (get_typtype(type)) {
    case TYPTYPE_ENUM:
        return true;
    case TYPTYPE_BASE:
    case TYPTYPE_RANGE:
    case TYPTYPE_MULTIRANGE:
        return type < FirstGenbkiObjectId && type != JSONBOID;
    default:
        return false;
    }
}

ZoneOrder zone_order(const ColumnType *type, Oid collation)
{
    Oid compared_as = type->base_type == VARCHAROID ? TEXTOID : type->base_type;
    uint64 collated = collation_fingerprint(type_is_collatable(compared_as) ? collation : InvalidOid);

    return (ZoneOrder){*type, hash_combine(hash_int(compared_as), collated)};
}

typedef struct Builder {
    ColumnType type;
    ColumnView view;
    SortSupportData order;

    /* Of the segment's dictionary, if it is small. */
    uint64 ranked_serial;
    Datum *ranked; /* ascending */
    int32 *ranks;  /* for each code; -1 for a long entry */
} Builder;

static int compare(Builder *builder, Datum a, Datum b)
{
    return ApplySortComparator(a, false, b, false, &builder->order);
}

static void widen(Builder *builder, Zone *zone, Datum value)
{
    if (zone->state == ZONE_EMPTY)
        *zone = (Zone){ZONE_BOUNDED, value, value};
    else if (compare(builder, value, zone->high) > 0)
        zone->high = value;
    else if (compare(builder, value, zone->low) < 0)
        zone->low = value;
}

typedef struct Entry {
    Datum value;
    uint32 code;
} Entry;

static int compare_entries(const void *a, const void *b, void *builder)
{
    return compare(builder, ((const Entry *)a)->value, ((const Entry *)b)->value);
}

static void rank_dictionary(Builder *builder, const Dictionary *dictionary)
{
    Entry *entries = palloc(dictionary->count * sizeof(Entry));
    int32 count = 0;

    builder->ranked = palloc(dictionary->count * sizeof(Datum));
    builder->ranks = palloc(dictionary->count * sizeof(int32));
    for (uint32 code = 0; code < dictionary->count; code++) {
        builder->ranks[code] = -1;
        if (dictionary->entries[code].length <= LONGEST_BOUND)
            entries[count++] =
                (Entry){column_datum_from_bytes(&builder->type, dictionary->entries[code]), code};
    }
    qsort_arg(entries, count, sizeof(Entry), compare_entries, builder);
    for (int32 rank = 0; rank < count; rank++) {
        builder->ranked[rank] = entries[rank].value;
        builder->ranks[entries[rank].code] = rank;
    }
    builder->ranked_serial = dictionary->serial;
}

static Zone zone_by_ranks(const Builder *builder, const Vector *vector, uint32 rows)
{
    int32 low = PG_INT32_MAX, high = -1;

    for (uint32 row = 0; row < rows; row++) {
        if (!vector_is_null(vector, row)) {
            low = Min(low, builder->ranks[vector->ints[row]]);
            high = Max(high, builder->ranks[vector->ints[row]]);
        }
    }
    if (low < 0 || high < 0)
        return (Zone){.state = low < 0 ? ZONE_UNKNOWN : ZONE_EMPTY};
    return (Zone){ZONE_BOUNDED, builder->ranked[low], builder->ranked[high]};
}

static Zone zone_by_rows(Builder *builder, const Vector *vector, uint32 rows)
{
    Zone zone = {.state = ZONE_EMPTY};

    for (uint32 row = 0; row < rows && builder->view.kind == STORED_BYTES; row++)
        if (!vector_is_null(vector, row) && vector_bytes(vector, row).length > LONGEST_BOUND)
            return (Zone){.state = ZONE_UNKNOWN};
    for (uint32 row = 0; row < rows; row++)
        if (!vector_is_null(vector, row))
            widen(builder, &zone, column_datum(&builder->type, builder->view, vector, row));
    return zone;
}

static Zone zone_of_wides(const Builder *builder, const Vector *vector, uint32 rows, int scale)
{
    Wide low = 0, high = 0;
    bool any = false;

    for (uint32 row = 0; row < rows; row++) {
        if (vector_is_null(vector, row))
            continue;
        low = any ? Min(low, vector->wides[row]) : vector->wides[row];
        high = any ? Max(high, vector->wides[row]) : vector->wides[row];
        any = true;
    }
    return (Zone){any ? ZONE_BOUNDED : ZONE_EMPTY, column_datum_from_decimal(&builder->type, low, scale),
                  column_datum_from_decimal(&builder->type, high, scale)};
}

static Bytes stored_form(const ColumnType *type, Datum value, int64 *room)
{
    if (type->kind != STORED_INT)
        return column_bytes_from_datum(type, value);
    *room = column_int_from_datum(type, value);
    return (Bytes){(const uint8 *)room, sizeof *room};
}

static Datum datum_of(const ColumnType *type, Bytes stored)
{
    int64 value;

    if (type->kind != STORED_INT)
        return column_datum_from_bytes(type, stored);
    memcpy(&value, stored.data, sizeof value);
    return column_datum_from_int(type, value);
}

static void write_zone(StringInfo out, const ColumnType *type, Zone zone)
{
    int64 room[2];
    Bytes low = zone.state == ZONE_BOUNDED ? stored_form(type, zone.low, &room[0]) : EMPTY_BYTES;
    Bytes high = zone.state == ZONE_BOUNDED ? stored_form(type, zone.high, &room[1]) : EMPTY_BYTES;
    ZoneHead head = {zone.state, (uint16)low.length, (uint16)high.length};

    appendBinaryStringInfo(out, (const char *)&head, sizeof head);
    appendBinaryStringInfo(out, (const char *)low.data, (int)low.length);
    appendBinaryStringInfo(out, (const char *)high.data, (int)high.length);
}

/* Advances *stored past the zone. */
static Zone read_zone(const uint8 **stored, const ColumnType *type)
{
    ZoneHead head;

    memcpy(&head, *stored, sizeof head);

    Bytes low = {*stored + sizeof head, head.low_length};
    Bytes high = {low.data + low.length, head.high_length};

    *stored = high.data + high.length;
    if (head.state != ZONE_BOUNDED)
        return (Zone){.state = head.state};
    return (Zone){ZONE_BOUNDED, datum_of(type, low), datum_of(type, high)};
}

/* Writes each block's zone, and returns the segment's. */
static Zone write_block_zones(Builder *builder, const Segment *segment, StringInfo out)
{
    SegmentReader *reader =
        segment_reader_create(arena_in_context(CurrentMemoryContext, SIZE_MAX), builder->view);
    MemoryContext block_context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle zone", ALLOCSET_DEFAULT_SIZES);
    Zone whole = {.state = ZONE_EMPTY};
    uint16 rows[BLOCK_ROWS];

    segment_open(reader, segment);
    for (uint32 first = 0; first < segment->summary.rows; first += BLOCK_ROWS) {
        uint32 count = Min(BLOCK_ROWS, segment->summary.rows - first);
        int start = out->len;

        CHECK_FOR_INTERRUPTS();
        for (uint32 i = 0; i < count; i++)
            rows[i] = (uint16)(first + i);

        bool is_wide = holds_wide_digits(&segment->summary);
        Vector vector = (is_wide ? segment_gather_wide : segment_gather)(reader, rows, count);
        bool by_ranks = vector.dictionary && vector.dictionary->count <= LARGEST_RANKED_DICTIONARY;

        if (by_ranks && vector.dictionary->serial != builder->ranked_serial)
            rank_dictionary(builder, vector.dictionary);

        MemoryContext outer = MemoryContextSwitchTo(block_context);

        write_zone(out, &builder->type,
                   by_ranks  ? zone_by_ranks(builder, &vector, count)
                   : is_wide ? zone_of_wides(builder, &vector, count, segment->summary.scale)
                             : zone_by_rows(builder, &vector, count));
        MemoryContextSwitchTo(outer);
        MemoryContextReset(block_context);

        const uint8 *written = (const uint8 *)out->data + start;
        Zone zone = read_zone(&written, &builder->type);

        if (zone.state == ZONE_UNKNOWN) {
            whole = zone;
        } else if (zone.state == ZONE_BOUNDED && whole.state != ZONE_UNKNOWN) {
            widen(builder, &whole, zone.low);
            widen(builder, &whole, zone.high);
        }
    }
    return whole;
}

Bytes ordered_zones_build(Form_pg_attribute attribute, const EncodedSegment *encoded, Arena *output)
{
    const SegmentSummary *summary = &encoded->summary;
    Builder builder = {.type = column_type_of(attribute->atttypid, attribute->attcollation),
                       .view = {.kind = summary->kind}};

    if ((builder.type.natively_ordered && summary->kind == builder.type.kind) ||
        summary->nulls == summary->rows || !order_is_dependable(builder.type.base_type))
        return EMPTY_BYTES;

    Oid less_than = lookup_type_cache(builder.type.base_type, TYPECACHE_LT_OPR)->lt_opr;

    if (!OidIsValid(less_than))
        return EMPTY_BYTES;

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle zones", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    Segment segment = {.summary = *summary, .memory = encoded->data};
    uint64 fingerprint = zone_order(&builder.type, attribute->attcollation).fingerprint;
    StringInfoData blocks, all;

    builder.order.ssup_cxt = context;
    builder.order.ssup_collation = attribute->attcollation;
    PrepareSortSupportFromOrderingOp(less_than, &builder.order);
    initStringInfo(&blocks);
    initStringInfo(&all);
    appendBinaryStringInfo(&all, (const char *)&fingerprint, sizeof fingerprint);
    write_zone(&all, &builder.type, write_block_zones(&builder, &segment, &blocks));
    appendBinaryStringInfo(&all, blocks.data, blocks.len);
    while (all.len % 8 != 0)
        appendStringInfoChar(&all, '\0');

    Bytes zones = arena_copy_bytes(output, (Bytes){(const uint8 *)all.data, all.len});

    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
    return zones;
}

/* The segment's zone.  *blocks is where the blocks' zones are stored, or NULL if they are not. */
static Zone segment_zone(const ZoneOrder *order, const Segment *segment, uint32 zone_bytes,
                         const uint8 **blocks)
{
    const SegmentSummary *summary = &segment->summary;
    uint64 fingerprint;

    *blocks = NULL;
    if (summary->nulls == summary->rows)
        return (Zone){.state = ZONE_EMPTY};
    if (summary->kind == STORED_DECIMAL)
        return (Zone){ZONE_BOUNDED, column_datum_from_decimal(&order->type, summary->low, summary->scale),
                      column_datum_from_decimal(&order->type, summary->high, summary->scale)};
    if (zone_bytes == 0)
        return (Zone){.state = ZONE_UNKNOWN};

    const uint8 *stored = segment->memory
                              ? segment->memory + summary->bytes
                              : stream_read(segment->stream, segment->offset + summary->bytes, zone_bytes,
                                            arena_in_context(CurrentMemoryContext, SIZE_MAX));

    memcpy(&fingerprint, stored, sizeof fingerprint);
    if (fingerprint != order->fingerprint)
        return (Zone){.state = ZONE_UNKNOWN};
    *blocks = stored + sizeof fingerprint;
    return read_zone(blocks, &order->type);
}

static int compare_with_value(const ZoneTest *test, Datum bound)
{
    return DatumGetInt32(FunctionCall2Coll(test->compare, test->collation, bound, test->value));
}

static bool zone_may_pass(Zone zone, const ZoneTest *test)
{
    if (zone.state != ZONE_BOUNDED)
        return zone.state == ZONE_UNKNOWN;
    switch (test->strategy) {
    case BTLessStrategyNumber:
        return compare_with_value(test, zone.low) < 0;
    case BTLessEqualStrategyNumber:
        return compare_with_value(test, zone.low) <= 0;
    case BTEqualStrategyNumber:
        return compare_with_value(test, zone.low) <= 0 && compare_with_value(test, zone.high) >= 0;
    case BTGreaterEqualStrategyNumber:
        return compare_with_value(test, zone.high) >= 0;
    case BTGreaterStrategyNumber:
        return compare_with_value(test, zone.high) > 0;
    default:
        elog(ERROR, "unrecognized B-tree strategy %d", test->strategy);
    }
}

uint64 ordered_zones_prune(const ZoneOrder *order, const Segment *segment, uint32 zone_bytes,
                           const ZoneTest *test, uint64 blocks)
{
    const uint8 *stored;

    CHECK_FOR_INTERRUPTS();
    if (!zone_may_pass(segment_zone(order, segment, zone_bytes, &stored), test))
        return 0;
    for (uint32 block = 0; stored && block < block_count(segment->summary.rows); block++) {
        Zone zone = read_zone(&stored, &order->type);

        if ((blocks >> block & 1) && !zone_may_pass(zone, test))
            blocks &= ~((uint64)1 << block);
    }
    return blocks;
}

bool ordered_zones_bounds(const ZoneOrder *order, const Segment *segment, uint32 zone_bytes, Datum *low,
                          Datum *high)
{
    const uint8 *blocks;
    Zone zone = segment_zone(order, segment, zone_bytes, &blocks);

    *low = zone.low;
    *high = zone.high;
    return zone.state == ZONE_BOUNDED;
}
