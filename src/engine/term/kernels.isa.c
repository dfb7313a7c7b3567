/*
 * kernels.isa.c
 *    Plain loops, which the compiler vectorizes for each instruction set.
 */
#include "engine/term/kernels.h"

BINARY_KERNEL(add, int64_t, ints, ints, (int64_t)((uint64_t)a + (uint64_t)b))
BINARY_KERNEL(subtract, int64_t, ints, ints, (int64_t)((uint64_t)a - (uint64_t)b))
BINARY_KERNEL(multiply, int64_t, ints, ints, (int64_t)((uint64_t)a *(uint64_t)b))
BINARY_KERNEL(less, int64_t, ints, ints, a < b)
BINARY_KERNEL(less_or_equal, int64_t, ints, ints, a <= b)
BINARY_KERNEL(equal, int64_t, ints, ints, a == b)
BINARY_KERNEL(not_equal, int64_t, ints, ints, a != b)
UNARY_KERNEL(shift_right, int64_t, ints, ints, a >> (int)term.integer)
UNARY_KERNEL(low_bits, int64_t, ints, ints, (int64_t)term.integer &a)

#ifdef __AVX2__
#include <immintrin.h>

/* The compiler does not find the one-instruction widening multiply.  Buffers hold whole groups of four. */
static void multiply_narrow(const KernelCall *call)
{
    const __m256i *left = call->args[0].values;
    const __m256i *right = call->args[1].values;
    __m256i *out = (__m256i *)call->out->ints;

    for (uint32_t i = 0, groups = (call->count + 3) / 4; i < groups; i++)
        _mm256_storeu_si256(out + i,
                            _mm256_mul_epi32(_mm256_loadu_si256(left + i), _mm256_loadu_si256(right + i)));
}
#else
BINARY_KERNEL(multiply_narrow, int64_t, ints, ints, (int64_t)(int32_t)a *(int32_t)b)
#endif

static void in_range(const KernelCall *call)
{
    const IntRange range = *(const IntRange *)call->term->data;
    const int64_t *restrict values = call->args[0].ints;
    int64_t *restrict out = call->out->ints;

    for (uint32_t row = 0, count = call->count; row < count; row++)
        out[row] = (values[row] >= range.low) & (values[row] <= range.high);
}

static void mark_truth(const int64_t *restrict values, const uint8_t *restrict nulls, uint8_t truth,
                       uint32_t count, uint8_t *restrict marks)
{
    for (uint32_t row = 0; row < count; row++)
        marks[row] |= ((uint8_t)values[row] ^ truth ^ 1) & (nulls ? nulls[row] ^ 1 : 1);
}

static void blend(const int64_t *restrict values, const uint8_t *restrict excluded, uint32_t count,
                  int64_t *restrict out)
{
    for (uint32_t row = 0; row < count; row++) {
        int64_t keep = -(int64_t)excluded[row];

        out[row] = (out[row] & keep) | (values[row] & ~keep);
    }
}

static void number_values(const int64_t *restrict values, const uint8_t *restrict nulls, int64_t low,
                          uint32_t limit, uint32_t count, int64_t *restrict numbers)
{
    for (uint32_t row = 0; row < count; row++) {
        uint64_t number = ((uint64_t)values[row] - (uint64_t)low) | (nulls ? -(uint64_t)nulls[row] : 0);

        numbers[row] = (int64_t)LESSER(number, limit);
    }
}

static void append_digit(const int64_t *restrict values, const uint8_t *restrict nulls, int64_t low,
                         uint32_t radix, uint32_t count, uint32_t *restrict numbers)
{
    for (uint32_t row = 0; row < count; row++) {
        uint32_t digit = ((uint32_t)values[row] - (uint32_t)low) | (nulls ? -(uint32_t)nulls[row] : 0);

        numbers[row] = numbers[row] * radix + LESSER(digit, radix - 1);
    }
}

static void mark_changes(const int64_t *restrict values, const uint8_t *restrict nulls, uint32_t count,
                         uint8_t *restrict marks)
{
    for (size_t row = 1; row < count; row++) {
        uint8_t differs = values ? values[row] != values[row - 1] : 1;

        marks[row] |= nulls ? (nulls[row] ^ nulls[row - 1]) | (differs & (nulls[row] ^ 1)) : differs;
    }
}

static void fill_nulls(const int64_t *restrict values, const uint8_t *restrict nulls, int64_t filler,
                       uint32_t count, int64_t *restrict out)
{
    for (uint32_t row = 0; row < count; row++)
        out[row] = filler ^ ((values[row] ^ filler) & (int8_t)(nulls[row] - 1));
}

typedef uint64_t Four __attribute__((vector_size(32), aligned(8)));
typedef uint64_t Two __attribute__((vector_size(16), aligned(8)));

#define AT(type, words, at) (*(type *)((words) + (at)))

/* These two turn a square of values about its diagonal, so that a row's words take one addition. */
static uint32_t add_four_columns(uint64_t *const *rows, size_t word, const int64_t *const *columns,
                                 uint32_t count)
{
    const int64_t *a = columns[0], *b = columns[1], *c = columns[2], *d = columns[3];
    uint32_t row = 0;

    for (; row + 4 <= count; row += 4) {
        Four even_ab = __builtin_shufflevector(AT(Four, a, row), AT(Four, b, row), 0, 4, 2, 6);
        Four odd_ab = __builtin_shufflevector(AT(Four, a, row), AT(Four, b, row), 1, 5, 3, 7);
        Four even_cd = __builtin_shufflevector(AT(Four, c, row), AT(Four, d, row), 0, 4, 2, 6);
        Four odd_cd = __builtin_shufflevector(AT(Four, c, row), AT(Four, d, row), 1, 5, 3, 7);
        uint64_t *first = rows[row], *second = rows[row + 1], *third = rows[row + 2], *fourth = rows[row + 3];

        AT(Four, first, word) += __builtin_shufflevector(even_ab, even_cd, 0, 1, 4, 5);
        AT(Four, second, word) += __builtin_shufflevector(odd_ab, odd_cd, 0, 1, 4, 5);
        AT(Four, third, word) += __builtin_shufflevector(even_ab, even_cd, 2, 3, 6, 7);
        AT(Four, fourth, word) += __builtin_shufflevector(odd_ab, odd_cd, 2, 3, 6, 7);
    }
    return row;
}

static uint32_t add_two_columns(uint64_t *const *rows, size_t word, const int64_t *const *columns,
                                uint32_t count)
{
    const int64_t *a = columns[0], *b = columns[1];
    uint32_t row = 0;

    for (; row + 2 <= count; row += 2) {
        Two from_a = AT(Two, a, row), from_b = AT(Two, b, row);
        uint64_t *first = rows[row], *second = rows[row + 1];

        AT(Two, first, word) += __builtin_shufflevector(from_a, from_b, 0, 2);
        AT(Two, second, word) += __builtin_shufflevector(from_a, from_b, 1, 3);
    }
    return row;
}

static void add_to_rows(uint64_t *const *rows, size_t word, const int64_t *const *columns, int column_count,
                        uint32_t count)
{
    for (int width; column_count > 0; column_count -= width, columns += width, word += (size_t)width) {
        width = column_count >= 4 ? 4 : LESSER(column_count, 2);

        uint32_t done = width == 4   ? add_four_columns(rows, word, columns, count)
                        : width == 2 ? add_two_columns(rows, word, columns, count)
                                     : 0;
        for (int i = 0; i < width; i++) {
            const int64_t *values = columns[i];

#pragma GCC unroll 4
            for (uint32_t row = done; row < count; row++)
                rows[row][word + (size_t)i] += (uint64_t)values[row];
        }
    }
}

static int64_t sum(const int64_t *values, const uint8_t *nulls, uint32_t count)
{
    uint64_t total = 0;

    for (uint32_t row = 0; row < count; row++)
        total += (uint64_t)values[row] & (nulls ? (uint64_t)nulls[row] - 1 : UINT64_MAX);
    return (int64_t)total;
}

static void cover(const int64_t *values, const uint8_t *nulls, uint32_t count, IntRange *bounds)
{
    int64_t low = bounds->low, high = bounds->high;

    for (uint32_t row = 0; row < count; row++) {
        int64_t absent = nulls ? -(int64_t)nulls[row] : 0;
        int64_t for_low = (values[row] & ~absent) | (INT64_MAX & absent);
        int64_t for_high = (values[row] & ~absent) | (INT64_MIN & absent);

        low = LESSER(low, for_low);
        high = GREATER(high, for_high);
    }
    *bounds = (IntRange){low, high};
}

const TermKernels ISA_NAME(term_kernels) = {
    .add = add,
    .subtract = subtract,
    .multiply = multiply,
    .multiply_narrow = multiply_narrow,
    .shift_right = shift_right,
    .low_bits = low_bits,
    .compare = {[LESS] = less, [LESS_OR_EQUAL] = less_or_equal, [EQUAL] = equal, [NOT_EQUAL] = not_equal},
    .in_range = in_range,
    .mark_truth = mark_truth,
    .blend = blend,
    .number_values = number_values,
    .append_digit = append_digit,
    .mark_changes = mark_changes,
    .fill_nulls = fill_nulls,
    .add_to_rows = add_to_rows,
    .sum = sum,
    .cover = cover,
};
