/*
 * filter.isa.c
 *    Tests the integers of one block against a set: packed, where a register can hold them, and otherwise
 *    decoded.  Runs are tested once each, and a sparse mask has only its own rows tested.
 */
#include "engine/codec/bits.h"
#include "engine/codec/kernels.h"
#include "engine/codec/lanes.h"
#include "engine/hash.h"

#define FEW_RANGES 4

static ALWAYS_INLINE uint64_t span_of(IntRange range)
{
    return (uint64_t)range.high - (uint64_t)range.low;
}

static ALWAYS_INLINE bool in_range(int64_t value, IntRange range)
{
    return (uint64_t)value - (uint64_t)range.low <= span_of(range);
}

static void test_bitmap(const ValueSet *set, const int64_t *values, uint32_t count, uint8_t *restrict flags)
{
    const uint64_t *bitmap = set->bitmap;
    uint64_t low = set->ranges[0].low, span = span_of(set->ranges[0]);

    for (size_t at = 0; at < count; at++) {
        uint64_t bit = values[at] - low;

        flags[at] = (bit <= span) & bit_at(bitmap, LESSER(bit, span));
    }
}

static void test_bloom(const ValueSet *set, const int64_t *values, uint32_t count, uint8_t *restrict flags)
{
    const uint64_t *bloom = set->bloom;
    IntRange range = set->ranges[0];
    int shift = set->bloom_shift;
    uint64_t hashes[BLOCK_ROWS], words[BLOCK_ROWS];

    /* The first loop keeps many cache misses in flight, and the second runs on vectors. */
    for (size_t at = 0; at < count; at++) {
        hashes[at] = hash_int(values[at]);
        words[at] = bloom[hashes[at] >> shift];
    }
    for (size_t at = 0; at < count; at++)
        flags[at] = ((bloom_bits(hashes[at]) & ~words[at]) == 0) & in_range(values[at], range);
}

/* All values take each step of the binary search together, so that no load waits for another. */
static void search_ranges(const ValueSet *set, const int64_t *values, uint32_t count, uint8_t *restrict flags)
{
    const IntRange *ranges = set->ranges;
    uint32_t found[BLOCK_ROWS];

    memset(found, 0, count * sizeof found[0]);
    for (uint32_t left = set->range_count, half; (half = left / 2) > 0; left -= half) {
        for (size_t at = 0; at < count; at++)
            found[at] += half & -(uint32_t)(ranges[found[at] + half].low <= values[at]);
    }
    for (size_t at = 0; at < count; at++)
        flags[at] = in_range(values[at], ranges[found[at]]);
}

static void test_values(const ValueSet *set, const int64_t *values, uint32_t count, uint8_t *restrict flags)
{
    if (set->bitmap) {
        test_bitmap(set, values, count, flags);
    } else if (set->bloom) {
        test_bloom(set, values, count, flags);
    } else if (set->range_count > 2 * FEW_RANGES) {
        search_ranges(set, values, count, flags);
    } else {
        memset(flags, 0, count);
        for (uint32_t index = 0; index < set->range_count; index++) {
            IntRange range = set->ranges[index];

            for (size_t at = 0; at < count; at++)
                flags[at] |= in_range(values[at], range);
        }
    }
}

static void test_stored(const ValueSet *set, const ValueMap *map, int64_t *values, uint32_t count,
                        uint8_t *flags)
{
    if (map)
        ISA_NAME(decode_kernels).map(map, values, count);
    test_values(set, values, count, flags);
}

#ifdef LANES

typedef enum LaneTest {
    TEST_RANGE,
    TEST_SHORT_BITMAP, /* the part that the block can reach fits a register */
    TEST_BITMAP,
} LaneTest;

/* A range, and a bitmap's part of it, as offsets from a block's least value. */
typedef struct PackedTest {
    uint32_t low;
    uint32_t span;
    uint32_t first_bit;
    const uint32_t *bitmap;
} PackedTest;

static ALWAYS_INLINE void test_lanes(const uint8_t *packed, uint32_t width, uint32_t count, PackedTest test,
                                     LaneBits *restrict hits, LaneTest kind, bool five_bytes)
{
    Unpacker unpacker = unpacker_for(width);
    Lanes span = (Lanes){0} + test.span, window = {0};

    if (kind == TEST_SHORT_BITMAP) {
        uint32_t copy[LANES] = {0};

        memcpy(copy, test.bitmap, ((test.first_bit + test.span) / 32 + 1) * sizeof copy[0]);
        memcpy(&window, copy, sizeof window);
    }
#pragma GCC unroll 4
    for (size_t step = 0; step < (count + LANES - 1) / LANES; step++, packed += unpacker.stride) {
        Lanes offsets = lanes_unpack(&unpacker, packed, five_bytes) - test.low;
        Lanes clamped = lanes_min(offsets, span);
        Lanes pass = (Lanes)(clamped == offsets);

        if (kind != TEST_RANGE) {
            Lanes bits = clamped + test.first_bit;
            Lanes words =
                kind == TEST_BITMAP ? lanes_gather(test.bitmap, bits / 32) : lanes_pick(window, bits / 32);

            pass &= words << (~bits % 32);
        }
        hits[step] = lanes_top_bits(pass);
    }
}

static ALWAYS_INLINE void test_lanes_of_width(const uint8_t *packed, uint32_t width, uint32_t count,
                                              PackedTest test, uint64_t *hits, LaneTest kind)
{
    if (width > WIDEST_IN_FOUR_BYTES)
        test_lanes(packed, width, count, test, (LaneBits *)hits, kind, true);
    else
        test_lanes(packed, width, count, test, (LaneBits *)hits, kind, false);
}

static void test_packed_range(const BlockEntry *entry, const uint8_t *packed, uint32_t count, IntRange range,
                              const uint64_t *bitmap, uint64_t *hits)
{
    IntRange part = {GREATER(range.low, entry->low), LESSER(range.high, entry->high)};
    PackedTest test = {.low = part.low - entry->low, .span = span_of(part)};

    if (!bitmap) {
        test_lanes_of_width(packed, entry->width, count, test, hits, TEST_RANGE);
        return;
    }
    test.bitmap = (const uint32_t *)bitmap + (part.low - range.low) / 32;
    test.first_bit = (part.low - range.low) % 32;
    if (test.first_bit + test.span < LANES * 32)
        test_lanes_of_width(packed, entry->width, count, test, hits, TEST_SHORT_BITMAP);
    else
        test_lanes_of_width(packed, entry->width, count, test, hits, TEST_BITMAP);
}

static bool can_test_packed(const BlockEntry *entry, const ValueSet *set, const ValueMap *map)
{
    return !map && !set->bloom && set->range_count <= FEW_RANGES && entry->width <= 32 &&
           entry->encoding != BLOCK_DELTA;
}

static void test_packed(const BlockEntry *entry, const uint8_t *packed, uint32_t count, const ValueSet *set,
                        uint64_t *hits)
{
    test_packed_range(entry, packed, count, set->ranges[0], set->bitmap, hits);
    for (uint32_t index = 1; index < set->range_count; index++) {
        uint64_t more[BLOCK_WORDS] = {0};

        test_packed_range(entry, packed, count, set->ranges[index], NULL, more);
        for (int word = 0; word < BLOCK_WORDS; word++)
            hits[word] |= more[word];
    }
}

#else

static bool can_test_packed(const BlockEntry *entry, const ValueSet *set, const ValueMap *map)
{
    return false;
}

static void test_packed(const BlockEntry *entry, const uint8_t *packed, uint32_t count, const ValueSet *set,
                        uint64_t *hits)
{
}

#endif

/* Subtracting the bit where a run starts from the bit where the next one does sets all of its rows. */
static void spread_runs(const RunFrame *frame, const uint64_t *hits, uint64_t *words)
{
    for (int word = 0; word < BLOCK_WORDS; word++) {
        uint64_t starts = frame->starts[word];
        uint64_t passing = bits_from(hits, frame->before[word] + (starts & 1) - 1);

        words[word] &= deposit_bits(passing, starts & ~1ULL) - deposit_bits(passing, starts | 1);
    }
}

static void filter_sparse(const IntBlocks *source, uint32_t block, const ValueSet *set, const ValueMap *map,
                          uint64_t *words, uint32_t live)
{
    uint16_t rows[BLOCK_ROWS + KERNEL_SLACK];
    int64_t values[BLOCK_ROWS + KERNEL_SLACK] __attribute__((aligned(64)));
    uint8_t flags[BLOCK_ROWS];

    ISA_NAME(mask_kernels).list(words, block, live, rows);
    ISA_NAME(decode_kernels).gather_block(source, rows, live, values);
    test_stored(set, map, values, live, flags);
    ISA_NAME(mask_kernels).keep(words, flags, live);
}

static void test_decoded(const IntBlocks *source, uint32_t block, uint32_t count, const ValueSet *set,
                         const ValueMap *map, uint64_t *hits)
{
    const BlockEntry *entry = &source->head->blocks[block];
    int64_t values[BLOCK_ROWS + KERNEL_SLACK] __attribute__((aligned(64)));
    uint8_t flags[BLOCK_ROWS];

    if (entry->encoding == BLOCK_RUNS)
        ISA_NAME(decode_kernels)
            .unpack(source->segment + entry->offset, entry->width, count, entry->low, values);
    else
        ISA_NAME(decode_kernels).decode_block(source, block, count, values);
    test_stored(set, map, values, count, flags);
    flags_to_bits(flags, count, hits);
}

/* Of 64 values, how many the mask must have for testing them all to be quicker. */
static uint32_t break_even(const ValueSet *set, bool packed)
{
    if (packed)
        return set->bitmap ? 12 : 2 * set->range_count;
    return set->bitmap || set->bloom || set->range_count > FEW_RANGES ? 40 : 16;
}

static void filter_block(const IntBlocks *source, uint32_t block, const ValueSet *set, const ValueMap *map,
                         uint64_t *words)
{
    const BlockEntry *entry = &source->head->blocks[block];
    const uint8_t *packed = source->segment + entry->offset;
    const RunFrame *runs = entry->encoding == BLOCK_RUNS ? (const RunFrame *)packed - 1 : NULL;
    uint32_t count = runs ? runs->before[BLOCK_WORDS - 1] + count_bits(runs->starts[BLOCK_WORDS - 1])
                          : rows_in_block(source->rows, block);
    uint32_t live = count_block_bits(words);
    bool in_lanes = can_test_packed(entry, set, map);

    if (live == 0)
        return;
    if (live * 64 < count * break_even(set, in_lanes)) {
        filter_sparse(source, block, set, map, words, live);
        return;
    }

    uint64_t hits[BLOCK_WORDS + 1] = {0};

    if (in_lanes)
        test_packed(entry, packed, count, set, hits);
    else
        test_decoded(source, block, count, set, map, hits);
    if (runs) {
        spread_runs(runs, hits, words);
    } else {
        for (int word = 0; word < BLOCK_WORDS; word++)
            words[word] &= hits[word];
    }
}

const FilterKernels ISA_NAME(filter_kernels) = {.test = test_values, .filter_block = filter_block};
