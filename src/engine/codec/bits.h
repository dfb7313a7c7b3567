/*
 * bits.h
 *    Bitmaps and packed integers, a word at a time.  Loads may reach 8 bytes past what they return.
 */
#pragma once

#ifdef __BMI2__
#include <immintrin.h>
#endif

#include "engine/codec/segment.h"

#define FOR_EACH_BIT(bit, word)                                                                              \
    for (uint64_t bit##_rest = (word), bit; bit##_rest && ((bit) = __builtin_ctzll(bit##_rest), true);       \
         bit##_rest &= bit##_rest - 1)

static ALWAYS_INLINE void store_word(void *dest, uint64_t word)
{
    memcpy(dest, &word, sizeof word);
}

static ALWAYS_INLINE uint32_t count_bits(uint64_t word)
{
    return __builtin_popcountll(word);
}

static ALWAYS_INLINE uint32_t count_block_bits(const uint64_t *words)
{
    uint32_t count = 0;

    for (int word = 0; word < BLOCK_WORDS; word++)
        count += count_bits(words[word]);
    return count;
}

/* The first `count` bits of a word, from none to all. */
static ALWAYS_INLINE uint64_t low_bits(uint64_t word, uint32_t count)
{
#ifdef __BMI2__
    return _bzhi_u64(word, count);
#else
    return count >= 64 ? word : word & ((1ULL << count) - 1);
#endif
}

static ALWAYS_INLINE bool bit_at(const uint64_t *words, uint64_t bit)
{
    return words[bit / 64] >> (bit % 64) & 1;
}

/* The 64 bits from `bit` on.  Reads the next word too. */
static ALWAYS_INLINE uint64_t bits_from(const uint64_t *words, uint32_t bit)
{
    return words[bit / 64] >> (bit % 64) | words[bit / 64 + 1] << 1 << (63 - bit % 64);
}

/* Moves the low bits of `bits`, in order, to the places that are set in `places`. */
static ALWAYS_INLINE uint64_t deposit_bits(uint64_t bits, uint64_t places)
{
#ifdef __BMI2__
    return _pdep_u64(bits, places);
#else
    uint64_t result = 0;

    for (; places; places &= places - 1, bits >>= 1)
        result |= places & -places & -(bits & 1);
    return result;
#endif
}

static ALWAYS_INLINE uint64_t packed_at(const uint8_t *packed, uint32_t width, size_t index)
{
    size_t bit = index * width;

    return low_bits(load_word(packed + bit / 8) >> (bit % 8), width);
}

/* Turns bytes that are 0 or 1 into bits.  Fills whole words, with zeros past the last. */
static inline void flags_to_bits(const uint8_t *flags, uint32_t count, uint64_t *words)
{
    uint8_t *bytes = (uint8_t *)words;
    size_t at = 0;

    words[(count - 1) / 64] = 0;
    for (; at + 8 <= count; at += 8)
        bytes[at / 8] = load_word(flags + at) * 0x0102040810204080U >> 56;
    for (; at < count; at++)
        bytes[at / 8] |= flags[at] << (at % 8);
}

/* Eight bits as eight bytes that are 0 or 1. */
static ALWAYS_INLINE uint64_t bits_to_flags(uint8_t bits)
{
#ifdef __BMI2__
    return _pdep_u64(bits, 0x0101010101010101U);
#else
    return ((bits * 0x0101010101010101U & 0x8040201008040201U) + 0x7f7f7f7f7f7f7f7fU) >> 7 &
           0x0101010101010101U;
#endif
}

/* How many of these ascending rows are in the same block as the first. */
static inline uint32_t rows_of_first_block(const uint16_t *rows, uint32_t count)
{
    uint16_t last = rows[0] | (BLOCK_ROWS - 1);
    uint32_t found = 0;

    if (rows[count - 1] <= last)
        return count;
#ifdef __AVX2__
    for (; found + 16 <= count; found += 16) {
        __m256i some = _mm256_loadu_si256((const void *)(rows + found));
        __m256i inside = _mm256_cmpeq_epi16(_mm256_min_epu16(some, _mm256_set1_epi16((short)last)), some);
        uint32_t outside = ~_mm256_movemask_epi8(inside);

        if (outside)
            return found + __builtin_ctz(outside) / 2;
    }
#endif
    while (rows[found] <= last)
        found++;
    return found;
}
