/*
 * wide_digits.h
 *    NUMERIC whose digits need up to 128 bits, at one scale for the segment.  Each value is a byte string of
 * the segment's one length: big-endian, with the sign bit inverted, so that byte order is numeric order.
 */
#pragma once

#include "engine/codec/format.h"
#include "engine/codec/segment_reader.h"

typedef struct WideColumn {
    Wide low, high;
    uint8_t scale;
} WideColumn;

/* False unless these segments of a DECIMAL column, `stride` Segments apart, are all digits at one scale. */
bool wide_digits_cover(const Segment *segments, size_t count, size_t stride, WideColumn *column);

/* As segment_gather(), but as VALUE_WIDE.  The reader's view is BYTES, and the segment one of such a column.
 */
Vector segment_gather_wide(SegmentReader *reader, const uint16_t *rows, uint32_t count);

static inline bool holds_wide_digits(const SegmentSummary *summary)
{
    return summary->kind == STORED_BYTES && summary->encodings & USES_SCALING;
}

/* It reads 16 bytes, and gives anything for a null's empty string. */
static ALWAYS_INLINE Wide wide_digits_read(Bytes stored)
{
    unsigned __int128 bits = (unsigned __int128)(__builtin_bswap64(load_word(stored.data)) ^ 1ULL << 63)
                                 << 64 |
                             __builtin_bswap64(load_word(stored.data + 8));

    return (Wide)bits >> (-8 * stored.length & 127);
}

/* It writes 16 bytes. */
static ALWAYS_INLINE Bytes wide_digits_write(Wide digits, size_t length, uint8_t *room)
{
    unsigned __int128 bits = (unsigned __int128)digits << (128 - 8 * length);
    uint64_t words[] = {__builtin_bswap64((uint64_t)(bits >> 64) ^ 1ULL << 63),
                        __builtin_bswap64((uint64_t)bits)};

    return (Bytes){memcpy(room, words, sizeof words), length};
}
