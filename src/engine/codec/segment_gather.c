/*
 * segment_gather.c
 *    Decodes chosen rows of a segment into a vector.
 */
#include <lz4.h>

#include "engine/codec/bits.h"
#include "engine/codec/decimal.h"
#include "engine/codec/reader.h"
#include "engine/codec/symbol_table.h"
#include "engine/codec/wide_digits.h"

static Arena *arena_in(SegmentReader *reader, Arena **arena)
{
    return *arena ? *arena : (*arena = arena_create_child(reader->arena));
}

/* Decompresses the first `length` bytes. */
static const uint8_t *inflate(SegmentReader *reader, Arena **arena, Bytes compressed, size_t length)
{
    uint8_t *data = arena_alloc(arena_in(reader, arena), length);

    if (length > 0 &&
        LZ4_decompress_safe_partial((const char *)compressed.data, (char *)data, (int)compressed.length,
                                    (int)length, (int)length) != (int)length)
        engine_fail(FAILURE_DAMAGED_DATA, "could not decompress a value of a segment");
    return data;
}

static Bytes inflate_value(SegmentReader *reader, Arena **arena, Bytes stored)
{
    uint32_t length;

    if (stored.length == 0)
        return stored;
    memcpy(&length, stored.data, sizeof length);
    stored = (Bytes){stored.data + sizeof length, stored.length - sizeof length};
    return stored.length == length ? stored : (Bytes){inflate(reader, arena, stored, length), length};
}

void reader_locate_bytes(SegmentReader *reader, const uint16_t *rows, uint32_t count, Arena **arena,
                         Bytes *values)
{
    uint32_t block = rows[0] / BLOCK_ROWS, block_rows = rows_in_block(reader->source.rows, block);
    const BlockEntry *entry = &reader->source.head->blocks[block];

    if (entry->nulls == block_rows) {
        for (uint32_t at = 0; at < count; at++)
            values[at] = EMPTY_BYTES;
        return;
    }

    const uint8_t *packed = reader->source.segment + entry->offset;
    const uint8_t *payload = packed + packed_bytes(block_rows, entry->width);
    const BytesFrame *frame = (const BytesFrame *)packed - 1;
    uint32_t reach = rows[count - 1] % BLOCK_ROWS + 1;
    int64_t starts[1 + BLOCK_ROWS + KERNEL_SLACK], total = starts[0] = 0;

    if (values_lie_evenly(entry)) {
        for (size_t at = 0, length = frame->shortest; at < count; at++)
            values[at] = (Bytes){payload + rows[at] % BLOCK_ROWS * length, length};
        return;
    }
    ISA_PICK(decode_kernels)->unpack(packed, entry->width, reach, frame->shortest, starts + 1);
    for (size_t word = 0; entry->nulls > 0 && word * 64 < reach; word++) {
        FOR_EACH_BIT (bit, null_bitmap(reader->source.segment, entry)[word])
            starts[1 + word * 64 + bit] = 0;
    }
#pragma GCC unroll 8
    for (size_t row = 1; row <= reach; row++)
        starts[row] = total += starts[row];
    if (entry->encoding == BLOCK_LZ4)
        payload = inflate(reader, arena, (Bytes){payload, frame->bytes}, total);

    for (uint32_t at = 0; at < count; at++) {
        const int64_t *start = &starts[rows[at] % BLOCK_ROWS];

        values[at] = (Bytes){payload + start[0], start[1] - start[0]};
    }
}

void reader_gather_bytes(SegmentReader *reader, const uint16_t *rows, uint32_t count, Arena **arena,
                         Bytes *values)
{
    const BlockEntry *entry = &reader->source.head->blocks[rows[0] / BLOCK_ROWS];

    reader_locate_bytes(reader, rows, count, arena, values);
    if (entry->encoding == BLOCK_SYMBOLS)
        symbols_decode((const SymbolTable *)reader_table(reader), values, count, arena_in(reader, arena));
    for (uint32_t at = 0; entry->encoding == BLOCK_LZ4_VALUES && at < count; at++)
        values[at] = inflate_value(reader, arena, values[at]);
}

static Bytes *gather_bytes(SegmentReader *reader, const uint16_t *rows, uint32_t count)
{
    Bytes *values = reader_reserve(reader, &reader->bytes, count * sizeof(Bytes));

    if (reader->gathered)
        arena_reset(reader->gathered);
    for (uint32_t at = 0, taken; at < count; at += taken) {
        taken = rows_of_first_block(rows + at, count - at);
        reader_gather_bytes(reader, rows + at, taken, &reader->gathered, values + at);
    }
    return values;
}

static Bytes *make_numerics(SegmentReader *reader, const int64_t *numbers, uint32_t count)
{
    const SegmentSummary *summary = &reader->segment->summary;
    Bytes *values = reader_reserve(reader, &reader->bytes, count * sizeof(Bytes));
    uint8_t *next = reader_reserve(reader, &reader->numerics, (size_t)count * DECIMAL_NUMERIC_BYTES);

    for (uint32_t at = 0; at < count; next += values[at++].length) {
        int64_t digits = numbers[at];
        int scale = summary->scale;

        if (summary->mixed_scales) {
            scale = (int)(digits & ((1 << DECIMAL_PACK_BITS) - 1));
            digits = (digits >> DECIMAL_PACK_BITS) / (int64_t)decimal_power(summary->scale - scale);
        }
        values[at] = (Bytes){next, decimal_to_numeric(digits, scale, next)};
    }
    return values;
}

static Vector gather_stored(SegmentReader *reader, const uint16_t *rows, uint32_t count)
{
    const DecodeKernels *kernels = ISA_PICK(decode_kernels);
    const SegmentHead *head = reader_head(reader);
    uint64_t blocks = (2ULL << (rows[count - 1] / BLOCK_ROWS)) - (1ULL << (rows[0] / BLOCK_ROWS));
    Vector vector = {0};

    if (blocks & ~reader->loaded_blocks) {
        blocks = kernels->blocks_of(rows, count);
        segment_load(reader, blocks);
    }
    if (blocks & head->null_blocks) {
        uint8_t *nulls = reader_reserve(reader, &reader->nulls, VECTOR_ROWS + KERNEL_SLACK);

        vector.nulls = kernels->gather_nulls(&reader->source, rows, count, nulls) ? nulls : NULL;
    }
    if (reader_has_byte_blocks(reader)) {
        vector.bytes = gather_bytes(reader, rows, count);
        return vector;
    }

    vector.ints = reader_reserve(reader, &reader->ints,
                                 (LESSER(reader->source.rows, VECTOR_ROWS) + KERNEL_SLACK) * sizeof(int64_t));
    kernels->gather(&reader->source, blocks, rows, count, vector.ints);
    if (!reader->map.is_identity)
        kernels->map(&reader->map, vector.ints, count);
    if (reader->segment->summary.kind == STORED_BYTES)
        vector.dictionary = reader_dictionary(reader);
    return vector;
}

static Wide *make_wides(SegmentReader *reader, Vector stored, uint32_t count)
{
    Wide *restrict wides = reader_reserve(reader, &reader->wides, count * sizeof(Wide));

    if (!holds_wide_digits(&reader->segment->summary)) {
        for (uint32_t at = 0; at < count; at++)
            wides[at] = stored.ints[at];
        return wides;
    }
    for (uint32_t at = 0; at < count; at++)
        wides[at] = wide_digits_read(vector_bytes(&stored, at));
    return wides;
}

static Bytes *numerics_of_wides(SegmentReader *reader, Vector wides, uint32_t count)
{
    Bytes *values = reader_reserve(reader, &reader->bytes, count * sizeof(Bytes));
    uint8_t *next = reader_reserve(reader, &reader->numerics, (size_t)count * DECIMAL_NUMERIC_BYTES);

    for (uint32_t at = 0; at < count; next += values[at++].length)
        values[at] = (Bytes){next, decimal_to_numeric(vector_is_null(&wides, at) ? 0 : wides.wides[at],
                                                      reader->segment->summary.scale, next)};
    return values;
}

Vector segment_gather_wide(SegmentReader *reader, const uint16_t *rows, uint32_t count)
{
    Vector stored = gather_stored(reader, rows, count);

    return (Vector){.wides = make_wides(reader, stored, count), .nulls = stored.nulls};
}

Vector segment_gather(SegmentReader *reader, const uint16_t *rows, uint32_t count)
{
    const SegmentSummary *summary = &reader->segment->summary;
    Vector vector = (holds_wide_digits(summary) ? segment_gather_wide : gather_stored)(reader, rows, count);

    if (holds_wide_digits(summary))
        vector.bytes = numerics_of_wides(reader, vector, count);
    else if (reader->view.kind == STORED_BYTES && summary->kind != STORED_BYTES)
        vector.bytes = make_numerics(reader, vector.ints, count);
    return vector;
}
