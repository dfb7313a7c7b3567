/*
 * key_filter.c
 *    Sums up a join's build keys as a set that the probe side's scan can skip and filter by.
 */
#include "engine/hash.h"
#include "engine/runtime/pool.h"
#include "engine/step/key_index.h"
#include "engine/term/ranges.h"

#define BITMAP_BITS_A_ROW 512
#define SMALL_BITMAP_BITS (1 << 22)
#define MAX_BITMAP_BITS (1 << 30)
#define BLOOM_ROWS_A_WORD 4
#define MAX_BLOOM_ROWS (1 << 24)
#define MAX_LISTED_INTEGERS 8
#define MAX_LISTED_FOR_ZONES VECTOR_ROWS
#define MAX_LISTED_STRINGS 1024

typedef void (*KeyVisitor)(void *target, const int64_t *keys, uint32_t count);

/* Visits the keys that are not null, and returns how many there are. */
static uint32_t visit_keys(const TableColumn *column, uint32_t rows, KeyVisitor visit, void *target)
{
    VectorBuffer buffer;
    uint32_t visited = 0;

    for (uint32_t done = 0; done < rows; done += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, rows - done);
        Vector keys = table_read(column, done + 1, count, &buffer);
        uint32_t present = keys.nulls ? 0 : count;

        pool_checkpoint();
        for (uint32_t i = 0; keys.nulls && i < count; i++) {
            keys.ints[present] = keys.ints[i];
            present += !keys.nulls[i];
        }
        visit(target, keys.ints, present);
        visited += present;
    }
    return visited;
}

static void set_bitmap_bits(void *target, const int64_t *keys, uint32_t count)
{
    const ValueSet *set = target;
    uint64_t *words = (uint64_t *)set->bitmap;
    int64_t low = set->ranges->low;

    for (uint32_t i = 0; i < count; i++)
        words[(keys[i] - low) / 64] |= 1ULL << ((keys[i] - low) & 63);
}

static void set_bloom_bits(void *target, const int64_t *keys, uint32_t count)
{
    const ValueSet *set = target;
    uint64_t *words = (uint64_t *)set->bloom;
    int shift = set->bloom_shift;

    for (uint32_t i = 0; i < count; i++) {
        uint64_t hash = hash_int((uint64_t)keys[i]);

        words[hash >> shift] |= bloom_bits(hash);
    }
}

static void list_keys(void *target, const int64_t *keys, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        ((IntRange *)target)[i] = (IntRange){keys[i], keys[i]};
}

static KeyFilter bitmap_filter(Arena *arena, ValueSet *set, const TableColumn *keys, uint32_t rows,
                               uint32_t span)
{
    uint32_t word_count = span / 64 + 1, distinct = 0;

    set->bitmap = ARENA_ZEROS(arena, uint64_t, word_count);
    uint32_t present = visit_keys(keys, rows, set_bitmap_bits, set);
    for (uint32_t word = 0; word < word_count; word++)
        distinct += (uint32_t)__builtin_popcountll(set->bitmap[word]);
    if (distinct == span)
        set->bitmap = NULL;
    return (KeyFilter){set, true, distinct == present};
}

/* The rows are at most one vector. */
static ValueSet *listed_keys(Arena *arena, const TableColumn *keys, uint32_t rows)
{
    IntRange *ranges = ARENA_ARRAY(arena, IntRange, rows);

    return ranges_of_ints(arena, ranges, visit_keys(keys, rows, list_keys, ranges));
}

static uint64_t *begin_bloom(Arena *arena, ValueSet *set, uint32_t keys)
{
    set->bloom_shift = 64 - GREATER(bit_width(keys / BLOOM_ROWS_A_WORD), 6);

    uint64_t *words = ARENA_ZEROS(arena, uint64_t, (size_t)1 << (64 - set->bloom_shift));
    set->bloom = words;
    return words;
}

static KeyFilter integer_filter(Arena *arena, const TableColumn *keys, uint32_t rows, bool selective)
{
    ValueSet *set = ARENA_NEW(arena, ValueSet);
    IntRange *ranges = ARENA_NEW(arena, IntRange);
    Wide span = (Wide)keys->bounds.high - keys->bounds.low + 1;

    set->ranges = ranges;
    if (span <= 0)
        return (KeyFilter){set, true, true};
    if (rows <= MAX_LISTED_INTEGERS && span > SMALL_BITMAP_BITS)
        return (KeyFilter){listed_keys(arena, keys, rows), true, false};

    ranges[0] = keys->bounds;
    set->range_count = 1;
    if (span <= LESSER((Wide)rows * BITMAP_BITS_A_ROW + SMALL_BITMAP_BITS, MAX_BITMAP_BITS) &&
        span <= (Wide)arena_share(arena) * 2)
        return bitmap_filter(arena, set, keys, rows, (uint32_t)span);
    if (selective && rows <= MAX_BLOOM_ROWS) {
        begin_bloom(arena, set, rows);
        visit_keys(keys, rows, set_bloom_bits, set);
        set->listed = rows <= MAX_LISTED_FOR_ZONES ? listed_keys(arena, keys, rows) : NULL;
    }
    return (KeyFilter){set, false, false};
}

/* The dictionary may also hold what stood under a null, so the set is not exact. */
static KeyFilter string_filter(Arena *arena, const Dictionary *dictionary)
{
    ByteRange *ranges = ARENA_ARRAY(arena, ByteRange, dictionary->count);

    for (uint32_t i = 0; i < dictionary->count; i++)
        ranges[i] = byte_range_of(arena, dictionary->entries[i]);
    return (KeyFilter){ranges_of_bytes(arena, ranges, dictionary->count), false, false};
}

static KeyFilter string_bloom_filter(Arena *arena, const TableColumn *keys, uint32_t rows)
{
    ValueSet *set = ARENA_NEW(arena, ValueSet);
    ByteRange *everything = ARENA_NEW(arena, ByteRange);
    uint64_t *words = begin_bloom(arena, set, LESSER(rows, keys->dictionary->count));
    VectorBuffer buffer;

    *everything = (ByteRange){.low = EMPTY_BYTES, .unbounded = true};
    set->byte_ranges = everything;
    set->range_count = 1;
    for (uint32_t done = 0; done < rows; done += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, rows - done);
        Vector values = table_read(keys, done + 1, count, &buffer);

        pool_checkpoint();
        for (uint32_t i = 0; i < count; i++) {
            uint64_t hash = hash_bytes(vector_bytes(&values, i));

            words[hash >> set->bloom_shift] |= bloom_bits(hash);
        }
    }
    return (KeyFilter){set, false, false};
}

KeyFilter key_filter_build(Arena *arena, const TableColumn *keys, uint32_t rows, bool selective)
{
    if (keys->type == VALUE_INT)
        return integer_filter(arena, keys, rows, selective);
    if (keys->type != VALUE_BYTES || !selective)
        return (KeyFilter){0};
    if (keys->width > 0 && keys->dictionary->count <= MAX_LISTED_STRINGS)
        return string_filter(arena, keys->dictionary);
    return rows <= MAX_BLOOM_ROWS ? string_bloom_filter(arena, keys, rows) : (KeyFilter){0};
}
