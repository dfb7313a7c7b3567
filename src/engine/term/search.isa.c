/*
 * search.isa.c
 *    Looks at 64 bytes at a time, as one bit for each.
 */
#include "engine/codec/bits.h"
#include "engine/term/search.h"

#define STRIDE 64

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* Which bytes have this value in the bits of the mask. */
static ALWAYS_INLINE uint64_t bytes_matching(const uint8_t *at, uint8_t mask, uint8_t value)
{
#if defined(__AVX512BW__)
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(at) & _mm512_set1_epi8((char)mask),
                                  _mm512_set1_epi8((char)value));
#else
    uint64_t bits = 0;

#if defined(__AVX2__)
    for (int i = 0; i < STRIDE; i += 32)
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(
                    _mm256_loadu_si256((const __m256i *)(at + i)) & _mm256_set1_epi8((char)mask),
                    _mm256_set1_epi8((char)value)))
                << i;
#else
    const uint64_t ones = 0x0101010101010101U, low_bits = 0x7f * ones;

    for (int i = 0; i < STRIDE; i += 8) {
        uint64_t difference = (load_word(at + i) & mask * ones) ^ value * ones;
        uint64_t zeros = ~(((difference & low_bits) + low_bits) | difference | low_bits);

        bits |= ((zeros >> 7) * 0x0102040810204080U >> 56) << i;
    }
#endif
    return bits;
#endif
}

static ALWAYS_INLINE uint64_t first_bits(size_t count)
{
    return count >= STRIDE ? UINT64_MAX : (1ULL << count) - 1;
}

/* For a needle of four bytes or more.  A short one needs no call. */
static ALWAYS_INLINE bool spells(const uint8_t *at, Bytes needle)
{
    size_t tail = needle.length - 4;

    return tail > 4 ? bytes_equal((Bytes){at, needle.length}, needle)
                    : memcmp(at, needle.data, 4) == 0 && memcmp(at + tail, needle.data + tail, 4) == 0;
}

/* Tries the places where the first, middle and last bytes fit.  If too many fail, memmem() keeps it linear.
 */
static const uint8_t *find(const uint8_t *at, const uint8_t *end, Bytes needle)
{
    size_t last = needle.length - 1, middle = last / 2, allowance = (size_t)(end - at);

    if (needle.length == 0)
        return at;
    for (; end - at > (ptrdiff_t)last; at += STRIDE) {
        uint64_t places = bytes_matching(at, 0xff, needle.data[0]) &
                          bytes_matching(at + middle, 0xff, needle.data[middle]) &
                          bytes_matching(at + last, 0xff, needle.data[last]);

        FOR_EACH_BIT (place, places & first_bits((size_t)(end - at) - last)) {
            if (last < 3 || spells(at + place, needle))
                return at + place;
            if (__builtin_sub_overflow(allowance, last, &allowance))
                return memmem(at, (size_t)(end - at), needle.data, needle.length);
        }
    }
    return NULL;
}

static ALWAYS_INLINE size_t count_matching(Bytes text, uint8_t mask, uint8_t value)
{
    size_t count = 0;

    for (size_t at = 0; at < text.length; at += STRIDE)
        count += (size_t)__builtin_popcountll(bytes_matching(text.data + at, mask, value) &
                                              first_bits(text.length - at));
    return count;
}

static size_t count_characters(Bytes text)
{
    return text.length - count_matching(text, 0xc0, 0x80);
}

static size_t count_bytes(Bytes text, uint8_t byte)
{
    return count_matching(text, 0xff, byte);
}

static Bytes piece_after(Bytes text, uint8_t byte, size_t skipped)
{
    size_t start = 0;

    for (size_t at = 0; at < text.length; at += STRIDE) {
        FOR_EACH_BIT (place, bytes_matching(text.data + at, 0xff, byte) & first_bits(text.length - at)) {
            if (skipped-- == 0)
                return (Bytes){text.data + start, at + place - start};
            start = at + place + 1;
        }
    }
    return skipped == 0 ? (Bytes){text.data + start, text.length - start} : EMPTY_BYTES;
}

static bool is_ascii(Bytes text)
{
    for (size_t at = 0; at < text.length; at += STRIDE)
        if (bytes_matching(text.data + at, 0x80, 0x80) & first_bits(text.length - at))
            return false;
    return true;
}

const SearchKernels ISA_NAME(search_kernels) = {find, count_characters, is_ascii, count_bytes, piece_after};
