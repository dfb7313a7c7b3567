/*
 * steps_threads.c
 *    Runs scans, joins, groups and sorts on several threads, against answers worked out from plain arrays.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "failing_host.h"

#include "engine/codec/segment_writer.h"
#include "engine/hash.h"
#include "engine/step/aggregate.h"
#include "engine/step/compared_ranks.h"
#include "engine/step/join.h"
#include "engine/step/result.h"
#include "engine/step/rowwise.h"
#include "engine/step/scan.h"
#include "engine/step/sort.h"
#include "engine/term/kernels.h"

#define EXTENTS 5
#define ROWS_AN_EXTENT 30000
#define ROWS ((int64_t)EXTENTS * ROWS_AN_EXTENT)
#define KEYS 50000
#define SPARSE_FACTOR 1000000007
#define THREADS 4

/* The table: a row's number, a key that is sometimes null, the key spread thinly, and the key as text. */
enum {
    ID,
    KEY,
    SPARSE,
    NAME,
    COLUMNS
};

static Arena *table_arena;
static ScanSource table;
static Job job;

static struct {
    int64_t rows, sum, last;
} of_key[KEYS + 1]; /* the last is for nulls */

static int64_t key_of(int64_t id)
{
    return id % 97 == 0 ? KEYS : (int64_t)(hash_int((uint64_t)id) >> 32) % KEYS;
}

static Segment make_segment(int64_t first, int column, Arena *scratch)
{
    ColumnValues values = {
        column == NAME ? STORED_BYTES : STORED_INT,           ROWS_AN_EXTENT,
        ARENA_ARRAY(scratch, uint8_t, ROWS_AN_EXTENT),        ARENA_ARRAY(scratch, int64_t, ROWS_AN_EXTENT),
        .bytes = ARENA_ARRAY(scratch, Bytes, ROWS_AN_EXTENT), .transient = true};
    EncodedSegment encoded;

    for (int row = 0; row < ROWS_AN_EXTENT; row++) {
        int64_t key = key_of(first + row);
        char name[16];

        values.nulls[row] = column != ID && key == KEYS;
        values.ints[row] = column == ID ? first + row : column == SPARSE ? key * SPARSE_FACTOR : key;
        if (column == NAME)
            values.bytes[row] = arena_copy_bytes(
                scratch, (Bytes){(uint8_t *)name, (size_t)snprintf(name, sizeof name, "%06d", (int)key)});
    }
    segment_encode(&values, table_arena, scratch, &encoded);
    arena_reset(scratch);
    return (Segment){encoded.summary, encoded.data};
}

static int make_table(void **state)
{
    static const ColumnView views[COLUMNS] = {{STORED_INT}, {STORED_INT}, {STORED_INT}, {STORED_BYTES}};
    static uint32_t extent_rows[EXTENTS];
    static Segment segments[EXTENTS * COLUMNS];

    install_test_host();
    table_arena = arena_create(SIZE_MAX);
    Arena *scratch = arena_create_child(table_arena);

    for (int extent = 0; extent < EXTENTS; extent++) {
        extent_rows[extent] = ROWS_AN_EXTENT;
        for (int column = 0; column < COLUMNS; column++)
            segments[extent * COLUMNS + column] = make_segment(extent * ROWS_AN_EXTENT, column, scratch);
    }
    for (int64_t id = 0; id < ROWS; id++) {
        of_key[key_of(id)].rows++;
        of_key[key_of(id)].sum += id;
        of_key[key_of(id)].last = id;
    }
    table = (ScanSource){EXTENTS, COLUMNS, extent_rows, segments, views};
    return 0;
}

static int drop_table(void **state)
{
    arena_destroy(job.arena);
    arena_destroy(table_arena);
    return 0;
}

static size_t forced_share;
static int files_opened;

static int open_file(FileHost *host, void **handle)
{
    FILE *file = *handle = tmpfile();

    assert_non_null(file);
    files_opened++;
    return fileno(file);
}

static void extend_file(void *handle, uint64_t size)
{
    assert_int_equal(ftruncate(fileno(handle), (off_t)size), 0);
}

static void close_file(void *handle)
{
    assert_int_equal(fclose(handle), 0);
}

static FileHost files = {open_file, extend_file, close_file};

/* Ends the job before it. */
static void begin_job(void)
{
    if (job.arena)
        arena_destroy(job.arena);
    job = (Job){arena_create(SIZE_MAX), THREADS, true, .files = &files, .forced_share = forced_share};
}

static Term *term_of(const Step *step, int column)
{
    return term_column(&job, step->columns.items[column]);
}

static ColumnList list_of(Column *const *columns, int count)
{
    ColumnList list = {0};

    for (int i = 0; i < count; i++)
        column_list_append(&job, &list, columns[i]);
    return list;
}

static int64_t integer_at(const Chunk *chunk, int column, uint32_t row, int64_t if_null)
{
    return vector_is_null(&chunk->vectors[column], row) ? if_null : chunk->vectors[column].ints[row];
}

static void groups_merge_across_threads(void **state)
{
    for (int key = KEY; key < COLUMNS; key++) {
        int64_t rows = 0;

        begin_job();
        Step *scan = scan_create(&job, table);
        Column *id = scan->columns.items[ID];
        Step *group = aggregate_create(&job, scan, list_of(&scan->columns.items[key], 1));
        Column *outputs[] = {aggregate_add(group, AGGREGATE_MAX, id, NULL),
                             aggregate_add(group, AGGREGATE_SUM, id, NULL),
                             aggregate_add(group, AGGREGATE_COUNT, NULL, id)};
        Result *result = result_open(group, list_of(outputs, COUNT_OF(outputs)));

        for (const Chunk *chunk; (chunk = result_next(result));) {
            for (uint32_t row = 0; row < chunk->count; row++) {
                int64_t found = key_of(integer_at(chunk, 0, row, -1));

                assert_int_equal(integer_at(chunk, 0, row, -1), of_key[found].last);
                assert_int_equal(integer_at(chunk, 1, row, -1), of_key[found].sum);
                assert_int_equal(integer_at(chunk, 2, row, -1), of_key[found].rows);
                rows += of_key[found].rows;
            }
        }
        assert_int_equal(rows, ROWS);
    }
}

/* Joins the table's first half to all of it. */
static int64_t joined_rows(int key, JoinSpec spec)
{
    int64_t rows = 0;

    begin_job();
    Step *half = scan_create(&job, table);
    spec.probe =
        filter_create(&job, half, term_compare(&job, LESS, term_of(half, ID), term_integer(&job, ROWS / 2)));
    spec.build = scan_create(&job, table);
    spec.keys = &(JoinKey){term_of(half, key), term_of(spec.build, key)};
    spec.key_count = 1;

    Step *join = join_create(&job, spec);
    Result *result = result_open(join, list_of(join->columns.items, 1));
    for (const Chunk *chunk; (chunk = result_next(result));)
        rows += chunk->count;
    return rows;
}

static void joins_share_their_build_side(void **state)
{
    bool probed[KEYS] = {0};
    int64_t pairs = 0, lone_probe = 0, matched_build = 0;

    for (int64_t id = 0; id < ROWS / 2; id++) {
        int64_t key = key_of(id);

        lone_probe += key == KEYS;
        if (key < KEYS) {
            pairs += of_key[key].rows;
            matched_build += probed[key] ? 0 : of_key[key].rows;
            probed[key] = true;
        }
    }
    for (int key = KEY; key < COLUMNS; key++) {
        assert_int_equal(joined_rows(key, (JoinSpec){.gives_pairs = true}), pairs);
        assert_int_equal(joined_rows(key, (JoinSpec){.gives_pairs = true,
                                                     .lone_probe = LONE_UNMATCHED,
                                                     .lone_build = LONE_UNMATCHED}),
                         pairs + lone_probe + ROWS - matched_build);
        assert_int_equal(joined_rows(key, (JoinSpec){.lone_probe = LONE_MATCHED}), ROWS / 2 - lone_probe);
        assert_int_equal(joined_rows(key, (JoinSpec){.lone_probe = LONE_UNMATCHED}), lone_probe);
        assert_int_equal(joined_rows(key, (JoinSpec){.lone_build = LONE_MATCHED}), matched_build);
        assert_int_equal(joined_rows(key, (JoinSpec){.lone_build = LONE_UNMATCHED}), ROWS - matched_build);
    }
}

static int compare_rows(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;

    return (int)(key_of(left) != key_of(right) ? key_of(left) - key_of(right) : right - left);
}

static void sorts_gather_every_thread(void **state)
{
    static const uint64_t limits[] = {10, 5000, UINT64_MAX};
    static int64_t ids[ROWS];

    for (int64_t id = 0; id < ROWS; id++)
        ids[id] = id;
    qsort(ids, ROWS, sizeof *ids, compare_rows);
    for (int key = KEY; key < COLUMNS; key++) {
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            uint64_t given = 0;

            begin_job();
            Step *scan = scan_create(&job, table);
            OrderKey keys[] = {{scan->columns.items[key]}, {scan->columns.items[ID], .descending = true}};
            Result *result =
                result_open(sort_create(&job, scan, keys, 2, limits[i]), list_of(scan->columns.items, 1));

            for (const Chunk *chunk; (chunk = result_next(result)); given += chunk->count)
                assert_memory_equal(chunk->vectors[0].ints, ids + given, chunk->count * sizeof *ids);
            assert_int_equal(given, LESSER(limits[i], ROWS));
        }
    }
}

static void spills_give_the_same_answers(void **state)
{
    void (*const tests[])(void **) = {groups_merge_across_threads, joins_share_their_build_side,
                                      sorts_gather_every_thread};

    forced_share = (size_t)400 * 1024;
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        files_opened = 0;
        tests[i](state);
        assert_true(files_opened > 0);
    }
    forced_share = 0;
}

static int open_full_disk(FileHost *host, void **handle)
{
    FILE *file = *handle = fopen("/dev/full", "w");

    assert_non_null(file);
    return fileno(file);
}

static void allow_any_size(void *handle, uint64_t size) {}

static void sort_ids(void *step)
{
    result_open(step, list_of(((Step *)step)->columns.items, 1));
}

static void a_full_disk_is_named(void **state)
{
    begin_job();
    job.files = &(FileHost){open_full_disk, allow_any_size, close_file};
    job.forced_share = 1;

    Step *scan = scan_create(&job, table);
    Step *sort = sort_create(&job, scan, &(OrderKey){scan->columns.items[KEY]}, 1, UINT64_MAX);

    assert_true(call_fails(sort_ids, sort));
    assert_int_equal(test_host.failure, FAILURE_DISK_FULL);
    assert_string_equal(test_host.message, "could not write to a temporary file: No space left on device");
    step_release(sort);
}

static int64_t host_rows; /* not atomic, so the thread sanitizer sees a call on another thread */

static void copy_on_host(const KernelCall *call)
{
    host_rows += call->count;
    memcpy(call->out->ints, call->args[0].ints, call->count * sizeof(int64_t));
    memset(call->out->nulls, 0, call->count);
}

/* Adds up 1,000,000 / (id - zero_at), with each id passed through the host. */
static void sum_quotients(void *zero_at)
{
    Step *scan = scan_create(&job, table), *compute = compute_create(&job, scan);
    Term *id = term_of(scan, ID);
    Term *divisor = term_subtract(&job, term_host(&job, copy_on_host, NULL, id->shape, &id, 1),
                                  term_integer(&job, *(int64_t *)zero_at));
    Column *quotient = compute_add(compute, term_divide(&job, term_integer(&job, 1000000), divisor));
    Step *total = aggregate_create(&job, compute, (ColumnList){0});
    Column *sum = aggregate_add(total, AGGREGATE_SUM, quotient, NULL);
    int64_t want = 0, got = integer_at(result_next(result_open(total, list_of(&sum, 1))), 0, 0, -1);

    for (int64_t row = 0; row < ROWS; row++)
        want += 1000000 / (row - *(int64_t *)zero_at);
    assert_int_equal(got, want);
}

static void a_failure_stops_every_thread(void **state)
{
    for (int64_t zero_at = 5; zero_at < ROWS; zero_at += ROWS_AN_EXTENT) {
        begin_job();
        assert_true(call_fails(sum_quotients, &zero_at));
        assert_int_equal(test_host.failure, FAILURE_DIVISION_BY_ZERO);
    }
    begin_job();
    host_rows = 0;
    assert_false(call_fails(sum_quotients, &(int64_t){-1}));
    assert_int_equal(host_rows, ROWS);
}

static int compare_backward(const HostOrder *order, Bytes a, Bytes b)
{
    return bytes_compare(b, a);
}

static uint64_t guess_rightly(const HostOrder *order, Bytes value)
{
    return UINT8_MAX - value.data[0];
}

static uint64_t guess_one_wrongly(const HostOrder *order, Bytes value)
{
    return value.data[0] == 7 && value.data[1] == 7 ? 0 : guess_rightly(order, value);
}

static void ranks_are_right_whatever_the_guesses(void **state)
{
    enum {
        COUNT = 3 * 4096 + 5,
        DISTINCT = 64 * 64
    };
    static const HostOrder orders[] = {{compare_backward, true},
                                       {compare_backward, true, guess_rightly},
                                       {compare_backward, true, guess_one_wrongly}};
    static uint8_t strings[COUNT][2];
    static Bytes entries[COUNT];
    static SortItem items[COUNT], spare[COUNT];

    for (const HostOrder *order = orders; order < orders + COUNT_OF(orders); order++) {
        for (uint32_t i = 0; i < COUNT; i++) {
            strings[i][0] = i * 37 % DISTINCT / 64;
            strings[i][1] = i * 37 % 64;
            entries[i] = (Bytes){strings[i], 2};
            items[i] = (SortItem){i, i};
        }
        rank_by_comparing((Ranking){order, entries, items, spare, COUNT, THREADS});
        for (uint32_t i = 0; i < COUNT; i++) {
            assert_int_equal(items[i].key, DISTINCT - 1 - items[i].index * 37 % DISTINCT);
            assert_true(i == 0 || items[i - 1].key < items[i].key || items[i - 1].index < items[i].index);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_merge_across_threads),
        cmocka_unit_test(joins_share_their_build_side),
        cmocka_unit_test(sorts_gather_every_thread),
        cmocka_unit_test(spills_give_the_same_answers),
        cmocka_unit_test(a_full_disk_is_named),
        cmocka_unit_test(a_failure_stops_every_thread),
        cmocka_unit_test(ranks_are_right_whatever_the_guesses),
    };

    return cmocka_run_group_tests(tests, make_table, drop_table);
}
