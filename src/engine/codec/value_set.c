/*
 * value_set.c
 *    The prover, and the views that show a column's segments on one scale.
 */
#include "engine/codec/bits.h"
#include "engine/codec/decimal.h"
#include "engine/codec/prover.h"
#include "engine/hash.h"

/* Looking at this many bits of a bitmap costs a small part of testing one row. */
#define BITMAP_BITS_PER_ROW 16
#define BLOOM_PROBES 8

Rescaling decimal_rescaling(const SegmentSummary *summary, ColumnView view)
{
    if (summary->kind != STORED_DECIMAL || view.kind != STORED_DECIMAL)
        return (Rescaling){1, 0};

    /* It wraps only for a segment of zeros: column_view_of() has checked that the values fit. */
    uint64_t factor = (uint64_t)decimal_power(view.scale - summary->scale);

    return view.packed ? (Rescaling){(int64_t)(factor << DECIMAL_PACK_BITS), summary->scale}
                       : (Rescaling){(int64_t)factor, 0};
}

IntRange segment_range(const SegmentSummary *summary, ColumnView view)
{
    Rescaling to_view = decimal_rescaling(summary, view);

    return (IntRange){summary->low * to_view.factor + (summary->mixed_scales ? 0 : to_view.addend),
                      summary->high * to_view.factor + to_view.addend};
}

static bool fits_view(const SegmentSummary *summary, ColumnView view)
{
    Wide factor = decimal_power(view.scale - summary->scale);
    int shift = view.packed ? DECIMAL_PACK_BITS : 0;

    return summary->low * factor >= INT64_MIN >> shift && summary->high * factor <= INT64_MAX >> shift;
}

ColumnView column_view_of(StoredKind kind, const Segment *segments, size_t count, size_t stride)
{
    ColumnView view = {.kind = kind};
    bool seen = false;

    if (kind != STORED_DECIMAL)
        return view;
    for (size_t at = 0; at < count; at++) {
        const SegmentSummary *summary = &segments[at * stride].summary;

        if (summary->nulls == summary->rows)
            continue;
        if (summary->kind == STORED_BYTES)
            return (ColumnView){.kind = STORED_BYTES};
        view.packed |= summary->mixed_scales || (seen && summary->scale != view.scale);
        view.scale = GREATER(view.scale, summary->scale);
        seen = true;
    }
    for (size_t at = 0; at < count && view.packed; at++) {
        const SegmentSummary *summary = &segments[at * stride].summary;

        if (summary->nulls < summary->rows && !fits_view(summary, view))
            return (ColumnView){.kind = STORED_BYTES};
    }
    return view;
}

/* The first index from `from` on for which `is_past` holds, given that it then holds for all the rest. */
static ALWAYS_INLINE uint32_t first_past(const ValueSet *set, uint32_t from, const void *zone,
                                         bool (*is_past)(const ValueSet *, uint32_t, const void *))
{
    for (uint32_t end = set->range_count; from < end;) {
        uint32_t middle = from + (end - from) / 2;

        if (is_past(set, middle, zone))
            end = middle;
        else
            from = middle + 1;
    }
    return from;
}

static bool reaches_ints(const ValueSet *set, uint32_t index, const void *zone)
{
    return set->ranges[index].high >= ((const IntRange *)zone)->low;
}

static bool is_above_ints(const ValueSet *set, uint32_t index, const void *zone)
{
    return set->ranges[index].low > ((const IntRange *)zone)->high;
}

static bool exceeds_zone(Bytes value, const ByteZone *zone)
{
    if (zone->high_truncated)
        value.length = LESSER(value.length, zone->high.length);
    return bytes_compare(value, zone->high) > 0;
}

static bool reaches_bytes(const ValueSet *set, uint32_t index, const void *low)
{
    const ByteRange *range = &set->byte_ranges[index];

    return range->unbounded || bytes_compare(range->high, *(const Bytes *)low) > 0;
}

static bool is_above_bytes(const ValueSet *set, uint32_t index, const void *zone)
{
    return exceeds_zone(set->byte_ranges[index].low, zone);
}

ValueSet value_set_within(const ValueSet *set, IntRange zone)
{
    ValueSet part = *set;
    uint32_t first = first_past(set, 0, &zone, reaches_ints);

    part.range_count = first_past(set, first, &zone, is_above_ints) - first;
    if (part.range_count > 0)
        part.ranges += first;
    return part;
}

ValueSet value_set_within_bytes(const ValueSet *set, ByteZone zone)
{
    ValueSet part = *set;
    uint32_t first = first_past(set, 0, &zone.low, reaches_bytes);

    part.range_count = first_past(set, first, &zone, is_above_bytes) - first;
    if (part.range_count > 0)
        part.byte_ranges += first;
    return part;
}

bool value_set_holds_bytes(const ValueSet *set, Bytes value)
{
    uint32_t index = first_past(set, 0, &value, reaches_bytes);

    return index < set->range_count && bytes_compare(set->byte_ranges[index].low, value) <= 0;
}

static Verdict judge_bits(const uint64_t *bitmap, uint64_t first, uint64_t last)
{
    uint64_t expected = bit_at(bitmap, first) ? UINT64_MAX : 0;
    uint64_t differing = (bitmap[first / 64] ^ expected) & UINT64_MAX << first % 64;

    for (uint64_t word = first / 64; word < last / 64; differing = bitmap[++word] ^ expected) {
        if (differing)
            return VERDICT_SOME;
    }
    if (low_bits(differing, last % 64 + 1))
        return VERDICT_SOME;
    return expected ? VERDICT_ALL : VERDICT_NONE;
}

static Verdict judge_bloom(const ValueSet *set, uint64_t low, uint64_t span)
{
    uint64_t passing = 0;

    for (uint64_t offset = 0; offset <= span; offset++)
        passing += bloom_may_hold(set->bloom, set->bloom_shift, hash_int(low + offset));
    return passing == 0 ? VERDICT_NONE : passing > span ? VERDICT_ALL : VERDICT_SOME;
}

Verdict judge_ints(const ValueSet *set, IntRange zone, uint32_t rows)
{
    uint32_t index = first_past(set, 0, &zone, reaches_ints);

    if (index == set->range_count || is_above_ints(set, index, &zone))
        return VERDICT_NONE;

    if (set->listed && judge_ints(set->listed, zone, rows) == VERDICT_NONE)
        return VERDICT_NONE;

    IntRange range = set->ranges[index];
    uint64_t low = GREATER(range.low, zone.low), high = LESSER(range.high, zone.high);
    Verdict inside = VERDICT_ALL;

    if (set->bitmap)
        inside = high - low < (uint64_t)rows * BITMAP_BITS_PER_ROW
                     ? judge_bits(set->bitmap, low - range.low, high - range.low)
                     : VERDICT_SOME;
    else if (set->bloom)
        inside = high - low < BLOOM_PROBES ? judge_bloom(set, low, high - low) : VERDICT_SOME;
    return inside == VERDICT_ALL && (range.low > zone.low || range.high < zone.high) ? VERDICT_SOME : inside;
}

Verdict judge_bytes(const ValueSet *set, ByteZone zone)
{
    uint32_t index = first_past(set, 0, &zone.low, reaches_bytes);

    if (index == set->range_count || is_above_bytes(set, index, &zone))
        return VERDICT_NONE;

    const ByteRange *range = &set->byte_ranges[index];
    bool covers =
        bytes_compare(range->low, zone.low) <= 0 && (range->unbounded || exceeds_zone(range->high, &zone));

    return covers && !set->bloom ? VERDICT_ALL : VERDICT_SOME;
}

Verdict value_set_judge(const ValueSet *set, const SegmentSummary *summary, ColumnView view)
{
    Verdict values;

    if (summary->nulls == summary->rows || set->range_count == 0)
        values = VERDICT_NONE;
    else if (summary->kind == STORED_BYTES)
        values = judge_bytes(set, summary_zone(summary));
    else if (view.kind == STORED_BYTES)
        values = VERDICT_ALL;
    else
        values = judge_ints(set, segment_range(summary, view), summary->rows);
    return judge_with_nulls(values, set, summary->nulls, summary->rows);
}
