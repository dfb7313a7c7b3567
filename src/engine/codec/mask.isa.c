/*
 * mask.isa.c
 *    From a block's mask to a list of its rows and back, with branches that do not depend on single rows.
 */
#include "engine/codec/bits.h"
#include "engine/codec/kernels.h"

/* For each byte, the places of its set bits, a byte each. */
#define PLACE(byte, bit)                                                                                     \
    ((uint64_t)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) % (1 << (bit))))
#define PLACES(b)                                                                                            \
    (PLACE(b, 1) | PLACE(b, 2) | PLACE(b, 3) | PLACE(b, 4) | PLACE(b, 5) | PLACE(b, 6) | PLACE(b, 7))
#define PLACES_4(b) PLACES(b), PLACES((b) + 1), PLACES((b) + 2), PLACES((b) + 3)
#define PLACES_16(b) PLACES_4(b), PLACES_4((b) + 4), PLACES_4((b) + 8), PLACES_4((b) + 12)
#define PLACES_64(b) PLACES_16(b), PLACES_16((b) + 16), PLACES_16((b) + 32), PLACES_16((b) + 48)
static const uint64_t places_in_byte[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192)};

typedef uint8_t EightBytes __attribute__((vector_size(8)));
typedef uint16_t EightRows __attribute__((vector_size(16)));

static ALWAYS_INLINE EightRows places_of(uint8_t byte)
{
#ifdef __AVX2__
    return (EightRows)_mm_cvtepu8_epi16(_mm_loadl_epi64((const void *)&places_in_byte[byte]));
#else
    return __builtin_convertvector((EightBytes)places_in_byte[byte], EightRows);
#endif
}

/* Arbitrary for an empty word. */
static ALWAYS_INLINE uint32_t first_bit(uint64_t word)
{
#ifdef __BMI2__
    return _tzcnt_u64(word);
#else
    return __builtin_ctzll(word | 1ULL << 63);
#endif
}

/* Writes `batch` rows for each word whether it has that many or not, since few words have more. */
static ALWAYS_INLINE void list_sparse(const uint64_t *words, uint32_t first, uint16_t *rows, int batch)
{
    for (int index = 0; index < BLOCK_WORDS; index++, first += 64) {
        uint64_t word = words[index];
        uint16_t *next = rows;

        rows += count_bits(word);
        do {
            for (int at = 0; at < batch; at++, word &= word - 1) {
                next[at] = first + first_bit(word);
                __asm__("" ::: "memory"); /* separate stores beat building a vector */
            }
            next += batch;
        } while (UNLIKELY(word));
    }
}

static void list_dense(const uint64_t *words, uint32_t first, uint16_t *rows)
{
    EightRows base = (EightRows){0} + (uint16_t)first;

#pragma GCC unroll 8
    for (int index = 0; index < BITMAP_BYTES; index++, base += 8) {
        uint8_t byte = ((const uint8_t *)words)[index];
        EightRows found = base + places_of(byte);

        memcpy(rows, &found, sizeof found);
        rows += count_bits(byte);
    }
}

static void list_rows(const uint64_t *words, uint32_t block, uint32_t count, uint16_t *rows)
{
    uint16_t first = block * BLOCK_ROWS;

    if (count == BLOCK_ROWS) {
        for (int at = 0; at < BLOCK_ROWS; at++)
            rows[at] = first++;
    } else if (count <= 6) {
        list_sparse(words, first, rows, 2);
    } else if (count <= 32) {
        list_sparse(words, first, rows, 4);
    } else if (count <= 56) {
        list_sparse(words, first, rows, 6);
    } else {
        list_dense(words, first, rows);
    }
}

static uint32_t count_rows(const uint64_t *words)
{
    return count_block_bits(words);
}

static void keep_rows(uint64_t *restrict words, const uint64_t *bits)
{
    uint32_t used = 0;

    for (int index = 0; index < BLOCK_WORDS; index++) {
        uint64_t word = words[index];

        words[index] = deposit_bits(bits_from(bits, used), word);
        used += count_bits(word);
    }
}

const MaskKernels ISA_NAME(mask_kernels) = {.count = count_rows, .list = list_rows, .keep = keep_rows};
