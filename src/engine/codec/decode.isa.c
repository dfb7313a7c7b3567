/*
 * decode.isa.c
 *    Unpacks integer blocks, whole or a row at a time, and maps stored integers to values.
 */
#include "engine/codec/bits.h"
#include "engine/codec/decimal.h"
#include "engine/codec/kernels.h"
#include "engine/codec/lanes.h"

/* With fewer rows than this to a block, finding where each block's rows end costs more than it saves. */
#define SCATTERED_ROWS 48

#ifdef __AVX2__
typedef uint64_t Quad __attribute__((vector_size(32)));

/* Reads two integers into each half of a register, from 16 bytes. */
typedef struct QuadUnpacker {
    Quad places;
    Quad shifts;
    size_t starts[2];
} QuadUnpacker;

static ALWAYS_INLINE QuadUnpacker quad_unpacker_for(uint32_t width, uint32_t first)
{
    uint32_t low = first * width, high = low + 2 * width;
    Quad bits = {low % 8, low % 8 + width, high % 8, high % 8 + width};
    __m256i spread = _mm256_set_epi64x(0x0808080808080808, 0, 0x0808080808080808, 0);

    return (QuadUnpacker){(Quad)_mm256_shuffle_epi8((__m256i)(bits / 8), spread) + 0x0706050403020100U,
                          bits % 8,
                          {low / 8, high / 8}};
}

static ALWAYS_INLINE Quad quad_unpack(const QuadUnpacker *unpacker, const uint8_t *packed)
{
    const void *low = packed + unpacker->starts[0], *high = packed + unpacker->starts[1];
    __m256i bytes = _mm256_loadu2_m128i(high, low);

    return (Quad)_mm256_shuffle_epi8(bytes, (__m256i)unpacker->places) >> unpacker->shifts;
}

static ALWAYS_INLINE void unpack_bits(const uint8_t *packed, uint32_t width, uint32_t count, uint64_t base,
                                      int64_t *values)
{
    QuadUnpacker first = quad_unpacker_for(width, 0), second = quad_unpacker_for(width, 4);
    uint64_t mask = low_bits(UINT64_MAX, width);

    for (size_t at = 0; at < count; at += 8, packed += width) {
        Quad low = (quad_unpack(&first, packed) & mask) + base;
        Quad high = (quad_unpack(&second, packed) & mask) + base;

        _mm256_storeu_si256((void *)(values + at), (__m256i)low);
        _mm256_storeu_si256((void *)(values + at + 4), (__m256i)high);
    }
}

/* For the run starts among three rows, which 32-bit lanes give those rows and the one before. */
#define RUN_LANES(a, b, c)                                                                                   \
    {                                                                                                        \
        0, 1, 2 * (a), 2 * (a) + 1, 2 * (b), 2 * (b) + 1, 2 * (c), 2 * (c) + 1                               \
    }
static const uint32_t run_lanes[8][8] __attribute__((aligned(32))) = {
    RUN_LANES(0, 0, 0), RUN_LANES(1, 1, 1), RUN_LANES(0, 1, 1), RUN_LANES(1, 2, 2),
    RUN_LANES(0, 0, 1), RUN_LANES(1, 1, 2), RUN_LANES(0, 1, 2), RUN_LANES(1, 2, 3),
};

static ALWAYS_INLINE void expand_word(const int64_t *runs, uint64_t starts, int64_t *values)
{
#pragma GCC unroll 16
    for (uint32_t at = 0; at < 64; at += 4) {
        __m256i four = _mm256_loadu_si256((const void *)(runs + count_bits(starts << (63 - at))));
        __m256i lanes = _mm256_load_si256((const void *)run_lanes[starts >> (at + 1) & 7]);

        _mm256_storeu_si256((void *)(values + at), _mm256_permutevar8x32_epi32(four, lanes));
    }
}
#else
static ALWAYS_INLINE void unpack_bits(const uint8_t *packed, uint32_t width, uint32_t count, uint64_t base,
                                      int64_t *values)
{
    for (size_t at = 0; at < count; at++)
        values[at] = (int64_t)(base + packed_at(packed, width, at));
}

static ALWAYS_INLINE void expand_word(const int64_t *runs, uint64_t starts, int64_t *values)
{
    for (uint32_t at = 0; at < 64; at++, starts >>= 1) {
        runs += starts & 1;
        values[at] = *runs;
    }
}
#endif

static void unpack(const uint8_t *restrict packed, uint32_t width, uint32_t count, int64_t base,
                   int64_t *restrict values)
{
    if (width == 0) {
        for (size_t at = 0; at < count; at++)
            values[at] = base;
    } else if (width == 64) {
        for (size_t at = 0; at < count; at++)
            values[at] = (int64_t)(base + load_word(packed + at * 8));
    } else {
        unpack_bits(packed, width, count, base, values);
    }
}

static ALWAYS_INLINE uint32_t run_of(const RunFrame *frame, uint32_t row)
{
    return frame->before[row / 64] + count_bits(frame->starts[row / 64] << (63 - row % 64)) - 1;
}

static void decode_runs(const BlockEntry *entry, const uint8_t *packed, uint32_t count, int64_t *values)
{
    const RunFrame *frame = (const RunFrame *)packed - 1;
    int64_t runs[1 + BLOCK_ROWS + KERNEL_SLACK];

    unpack(packed, entry->width, run_of(frame, count - 1) + 1, entry->low, runs + 1);
    for (size_t word = 0; word * 64 < count; word++)
        expand_word(runs + frame->before[word], frame->starts[word], values + word * 64);
}

static void decode_deltas(const BlockEntry *entry, const uint8_t *packed, uint32_t count, int64_t *values)
{
    const DeltaFrame *frame = (const DeltaFrame *)packed - 1;
    uint64_t value = frame->origin, stride = frame->stride;

    if (entry->width == 0) {
        for (size_t at = 0; at < count; at++)
            values[at] = (int64_t)(value += stride);
        return;
    }
    unpack(packed, entry->width, count, (int64_t)stride, values);
#pragma GCC unroll 8
    for (size_t at = 0; at < count; at++)
        values[at] = (int64_t)(value += values[at]);
}

static void decode_block(const IntBlocks *source, uint32_t block, uint32_t count, int64_t *values)
{
    const BlockEntry *entry = &source->head->blocks[block];
    const uint8_t *packed = source->segment + entry->offset;

    if (entry->encoding == BLOCK_RUNS)
        decode_runs(entry, packed, count, values);
    else if (entry->encoding == BLOCK_DELTA)
        decode_deltas(entry, packed, count, values);
    else
        unpack(packed, entry->width, count, entry->low, values);
}

static ALWAYS_INLINE int64_t value_at(const BlockEntry *entry, const uint8_t *packed, uint32_t row, bool runs)
{
    uint32_t index = runs ? run_of((const RunFrame *)packed - 1, row) : row;

    return (int64_t)(entry->low + packed_at(packed, entry->width, index));
}

static ALWAYS_INLINE void gather_each(BlockEntry entry, const uint8_t *packed, const uint16_t *rows,
                                      uint32_t count, int64_t *restrict values, bool runs)
{
#ifdef LANES
    if (!runs && entry.width <= WIDEST_IN_FOUR_BYTES && count >= LANES) {
        for (size_t next = 0; next < count; next += LANES) {
            size_t at = LESSER(next, count - LANES); /* the last step repeats some rows */
            Lanes offsets = lanes_at(packed, entry.width, lanes_of_rows(rows + at) % BLOCK_ROWS);

            lanes_store(values + at, offsets, entry.low);
        }
        return;
    }
#endif
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at++)
        values[at] = value_at(&entry, packed, rows[at] % BLOCK_ROWS, runs);
}

static void gather_decoded(const IntBlocks *source, const uint16_t *rows, uint32_t count,
                           int64_t *restrict values)
{
    int64_t all[BLOCK_ROWS + KERNEL_SLACK] __attribute__((aligned(64)));
    size_t first = rows[0] - rows[0] % BLOCK_ROWS;

    decode_block(source, first / BLOCK_ROWS, rows[count - 1] - first + 1, all);
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at++)
        values[at] = all[rows[at] - first];
}

static void gather_block(const IntBlocks *source, const uint16_t *rows, uint32_t count, int64_t *values)
{
    const BlockEntry *entry = &source->head->blocks[rows[0] / BLOCK_ROWS];
    const uint8_t *packed = source->segment + entry->offset;
    uint32_t reach = rows[count - 1] % BLOCK_ROWS + 1;

    if (count == reach) {
        decode_block(source, rows[0] / BLOCK_ROWS, count, values);
    } else if (entry->encoding == BLOCK_DELTA && entry->width == 0) {
        DeltaFrame frame = ((const DeltaFrame *)packed)[-1];

        for (size_t at = 0; at < count; at++)
            values[at] = (int64_t)(frame.origin + frame.stride * (rows[at] % BLOCK_ROWS + 1));
    } else if (entry->encoding == BLOCK_DELTA || count * (entry->encoding == BLOCK_RUNS ? 4 : 3) > reach) {
        gather_decoded(source, rows, count, values);
    } else if (entry->encoding == BLOCK_RUNS) {
        gather_each(*entry, packed, rows, count, values, true);
    } else {
        gather_each(*entry, packed, rows, count, values, false);
    }
}

static ALWAYS_INLINE void gather_scattered(const IntBlocks *source, const uint16_t *rows, uint32_t count,
                                           int64_t *restrict values, bool any_runs)
{
    const BlockEntry *entries = source->head->blocks;
    const uint8_t *segment = source->segment;

#pragma GCC unroll 2
    for (size_t at = 0; at < count; at++) {
        size_t row = rows[at];
        const BlockEntry *entry = &entries[row / BLOCK_ROWS];

        if (any_runs && entry->encoding == BLOCK_RUNS)
            values[at] = value_at(entry, segment + entry->offset, row % BLOCK_ROWS, true);
        else
            values[at] = value_at(entry, segment + entry->offset, row % BLOCK_ROWS, false);
    }
}

static void gather(const IntBlocks *source, uint64_t blocks, const uint16_t *rows, uint32_t count,
                   int64_t *values)
{
    if (count >= SCATTERED_ROWS * count_bits(blocks) || blocks & source->head->delta_blocks) {
        for (uint32_t at = 0, taken; at < count; at += taken) {
            taken = rows_of_first_block(rows + at, count - at);
            gather_block(source, rows + at, taken, values + at);
        }
    } else if (blocks & source->head->run_blocks) {
        gather_scattered(source, rows, count, values, true);
    } else {
        gather_scattered(source, rows, count, values, false);
    }
}

static void pick_bits(const uint64_t *bitmap, const uint16_t *rows, uint32_t count, uint8_t *restrict flags)
{
    size_t at = 0;

    if (rows[count - 1] % BLOCK_ROWS + 1U == count) {
        for (; at < count; at += 8)
            store_word(flags + at, bits_to_flags(((const uint8_t *)bitmap)[at / 8]));
        return;
    }
#ifdef LANES
    for (; at + LANES <= count; at += LANES) {
        Lanes bits = lanes_of_rows(rows + at) % BLOCK_ROWS;
        uint32_t found = lanes_top_bits(lanes_gather(bitmap, bits / 32 * 4) << (~bits % 32));

        for (int part = 0; part < LANES; part += 8)
            store_word(flags + at + part, bits_to_flags(found >> part));
    }
#endif
    for (; at < count; at++)
        flags[at] = bit_at(bitmap, rows[at] % BLOCK_ROWS);
}

static bool gather_nulls(const IntBlocks *source, const uint16_t *rows, uint32_t count,
                         uint8_t *restrict nulls)
{
    for (uint32_t done = 0, taken; done < count; done += taken) {
        uint32_t block = rows[done] / BLOCK_ROWS;
        const BlockEntry *entry = &source->head->blocks[block];

        taken = rows_of_first_block(rows + done, count - done);
        if (has_null_bitmap(entry, rows_in_block(source->rows, block)))
            pick_bits(null_bitmap(source->segment, entry), rows + done, taken, nulls + done);
        else
            memset(nulls + done, entry->nulls > 0, taken);
    }
    return memchr(nulls, 1, count) != NULL;
}

static ALWAYS_INLINE void map_floats(int64_t *values, uint32_t count, NumberForm form, double divisor)
{
    for (size_t at = 0; at < count; at++)
        values[at] = float_key_of(values[at], form, divisor);
}

static void map_values(const ValueMap *shared, int64_t *restrict values, uint32_t count)
{
    ValueMap map = *shared;

    if (map.dictionary) {
#pragma GCC unroll 4
        for (size_t at = 0; at < count; at++)
            values[at] = map.dictionary[values[at]];
    }
    if (map.step != 1 || map.base != 0) {
        for (size_t at = 0; at < count; at++)
            values[at] = (int64_t)(map.base + values[at] * map.step);
    }
    switch (map.form) {
    case FORM_ITSELF:
        break;
    case FORM_MIXED_SCALES:
        for (size_t at = 0; at < count; at++)
            values[at] =
                (int64_t)((values[at] >> DECIMAL_PACK_BITS) * map.factor + (values[at] & map.scale_mask));
        break;
    case FORM_ROUND_DOUBLE:
        map_floats(values, count, FORM_ROUND_DOUBLE, map.divisor);
        break;
    case FORM_ROUND_SINGLE:
        map_floats(values, count, FORM_ROUND_SINGLE, map.divisor);
        break;
    case FORM_SINGLE:
        map_floats(values, count, FORM_SINGLE, map.divisor);
        break;
    }
}

static uint64_t blocks_of(const uint16_t *rows, uint32_t count)
{
    uint64_t blocks = 0;
    bool scattered = count < 16 * (rows[count - 1] / BLOCK_ROWS - rows[0] / BLOCK_ROWS + 1U);

    for (uint32_t at = 0; at < count; at += scattered ? 1 : rows_of_first_block(rows + at, count - at))
        blocks |= 1ULL << (rows[at] / BLOCK_ROWS);
    return blocks;
}

const DecodeKernels ISA_NAME(decode_kernels) = {
    .unpack = unpack,
    .gather_block = gather_block,
    .gather = gather,
    .decode_block = decode_block,
    .gather_nulls = gather_nulls,
    .map = map_values,
    .blocks_of = blocks_of,
};
