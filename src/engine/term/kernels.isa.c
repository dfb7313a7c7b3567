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
    .sum = sum,
    .cover = cover,
};
