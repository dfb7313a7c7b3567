/*
 * lanes.h
 *    Integers a vector register at a time.  Words are of 64 bits, and work everywhere.  Lanes are of 32,
 *    and LANES is not defined without AVX2.  Unpacking reads up to 64 bytes from its first integer on.
 */
#pragma once

#include "engine/codec/bits.h"

#if defined(__AVX512F__)
#define WORD_LANES 8
#elif defined(__AVX2__)
#define WORD_LANES 4
#else
#define WORD_LANES 1
#endif

typedef uint64_t Words __attribute__((vector_size(WORD_LANES * 8), aligned(8)));

static ALWAYS_INLINE uint64_t words_top_bits(Words words)
{
#if defined(__AVX512F__)
    return _mm512_movepi64_mask((__m512i)words);
#elif defined(__AVX2__)
    return _mm256_movemask_pd((__m256d)words);
#else
    return words[0] >> 63;
#endif
}

#ifdef __AVX2__

#ifdef __AVX512F__
#define LANES 16
#define LANE_NUMBERS ((Lanes){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#else
#define LANES 8
#define LANE_NUMBERS ((Lanes){0, 1, 2, 3, 4, 5, 6, 7})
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
    Lanes bits = LANE_NUMBERS * width;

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

static ALWAYS_INLINE Lanes lanes_gather(const void *table, Lanes offsets)
{
    return (Lanes)_mm512_i32gather_epi32((__m512i)offsets, table, 1);
}

static ALWAYS_INLINE Lanes lanes_of_rows(const uint16_t *rows)
{
    return (Lanes)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)rows));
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

/* The 32 bits at each byte offset. */
static ALWAYS_INLINE Lanes lanes_gather(const void *table, Lanes offsets)
{
    return (Lanes)_mm256_i32gather_epi32(table, (__m256i)offsets, 1);
}

static ALWAYS_INLINE Lanes lanes_of_rows(const uint16_t *rows)
{
    return (Lanes)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)rows));
}

#endif

static ALWAYS_INLINE void lanes_store(int64_t *values, Lanes offsets, int64_t base)
{
    for (int first = 0; first < LANES; first += 4) {
        __m256i wide = _mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i *)&offsets + first / 4));

        _mm256_storeu_si256((void *)(values + first), _mm256_add_epi64(wide, _mm256_set1_epi64x(base)));
    }
}

/* For a width of up to WIDEST_IN_FOUR_BYTES. */
static ALWAYS_INLINE Lanes lanes_at(const uint8_t *packed, uint32_t width, Lanes indexes)
{
    Lanes bits = indexes * width;

    return lanes_gather(packed, bits / 8) >> bits % 8 & ((1U << width) - 1);
}

/* Integers of up to 8 bits come out as bytes, 32 at a time. */
#define WIDEST_IN_BYTES 8

typedef uint16_t Shorts __attribute__((vector_size(32)));

typedef struct ByteUnpacker {
    Shorts places[2]; /* of the first and the second eight in each half */
    Shorts raisers;   /* multiply to bring each integer to the top of its lane */
    uint32_t width;
} ByteUnpacker;

static ALWAYS_INLINE ByteUnpacker byte_unpacker_for(uint16_t width)
{
    Shorts bits = (Shorts){0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7} * width;
    Shorts places = bits / 8 * 0x0101 + 0x0100;
    __m256i halvings = _mm256_set1_epi64x(0x0102040810204080);
    Shorts raisers = (Shorts)_mm256_shuffle_epi8(halvings, (__m256i)(bits % 8 | 0x8000)) << (9 - width);

    return (ByteUnpacker){{places, places + (uint16_t)(width * 0x0101)}, raisers, width};
}

static ALWAYS_INLINE __m256i bytes_unpack(const ByteUnpacker *unpacker, const uint8_t *packed)
{
    __m256i bytes = _mm256_loadu2_m128i((const void *)(packed + 2 * unpacker->width), (const void *)packed);
    Shorts first = (Shorts)_mm256_shuffle_epi8(bytes, (__m256i)unpacker->places[0]) * unpacker->raisers;
    Shorts second = (Shorts)_mm256_shuffle_epi8(bytes, (__m256i)unpacker->places[1]) * unpacker->raisers;
    __m128i shift = _mm_cvtsi32_si128(16 - (int)unpacker->width);

    return _mm256_packus_epi16(_mm256_srl_epi16((__m256i)first, shift),
                               _mm256_srl_epi16((__m256i)second, shift));
}

#endif
