/*
 * segment_writer.c
 *    Counts a column's nulls, brings its decimals to one scale, and hands it to the writer for its kind.
 */
#include "engine/codec/decimal.h"
#include "engine/codec/draft.h"
#include "engine/codec/wide_digits.h"

static void count_nulls(Draft *draft, const uint8_t *nulls)
{
    for (uint32_t block = 0; block < draft->blocks; block++) {
        const uint8_t *flags = nulls + (size_t)block * BLOCK_ROWS;
        uint16_t count = 0;

        for (size_t row = 0, rows = rows_in_block(draft->rows, block); row < rows; row++)
            count += flags[row];
        draft->head->blocks[block].nulls = count;
        draft->head->null_blocks |= (uint64_t)(count > 0) << block;
        draft->summary->nulls += count;
    }
    draft->nulls = draft->summary->nulls > 0 ? nulls : NULL;
}

/* NULL if a value does not fit. */
static const int64_t *pack_decimals(const Draft *draft, const ColumnValues *values, int scale)
{
    int64_t *packed = ARENA_ARRAY(draft->scratch, int64_t, draft->rows);

    for (uint32_t row = 0; row < draft->rows; row++) {
        int64_t digits;

        packed[row] = 0;
        if (draft_is_null(draft, row))
            continue;
        if (__builtin_mul_overflow(values->ints[row], (int64_t)decimal_power(scale - values->scales[row]),
                                   &digits) ||
            __builtin_mul_overflow(digits, 1 << DECIMAL_PACK_BITS, &packed[row]))
            return NULL;
        packed[row] += values->scales[row];
    }
    return packed;
}

Bytes *decimals_as_bytes(const ColumnValues *values, Arena *arena)
{
    Bytes *bytes = ARENA_ARRAY(arena, Bytes, values->rows);
    uint8_t *next = arena_alloc(arena, (size_t)values->rows * DECIMAL_NUMERIC_BYTES);

    for (uint32_t row = 0; row < values->rows; row++) {
        if (values->nulls && values->nulls[row]) {
            bytes[row] = EMPTY_BYTES;
        } else if (values->scales[row] == SCALE_UNFIT) {
            bytes[row] = values->bytes[row];
        } else {
            bytes[row] = (Bytes){next, decimal_to_numeric(values->ints[row], values->scales[row], next)};
            next += bytes[row].length;
        }
    }
    return bytes;
}

/* False, with nothing written, unless all the values are finite, of one scale and at most 38 digits long. */
static bool write_wide_digits(Draft *draft, const ColumnValues *values)
{
    Wide *digits = ARENA_ARRAY(draft->scratch, Wide, draft->rows), bits = 0;
    int common = -1;

    for (uint32_t row = 0; row < draft->rows; row++) {
        digits[row] = 0;
        if (draft_is_null(draft, row))
            continue;

        int scale = values->scales[row];
        if (scale != SCALE_UNFIT)
            digits[row] = values->ints[row];
        else if (!decimal_from_numeric(values->bytes[row], &digits[row], &scale))
            return false;
        if (common >= 0 && scale != common)
            return false;
        common = scale;
        bits |= digits[row] < 0 ? ~digits[row] : digits[row];
    }

    size_t length =
        (size_t)(bits >> 64 ? 64 + bit_width((uint64_t)(bits >> 64)) : bit_width((uint64_t)bits)) / 8 + 1;
    Bytes *stored = ARENA_ARRAY(draft->scratch, Bytes, draft->rows);

    for (uint32_t row = 0; row < draft->rows; row++)
        stored[row] = wide_digits_write(digits[row], length, (uint8_t *)&digits[row]);
    draft->transient = true; /* digits do not compress as text does */
    write_bytes(draft, stored);
    draft->summary->scale = (uint8_t)common;
    draft->summary->encodings |= USES_SCALING;
    return true;
}

static void write_decimals(Draft *draft, const ColumnValues *values)
{
    const uint8_t *scales = values->scales, *nulls = draft->nulls;
    uint8_t least = SCALE_UNFIT, greatest = 0;

    for (size_t row = 0, rows = draft->rows; row < rows; row++) {
        uint8_t if_null = nulls ? -nulls[row] : 0;
        uint8_t raised = scales[row] | if_null, lowered = scales[row] & ~if_null;

        least = LESSER(least, raised);
        greatest = GREATER(greatest, lowered);
    }

    bool mixed = least < greatest;
    const int64_t *packed = mixed && greatest != SCALE_UNFIT ? pack_decimals(draft, values, greatest) : NULL;

    if (greatest == SCALE_UNFIT || (mixed && !packed)) {
        draft->summary->kind = STORED_BYTES;
        if (!write_wide_digits(draft, values))
            write_bytes(draft, decimals_as_bytes(values, draft->scratch));
    } else {
        draft->summary->scale = greatest;
        draft->summary->mixed_scales = mixed;
        write_numbers(draft, mixed ? packed : values->ints);
    }
}

void segment_encode(const ColumnValues *values, Arena *output, Arena *scratch, EncodedSegment *segment)
{
    Draft draft = {
        .output = output,
        .scratch = scratch,
        .kernels = ISA_PICK(encode_kernels),
        .summary = &segment->summary,
        .sketch = &segment->sketch,
        .rows = values->rows,
        .transient = values->transient,
        .blocks = block_count(values->rows),
        .head = arena_alloc_zero(scratch, head_bytes(values->rows)),
    };

    memset(segment, 0, sizeof *segment);
    segment->summary.rows = values->rows;
    segment->summary.kind = values->kind;
    draft.head->version = SEGMENT_VERSION;
    draft.head->step = 1;
    if (values->nulls)
        count_nulls(&draft, values->nulls);

    if (segment->summary.nulls < values->rows) {
        if (values->kind == STORED_BYTES)
            write_bytes(&draft, values->bytes);
        else if (values->kind == STORED_DECIMAL)
            write_decimals(&draft, values);
        else
            write_numbers(&draft, values->ints);
    }
    segment->data = draft.data ? draft.data : EMPTY_BYTES.data;
}

void decimal_set_numeric(ColumnValues *values, uint32_t row, Bytes numeric)
{
    Wide digits;
    int scale;
    bool fits = decimal_from_numeric(numeric, &digits, &scale) && scale <= DECIMAL_MAX_SCALE &&
                digits == (int64_t)digits;

    values->ints[row] = fits ? (int64_t)digits : 0;
    values->scales[row] = fits ? (uint8_t)scale : SCALE_UNFIT;
}
