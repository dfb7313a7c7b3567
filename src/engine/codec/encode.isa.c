/*
 * encode.isa.c
 *    The loops that survey and pack a block's integers.
 */
#include "engine/codec/bits.h"
#include "engine/codec/kernels.h"
#include "engine/hash.h"

static BlockSurvey survey(const int64_t *values, uint32_t count)
{
    int64_t low = values[0], high = values[0];
    uint64_t changes = 0, wrapped_sum = values[0];

    for (size_t at = 1; at < count; at++) {
        low = LESSER(low, values[at]);
        high = GREATER(high, values[at]);
        changes += values[at] != values[at - 1];
        wrapped_sum += values[at];
    }

    BlockSurvey found = {.low = low, .high = high, .runs = changes + 1};

    if ((uint64_t)high - (uint64_t)low <= UINT64_MAX / BLOCK_ROWS) {
        found.sum = (Wide)low * count + (wrapped_sum - (uint64_t)low * count);
    } else {
        for (size_t at = 0; at < count; at++)
            found.sum += values[at];
    }
    return found;
}

typedef struct BitWriter {
    uint8_t *next;
    uint64_t pending;
    uint32_t filled; /* below 8 */
} BitWriter;

static ALWAYS_INLINE void put_bits(BitWriter *writer, uint64_t bits, uint32_t width)
{
    writer->pending |= bits << writer->filled;
    writer->filled += width;
    store_word(writer->next, writer->pending);
    writer->next += writer->filled / 8;
    writer->pending >>= writer->filled & ~7U;
    writer->filled %= 8;
}

/* Joins `group` values before each write, which shortens the chain from one write to the next. */
static ALWAYS_INLINE void pack_groups(const int64_t *values, uint32_t count, uint64_t base, uint32_t width,
                                      uint8_t *packed, uint32_t group)
{
    BitWriter writer = {.next = packed};
    uint64_t bases = 0;
    size_t at = 0;

    for (uint32_t member = 0; member < group; member++)
        bases += base << (member * width);
    for (; at + group <= count; at += group) {
        uint64_t bits = 0;

        for (uint32_t member = group; member-- > 0;)
            bits = (bits << width) + values[at + member];
        put_bits(&writer, bits - bases, group * width);
    }
    for (; at < count; at++)
        put_bits(&writer, values[at] - base, width);
    store_word(writer.next, writer.pending);
}

static void pack(const int64_t *values, uint32_t count, int64_t base, uint32_t width,
                 uint8_t *restrict packed)
{
    if (width == 64) {
        for (size_t at = 0; at < count; at++)
            store_word(packed + at * 8, (uint64_t)values[at] - base);
    } else if (width > WIDEST_PACKING / 2) {
        pack_groups(values, count, base, width, packed, 1);
    } else if (width > WIDEST_PACKING / 4) {
        pack_groups(values, count, base, width, packed, 2);
    } else if (width > 0) {
        pack_groups(values, count, base, width, packed, 4);
    }
}

static uint32_t find_runs(const int64_t *values, uint32_t count, RunFrame *frame,
                          int64_t *restrict run_values)
{
    uint8_t starts[BLOCK_ROWS];
    uint16_t rows[BLOCK_ROWS + KERNEL_SLACK];
    uint32_t runs = 0;

    starts[0] = 1;
    for (size_t at = 1; at < count; at++)
        starts[at] = values[at] != values[at - 1];
    memset(frame->starts, 0, sizeof frame->starts);
    flags_to_bits(starts, count, frame->starts);
    for (int word = 0; word < BLOCK_WORDS; word++) {
        frame->before[word] = runs;
        runs += count_bits(frame->starts[word]);
    }
    ISA_NAME(mask_kernels).list(frame->starts, 0, runs, rows);
    for (size_t run = 0; run < runs; run++)
        run_values[run] = values[rows[run]];
    return runs;
}

static void find_deltas(const int64_t *values, uint32_t count, int64_t *restrict deltas)
{
    for (size_t at = 1; at < count; at++)
        deltas[at] = (int64_t)((uint64_t)values[at] - (uint64_t)values[at - 1]);
    deltas[0] = count > 1 ? deltas[1] : 0;
}

static ALWAYS_INLINE bool numbers_in_form(const int64_t *keys, uint32_t count, NumberForm form,
                                          double divisor, int64_t *restrict numbers)
{
    uint64_t wrong = 0;

    for (size_t at = 0; at < count; at++) {
        double value = float_from_key(keys[at]);

        if (form == FORM_SINGLE) {
            float single = (float)value;
            int32_t bits;

            memcpy(&bits, &single, sizeof bits);
            numbers[at] = flip_single(bits);
            wrong |= __builtin_isnan(value) != 0; /* its bits do not sort as its key does */
        } else {
            double shifted = value * divisor + ROUND_MAGIC;

            numbers[at] = (int64_t)(load_word(&shifted) - ROUND_MAGIC_BITS);
            wrong |= ((uint64_t)numbers[at] + ROUND_LIMIT) / (2 * ROUND_LIMIT);
        }
        wrong |= float_key_of(numbers[at], form, divisor) ^ keys[at];
    }
    return wrong == 0;
}

static bool float_numbers(const int64_t *keys, uint32_t count, NumberForm form, double divisor,
                          int64_t *numbers)
{
    if (form == FORM_ROUND_DOUBLE)
        return numbers_in_form(keys, count, FORM_ROUND_DOUBLE, divisor, numbers);
    if (form == FORM_ROUND_SINGLE)
        return numbers_in_form(keys, count, FORM_ROUND_SINGLE, divisor, numbers);
    return numbers_in_form(keys, count, FORM_SINGLE, divisor, numbers);
}

static void sketch_values(const int64_t *values, uint32_t count, uint64_t factor, Sketch *sketch)
{
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at++)
        sketch_add(sketch, hash_int(values[at] * factor));
}

const EncodeKernels ISA_NAME(encode_kernels) = {
    .survey = survey,
    .pack = pack,
    .find_runs = find_runs,
    .find_deltas = find_deltas,
    .float_numbers = float_numbers,
    .sketch = sketch_values,
};
