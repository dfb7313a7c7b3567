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

/* A whole block of integers this narrow is tested sooner than its rows are listed. */
#define WIDEST_QUICK_TEST 8

/* What to test of a block: its first `count` packed integers or, if `rows` is set, that many rows. */
typedef struct Packed {
    const uint8_t *data;
    uint32_t width;
    uint32_t count;
    const uint16_t *rows;
    IntRange zone;
} Packed;

static ALWAYS_INLINE uint64_t span_of(IntRange range)
{
    return (uint64_t)range.high - (uint64_t)range.low;
}

/* Each of the next tests takes up to 64 values, and returns a bit for each, and then anything. */

static ALWAYS_INLINE Words words_at(const void *array, size_t at)
{
    return *(const Words *)((const uint64_t *)array + at);
}

static ALWAYS_INLINE uint64_t test_range(IntRange range, const int64_t *values, size_t count)
{
    uint64_t hits = 0;

    for (size_t at = 0; at < count; at += WORD_LANES)
        hits |= words_top_bits((Words)(words_at(values, at) - (uint64_t)range.low <= span_of(range))) << at;
    return hits;
}

static ALWAYS_INLINE uint64_t test_bitmap(const ValueSet *set, const int64_t *values, size_t count)
{
    uint64_t low = set->ranges[0].low, span = span_of(set->ranges[0]), hits = 0;

#pragma GCC unroll 4
    for (size_t at = count; at > 0; at--)
        hits = hits * 2 + bit_at(set->bitmap, LESSER(values[at - 1] - low, span));
    return hits & test_range(set->ranges[0], values, count);
}

static ALWAYS_INLINE uint64_t test_bloom(const ValueSet *set, const int64_t *values, size_t count)
{
    const uint64_t *bloom = set->bloom;
    uint64_t hashes[64], words[64], hits = 0;
    int shift = set->bloom_shift;

    /* The first loop keeps many cache misses in flight. */
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at++) {
        uint64_t hash = hash_int(values[at]);

        hashes[at] = hash;
        words[at] = bloom[hash >> shift];
    }
    for (size_t at = 0; at < count; at += WORD_LANES)
        hits |= words_top_bits(-BLOOM_WORD_HOLDS(words_at(words, at), words_at(hashes, at))) << at;
    return hits & test_range(set->ranges[0], values, count);
}

/* All values take each step of the binary search together, so that no load waits for another. */
static ALWAYS_INLINE uint64_t search_ranges(const ValueSet *set, const int64_t *values, size_t count)
{
    const IntRange *ranges = set->ranges;
    uint32_t found[64] = {0};
    uint64_t hits = 0;

    for (uint32_t left = set->range_count, half; (half = left / 2) > 0; left -= half) {
        for (size_t at = 0; at < count; at++)
            found[at] += half & -(uint32_t)(ranges[found[at] + half].low <= values[at]);
    }
    for (size_t at = 0; at < count; at++)
        hits |= (uint64_t)((uint64_t)values[at] - ranges[found[at]].low <= span_of(ranges[found[at]])) << at;
    return hits;
}

static ALWAYS_INLINE uint64_t test_word(const ValueSet *set, const int64_t *values, size_t count)
{
    uint64_t hits = 0;

    if (set->bitmap)
        return test_bitmap(set, values, count);
    if (set->bloom)
        return test_bloom(set, values, count);
    if (set->range_count > FEW_RANGES * WORD_LANES)
        return search_ranges(set, values, count);
    for (uint32_t index = 0; index < set->range_count; index++)
        hits |= test_range(set->ranges[index], values, count);
    return hits;
}

static void test_values(const ValueSet *set, const int64_t *values, uint32_t count, uint64_t *restrict hits)
{
    for (; count >= 64; count -= 64, values += 64)
        *hits++ = test_word(set, values, 64);
    if (count > 0)
        *hits = low_bits(test_word(set, values, count), count);
}

#ifdef LANES

typedef enum LaneTest {
    TEST_RANGE,
    TEST_SHORT_BITMAP, /* the part that the block can reach fits a register */
    TEST_BITMAP,
} LaneTest;

typedef enum LaneSource {
    FROM_FOUR_BYTES,
    FROM_FIVE_BYTES,
    FROM_ROWS,
} LaneSource;

/* A range, and a bitmap's part of it, as offsets from a block's least value. */
typedef struct PackedTest {
    uint32_t low;
    uint32_t span;
    uint32_t first_bit;
    const uint32_t *bitmap;
    Lanes window; /* the bitmap's first bits, if it is short */
} PackedTest;

static ALWAYS_INLINE LaneBits test_offsets(const PackedTest *test, Lanes offsets, LaneTest kind)
{
    offsets -= test->low;

    Lanes clamped = lanes_min(offsets, (Lanes){0} + test->span);
    Lanes pass = (Lanes)(clamped == offsets);

    if (kind != TEST_RANGE) {
        Lanes bits = clamped + test->first_bit;
        Lanes words = kind == TEST_BITMAP ? lanes_gather(test->bitmap, bits / 32 * 4)
                                          : lanes_pick(test->window, bits / 32);

        pass &= words << (~bits % 32);
    }
    return lanes_top_bits(pass);
}

static ALWAYS_INLINE void test_lanes(Packed input, PackedTest test, LaneBits *restrict hits, LaneTest kind,
                                     LaneSource source)
{
    size_t steps = (input.count + LANES - 1) / LANES;

    if (source == FROM_ROWS) {
        Lanes last = (Lanes){0} + input.rows[input.count - 1] % BLOCK_ROWS; /* what follows it is arbitrary */

        for (size_t step = 0; step < steps; step++) {
            Lanes indexes = lanes_min(lanes_of_rows(input.rows + step * LANES) % BLOCK_ROWS, last);

            hits[step] = test_offsets(&test, lanes_at(input.data, input.width, indexes), kind);
        }
        return;
    }

    Unpacker unpacker = unpacker_for(input.width);

#pragma GCC unroll 4
    for (size_t step = 0; step < steps; step++, input.data += unpacker.stride)
        hits[step] =
            test_offsets(&test, lanes_unpack(&unpacker, input.data, source == FROM_FIVE_BYTES), kind);
}

static ALWAYS_INLINE void test_bytes(Packed input, PackedTest test, uint32_t *restrict hits, bool in_bitmap)
{
    ByteUnpacker unpacker = byte_unpacker_for(input.width);
    __m256i low = _mm256_set1_epi8((char)test.low), span = _mm256_set1_epi8((char)test.span);
    __m256i first_bit = _mm256_set1_epi8((char)test.first_bit),
            powers = _mm256_set1_epi64x((int64_t)0x8040201008040201);
    __m256i window = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)&test.window));

#pragma GCC unroll 2
    for (size_t step = 0; step < (input.count + 31) / 32; step++, input.data += 4 * input.width) {
        __m256i offsets = _mm256_sub_epi8(bytes_unpack(&unpacker, input.data), low);
        __m256i pass = _mm256_cmpeq_epi8(_mm256_min_epu8(offsets, span), offsets);

        if (in_bitmap) {
            __m256i bits = _mm256_add_epi8(offsets, first_bit), bit = _mm256_shuffle_epi8(powers, bits);
            __m256i byte = _mm256_shuffle_epi8(window, _mm256_srli_epi16(bits, 3) & _mm256_set1_epi8(15));

            pass &= _mm256_cmpeq_epi8(byte & bit, bit);
        }
        hits[step] = _mm256_movemask_epi8(pass);
    }
}

static ALWAYS_INLINE void test_any_source(Packed input, PackedTest test, uint64_t *hits, LaneTest kind)
{
    bool fits_bytes = kind == TEST_RANGE || (kind == TEST_SHORT_BITMAP && test.first_bit + test.span < 128);

    if (input.rows)
        test_lanes(input, test, (LaneBits *)hits, kind, FROM_ROWS);
    else if (input.width <= WIDEST_IN_BYTES && fits_bytes)
        test_bytes(input, test, (uint32_t *)hits, kind != TEST_RANGE);
    else if (input.width <= WIDEST_IN_FOUR_BYTES)
        test_lanes(input, test, (LaneBits *)hits, kind, FROM_FOUR_BYTES);
    else
        test_lanes(input, test, (LaneBits *)hits, kind, FROM_FIVE_BYTES);
}

static void test_packed_range(const Packed *input, IntRange range, const uint64_t *bitmap, uint64_t *hits)
{
    IntRange part = {GREATER(range.low, input->zone.low), LESSER(range.high, input->zone.high)};
    PackedTest test = {.low = part.low - input->zone.low, .span = span_of(part)};

    if (!bitmap) {
        test_any_source(*input, test, hits, TEST_RANGE);
        return;
    }
    test.bitmap = (const uint32_t *)bitmap + (part.low - range.low) / 32;
    test.first_bit = (part.low - range.low) % 32;

    uint32_t last_word = (test.first_bit + test.span) / 32;

    if (last_word < LANES) {
        test.window = lanes_gather(test.bitmap, lanes_min(LANE_NUMBERS, (Lanes){0} + last_word) * 4);
        test_any_source(*input, test, hits, TEST_SHORT_BITMAP);
    } else {
        test_any_source(*input, test, hits, TEST_BITMAP);
    }
}

static bool can_test_packed(const BlockEntry *entry, const ValueSet *set, const ValueMap *map, bool by_rows)
{
    if (map || set->bloom || set->range_count > FEW_RANGES)
        return false;
    return by_rows ? entry->encoding == BLOCK_PACKED && entry->width <= WIDEST_IN_FOUR_BYTES
                   : entry->encoding != BLOCK_DELTA && entry->width <= 32;
}

static void test_packed(const Packed *input, const ValueSet *set, uint64_t *hits)
{
    test_packed_range(input, set->ranges[0], set->bitmap, hits);
    for (uint32_t index = 1; index < set->range_count; index++) {
        uint64_t more[BLOCK_WORDS] = {0};

        test_packed_range(input, set->ranges[index], NULL, more);
        for (int word = 0; word < BLOCK_WORDS; word++)
            hits[word] |= more[word];
    }
}

#else

static bool can_test_packed(const BlockEntry *entry, const ValueSet *set, const ValueMap *map, bool by_rows)
{
    return false;
}

static void test_packed(const Packed *input, const ValueSet *set, uint64_t *hits) {}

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

static void test_decoded(const IntBlocks *source, uint32_t block, const Packed *input, const ValueSet *set,
                         const ValueMap *map, uint64_t *hits)
{
    const DecodeKernels *decode = &ISA_NAME(decode_kernels);
    int64_t values[BLOCK_ROWS + KERNEL_SLACK] __attribute__((aligned(64)));

    if (input->rows)
        decode->gather_block(source, input->rows, input->count, values);
    else if (source->head->blocks[block].encoding == BLOCK_DELTA)
        decode->decode_block(source, block, input->count, values);
    else
        decode->unpack(input->data, input->width, input->count, input->zone.low, values);
    if (map)
        decode->map(map, values, input->count);
    test_values(set, values, input->count, hits);
}

/* The number of a mask's rows from which it is quicker to test all of the block's packed integers. */
static uint32_t break_even(const BlockEntry *entry, uint32_t count, const ValueSet *set, bool in_lanes)
{
    if (!in_lanes)
        return count / (set->bitmap || set->bloom || set->range_count > FEW_RANGES ? 2 : 5);
    if (entry->width <= WIDEST_QUICK_TEST)
        return 0;
    return count / (entry->encoding == BLOCK_RUNS ? 64 : set->bitmap ? 4 : 48);
}

static void filter_block(const IntBlocks *source, uint32_t block, const ValueSet *set, const ValueMap *map,
                         uint64_t *words)
{
    const BlockEntry *entry = &source->head->blocks[block];
    Packed input = {source->segment + entry->offset,
                    entry->width,
                    rows_in_block(source->rows, block),
                    NULL,
                    {entry->low, entry->high}};
    const RunFrame *runs = entry->encoding == BLOCK_RUNS ? (const RunFrame *)input.data - 1 : NULL;
    uint32_t live = count_block_bits(words);
    uint16_t rows[BLOCK_ROWS + KERNEL_SLACK];
    uint64_t hits[BLOCK_WORDS + 2];

    if (live == 0)
        return;
    if (runs)
        input.count = runs->before[BLOCK_WORDS - 1] + count_bits(runs->starts[BLOCK_WORDS - 1]);
    if (live < break_even(entry, input.count, set, can_test_packed(entry, set, map, false))) {
        ISA_NAME(mask_kernels).list(words, block, live, rows);
        input.rows = rows;
        input.count = live;
    }

    /* In pieces, because compilers clear more than 64 bytes with an instruction that is slow to start. */
    for (size_t word = 0; word < COUNT_OF(hits); word += 2) {
        hits[word] = hits[word + 1] = 0;
        __asm__("" ::: "memory");
    }
    if (can_test_packed(entry, set, map, input.rows))
        test_packed(&input, set, hits);
    else
        test_decoded(source, block, &input, set, map, hits);

    if (input.rows) {
        ISA_NAME(mask_kernels).keep(words, hits);
    } else if (runs) {
        spread_runs(runs, hits, words);
    } else {
        for (int word = 0; word < BLOCK_WORDS; word++)
            words[word] &= hits[word];
    }
}

const FilterKernels ISA_NAME(filter_kernels) = {.test = test_values, .filter_block = filter_block};
