/*
 * arena_memory.c
 *    Arenas: allocations are aligned and apart, limits count a whole family, and freeing gives room back.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "failing_host.h"

#include "engine/runtime/arena.h"

#define MEGABYTE ((size_t)1024 * 1024)

static bool is_filled(const uint8_t *data, size_t size, uint8_t byte)
{
    return size == 0 || (data[0] == byte && memcmp(data, data + 1, size - 1) == 0);
}

/* Sizes from none to 2^most_bits, many of them near the sizes of chunks. */
static bool allocations_stay_apart(Arena *arena, unsigned seed, int most_bits)
{
    uint8_t *starts[100];
    size_t sizes[COUNT_OF(starts)];
    bool right = true;

    for (size_t at = 0; at < COUNT_OF(starts); at++) {
        size_t power = (size_t)1 << rand_r(&seed) % (most_bits + 1);

        sizes[at] = power - rand_r(&seed) % (at % 2 ? power + 1 : LESSER(power, 200));
        starts[at] = arena_alloc_zero(arena, sizes[at]);
        right &=
            (uintptr_t)starts[at] % (sizes[at] >= 256 ? 64 : 8) == 0 && is_filled(starts[at], sizes[at], 0);
        (void)*(volatile uint8_t *)(starts[at] + sizes[at] + 63);
        memset(starts[at], (int)at + 1, sizes[at]);
    }
    for (size_t at = 0; at < COUNT_OF(starts); at++)
        right &= is_filled(starts[at], sizes[at], at + 1);
    return right;
}

static void allocations_are_aligned_and_apart(void **state)
{
    Arena *arena = arena_create(SIZE_MAX);

    for (unsigned seed = 0; seed < 24; seed++) {
        assert_true(allocations_stay_apart(arena, seed, (int)seed));
        arena_reset(arena);
    }
    assert_true(bytes_equal(arena_copy_bytes(arena, (Bytes){(const uint8_t *)"oak", 3}),
                            (Bytes){(const uint8_t *)"oak", 3}));
    assert_non_null(arena_copy_bytes(arena, EMPTY_BYTES).data);
    arena_destroy(arena);
}

typedef struct Request {
    Arena *arena;
    size_t size;
} Request;

static void allocate(void *request)
{
    arena_alloc(((Request *)request)->arena, ((Request *)request)->size);
}

static bool can_allocate(Arena *arena, size_t size)
{
    return !call_fails(allocate, &(Request){arena, size});
}

static void the_limit_covers_descendants(void **state)
{
    Arena *root = arena_create(16 * MEGABYTE), *child = arena_create_child(root);

    assert_true(can_allocate(arena_create_child(child), 9 * MEGABYTE));
    assert_false(can_allocate(root, 9 * MEGABYTE));
    assert_int_equal(test_host.failure, FAILURE_MEMORY_LIMIT);
    assert_string_equal(test_host.message, "query needs more than 16 MB of memory");

    arena_reset(child);
    assert_false(can_allocate(root, 9 * MEGABYTE));
    arena_destroy(child);
    for (int round = 0; round < 10; round++) {
        assert_true(can_allocate(root, 9 * MEGABYTE));
        assert_true(can_allocate(root, 100));
        arena_reset(root);
    }
    assert_in_range(arena_peak(root), 9 * MEGABYTE, 16 * MEGABYTE);
    arena_destroy(root);
}

static void a_refused_request_takes_no_room(void **state)
{
    size_t unmappable = (size_t)1 << 60;
    Arena *arena = arena_create(unmappable + unmappable / 4);

    for (int round = 0; round < 2; round++) {
        assert_false(can_allocate(arena, unmappable));
        assert_int_equal(test_host.failure, FAILURE_OUT_OF_MEMORY);
    }
    assert_true(can_allocate(arena, 100));
    assert_false(can_allocate(arena, SIZE_MAX));
    assert_int_equal(test_host.failure, FAILURE_OUT_OF_MEMORY);
    arena_destroy(arena);
}

static void siblings_outlive_each_other(void **state)
{
    for (int first = 0; first < 3; first++) {
        Arena *root = arena_create(SIZE_MAX), *children[3];
        uint8_t *data[3];

        for (int at = 0; at < 3; at++) {
            children[at] = arena_create_child(root);
            data[at] = memset(arena_alloc(children[at], 1000), at, 1000);
        }
        arena_destroy(children[first]);
        arena_destroy(children[(first + 1) % 3]);
        arena_reset(root);
        assert_true(allocations_stay_apart(root, first, 12));
        assert_true(is_filled(data[(first + 2) % 3], 1000, (first + 2) % 3));
        arena_destroy(root);
    }
}

typedef struct Family {
    Arena *root;
    bool right[400];
} Family;

static void use_a_child(void *argument, size_t index, int worker)
{
    Family *family = argument;
    Arena *child = arena_create_child(family->root);

    family->right[index] = allocations_stay_apart(child, index, 14);
    arena_destroy(child);
}

static void threads_share_a_family(void **state)
{
    Family family = {.root = arena_create(16 * MEGABYTE)};

    pool_for(4, COUNT_OF(family.right), use_a_child, &family);
    assert_true(is_filled((const uint8_t *)family.right, sizeof family.right, true));
    assert_true(can_allocate(family.root, 15 * MEGABYTE));
    arena_destroy(family.root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_aligned_and_apart),
        cmocka_unit_test(the_limit_covers_descendants),
        cmocka_unit_test(a_refused_request_takes_no_room),
        cmocka_unit_test(siblings_outlive_each_other),
        cmocka_unit_test(threads_share_a_family),
    };

    install_test_host();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
