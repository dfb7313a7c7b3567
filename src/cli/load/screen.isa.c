/*
 * screen.isa.c
 *    Proves that a chunk can go to COPY untouched, and counts its lines and separators.
 *
 * Each 64 bytes become one bit mask for each byte of interest, and every rule is arithmetic on the masks.
 * A chunk that is not proved clean is not wrong: it is read record by record.
 */
#include <endian.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "cli/load/screen.h"

#define PASTE(name, isa) name##isa
#define SCREEN_NAME(isa) PASTE(screen_, isa)

static inline uint64_t mask_of(const char *block, char byte)
{
#if defined(__AVX512BW__)
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(byte));
#elif defined(__AVX2__)
    __m256i low = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)block), _mm256_set1_epi8(byte));
    __m256i high = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)block + 1), _mm256_set1_epi8(byte));

    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
#else
    const uint64_t ones = 0x0101010101010101;
    const uint64_t low_bits = 0x7F * ones;
    uint64_t mask = 0;

    for (int at = 0; at < 64; at += 8) {
        uint64_t word;

        memcpy(&word, block + at, sizeof word);
        word = le64toh(word) ^ ones * (unsigned char)byte;
        word = ~(((word & low_bits) + low_bits) | word | low_bits); /* the top bit of each zero byte */
        mask |= (word * 0x0002040810204081 >> 56) << at;
    }
    return mask;
#endif
}

/* Bit i is the parity of bits 0 to i. */
static inline uint64_t running_parity(uint64_t bits)
{
    for (int shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

/* The positions that follow a set bit, given the previous block's mask. */
static inline uint64_t after(uint64_t mask, uint64_t previous)
{
    return mask << 1 | previous >> 63;
}

static inline uint64_t further(uint64_t mask, uint64_t previous, int distance)
{
    return mask << distance | previous >> (64 - distance);
}

typedef struct Masks {
    uint64_t feeds; /* these three are outside quotes */
    uint64_t returns;
    uint64_t delimiters;
    uint64_t quoted_breaks;
    uint64_t inside; /* from an opening quote up to its closing one */
    uint64_t closers;
    uint64_t bounds;       /* what a value can follow */
    uint64_t early_dashes; /* a dash, dot or slash as the second or third byte of a value */
} Masks;

/* Fills in the quote masks, and returns the bytes that break the rules for quotes. */
static inline uint64_t screen_quotes(uint64_t quotes, Masks *now, const Masks *before)
{
    now->inside = running_parity(quotes) ^ -(before->inside >> 63);
    now->closers = quotes & ~now->inside;
    now->quoted_breaks = (now->feeds | now->returns) & now->inside;
    now->delimiters &= ~now->inside;
    now->feeds &= ~now->inside;
    now->returns &= ~now->inside;

    uint64_t openers = quotes & now->inside;
    uint64_t line_ends = now->feeds | now->returns;
    uint64_t may_open = after(now->delimiters | now->feeds | now->closers,
                              before->delimiters | before->feeds | before->closers);

    return (openers & ~may_open) |
           (after(now->closers, before->closers) & ~(now->delimiters | line_ends | openers));
}

/* Finds values that start as 3/4/ or 03.04. do. */
static inline uint64_t screen_short_dates(const char *block, uint64_t quotes, Masks *now, const Masks *before)
{
    uint64_t dashes = mask_of(block, '-') | mask_of(block, '.') | mask_of(block, '/');

    now->bounds = now->delimiters | now->feeds | quotes;
    now->early_dashes =
        dashes & (further(now->bounds, before->bounds, 2) | further(now->bounds, before->bounds, 3));
    return dashes & ~after(now->bounds, before->bounds) &
           (further(now->early_dashes, before->early_dashes, 2) |
            further(now->early_dashes, before->early_dashes, 3));
}

static inline uint32_t *add_marks(uint32_t *marks, uint32_t at, const Masks *now)
{
    for (uint64_t bits = now->delimiters | now->feeds | now->quoted_breaks; bits; bits &= bits - 1) {
        int bit = __builtin_ctzll(bits);

        *marks++ = (at + bit) | (uint32_t)(now->quoted_breaks >> bit) << 31;
    }
    return marks;
}

Screening SCREEN_NAME(ISA)(Syntax syntax, bool crlf, const char *text, size_t length, uint32_t *marks)
{
    const char delimiter = syntax.delimiter;
    const uint64_t if_crlf = crlf ? UINT64_MAX : 0;
    const uint64_t if_no_quotes = syntax.quote ? 0 : UINT64_MAX;
    const char quote = syntax.quote ? syntax.quote : '"';
    uint32_t *next_mark = marks;
    size_t delimiters = 0;
    uint64_t quoted_breaks = 0, short_dates = 0;
    Screening result = {0};
    Masks before = {.feeds = UINT64_MAX, .bounds = 1ULL << 63};
    uint64_t faults = 0;
    bool row_may_be_empty = false;
    char padded[64] = {0};

    for (size_t at = 0; at < length; at += 64) {
        const char *block = length - at >= 64 ? text + at : memcpy(padded, text + at, length - at);
        Masks now = {.feeds = mask_of(block, '\n'),
                     .returns = mask_of(block, '\r'),
                     .delimiters = mask_of(block, delimiter)};
        uint64_t quotes = mask_of(block, quote);

        if (quotes | (before.inside | before.closers) >> 63)
            faults |= screen_quotes(quotes, &now, &before) | (quotes & if_no_quotes);
        uint64_t starts = after(now.feeds, before.feeds);

        faults |= after(now.returns, before.returns) ^ (now.feeds & if_crlf);
        faults |= starts & mask_of(block, '\\');
        if (syntax.escape)
            faults |= mask_of(block, syntax.escape);

        /* Adding a row's first bit carries through its leading separators: to the line end, if it is empty.
         */
        uint64_t line_ends = now.feeds | now.returns;
        uint64_t leading = (starts | row_may_be_empty) & now.delimiters;
        uint64_t landing;

        faults |= row_may_be_empty & line_ends;
        row_may_be_empty = __builtin_add_overflow(now.delimiters, leading, &landing);
        faults |= landing & line_ends;

        result.rows += __builtin_popcountll(now.feeds);
        result.blank_rows += __builtin_popcountll(starts & line_ends);
        if (now.feeds) {
            int last = 63 - __builtin_clzll(now.feeds);

            result.size = at + last + 1;
            result.delimiters = delimiters + __builtin_popcountll(now.delimiters << (63 - last));
        }
        delimiters += __builtin_popcountll(now.delimiters);
        quoted_breaks |= now.quoted_breaks;
        short_dates |= screen_short_dates(block, quotes, &now, &before);
        if (marks)
            next_mark = add_marks(next_mark, (uint32_t)at, &now);
        before = now;
    }
    while (next_mark > marks && (next_mark[-1] & ~MARK_QUOTED) >= result.size)
        next_mark--;
    result.mark_count = next_mark - marks;
    result.has_quoted_breaks = quoted_breaks != 0;
    result.may_have_short_dates = short_dates != 0;
    result.clean = faults == 0;
    return result;
}
