/*
 * segment_model.h
 *    Checks a segment against the plain arrays that it was made from: its summary, and random gathers,
 *    verdicts, prunings and filters, in memory and through pages, in every instruction set.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/codec/decimal.h"
#include "engine/codec/format.h"
#include "engine/codec/segment_reader.h"
#include "engine/codec/segment_verify.h"
#include "engine/codec/segment_writer.h"
#include "engine/hash.h"
#include "engine/runtime/isa.h"

/* cmocka's assertions are calls, too slow to make for every row. */
#define CHECK(condition) ((condition) ? (void)0 : (mock_assert(0, #condition, __FILE__, __LINE__), abort()))

static uint64_t random_state = 1;
static Arena *case_arena;

static inline uint64_t random_word(void)
{
    uint64_t word = random_state += 0x9e3779b97f4a7c15U;

    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 27) * 0x94d049bb133111ebU;
    return word ^ word >> 31;
}

static inline uint64_t below(uint64_t limit)
{
    return (unsigned __int128)random_word() * limit >> 64;
}

static inline uint64_t random_bits(int width)
{
    return width == 0 ? 0 : random_word() >> (64 - width);
}

#define ONE_OF(type, ...) (((const type[]){__VA_ARGS__})[below(COUNT_OF(((const type[]){__VA_ARGS__})))])

static inline uint32_t random_row_count(void)
{
    return below(40) == 0
               ? ONE_OF(uint32_t, EXTENT_ROWS, EXTENT_ROWS - 1, 20000)
               : ONE_OF(uint32_t, 1, 2, 7, 63, 64, 65, 127, 1023, 1024, 1025, 2048, 3137, 4100, 9000);
}

static inline int begin_cases(void **state)
{
    const char *seed = getenv("SEED"); /* for trying more cases than the usual ones */

    random_state = seed ? hash_int(strtoull(seed, NULL, 10)) : 1;
    case_arena = arena_create(SIZE_MAX);
    return 0;
}

static inline int end_cases(void **state)
{
    arena_destroy(case_arena);
    return 0;
}

/* A stream of pages that holds one segment, and refuses to give a page twice. */
typedef struct Stream {
    uint8_t *bytes;
    uint32_t pages;
    bool *was_read;
    uint32_t pages_read;
    uint32_t calls;
} Stream;

static inline void read_stream(const void *source, uint32_t first_page, uint32_t count, uint8_t *dest)
{
    Stream *stream = (Stream *)source;

    CHECK(count > 0 && first_page + count <= stream->pages);
    for (uint32_t page = first_page; page < first_page + count; page++) {
        CHECK(!stream->was_read[page]);
        stream->was_read[page] = true;
    }
    stream->pages_read += count;
    stream->calls++;
    memcpy(dest, stream->bytes + (size_t)first_page * STREAM_PAGE_BYTES, (size_t)count * STREAM_PAGE_BYTES);
}

typedef struct Column {
    ColumnValues values;
    ColumnView view;
    int64_t *ints; /* as the view should give them */
    Bytes *bytes;

    EncodedSegment encoded;
    Segment in_memory;
    Segment paged;
    Stream stream;
} Column;

/* Frees the last column. */
static inline Column *new_column(StoredKind kind, uint32_t rows)
{
    arena_reset(case_arena);

    Column *column = ARENA_NEW(case_arena, Column);

    column->values = (ColumnValues){.kind = kind, .rows = rows};
    column->view.kind = kind;
    column->ints = column->values.ints = ARENA_ZEROS(case_arena, int64_t, rows);
    column->bytes = column->values.bytes = ARENA_ZEROS(case_arena, Bytes, rows);
    return column;
}

static inline bool is_null(const Column *column, uint32_t row)
{
    return column->values.nulls && column->values.nulls[row];
}

/* Puts rubbish under each null, which the writer must not be swayed by. */
static inline void add_random_nulls(Column *column)
{
    ColumnValues *values = &column->values;
    int pattern = (int)below(12);
    uint64_t null_blocks = random_word();

    if (pattern > 6)
        return;
    values->nulls = ARENA_ARRAY(case_arena, uint8_t, values->rows);
    for (uint32_t row = 0; row < values->rows; row++) {
        bool in_null_block = null_blocks >> (row / BLOCK_ROWS) & 1;
        bool by_pattern[] = {false,
                             below(500) == 0,
                             below(2),
                             below(50) > 0,
                             in_null_block,
                             in_null_block && row % 64 % 63 == 0,
                             null_blocks % 4 == 0 || row > 0};

        values->nulls[row] = by_pattern[pattern];
        if (values->nulls[row]) {
            values->ints[row] = (int64_t)random_word();
            values->bytes[row] = (Bytes){NULL, random_word()};
            if (values->scales)
                values->scales[row] = random_word();
        }
    }
}

static inline void encode_column(Column *column)
{
    Arena *scratch = arena_create(SIZE_MAX);
    Stream *stream = &column->stream;
    uint64_t offset = 8 * below(STREAM_PAGE_BYTES / 4);
    EncodedSegment again;

    segment_encode(&column->values, case_arena, scratch, &column->encoded);

    SegmentSummary summary = column->encoded.summary;

    /* The bytes depend on neither the instruction set nor what the memory held before. */
    isa_select(below(3));
    segment_encode(&column->values, scratch, scratch, &again);
    CHECK(again.summary.bytes == summary.bytes &&
          memcmp(again.data, column->encoded.data, summary.bytes) == 0);
    arena_destroy(scratch);

    stream->pages = (offset + summary.bytes + STREAM_PAGE_BYTES - 1) / STREAM_PAGE_BYTES;
    stream->bytes = arena_alloc(case_arena, (size_t)stream->pages * STREAM_PAGE_BYTES);
    stream->was_read = ARENA_ARRAY(case_arena, bool, stream->pages);
    memcpy(stream->bytes + offset, column->encoded.data, summary.bytes);
    column->in_memory = (Segment){.summary = summary, .memory = column->encoded.data};
    column->paged =
        (Segment){.summary = summary, .read_pages = read_stream, .stream = stream, .offset = offset};
}

static inline void open_paged(SegmentReader *reader, Column *column)
{
    memset(column->stream.was_read, false, column->stream.pages);
    column->stream.pages_read = column->stream.calls = 0;
    segment_open(reader, &column->paged);
}

static inline bool mask_has(const RowMask *mask, uint32_t row)
{
    return mask->blocks >> (row / BLOCK_ROWS) &
           mask->words[row / BLOCK_ROWS][row % BLOCK_ROWS / 64] >> (row % 64) & 1;
}

static inline void random_mask(RowMask *mask, uint32_t rows)
{
    uint64_t one_in = ONE_OF(uint64_t, 1, 1, 1, 2, 5, 20, 100, 1000), with_rows = 0;

    memset(mask, 0xa5, sizeof *mask);
    row_mask_fill(mask, rows, below(3) ? UINT64_MAX : random_word());
    for (uint32_t row = 0; row < rows; row++) {
        mask->words[row / BLOCK_ROWS][row % BLOCK_ROWS / 64] &= ~((uint64_t)(below(one_in) > 0) << row % 64);
        with_rows |= (uint64_t)mask_has(mask, row) << (row / BLOCK_ROWS);
    }
    mask->blocks = with_rows;
}

static inline void check_gather(const Column *column, SegmentReader *reader, RowMask mask)
{
    uint16_t rows[VECTOR_ROWS + 64];

    if (below(2))
        segment_load(reader, mask.blocks);
    for (uint32_t count; (count = row_mask_take(&mask, rows)) > 0;) {
        uint32_t skipped = below(4) ? 0 : below(count);
        Vector vector = segment_gather(reader, rows + skipped, count -= skipped);
        bool any_null = false;

        for (uint32_t at = 0; at < count; at++) {
            uint32_t row = rows[skipped + at];

            CHECK(vector_is_null(&vector, at) == is_null(column, row));
            CHECK(!vector.dictionary || (uint64_t)vector.ints[at] < vector.dictionary->count);
            any_null |= is_null(column, row);
            if (column->view.kind == STORED_BYTES)
                CHECK(is_null(column, row) ? vector_bytes(&vector, at).data != NULL
                                           : bytes_equal(vector_bytes(&vector, at), column->bytes[row]));
            else
                CHECK(is_null(column, row) || vector.ints[at] == column->ints[row]);
        }
        CHECK(any_null == (vector.nulls != NULL));
    }
}

static inline int order_ints(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static inline int order_bytes(const void *a, const void *b)
{
    return bytes_compare(*(const Bytes *)a, *(const Bytes *)b);
}

static inline int64_t int_near_column(const Column *column)
{
    uint64_t value = column->ints[below(column->values.rows)];

    if (below(12) == 0)
        return ONE_OF(int64_t, INT64_MIN, INT64_MAX, 0, -1, (int64_t)random_word());
    return (int64_t)(value + ONE_OF(uint64_t, 0, 0, 0, 1, -1, below(200) - 100));
}

static inline uint64_t *random_words(size_t count, int density)
{
    uint64_t *words = ARENA_ARRAY(case_arena, uint64_t, count);

    for (size_t at = 0; at < count; at++) {
        uint64_t word = random_word();

        words[at] = (uint64_t[]){word, word & word >> 1 & word >> 2, at / 8 % 2 ? UINT64_MAX : 0, 0,
                                 UINT64_MAX}[density];
    }
    return words;
}

static inline ValueSet random_int_set(const Column *column)
{
    uint32_t wanted = ONE_OF(uint32_t, 0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 7, 30, 300), count = 0;
    int64_t *ends = ARENA_ARRAY(case_arena, int64_t, 2 * wanted);
    IntRange *ranges = ARENA_ARRAY(case_arena, IntRange, wanted);
    bool points = below(3) == 0;

    for (uint32_t at = 0; at < 2 * wanted; at++)
        ends[at] = int_near_column(column);
    qsort(ends, (size_t)2 * wanted, sizeof ends[0], order_ints);
    for (uint32_t at = 0; at < 2 * wanted; at += 2) {
        if (count == 0 || ends[at] > ranges[count - 1].high)
            ranges[count++] = (IntRange){ends[at], ends[at + !points]};
    }

    ValueSet set = {.nulls_pass = below(3) == 0, .range_count = count, .ranges = ranges};

    if (count == 1 && below(3) == 0) {
        uint64_t span = LESSER((uint64_t)ranges->high - (uint64_t)ranges->low, 1 << 19);

        ranges->high = ranges->low + (int64_t)span;
        set.bitmap = random_words(span / 64 + 1, (int)below(5));
    } else if (count == 1 && below(3) == 0) {
        set.bloom_shift = 63 - (int)below(8);
        set.bloom = random_words(1ULL << (64 - set.bloom_shift), ONE_OF(int, 0, 0, 2, 3, 4));
    }
    return set;
}

static inline Bytes followed_by(Bytes value, uint8_t last)
{
    uint8_t *data = arena_alloc(case_arena, value.length + 1);

    memcpy(data, value.data, value.length);
    data[value.length] = last;
    return (Bytes){data, value.length + 1};
}

static inline Bytes bytes_near_column(const Column *column)
{
    uint32_t row = below(column->values.rows);
    Bytes value = is_null(column, row) ? EMPTY_BYTES : column->bytes[row];

    if (below(4) == 0)
        value.length = below(LESSER(value.length, 40) + 1);
    return below(4) ? value : followed_by(value, ONE_OF(uint8_t, 0, 'm', 0xff));
}

static inline ValueSet random_byte_set(const Column *column)
{
    uint32_t wanted = ONE_OF(uint32_t, 0, 1, 1, 1, 1, 2, 3, 7, 60), count = 0;
    Bytes *ends = ARENA_ARRAY(case_arena, Bytes, 2 * wanted);
    ByteRange *ranges = ARENA_ARRAY(case_arena, ByteRange, wanted + 1);
    bool points = below(2);

    if (column->values.kind == STORED_DECIMAL) {
        ranges[0] = (ByteRange){EMPTY_BYTES, EMPTY_BYTES, true};
        return (ValueSet){.nulls_pass = below(2), .range_count = below(2), .byte_ranges = ranges};
    }
    for (uint32_t at = 0; at < 2 * wanted; at++)
        ends[at] = bytes_near_column(column);
    qsort(ends, (size_t)2 * wanted, sizeof ends[0], order_bytes);
    for (uint32_t at = 0; at < 2 * wanted; at += 2) {
        ByteRange range = {ends[at], points ? followed_by(ends[at], 0) : ends[at + 1], false};

        if (bytes_compare(range.low, range.high) < 0 &&
            (count == 0 || bytes_compare(range.low, ranges[count - 1].high) >= 0))
            ranges[count++] = range;
    }
    if (count > 0 && below(5) == 0)
        ranges[count - 1] = (ByteRange){ranges[count - 1].low, EMPTY_BYTES, true};
    return (ValueSet){.nulls_pass = below(3) == 0, .range_count = count, .byte_ranges = ranges};
}

static inline bool row_passes(const Column *column, const ValueSet *set, uint32_t row)
{
    int64_t value = column->ints[row];

    if (is_null(column, row))
        return set->nulls_pass;
    for (uint32_t at = 0; at < set->range_count; at++) {
        if (column->view.kind == STORED_BYTES) {
            const ByteRange *range = &set->byte_ranges[at];

            if (range->unbounded || bytes_compare(column->bytes[row], range->high) < 0)
                return bytes_compare(column->bytes[row], range->low) >= 0;
        } else if (value <= set->ranges[at].high) {
            uint64_t bit = (uint64_t)value - (uint64_t)set->ranges[at].low;

            return value >= set->ranges[at].low && (!set->bitmap || set->bitmap[bit / 64] >> bit % 64 & 1) &&
                   (!set->bloom || bloom_may_hold(set->bloom, set->bloom_shift, hash_int(value)));
        }
    }
    return false;
}

static inline void check_filter(const Column *column, SegmentReader *reader, RowMask *mask)
{
    ValueSet set = column->view.kind == STORED_BYTES ? random_byte_set(column) : random_int_set(column);
    Verdict verdict = value_set_judge(&set, &column->encoded.summary, column->view);
    uint64_t unpruned = below(2) ? segment_prune(reader, &set, mask->blocks) : mask->blocks, with_rows = 0;
    RowMask before = *mask;

    CHECK((unpruned & ~mask->blocks) == 0);
    segment_filter(reader, &set, mask);
    for (uint32_t row = 0; row < block_count(column->values.rows) * BLOCK_ROWS; row++) {
        bool passes = row < column->values.rows && row_passes(column, &set, row);

        CHECK(row >= column->values.rows || verdict != (passes ? VERDICT_NONE : VERDICT_ALL));
        CHECK(mask_has(mask, row) == (passes && mask_has(&before, row)));
        with_rows |= (uint64_t)mask_has(mask, row) << (row / BLOCK_ROWS);
    }
    CHECK((with_rows & ~unpruned) == 0);
    CHECK(mask->blocks == with_rows);
}

/* Returns how many rows were told to lack a part of some value. */
static inline uint32_t check_sift(const Column *column, SegmentReader *reader, RowMask *mask)
{
    Bytes needle = bytes_near_column(column);
    RowMask before = *mask, lacking = {0};
    bool lists = below(2);

    if (needle.length == 0)
        return 0;

    size_t start = below(needle.length);

    needle = (Bytes){needle.data + start, 1 + below(LESSER(needle.length - start, 40))};
    segment_sift(reader, needle, mask, lists ? &lacking : NULL);
    for (uint32_t row = 0; row < column->values.rows; row++) {
        bool is_sifted = mask_has(&before, row) && !mask_has(mask, row);

        CHECK(mask_has(&before, row) || !mask_has(mask, row));
        CHECK(mask_has(&lacking, row) == (lists && is_sifted));
        if (is_sifted)
            CHECK(is_null(column, row) ? !lists
                                       : !memmem(column->bytes[row].data, column->bytes[row].length,
                                                 needle.data, needle.length));
    }
    return row_mask_count(&before) - row_mask_count(mask);
}

static inline void check_summary(const Column *column)
{
    const SegmentSummary *summary = &column->encoded.summary;
    IntRange range = {INT64_MAX, INT64_MIN};
    uint32_t nulls = 0;
    Wide sum = 0;

    for (uint32_t row = 0; row < column->values.rows; row++) {
        nulls += is_null(column, row);
        if (is_null(column, row) || summary->kind == STORED_BYTES)
            continue;

        int64_t value = column->values.ints[row];

        if (summary->kind == STORED_DECIMAL)
            value *= (int64_t)decimal_power(summary->scale - column->values.scales[row]);
        range = (IntRange){LESSER(range.low, value), GREATER(range.high, value)};
        sum += value;
    }
    CHECK(summary->rows == column->values.rows && summary->nulls == nulls && summary->bytes % 8 == 0);
    if (nulls == summary->rows)
        CHECK(summary->bytes == 0);
    else if (summary->kind != STORED_BYTES)
        CHECK(summary->low == range.low && summary->high == range.high &&
              (summary->kind == STORED_FLOAT || summary->sum == sum));
}

/* The column is encoded.  Returns its encodings, so that a test can show which it has covered. */
static inline uint8_t check_column(Column *column)
{
    Arena *arena = arena_create(SIZE_MAX);
    SegmentReader *reader = segment_reader_create(arena, column->view);
    RowMask mask;

    check_summary(column);
    CHECK(segment_verify(&column->in_memory, arena) == NULL);
    for (int round = 0; round < 6; round++) {
        isa_select(round % 3);
        if (below(2))
            open_paged(reader, column);
        else
            segment_open(reader, &column->in_memory);
        random_mask(&mask, column->values.rows);
        if (below(2))
            check_gather(column, reader, mask);
        if (column->view.kind == STORED_BYTES && below(2))
            check_sift(column, reader, &mask);
        check_filter(column, reader, &mask);
        if (below(2))
            check_filter(column, reader, &mask);
        check_gather(column, reader, mask);
    }
    arena_destroy(arena);
    return column->encoded.summary.encodings;
}

static inline uint8_t check_with_nulls(Column *column)
{
    add_random_nulls(column);
    encode_column(column);
    return check_column(column);
}
