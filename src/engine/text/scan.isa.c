/*
 * scan.isa.c
 *    Turns each block of text into one bit mask for each kind of byte, and reads the syntax off the masks.
 */
#include "engine/text/scan.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512BW__)

static ALWAYS_INLINE uint64_t equal_bytes(const uint8_t *block, uint8_t byte)
{
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8((char)byte));
}

static ALWAYS_INLINE uint64_t high_bytes(const uint8_t *block)
{
    return _mm512_movepi8_mask(_mm512_loadu_si512(block));
}

#elif defined(__AVX2__)

static ALWAYS_INLINE __m256i load_half(const uint8_t *block, int half)
{
    return _mm256_loadu_si256((const __m256i *)block + half);
}

static ALWAYS_INLINE uint64_t top_bits(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

static ALWAYS_INLINE uint64_t equal_bytes(const uint8_t *block, uint8_t byte)
{
    __m256i wanted = _mm256_set1_epi8((char)byte);

    return top_bits(_mm256_cmpeq_epi8(load_half(block, 0), wanted),
                    _mm256_cmpeq_epi8(load_half(block, 1), wanted));
}

static ALWAYS_INLINE uint64_t high_bytes(const uint8_t *block)
{
    return top_bits(load_half(block, 0), load_half(block, 1));
}

#else

/* The product gathers the top bit of each byte in the highest byte. */
static ALWAYS_INLINE uint64_t top_bits(uint64_t word)
{
    return (word & EACH_BYTE(0x80)) * 0x0002040810204081U >> 56;
}

static ALWAYS_INLINE uint64_t equal_bytes(const uint8_t *block, uint8_t byte)
{
    uint64_t unequal = 0;

    for (int at = 0; at < SCAN_BLOCK; at += 8) {
        uint64_t difference = text_word(block + at) ^ EACH_BYTE(byte);

        unequal |= top_bits(((difference & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f)) | difference) << at;
    }
    return ~unequal;
}

static ALWAYS_INLINE uint64_t high_bytes(const uint8_t *block)
{
    uint64_t mask = 0;

    for (int at = 0; at < SCAN_BLOCK; at += 8)
        mask |= top_bits(text_word(block + at)) << at;
    return mask;
}

#endif

#define EVEN_BITS 0x5555555555555555U
#define TOP_BIT ((uint64_t)1 << 63)

static ALWAYS_INLINE uint32_t count_bits(uint64_t mask)
{
    return (uint32_t)__builtin_popcountll(mask);
}

/* Gives some offset for an empty mask too. */
static ALWAYS_INLINE uint32_t first_bit(uint64_t mask)
{
#ifdef __BMI__
    return (uint32_t)_tzcnt_u64(mask);
#else
    return (uint32_t)__builtin_ctzll(mask | TOP_BIT);
#endif
}

/* The bits below the lowest that is set; all of them if none is. */
static ALWAYS_INLINE uint64_t bits_before(uint64_t mask)
{
    return (mask - 1) & ~mask;
}

static ALWAYS_INLINE uint64_t first_bits(size_t count)
{
    return count >= SCAN_BLOCK ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* In a run of backslashes every other one escapes.  Adding a run's first bit clears the whole run. */
static ALWAYS_INLINE uint64_t after_backslashes(uint64_t backslashes, Shield *shield)
{
    uint64_t runs = backslashes & ~shield->escaped;
    uint64_t odd_runs = runs & (runs + (runs & ~(runs << 1) & EVEN_BITS));
    uint64_t escapes = runs & (EVEN_BITS ^ odd_runs);
    uint64_t shielded = escapes << 1 | shield->escaped;

    shield->escaped = escapes >> 63;
    return shielded;
}

static ALWAYS_INLINE uint64_t inside_quotes(uint64_t quotes, Shield *shield)
{
    for (int shift = 1; shift < SCAN_BLOCK; shift *= 2)
        quotes ^= quotes << shift;
    quotes ^= shield->quoted;
    shield->quoted = -(quotes >> 63);
    return quotes;
}

/* An escape counts only inside quotes, and changes which quotes count, so they are taken in turn. */
static ALWAYS_INLINE uint64_t unescaped_quotes(uint64_t quotes, uint64_t escapes, Shield *shield)
{
    uint64_t left = (quotes | escapes) & ~shield->escaped;
    uint64_t kept = 0;
    bool quoted = shield->quoted;

    shield->escaped = 0;
    while (left) {
        uint64_t bit = left & -left;

        left ^= bit;
        if (bit & quotes) {
            kept |= bit;
            quoted = !quoted;
        } else if (quoted) {
            left &= ~(bit << 1);
            shield->escaped = bit >> 63;
        }
    }
    return kept;
}

static ALWAYS_INLINE uint64_t shielded_bytes(const TextFormat *format, const uint8_t *block, Shield *shield,
                                             uint64_t *specials)
{
    uint64_t quotes = equal_bytes(block, format->quote);

    *specials = quotes;
    if (!format->csv)
        return after_backslashes(quotes, shield);
    if (format->escape != format->quote) {
        uint64_t escapes = equal_bytes(block, format->escape);

        *specials |= escapes;
        if (escapes | shield->escaped)
            quotes = unescaped_quotes(quotes, escapes, shield);
    }
    return inside_quotes(quotes, shield);
}

static bool cut_run(const TextFormat *given_format, Bytes text, bool is_complete, Cut *given_cut)
{
    const TextFormat format = *given_format;
    const int ending = 1 + format.crlf;
    const size_t stop = is_complete ? text.length : text.length / SCAN_BLOCK * SCAN_BLOCK;
    Cut cut = *given_cut;

    if (cut.length == 0)
        cut.last_ends = TOP_BIT;
    for (; cut.length < stop; cut.length += SCAN_BLOCK) {
        const uint8_t *block = text.data + cut.length;
        uint64_t present = first_bits(stop - cut.length), specials;
        uint64_t feeds = equal_bytes(block, '\n') & present;
        uint64_t ends = feeds & ~shielded_bytes(&format, block, &cut.shield, &specials);
        uint64_t lines = !format.csv ? ends : format.crlf ? equal_bytes(block, '\r') & present : feeds;
        uint64_t rows = ends;

        if (format.skip_blank_lines)
            rows &= ~(ends << ending | cut.last_ends >> (SCAN_BLOCK - ending));
        cut.last_ends = ends;
        if (UNLIKELY(cut.rows + count_bits(rows) >= cut.max_rows ||
                     cut.length + SCAN_BLOCK >= cut.min_length))
            for (; ends; ends &= ends - 1) {
                uint64_t taken = ends ^ (ends - 1);
                size_t length = cut.length + count_bits(taken);

                if (cut.rows + count_bits(rows & taken) == cut.max_rows || length >= cut.min_length) {
                    given_cut->length = length;
                    given_cut->rows = cut.rows + count_bits(rows & taken);
                    given_cut->lines = cut.lines + count_bits(lines & taken);
                    return true;
                }
            }
        cut.rows += count_bits(rows);
        cut.lines += count_bits(lines);
    }
    *given_cut = cut;
    return false;
}

/* Writing a fixed number of offsets, some of them unused, costs less than a mispredicted loop. */
static ALWAYS_INLINE void write_offsets(uint64_t mask, uint32_t base, volatile uint32_t *offsets)
{
    do {
#pragma GCC unroll 14
        for (int i = 0; i < 14; i++, mask &= mask - 1)
            *offsets++ = base + first_bit(mask); /* volatile, or the stores are packed into slower vectors */
    } while (mask);
}

static void index_fields(const TextFormat *given_format, Bytes text, FieldIndex *given_index)
{
    const TextFormat format = *given_format;
    FieldIndex index = *given_index;
    Shield shield = {0};
    uint64_t all_specials = 0, all_high = 0, last_returns = 0, flaws = 0;
    uint32_t count = 1, records = 0;

    index.separators[0] = UINT32_MAX;
    for (size_t at = 0; at < text.length && !flaws; at += SCAN_BLOCK) {
        if (at >= index.window && (records > 0 || count > index.window))
            break;

        const uint8_t *block = text.data + at;
        uint64_t specials, bare = ~shielded_bytes(&format, block, &shield, &specials);
        uint64_t returns = equal_bytes(block, '\r') & bare;
        uint64_t ends = equal_bytes(block, '\n') & bare;
        uint64_t separators = (equal_bytes(block, format.delimiter) & bare) | returns | ends;

        flaws = equal_bytes(block, 0) | (format.crlf ? ends ^ (returns << 1 | last_returns >> 63) : returns);
        flaws |= ~first_bits(text.length - at);
        last_returns = returns;
        all_high |= high_bytes(block);
        all_specials |= specials;
        index.specials[at / SCAN_BLOCK] = specials;

        ends &= bits_before(flaws);
        do {
            index.record_ends[records] = count + count_bits(separators & bits_before(ends));
            records += ends != 0;
            ends &= ends - 1;
        } while (ends);
        write_offsets(separators, (uint32_t)at, index.separators + count);
        count += count_bits(separators);
    }
    given_index->records = records;
    given_index->has_specials = all_specials != 0;
    given_index->is_ascii = all_high == 0;
}

const ScanKernels ISA_NAME(scan_kernels) = {.cut = cut_run, .index = index_fields};
