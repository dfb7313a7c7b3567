/*
 * bytes_writer.c
 *    Writes byte strings that have no dictionary: with a symbol table, with LZ4, or as they are.
 */
#include <lz4.h>

#include "engine/codec/bits.h"
#include "engine/codec/draft.h"
#include "engine/codec/symbol_table.h"
#include "engine/hash.h"

/* Less text than this does not repay the time to train symbols, or the table's size. */
#define LEAST_COMPRESSED_BYTES 16384

/* Compression must shrink a block to this. */
#define WORTHWHILE_RATIO 0.85

/* Average lengths from which LZ4 is tried on whole blocks, and used on each value. */
#define LONG_VALUE_BYTES 64
#define HUGE_VALUE_BYTES 2048

#define LZ4_SAMPLE_BYTES 65536
#define SPACE_SAMPLE_ROWS 64

typedef struct BytesBlock {
    const Bytes *values; /* nulls are empty */
    const uint8_t *nulls;
    uint32_t rows;
    size_t raw_bytes;
    Bytes low;
    Bytes high;

    int64_t *lengths;
    uint32_t shortest;
    Bytes payload; /* no data for BLOCK_PLAIN, which is copied from the values */
} BytesBlock;

static bool is_null(const BytesBlock *block, uint32_t row)
{
    return block->nulls && block->nulls[row];
}

static ALWAYS_INLINE bool is_before(Bytes a, Bytes b)
{
    size_t shared = LESSER(a.length, b.length);

    /* Most values differ within two words, which spares a call. */
    for (size_t at = 0; at <= 8 && at + 8 <= shared; at += 8) {
        uint64_t first = load_word(a.data + at), second = load_word(b.data + at);

        if (first != second)
            return __builtin_bswap64(first) < __builtin_bswap64(second);
    }
    return bytes_compare(a, b) < 0;
}

static void widen(Bytes *low, Bytes *high, Bytes value)
{
    if (!low->data)
        *low = *high = value;
    else if (is_before(*high, value))
        *high = value;
    else if (is_before(value, *low))
        *low = value;
}

static void survey_block(Draft *draft, BytesBlock *block, uint64_t *hashes)
{
    for (uint32_t row = 0; row < block->rows; row++) {
        if (is_null(block, row))
            continue;
        widen(&block->low, &block->high, block->values[row]);
        block->raw_bytes += block->values[row].length;
        hashes[row] = hash_bytes(block->values[row]);
        sketch_add(draft->sketch, hashes[row]);
    }
}

static uint8_t *concatenate(const BytesBlock *block, uint8_t *next)
{
    for (uint32_t row = 0; row < block->rows; row++)
        next = mempcpy(next, block->values[row].data, block->values[row].length);
    return next;
}

/* Returns 0 if the result would take more than `room`. */
static size_t lz4(const uint8_t *data, size_t length, uint8_t *dest, size_t room)
{
    return LZ4_compress_default((const char *)data, (char *)dest, (int)length, (int)room);
}

static double lz4_ratio(const Draft *draft, const Bytes *values)
{
    uint8_t *sample = arena_alloc(draft->scratch, (size_t)2 * LZ4_SAMPLE_BYTES);
    size_t length = 0;

    for (uint32_t row = 0; row < draft->rows && length < LZ4_SAMPLE_BYTES; row++) {
        size_t part = LESSER(values[row].length, LZ4_SAMPLE_BYTES - length);

        memcpy(sample + length, values[row].data, part);
        length += part;
    }

    size_t compressed = lz4(sample, length, sample + length, length);

    return compressed == 0 ? 1 : (double)compressed / (double)length;
}

/* Each value is its length, then its LZ4 form or, where that is no shorter, itself. */
static size_t compress_values(BytesBlock *block, uint8_t *payload)
{
    uint8_t *next = payload;

    for (uint32_t row = 0; row < block->rows; row++) {
        Bytes value = block->values[row];
        uint32_t length = value.length;

        if (is_null(block, row))
            continue;
        next = mempcpy(next, &length, sizeof length);

        size_t stored = length > 0 ? lz4(value.data, length, next, length - 1) : 0;

        if (stored == 0)
            memcpy(next, value.data, stored = length);
        next += stored;
        block->lengths[row] = (int64_t)(sizeof length + stored);
    }
    return next - payload;
}

/* `work` has symbols_work_bytes() for the block. */
static Bytes compress(Draft *draft, BytesBlock *block, BlockEncoding encoding, const SymbolEncoder *symbols,
                      uint8_t *work)
{
    if (encoding == BLOCK_LZ4_VALUES) {
        uint8_t *payload = arena_alloc(draft->scratch, block->raw_bytes + block->rows * sizeof(uint32_t));

        return (Bytes){payload, compress_values(block, payload)};
    }
    if (encoding == BLOCK_SYMBOLS)
        return arena_copy_bytes(draft->scratch,
                                symbols_encode(symbols, block->values, block->rows, work, block->lengths));

    uint8_t *dest = concatenate(block, work);
    size_t length = lz4(work, block->raw_bytes, dest, block->raw_bytes);

    return length == 0 ? (Bytes){work, block->raw_bytes}
                       : arena_copy_bytes(draft->scratch, (Bytes){dest, length});
}

static bool is_huge(const BytesBlock *block, uint32_t nulls)
{
    return block->raw_bytes >= (size_t)HUGE_VALUE_BYTES * (block->rows - nulls);
}

static void plan_block(Draft *draft, uint32_t index, BytesBlock *block, BlockEncoding encoding,
                       const SymbolEncoder *symbols, uint8_t *work)
{
    BlockEntry *entry = &draft->head->blocks[index];
    int64_t shortest = INT64_MAX, longest = 0;

    if (is_huge(block, entry->nulls) && !draft->transient)
        encoding = BLOCK_LZ4_VALUES;
    if (encoding != BLOCK_PLAIN) {
        block->payload = compress(draft, block, encoding, symbols, work);
        if ((double)block->payload.length >= WORTHWHILE_RATIO * (double)block->raw_bytes)
            encoding = BLOCK_PLAIN;
    }
    if (encoding == BLOCK_PLAIN)
        block->payload = (Bytes){NULL, block->raw_bytes};
    for (uint32_t row = 0; row < block->rows; row++) {
        if (is_null(block, row))
            continue;
        if (encoding == BLOCK_PLAIN || encoding == BLOCK_LZ4)
            block->lengths[row] = (int64_t)block->values[row].length;
        shortest = LESSER(shortest, block->lengths[row]);
        longest = GREATER(longest, block->lengths[row]);
    }
    for (uint32_t row = 0; block->nulls && row < block->rows; row++) {
        if (block->nulls[row])
            block->lengths[row] = shortest;
    }
    block->shortest = shortest;
    entry->encoding = encoding;
    entry->width = packing_width(longest - shortest);
    draft->block_bytes[index] =
        packed_bytes(block->rows, entry->width) + round_to_word(block->payload.length);
}

static void write_block(Draft *draft, uint32_t index, const BytesBlock *block)
{
    const BlockEntry *entry = &draft->head->blocks[index];
    uint8_t *packed = draft_begin_block(draft, index);
    uint8_t *payload = packed + packed_bytes(block->rows, entry->width);

    ((BytesFrame *)packed)[-1] = (BytesFrame){block->shortest, block->payload.length};
    draft->kernels->pack(block->lengths, block->rows, block->shortest, entry->width, packed);
    if (entry->encoding == BLOCK_PLAIN)
        concatenate(block, payload);
    else
        memcpy(payload, block->payload.data, block->payload.length);
    store_word(payload + block->payload.length, 0);
}

/* Symbols let a reader decode one value alone, so LZ4 must do much better to be chosen. */
static BlockEncoding choose_encoding(Draft *draft, const Bytes *values, size_t bytes, SymbolEncoder **symbols)
{
    double ratio;

    if (bytes < LEAST_COMPRESSED_BYTES || draft->transient)
        return BLOCK_PLAIN;
    *symbols = symbol_encoder_train(draft->scratch, values, draft->rows, &ratio);
    ratio += (double)sizeof(SymbolTable) / (double)bytes;
    if (bytes >= (size_t)LONG_VALUE_BYTES * (draft->rows - draft->summary->nulls) &&
        lz4_ratio(draft, values) < 0.7 * LESSER(ratio, 1))
        return BLOCK_LZ4;
    return ratio < WORTHWHILE_RATIO ? BLOCK_SYMBOLS : BLOCK_PLAIN;
}

/* People look up identifiers and names, not prose; and zone maps find those that are in order. */
static bool wants_bloom(const Draft *draft, const BytesBlock *blocks)
{
    uint32_t overlaps = 0, sampled = 0, spaces = 0;

    for (uint32_t index = 0; index + 1 < draft->blocks; index++) {
        const BytesBlock *block = &blocks[index], *next = block + 1;

        if (!block->low.data || !next->low.data)
            continue;
        overlaps += is_before(next->low, block->high) && is_before(block->low, next->high);
        for (uint32_t row = 0; row < block->rows && sampled < SPACE_SAMPLE_ROWS; row++) {
            sampled += !is_null(block, row);
            for (size_t at = 0; at < LESSER(block->values[row].length, LONG_VALUE_BYTES); at++)
                spaces += block->values[row].data[at] == ' ';
        }
    }
    return overlaps * 2 > draft->blocks && spaces < 2 * sampled;
}

static const Bytes *empty_the_nulls(const Draft *draft, const Bytes *values)
{
    Bytes *copy = ARENA_ARRAY(draft->scratch, Bytes, draft->rows);

    for (uint32_t row = 0; row < draft->rows; row++)
        copy[row] = draft->nulls[row] ? EMPTY_BYTES : values[row];
    return copy;
}

/* A block of nulls keeps the entry that it began with, and takes no bytes. */
static void plan_blocks(Draft *draft, const Bytes *values, BytesBlock *blocks, SymbolEncoder **symbols)
{
    size_t prefix = shared_prefix(draft->summary), bytes = 0, largest = 0;

    for (uint32_t index = 0; index < draft->blocks; index++) {
        if (!is_huge(&blocks[index], draft->head->blocks[index].nulls)) {
            bytes += blocks[index].raw_bytes;
            largest = GREATER(largest, blocks[index].raw_bytes);
        }
    }

    BlockEncoding encoding = choose_encoding(draft, values, bytes, symbols);
    uint8_t *work = encoding == BLOCK_PLAIN ? NULL : arena_alloc(draft->scratch, symbols_work_bytes(largest));

    for (uint32_t index = 0; index < draft->blocks; index++) {
        BlockEntry *entry = &draft->head->blocks[index];

        if (!blocks[index].low.data)
            continue;
        entry->low = (int64_t)bound_key(blocks[index].low, prefix);
        entry->high = (int64_t)bound_key(blocks[index].high, prefix);
        plan_block(draft, index, &blocks[index], encoding, *symbols, work);
        if (entry->encoding == BLOCK_SYMBOLS)
            draft->table_bytes = sizeof(SymbolTable);
    }
}

void write_bytes(Draft *draft, const Bytes *values)
{
    if (draft->rows >= DRAFT_FEW_ROWS && write_byte_dictionary(draft, values))
        return;

    BytesBlock *blocks = ARENA_ARRAY(draft->scratch, BytesBlock, draft->blocks);
    int64_t *lengths = ARENA_ARRAY(draft->scratch, int64_t, draft->rows);
    uint64_t *hashes = ARENA_ARRAY(draft->scratch, uint64_t, draft->rows);
    SymbolEncoder *symbols = NULL;
    Bytes low = {0}, high = {0};

    if (draft->nulls)
        values = empty_the_nulls(draft, values);
    for (uint32_t index = 0, first = 0; index < draft->blocks; index++, first += BLOCK_ROWS) {
        BytesBlock *block = &blocks[index];

        *block = (BytesBlock){.values = values + first,
                              .nulls = draft->nulls ? draft->nulls + first : NULL,
                              .rows = rows_in_block(draft->rows, index),
                              .lengths = lengths + first};
        survey_block(draft, block, hashes + first);
        if (block->low.data) {
            widen(&low, &high, block->low);
            widen(&low, &high, block->high);
        }
    }
    if (draft_bound_bytes(draft, low, high))
        return;
    plan_blocks(draft, values, blocks, &symbols);

    bool bloom = wants_bloom(draft, blocks) && draft_plan_bloom(draft, sketch_estimate(draft->sketch));
    uint8_t *table = draft_allocate(draft);

    if (draft->table_bytes > 0)
        memcpy(table, symbol_encoder_table(symbols), sizeof(SymbolTable));
    for (uint32_t index = 0; index < draft->blocks; index++) {
        if (blocks[index].low.data)
            write_block(draft, index, &blocks[index]);
    }
    for (uint32_t row = 0; bloom && row < draft->rows; row++) {
        if (!draft_is_null(draft, row))
            draft_add_to_bloom(draft, hashes[row]);
    }
}
