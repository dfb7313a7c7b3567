/*
 * lanes.h
 *    Packed integers of up to 32 bits, a vector register at a time.  LANES is not defined where there
 *    are no such registers.  Each step reads up to 64 bytes from where its first integer begins.
 */
#pragma once

#include "engine/codec/bits.h"

#ifdef __AVX2__

#ifdef __AVX512F__
#define LANES 16
#else
#define LANES 8
#endif

typedef uint32_t Lanes __attribute__((vector_size(LANES * 4)));

/* Past this width, an integer may straddle five bytes. */
#define WIDEST_IN_FOUR_BYTES 25

typedef struct Unpacker {
    Lanes places;
    Lanes shifts;
    Lanes mask;
    size_t half;   /* where the second four integers begin */
    size_t stride; /* bytes from one step to the next */
} Unpacker;

#ifdef __AVX512F__

typedef uint16_t LaneBits;

static ALWAYS_INLINE Unpacker unpacker_for(uint32_t width)
{
    Lanes bits = (Lanes){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * width;

    return (Unpacker){bits / 32, bits % 32, (Lanes){0} + (uint32_t)low_bits(UINT32_MAX, width), 0,
                      (size_t)width * 2};
}

static ALWAYS_INLINE Lanes lanes_unpack(const Unpacker *unpacker, const uint8_t *packed, bool five_bytes)
{
    __m512i words = _mm512_loadu_si512(packed);
    Lanes low = (Lanes)_mm512_permutexvar_epi32((__m512i)unpacker->places, words);
    __m512i high = _mm512_permutexvar_epi32((__m512i)(unpacker->places + 1), words);

    return (low >> unpacker->shifts | (Lanes)_mm512_sllv_epi32(high, (__m512i)(32 - unpacker->shifts))) &
           unpacker->mask;
}

static ALWAYS_INLINE Lanes lanes_min(Lanes a, Lanes b)
{
    return (Lanes)_mm512_min_epu32((__m512i)a, (__m512i)b);
}

static ALWAYS_INLINE LaneBits lanes_top_bits(Lanes lanes)
{
    return _mm512_movepi32_mask((__m512i)lanes);
}

static ALWAYS_INLINE Lanes lanes_pick(Lanes table, Lanes indexes)
{
    return (Lanes)_mm512_permutexvar_epi32((__m512i)indexes, (__m512i)table);
}

static ALWAYS_INLINE Lanes lanes_gather(const void *table, Lanes indexes)
{
    return (Lanes)_mm512_i32gather_epi32((__m512i)indexes, table, 4);
}

#else

typedef uint8_t LaneBits;

static ALWAYS_INLINE Unpacker unpacker_for(uint32_t width)
{
    Lanes bits = (Lanes){0, 1, 2, 3, 0, 1, 2, 3} * width + (Lanes){0, 0, 0, 0, 4, 4, 4, 4} * (width % 2);

    return (Unpacker){bits / 8 * 0x01010101 + 0x03020100, bits % 8,
                      (Lanes){0} + (uint32_t)low_bits(UINT32_MAX, width), width / 2, width};
}

static ALWAYS_INLINE Lanes lanes_unpack(const Unpacker *unpacker, const uint8_t *packed, bool five_bytes)
{
    __m256i bytes = _mm256_loadu2_m128i((const void *)(packed + unpacker->half), (const void *)packed);
    Lanes lanes = (Lanes)_mm256_shuffle_epi8(bytes, (__m256i)unpacker->places) >> unpacker->shifts;

    if (five_bytes)
        lanes |= (Lanes)_mm256_shuffle_epi8(bytes, (__m256i)(unpacker->places + 0x01010101))
                 << (8 - unpacker->shifts);
    return lanes & unpacker->mask;
}

static ALWAYS_INLINE Lanes lanes_min(Lanes a, Lanes b)
{
    return (Lanes)_mm256_min_epu32((__m256i)a, (__m256i)b);
}

static ALWAYS_INLINE LaneBits lanes_top_bits(Lanes lanes)
{
    return _mm256_movemask_ps((__m256)lanes);
}

static ALWAYS_INLINE Lanes lanes_pick(Lanes table, Lanes indexes)
{
    return (Lanes)_mm256_permutevar8x32_epi32((__m256i)table, (__m256i)indexes);
}

static ALWAYS_INLINE Lanes lanes_gather(const void *table, Lanes indexes)
{
    return (Lanes)_mm256_i32gather_epi32(table, (__m256i)indexes, 4);
}

#endif
#endif
