/*
 * format.h
 *    The bytes of a segment, shared by its writer and its reader.  docs/encodings.md describes them.
 *
 * A segment is a head, a table (a dictionary or symbols), the blocks and a Bloom filter, each a multiple of
 * 8 bytes.  Blocks hold stored integers, and every map from those to values is monotone.
 */
#pragma once

#include "engine/codec/segment.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bit packing assumes little-endian loads");

#define SEGMENT_VERSION 1
#define BITMAP_BYTES (BLOCK_ROWS / 8)

/* One unaligned load reaches this many bits at any bit offset.  Wider values are stored in all 64. */
#define WIDEST_PACKING 56

/* The bits of SegmentSummary.encodings. */
enum {
    USES_DICTIONARY = 1 << 0,
    USES_SCALING = 1 << 1,
    USES_PACKING = 1 << 2, /* of the lengths alone, in a block of bytes */
    USES_RUNS = 1 << 3,
    USES_DELTA = 1 << 4,
    USES_SYMBOLS = 1 << 5,
    USES_LZ4 = 1 << 6,
    USES_BLOOM = 1 << 7,
};

typedef enum BlockEncoding {
    BLOCK_PACKED,
    BLOCK_RUNS,
    BLOCK_DELTA,
    BLOCK_PLAIN,
    BLOCK_SYMBOLS,
    BLOCK_LZ4,
    BLOCK_LZ4_VALUES,
} BlockEncoding;

/* What a number stands for.  The number is a dictionary's entry, or else base + stored * step. */
typedef enum NumberForm {
    FORM_ITSELF,
    FORM_MIXED_SCALES, /* a packed decimal */
    FORM_ROUND_DOUBLE, /* number / 10^exponent */
    FORM_ROUND_SINGLE, /* the same, rounded to a float */
    FORM_SINGLE,       /* a float's bits, made to sort as integers */
} NumberForm;

typedef struct BlockEntry {
    int64_t low; /* stored integers, or bound_key() of bytes */
    int64_t high;
    uint32_t offset; /* of the packed integers; the encoding's frame, and the null bitmap, lie before */
    uint16_t nulls;
    uint8_t encoding;
    uint8_t width;
} BlockEntry;

typedef struct SegmentHead {
    uint8_t version;
    uint8_t form;
    uint8_t exponent;
    uint8_t bloom_shift;
    uint32_t table_count;
    uint32_t table_end;
    uint32_t blocks_end;
    int64_t base;
    uint64_t step;
    int64_t low; /* stored */
    int64_t high;
    uint64_t null_blocks;
    uint64_t run_blocks;
    uint64_t delta_blocks;
    BlockEntry blocks[];
} SegmentHead;

typedef struct RunFrame {
    uint64_t starts[BLOCK_WORDS];
    uint16_t before[BLOCK_WORDS]; /* runs that start in earlier words */
} RunFrame;

/* Row i is origin plus, for each row up to and including i, stride and the row's packed integer. */
typedef struct DeltaFrame {
    uint64_t origin;
    uint64_t stride;
} DeltaFrame;

/* Packed lengths follow, then the bytes.  */
typedef struct BytesFrame {
    uint32_t shortest;
    uint32_t bytes;
} BytesFrame;

/* The same for a dictionary of byte strings. */
typedef struct DictionaryFrame {
    uint32_t shortest;
    uint32_t width;
} DictionaryFrame;

static inline size_t round_to_word(size_t bytes)
{
    return (bytes + 7) & ~(size_t)7;
}

static inline int packing_width(uint64_t span)
{
    return bit_width(span) > WIDEST_PACKING ? 64 : bit_width(span);
}

static inline uint32_t packed_bytes(uint32_t count, int width)
{
    return (count * width + 63) / 64 * 8;
}

static inline uint32_t head_bytes(uint32_t rows)
{
    return sizeof(SegmentHead) + block_count(rows) * sizeof(BlockEntry);
}

static inline uint32_t rows_in_block(uint32_t rows, uint32_t block)
{
    return LESSER(rows - block * BLOCK_ROWS, BLOCK_ROWS);
}

static inline uint32_t frame_bytes(BlockEncoding encoding)
{
    return encoding == BLOCK_PACKED  ? 0
           : encoding == BLOCK_RUNS  ? sizeof(RunFrame)
           : encoding == BLOCK_DELTA ? sizeof(DeltaFrame)
                                     : sizeof(BytesFrame);
}

static inline bool has_null_bitmap(const BlockEntry *entry, uint32_t rows)
{
    return entry->nulls > 0 && entry->nulls < rows;
}

/* The bytes of a block that lie before its offset. */
static inline uint32_t lead_bytes(const BlockEntry *entry, uint32_t rows)
{
    return frame_bytes(entry->encoding) + (has_null_bitmap(entry, rows) ? BITMAP_BYTES : 0);
}

static inline const uint64_t *null_bitmap(const uint8_t *segment, const BlockEntry *entry)
{
    return (const uint64_t *)(segment + entry->offset - frame_bytes(entry->encoding) - BITMAP_BYTES);
}

#define KEY_BYTES 7

/* Seven bytes from `skip` on, then how many there were, or 8 for more.  Keys sort as their values do. */
static inline uint64_t bound_key(Bytes value, size_t skip)
{
    size_t length = LESSER(value.length - skip, KEY_BYTES + 1);
    uint64_t word = 0;

    if (length > KEY_BYTES)
        memcpy(&word, value.data + skip, sizeof word);
    else
        memcpy(&word, value.data + skip, length);
    return (__builtin_bswap64(word) & ~(uint64_t)0xff) | length;
}

/* How many first bytes all of a segment's values share, as far as its summary shows. */
static inline size_t shared_prefix(const SegmentSummary *summary)
{
    size_t most = LESSER(summary->low_bytes.length, summary->high_bytes.length);
    size_t length = 0;

    while (length < most && summary->low_bytes.data[length] == summary->high_bytes.data[length])
        length++;
    return length;
}

/* Its own inverse. */
static inline int32_t flip_single(int32_t bits)
{
    return bits ^ (int32_t)((uint32_t)(bits >> 31) >> 1);
}

/* Integers below this convert to and from doubles by one addition, which every vector unit has. */
#define ROUND_LIMIT (1ULL << 51)
#define ROUND_MAGIC 0x1.8p52
#define ROUND_MAGIC_BITS 0x4338000000000000U

/* The float key that a number stands for, in one of the three forms for floats. */
static ALWAYS_INLINE int64_t float_key_of(int64_t number, NumberForm form, double divisor)
{
    if (form == FORM_SINGLE) {
        int32_t bits = flip_single((int32_t)number);
        float single;

        memcpy(&single, &bits, sizeof single);
        return float_to_key(single);
    }

    uint64_t bits = (uint64_t)number + ROUND_MAGIC_BITS;
    double value;

    memcpy(&value, &bits, sizeof value);
    value = (value - ROUND_MAGIC) / divisor;
    return float_to_key(form == FORM_ROUND_SINGLE ? (float)value : value);
}
