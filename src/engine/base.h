/*
 * base.h
 *    Scalar types, small helpers and the way the engine fails.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Eight-byte alignment lets a wide integer sit anywhere that a pointer can. */
typedef __int128 Wide __attribute__((aligned(8)));

typedef struct Bytes {
    const uint8_t *data; /* never NULL */
    size_t length;
} Bytes;

/* As with memory from an arena, it is safe to read a little past the end. */
#define EMPTY_BYTES ((Bytes){(const uint8_t *)"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 0})

static ALWAYS_INLINE uint64_t load_word(const void *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

/* These two settle most pairs by a word or two, without a call. */
static inline bool bytes_equal(Bytes a, Bytes b)
{
    if (a.length != b.length)
        return false;
    if (a.length < 8)
        return memcmp(a.data, b.data, a.length) == 0;
    return load_word(a.data + a.length - 8) == load_word(b.data + a.length - 8) &&
           load_word(a.data) == load_word(b.data) &&
           (a.length <= 16 || memcmp(a.data + 8, b.data + 8, a.length - 16) == 0);
}

static inline int bytes_compare(Bytes a, Bytes b)
{
    size_t shared = LESSER(a.length, b.length);

    if (shared >= 8 && load_word(a.data) != load_word(b.data))
        return __builtin_bswap64(load_word(a.data)) < __builtin_bswap64(load_word(b.data)) ? -1 : 1;

    int order = memcmp(a.data, b.data, shared);
    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

/* Bits needed to hold the value: 0 for 0. */
static inline int bit_width(uint64_t value)
{
    return value == 0 ? 0 : 64 - __builtin_clzll(value);
}

typedef enum Failure {
    FAILURE_OUT_OF_MEMORY,
    FAILURE_MEMORY_LIMIT,
    FAILURE_PROGRAM_LIMIT,
    FAILURE_DAMAGED_DATA,
    FAILURE_IO,
    FAILURE_DISK_FULL,
    FAILURE_OUT_OF_RANGE,
    FAILURE_DIVISION_BY_ZERO,
    FAILURE_NTILE_ARGUMENT,
    FAILURE_NTH_VALUE_ARGUMENT,
} Failure;

/*
 * Abandons the current work, from any thread, and has the host raise the error.  It jumps out of every
 * engine frame, so engine code keeps its memory in arenas and holds no lock across a call that can fail.
 */
_Noreturn void engine_fail(Failure failure, const char *format, ...) __attribute__((format(printf, 2, 3)));
