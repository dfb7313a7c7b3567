/*
 * stored_set.c
 *    Since every map is monotone, a range of values is a range of stored integers.  Other sets become a
 *    bitmap, where the segment has fewer possible integers than there are rows to test.
 */
#include "engine/codec/bits.h"
#include "engine/codec/prover.h"
#include "engine/codec/stored_set.h"
#include "engine/hash.h"

/* Each end of a range costs a binary search through the map. */
#define MOST_TRANSLATED_RANGES 64

/* With more ranges than this, a bitmap is quicker to test. */
#define MOST_TESTED_RANGES 2
#define BITMAP_BITS_PER_ROW 64

static int64_t value_of(const ValueMap *map, int64_t stored)
{
    ISA_PICK(decode_kernels)->map(map, &stored, 1);
    return stored;
}

/* The least stored integer from `low` on whose value is at least this.  That of `high` is. */
static int64_t first_reaching(const ValueMap *map, int64_t low, int64_t high, int64_t value)
{
    while (low < high) {
        int64_t middle = low + (int64_t)(((uint64_t)high - (uint64_t)low) / 2);

        if (value_of(map, middle) >= value)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static uint32_t append_range(IntRange *ranges, uint32_t count, IntRange range)
{
    if (range.low > range.high)
        return count;
    if (count > 0 && ranges[count - 1].high + 1 == range.low)
        ranges[count - 1].high = range.high;
    else
        ranges[count++] = range;
    return count;
}

/* Every range of the set overlaps `values`, the segment's least and greatest. */
static ValueSet translate_ranges(SegmentReader *reader, const ValueSet *set, IntRange values)
{
    const SegmentHead *head = reader->source.head;
    IntRange *ranges = reader_reserve(reader, &reader->ranges, set->range_count * sizeof(IntRange));
    uint32_t count = 0;

    for (uint32_t index = 0; index < set->range_count; index++) {
        IntRange range = set->ranges[index], stored = {head->low, head->high};

        if (range.low > values.low)
            stored.low = first_reaching(&reader->map, head->low, head->high, range.low);
        if (range.high < values.high)
            stored.high = first_reaching(&reader->map, stored.low, head->high, range.high + 1) - 1;
        count = append_range(ranges, count, stored);
    }
    return (ValueSet){.nulls_pass = set->nulls_pass, .range_count = count, .ranges = ranges};
}

static uint32_t first_entry_from(const Dictionary *dictionary, uint32_t low, Bytes value)
{
    for (uint32_t high = dictionary->count; low < high;) {
        uint32_t middle = (low + high) / 2;

        if (bytes_compare(dictionary->entries[middle], value) >= 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static ValueSet translate_byte_ranges(SegmentReader *reader, const ValueSet *set)
{
    const Dictionary *dictionary = reader_dictionary(reader);
    IntRange *ranges = reader_reserve(reader, &reader->ranges,
                                      LESSER(set->range_count, dictionary->count) * sizeof(IntRange));
    uint32_t count = 0;

    if (set->range_count > dictionary->count) {
        for (uint32_t code = 0; code < dictionary->count; code++) {
            if (value_set_holds_bytes(set, dictionary->entries[code]))
                count = append_range(ranges, count, (IntRange){code, code});
        }
    } else {
        for (uint32_t index = 0, end = 0; index < set->range_count; index++) {
            const ByteRange *range = &set->byte_ranges[index];
            uint32_t first = first_entry_from(dictionary, end, range->low);

            end = range->unbounded ? dictionary->count : first_entry_from(dictionary, first, range->high);
            count = append_range(ranges, count, (IntRange){first, (int64_t)end - 1});
        }
    }
    return (ValueSet){.nulls_pass = set->nulls_pass, .range_count = count, .ranges = ranges};
}

/* A set whose bitmap is empty, and covers `range`. */
static uint64_t *begin_bitmap(SegmentReader *reader, IntRange range, ValueSet *set)
{
    size_t size = ((range.high - range.low) / 64 + 1) * sizeof(uint64_t);
    IntRange *kept = reader_reserve(reader, &reader->bitmap, sizeof range + size);
    uint64_t *bitmap = memset(kept + 1, 0, size);

    *kept = range;
    *set = (ValueSet){.nulls_pass = set->nulls_pass, .range_count = 1, .ranges = kept, .bitmap = bitmap};
    return bitmap;
}

static ValueSet test_every_integer(SegmentReader *reader, const ValueSet *set)
{
    const SegmentHead *head = reader->source.head;
    ValueSet result = *set;
    uint64_t *bitmap = begin_bitmap(reader, (IntRange){head->low, head->high}, &result);
    uint32_t total = head->high - head->low + 1;
    int64_t values[BLOCK_ROWS];

    for (uint32_t done = 0; done < total; done += BLOCK_ROWS) {
        uint32_t count = LESSER(total - done, BLOCK_ROWS);

        for (uint32_t at = 0; at < count; at++)
            values[at] = head->low + done + at;
        ISA_PICK(decode_kernels)->map(&reader->map, values, count);
        ISA_PICK(filter_kernels)->test(set, values, count, bitmap + done / 64);
    }
    return result;
}

static ValueSet test_every_entry(SegmentReader *reader, const ValueSet *set)
{
    const Dictionary *dictionary = reader_dictionary(reader);
    ValueSet result = *set;
    uint64_t *bitmap = begin_bitmap(reader, (IntRange){0, dictionary->count - 1}, &result);

    for (uint32_t code = 0; code < dictionary->count; code++)
        bitmap[code / 64] |=
            (uint64_t)bloom_may_hold(set->bloom, set->bloom_shift, hash_bytes(dictionary->entries[code]))
            << code % 64;
    return result;
}

/* Returns the set as it is unless it has many ranges in a short enough span. */
static ValueSet ranges_to_bitmap(SegmentReader *reader, ValueSet set, uint32_t rows)
{
    const SegmentHead *head = reader->source.head;

    if (set.range_count <= MOST_TESTED_RANGES || set.range_count > rows)
        return set;

    IntRange whole = {GREATER(set.ranges[0].low, head->low),
                      LESSER(set.ranges[set.range_count - 1].high, head->high)};
    ValueSet result = set;

    if ((uint64_t)whole.high - (uint64_t)whole.low >= (uint64_t)rows * BITMAP_BITS_PER_ROW)
        return set;

    uint64_t *bitmap = begin_bitmap(reader, whole, &result);

    for (uint32_t index = 0; index < set.range_count; index++) {
        uint64_t bit = GREATER(set.ranges[index].low, whole.low) - whole.low;
        uint64_t end = LESSER(set.ranges[index].high, whole.high) - whole.low + 1;

        for (; bit < end; bit = (bit | 63) + 1)
            bitmap[bit / 64] |= low_bits(UINT64_MAX, LESSER(end - bit, 64)) << bit % 64;
    }
    return result;
}

StoredSet stored_set_of(SegmentReader *reader, const ValueSet *set, uint32_t rows)
{
    static const IntRange everything = {INT64_MIN, INT64_MAX};
    const SegmentSummary *summary = &reader->segment->summary;
    const SegmentHead *head = reader_head(reader);
    const ValueMap *map = &reader->map;
    ValueSet part;

    if (summary->kind == STORED_BYTES) {
        part = value_set_within_bytes(set, summary_zone(summary));
        if (part.range_count > 0 && part.bloom && rows > head->table_count)
            return (StoredSet){test_every_entry(reader, &part), NULL};
        if (part.range_count > 0)
            part = translate_byte_ranges(reader, &part);
        return (StoredSet){ranges_to_bitmap(reader, part, rows), NULL};
    }
    if (reader->view.kind == STORED_BYTES) {
        part =
            (ValueSet){.nulls_pass = set->nulls_pass, .range_count = set->range_count, .ranges = &everything};
        return (StoredSet){part, NULL};
    }

    reader_table(reader);

    IntRange values = {value_of(map, head->low), value_of(map, head->high)};
    bool only_ranges = !set->bitmap && !set->bloom;

    part = value_set_within(set, values);
    if (part.range_count == 0 || (map->is_identity && part.bitmap))
        return (StoredSet){part, NULL};
    if (only_ranges && map->is_identity)
        return (StoredSet){ranges_to_bitmap(reader, part, rows), NULL};
    if (only_ranges && part.range_count <= MOST_TRANSLATED_RANGES)
        return (StoredSet){ranges_to_bitmap(reader, translate_ranges(reader, &part, values), rows), NULL};
    if ((uint64_t)head->high - (uint64_t)head->low < rows * 2 / 3)
        return (StoredSet){test_every_integer(reader, &part), NULL};
    return (StoredSet){part, map->is_identity ? NULL : map};
}
