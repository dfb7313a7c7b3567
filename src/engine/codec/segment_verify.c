/*
 * segment_verify.c
 *    Decodes every row.  The summary answers queries by itself, so it must be exact.  A block's zone and the
 *    Bloom filter are asked what a scan would ask, and must let through each value that is there.
 */
#include "engine/codec/decimal.h"
#include "engine/codec/reader.h"
#include "engine/codec/segment_verify.h"
#include "engine/codec/wide_digits.h"
#include "engine/hash.h"

typedef struct Tally {
    SegmentReader *reader;
    Arena *arena;
    uint32_t nulls;
    int64_t low;
    int64_t high;
    Wide sum;
    bool met_low_bytes;
    bool met_high_bytes;
} Tally;

static const char wrong_summary[] = "the extent's zone map does not match its rows";
static const char wrong_zone[] = "a block's zone map does not match its rows";
static const char wrong_bloom[] = "the Bloom filter lacks a value";

static bool bloom_lacks(SegmentReader *reader, uint64_t hash)
{
    return reader->segment->summary.encodings & USES_BLOOM && !reader_bloom_may_hold(reader, hash);
}

static bool finds_int(SegmentReader *reader, uint32_t block, int64_t value)
{
    return segment_prune(reader, &(ValueSet){.range_count = 1, .ranges = &(IntRange){value, value}},
                         1ULL << block);
}

static bool finds_bytes(const Tally *tally, uint32_t block, Bytes value)
{
    uint8_t *next = memcpy(arena_alloc_zero(tally->arena, value.length + 1), value.data, value.length);
    ByteRange range = {value, {next, value.length + 1}};

    return segment_prune(tally->reader, &(ValueSet){.range_count = 1, .byte_ranges = &range}, 1ULL << block);
}

static const char *verify_ints(Tally *tally, uint32_t block, const Vector *vector, uint32_t rows)
{
    int shift = tally->reader->view.packed ? DECIMAL_PACK_BITS : 0;
    int64_t low = INT64_MAX, high = INT64_MIN;

    for (uint32_t row = 0; row < rows; row++) {
        if (vector_is_null(vector, row))
            continue;
        if (bloom_lacks(tally->reader, hash_int(vector->ints[row])))
            return wrong_bloom;
        low = LESSER(low, vector->ints[row]);
        high = GREATER(high, vector->ints[row]);
        tally->sum += vector->ints[row] >> shift;
    }
    tally->low = LESSER(tally->low, low >> shift);
    tally->high = GREATER(tally->high, high >> shift);
    return finds_int(tally->reader, block, low) && finds_int(tally->reader, block, high) ? NULL : wrong_zone;
}

/* Zero if the bound was made of this value, or could have been. */
static int compare_with_bound(Bytes value, const ByteBound *bound)
{
    int order = bytes_compare((Bytes){value.data, LESSER(value.length, BOUND_BYTES)},
                              (Bytes){bound->data, LESSER(bound->length, BOUND_BYTES)});

    return order != 0 ? order : (value.length > BOUND_BYTES) - bound->truncated;
}

static const char *verify_bytes(Tally *tally, uint32_t block, const Vector *vector, uint32_t rows)
{
    const SegmentSummary *summary = &tally->reader->segment->summary;
    Bytes low = {NULL}, high = EMPTY_BYTES;

    for (uint32_t row = 0; row < rows; row++) {
        if (vector_is_null(vector, row))
            continue;

        Bytes value = vector_bytes(vector, row);

        if (summary->encodings & USES_BLOOM && bloom_lacks(tally->reader, hash_bytes(value)))
            return wrong_bloom;
        if (!low.data || bytes_compare(value, low) < 0)
            low = value;
        if (bytes_compare(value, high) > 0)
            high = value;
    }
    if (!low.data)
        return wrong_zone;
    if (compare_with_bound(low, &summary->low_bytes) < 0 ||
        compare_with_bound(high, &summary->high_bytes) > 0)
        return wrong_summary;
    tally->met_low_bytes |= compare_with_bound(low, &summary->low_bytes) == 0;
    tally->met_high_bytes |= compare_with_bound(high, &summary->high_bytes) == 0;
    return finds_bytes(tally, block, low) && finds_bytes(tally, block, high) ? NULL : wrong_zone;
}

static const char *verify_block(Tally *tally, uint32_t block)
{
    const SegmentSummary *summary = &tally->reader->segment->summary;
    const SegmentHead *head = reader_head(tally->reader);
    uint32_t count = rows_in_block(summary->rows, block), nulls = 0;
    uint16_t rows[BLOCK_ROWS];

    for (uint32_t i = 0; i < count; i++)
        rows[i] = (uint16_t)(block * BLOCK_ROWS + i);

    Vector vector = segment_gather(tally->reader, rows, count);

    for (uint32_t row = 0; row < count; row++)
        nulls += vector_is_null(&vector, row);
    tally->nulls += nulls;
    if (nulls != head->blocks[block].nulls)
        return wrong_zone;
    if (nulls == count)
        return NULL;
    return (summary->kind == STORED_BYTES ? verify_bytes : verify_ints)(tally, block, &vector, count);
}

static bool summary_matches(const SegmentSummary *summary, const Tally *tally)
{
    if (summary->nulls != tally->nulls || summary->nulls == summary->rows)
        return summary->nulls == tally->nulls;
    if (summary->kind == STORED_BYTES)
        return tally->met_low_bytes && tally->met_high_bytes;
    return summary->low == tally->low && summary->high == tally->high &&
           (summary->kind == STORED_FLOAT || summary->sum == tally->sum);
}

const char *segment_verify(const Segment *segment, Arena *scratch)
{
    Segment as_stored = *segment;
    const SegmentSummary *summary = &segment->summary;
    ColumnView view = {summary->kind, summary->scale, summary->mixed_scales};
    Tally tally = {segment_reader_create(scratch, view), scratch, .low = INT64_MAX, .high = INT64_MIN};

    /* Zones and filters are of the stored bytes, and not of the numbers that those stand for. */
    if (holds_wide_digits(summary))
        as_stored.summary.encodings &= (uint8_t)~USES_SCALING;
    segment_open(tally.reader, &as_stored);
    segment_load(tally.reader, all_blocks(summary->rows));
    for (uint32_t block = 0; block < block_count(summary->rows); block++) {
        const char *problem = verify_block(&tally, block);

        if (problem)
            return problem;
    }
    return summary_matches(summary, &tally) ? NULL : wrong_summary;
}
