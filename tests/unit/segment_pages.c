/*
 * segment_pages.c
 *    What a segment costs: its size, the blocks that its zones rule out, and the pages that are read.
 */
#include <stdio.h>

#include "failing_host.h"
#include "segment_model.h"

static RowMask mask;

static SegmentReader *encode_and_open(Column *column)
{
    SegmentReader *reader = segment_reader_create(case_arena, column->view);

    encode_column(column);
    open_paged(reader, column);
    row_mask_fill(&mask, column->values.rows, UINT64_MAX);
    return reader;
}

/* Each block has a range of its own, and takes a little less than a page. */
#define BLOCK_START(block) ((int64_t)(block) << 54)

static Column *clustered_column(void)
{
    Column *column = new_column(STORED_INT, EXTENT_ROWS);

    for (uint32_t row = 0; row < EXTENT_ROWS; row++)
        column->ints[row] = BLOCK_START(row / BLOCK_ROWS) + (int64_t)random_bits(54);
    return column;
}

/* The head, and the blocks that its pages happen to hold, aside. */
static void assert_read_only_blocks(const Column *column, uint64_t blocks)
{
    const SegmentHead *head = (const SegmentHead *)column->encoded.data;
    bool wanted[EXTENT_BLOCKS + 3] = {false};

    for (uint32_t block = 0; block < EXTENT_BLOCKS; block++) {
        uint64_t start = column->paged.offset + head->blocks[block].offset;
        uint64_t last = start + packed_bytes(BLOCK_ROWS, head->blocks[block].width) - 1;

        wanted[start / STREAM_PAGE_BYTES] |= blocks >> block & 1;
        wanted[last / STREAM_PAGE_BYTES] |= blocks >> block & 1;
    }
    for (uint32_t page = (column->paged.offset + head->table_end - 1) / STREAM_PAGE_BYTES + 1;
         page < column->stream.pages; page++)
        assert_int_equal(column->stream.was_read[page], wanted[page]);
}

static void settled_blocks_are_not_read(void **state)
{
    Column *column = clustered_column();
    SegmentReader *reader = encode_and_open(column);
    IntRange range = {BLOCK_START(10) + BLOCK_START(1) / 2, BLOCK_START(40) + BLOCK_START(1) / 2};
    ValueSet set = {.range_count = 1, .ranges = &range};

    assert_int_equal(segment_prune(reader, &set, UINT64_MAX), (1ULL << 41) - (1ULL << 10));
    assert_read_only_blocks(column, 0);
    segment_filter(reader, &set, &mask);
    assert_read_only_blocks(column, 1ULL << 10 | 1ULL << 40);
    assert_int_equal(column->stream.calls, 3);

    segment_gather(reader, (uint16_t[]){20 * BLOCK_ROWS, 60 * BLOCK_ROWS}, 2);
    assert_read_only_blocks(column, 1ULL << 10 | 1ULL << 20 | 1ULL << 40 | 1ULL << 60);
}

static void near_blocks_are_read_in_one_call(void **state)
{
    Column *column = clustered_column();
    SegmentReader *reader = encode_and_open(column);

    segment_load(reader, 0x5555555555555555U);
    assert_int_equal(column->stream.calls, 2); /* the head, and the rest */
}

static void a_summary_that_settles_all_reads_nothing(void **state)
{
    Column *column = clustered_column();
    SegmentReader *reader = encode_and_open(column);

    assert_int_equal(segment_prune(reader, &(ValueSet){.nulls_pass = true}, UINT64_MAX), 0);
    segment_filter(reader, &(ValueSet){.range_count = 1, .ranges = &(IntRange){0, INT64_MAX}}, &mask);
    assert_int_equal(row_mask_count(&mask), EXTENT_ROWS);
    assert_int_equal(column->stream.calls, 0);
}

/* A fact table in date order, and the scattered dates that a dimension's filter left. */
static void a_join_bitmap_settles_short_zones(void **state)
{
    Column *column = new_column(STORED_INT, EXTENT_ROWS);
    uint64_t bitmap[EXTENT_BLOCKS * 2] = {
        [10] = UINT64_MAX, [11] = UINT64_MAX, [100] = UINT64_MAX, [101] = UINT64_MAX};
    ValueSet set = {.range_count = 1, .ranges = &(IntRange){0, sizeof bitmap * 8 - 1}, .bitmap = bitmap};

    for (uint32_t row = 0; row < EXTENT_ROWS; row++)
        column->ints[row] = row / BLOCK_ROWS * 128 + (int64_t)below(128);

    SegmentReader *reader = encode_and_open(column);

    segment_filter(reader, &set, &mask);
    assert_int_equal(mask.blocks, 1ULL << 5 | 1ULL << 50);
    assert_int_equal(row_mask_count(&mask), 2 * BLOCK_ROWS);
    assert_int_equal(column->stream.calls, 1);
}

static uint64_t prune_for(SegmentReader *reader, const char *text)
{
    Bytes value = {(const uint8_t *)text, strlen(text)};
    ByteRange range = {value, followed_by(value, 0), false};

    return segment_prune(reader, &(ValueSet){.range_count = 1, .byte_ranges = &range}, UINT64_MAX);
}

static Column *text_column(const char *prefix, uint64_t (*number_of)(uint64_t row))
{
    Column *column = new_column(STORED_BYTES, EXTENT_ROWS);

    for (uint32_t row = 0; row < EXTENT_ROWS; row++) {
        char text[64];
        size_t length = snprintf(text, sizeof text, "%s%05llu", prefix, (unsigned long long)number_of(row));

        column->bytes[row] = arena_copy_bytes(case_arena, (Bytes){(const uint8_t *)text, length});
    }
    return column;
}

static uint64_t itself(uint64_t row)
{
    return row;
}

static uint64_t small_even(uint64_t row)
{
    return row % 10 * 2;
}

static void text_is_pruned_by_zones_and_dictionary(void **state)
{
    SegmentReader *reader = encode_and_open(text_column("a long shared prefix ", itself));

    assert_int_equal(prune_for(reader, "a long shared prefix 03000"), 1 << 2);

    reader = encode_and_open(text_column("", small_even));
    assert_int_equal(prune_for(reader, "00004"), UINT64_MAX);
    assert_int_equal(prune_for(reader, "00005"), 0);
}

static void bloom_filters_rule_out_most_absent_keys(void **state)
{
    Column *column = new_column(STORED_INT, EXTENT_ROWS);
    int kept = 0;

    for (uint32_t row = 0; row < EXTENT_ROWS; row++)
        column->ints[row] = (int64_t)hash_int(row);

    SegmentReader *reader = encode_and_open(column);

    for (uint32_t probe = 0; probe < 200; probe++) {
        int64_t key = (int64_t)hash_int(EXTENT_ROWS + probe);

        open_paged(reader, column);
        kept += segment_prune(reader, &(ValueSet){.range_count = 1, .ranges = &(IntRange){key, key}},
                              UINT64_MAX) != 0;
        assert_true(column->stream.calls <= 2 && column->stream.pages_read <= 3);
    }
    reader = encode_and_open(text_column("id-", hash_int));
    for (uint32_t probe = 0; probe < 200; probe++) {
        char text[64];

        (void)snprintf(text, sizeof text, "id-%llu", (unsigned long long)hash_int(EXTENT_ROWS + probe));
        kept += prune_for(reader, text) != 0;
    }
    assert_true(kept < 30);
}

static void assert_stored(Column *column, const char *encoding, double most_bits_a_row)
{
    char name[100];

    encode_column(column);
    segment_encoding_name(&column->encoded.summary, name, sizeof name);
    assert_string_equal(name, encoding);
    assert_true(column->encoded.summary.bytes * 8 <= most_bits_a_row * EXTENT_ROWS);
}

#define ASSERT_STORED(kind, value, encoding, bits)                                                           \
    do {                                                                                                     \
        Column *column = new_column(kind, EXTENT_ROWS);                                                      \
        for (int64_t row = 0; row < EXTENT_ROWS; row++)                                                      \
            column->ints[row] = (int64_t)(value);                                                            \
        assert_stored(column, encoding, bits);                                                               \
    } while (false)

static void each_pattern_gets_its_encoding(void **state)
{
    ASSERT_STORED(STORED_INT, 7, "constant", 0);
    ASSERT_STORED(STORED_INT, 1000000 + below(50), "bit packing", 6.3);
    ASSERT_STORED(STORED_INT, hash_int(row / 4) >> 48, "run length", 5.5);
    ASSERT_STORED(STORED_INT, 5 + row, "delta", 0.4);
    ASSERT_STORED(STORED_INT, 3 + below(4096) * 1000000, "scaled, bit packing", 12.3);
    ASSERT_STORED(STORED_INT, hash_int(below(200)), "dictionary, bit packing", 8.5);
    ASSERT_STORED(STORED_INT, random_word(), "bit packing, Bloom filter", 72.3);
    ASSERT_STORED(STORED_FLOAT, float_to_key((double)below(100000) / 100), "scaled, bit packing", 17.3);
    ASSERT_STORED(STORED_FLOAT, float_to_key((float)((double)below(100000) / 100)), "scaled, bit packing",
                  17.3);
    ASSERT_STORED(STORED_FLOAT, float_to_key((float)(int64_t)random_word() * 0x1p-70F), "scaled, bit packing",
                  32.3);
    assert_stored(text_column("aisle ", small_even), "dictionary, bit packing", 4.3);
    assert_stored(text_column("aisle ", itself), "symbol table", 40);

    Column *column = new_column(STORED_BYTES, EXTENT_ROWS);

    column->values.nulls = memset(arena_alloc(case_arena, EXTENT_ROWS), 1, EXTENT_ROWS);
    assert_stored(column, "all null", 0);
}

static void gather_first_row(void *reader)
{
    segment_gather(reader, (uint16_t[]){0}, 1);
}

static void a_damaged_head_is_an_error(void **state)
{
    static const size_t places[] = {offsetof(SegmentHead, version), offsetof(SegmentHead, form),
                                    offsetof(SegmentHead, table_end) + 3,
                                    offsetof(SegmentHead, blocks_end) + 3};

    for (size_t at = 0; at < COUNT_OF(places); at++) {
        Column *column = clustered_column();
        SegmentReader *reader = encode_and_open(column);

        column->stream.bytes[column->paged.offset + places[at]] = 0x7f;
        assert_true(call_fails(gather_first_row, reader));
        assert_int_equal(test_host.failure, FAILURE_DAMAGED_DATA);
    }
}

static void masks_give_up_their_rows_in_order(void **state)
{
    for (int round = 0; round < 200; round++) {
        uint32_t total = random_row_count(), next = 0, listed = 0;
        uint16_t rows[VECTOR_ROWS + 64];

        isa_select(round % 3);
        random_mask(&mask, total);

        RowMask before = mask;

        for (uint32_t count; (count = row_mask_take(&mask, rows)) > 0; listed += count) {
            CHECK(count <= VECTOR_ROWS && !(mask.blocks >> (rows[count - 1] / BLOCK_ROWS) & 1));
            for (uint32_t at = 0; at < count; next = rows[at++] + 1)
                CHECK(rows[at] >= next && rows[at] < total && mask_has(&before, rows[at]));
        }
        assert_int_equal(row_mask_count(&before), listed);
        for (uint32_t row = 0; row < total; row++)
            listed -= mask_has(&before, row);
        assert_int_equal(listed, 0);
    }
}

/* The segment verifies, fails with one bit of `field` flipped, and is put right again. */
static void assert_verify_notices(Column *column, void *field, uint8_t bit)
{
    assert_null(segment_verify(&column->in_memory, case_arena));
    *(uint8_t *)field ^= bit;
    assert_non_null(segment_verify(&column->in_memory, case_arena));
    *(uint8_t *)field ^= bit;
}

static void verifying_finds_wrong_zone_maps(void **state)
{
    Column *column = new_column(STORED_INT, EXTENT_ROWS);
    SegmentSummary *summary = &column->in_memory.summary;

    for (uint32_t row = 0; row < EXTENT_ROWS; row++)
        column->ints[row] = (int64_t)random_bits(60) | 1;
    encode_column(column);

    SegmentHead *head = (SegmentHead *)column->encoded.data;
    uint8_t *bloom = (uint8_t *)head + head->blocks_end;

    while (*bloom == 0)
        bloom++;
    assert_verify_notices(column, &summary->low, 1);
    assert_verify_notices(column, &summary->high, 1);
    assert_verify_notices(column, &summary->sum, 1);
    assert_verify_notices(column, &summary->nulls, 1);
    assert_verify_notices(column, (uint8_t *)&head->blocks[5].high + 7, 4);
    assert_verify_notices(column, bloom, *bloom);

    column = new_column(STORED_BYTES, 3);
    for (uint32_t row = 0; row < 3; row++)
        column->bytes[row] = (Bytes){(const uint8_t *)"bdfh" + row, 2};
    encode_column(column);
    assert_verify_notices(column, column->in_memory.summary.low_bytes.data, 1);
    assert_verify_notices(column, column->in_memory.summary.high_bytes.data, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settled_blocks_are_not_read),
        cmocka_unit_test(near_blocks_are_read_in_one_call),
        cmocka_unit_test(a_summary_that_settles_all_reads_nothing),
        cmocka_unit_test(a_join_bitmap_settles_short_zones),
        cmocka_unit_test(text_is_pruned_by_zones_and_dictionary),
        cmocka_unit_test(bloom_filters_rule_out_most_absent_keys),
        cmocka_unit_test(each_pattern_gets_its_encoding),
        cmocka_unit_test(a_damaged_head_is_an_error),
        cmocka_unit_test(verifying_finds_wrong_zone_maps),
        cmocka_unit_test(masks_give_up_their_rows_in_order),
    };

    install_test_host();
    return cmocka_run_group_tests(tests, begin_cases, end_cases);
}
