/*
 * group_keys.c
 *    Finds each row's group.
 *
 * When every key is a dictionary code or a small integer, the keys together make one number, and an array
 * remembers each number's group.  Then only a number's first row is hashed, and strings are never read.
 */
#include "engine/step/group_keys.h"
#include "engine/term/kernels.h"

#define MAX_NUMBERS (1 << 21)
#define FREE_NUMBERS 4096 /* an array this short is cheap to clear, however few rows use it */

struct GroupFinder {
    const GroupKeys *keys;
    GroupTable *table;
    Arena *arena;
    Group key_rows[VECTOR_ROWS];

    Group *by_number;
    size_t capacity;
    uint64_t *serials; /* of the dictionaries that the numbers stand for; 0 for an integer */
    bool has_numbers;
    double clearing_allowance; /* earned by rows, and spent on clearing the array */
};

typedef struct BitCursor {
    int words;
    int used; /* bits of the last word */
} BitCursor;

static void place_bits(BitCursor *cursor, int bits, int *word, int *shift)
{
    if (cursor->words == 0 || cursor->used + bits > 64 || cursor->used == 64)
        *cursor = (BitCursor){cursor->words + 1, 0};
    *word = cursor->words;
    *shift = cursor->used;
    cursor->used += bits;
}

GroupKeys group_keys_place(Arena *arena, const ColumnList *columns, GroupLayout *layout)
{
    GroupKeys keys = {ARENA_ZEROS(arena, KeyPlace, columns->count), columns->count};
    BitCursor cursor = {0};

    for (int i = 0; i < keys.count; i++) {
        KeyPlace *place = &keys.places[i];

        place->column = columns->items[i];
        place->shape = place->column->shape;
        if (place->shape.type == VALUE_INT) {
            place->bits = GREATER(bit_width((uint64_t)(place->shape.high - place->shape.low)), 1);
            place_bits(&cursor, place->bits, &place->word, &place->shift);
        } else if (place->shape.type == VALUE_WIDE) {
            place->word = cursor.words + 1;
            cursor = (BitCursor){cursor.words + 2, 64};
        }
        if (place->shape.nullable)
            place_bits(&cursor, 1, &place->null_word, &place->null_shift);
    }

    layout->plain_words = cursor.words;
    layout->strings = 0;
    for (int i = 0; i < keys.count; i++)
        if (keys.places[i].shape.type == VALUE_BYTES)
            keys.places[i].word = 1 + cursor.words + 2 * layout->strings++;
    layout->key_words = 1 + cursor.words + 2 * layout->strings;
    return keys;
}

Vector group_key_vector(const KeyPlace *key, const Group *groups, uint32_t count, VectorBuffer *buffer)
{
    const KeyPlace place = *key;

    if (place.shape.type == VALUE_INT) {
        uint64_t mask = UINT64_MAX >> (64 - place.bits);

        for (uint32_t i = 0; i < count; i++)
            buffer->ints[i] =
                (int64_t)((groups[i][place.word] >> place.shift & mask) + (uint64_t)place.shape.low);
    } else {
        for (uint32_t i = 0; i < count; i++)
            memcpy(&buffer->bytes[i], groups[i] + place.word, sizeof(Bytes));
    }
    for (uint32_t i = 0; place.shape.nullable && i < count; i++)
        buffer->nulls[i] = groups[i][place.null_word] >> place.null_shift & 1;
    return (Vector){.values = buffer->ints, .nulls = place.shape.nullable ? buffer->nulls : NULL};
}

GroupFinder *group_finder_create(Arena *arena, const GroupKeys *keys, GroupTable *table, double most_rows)
{
    GroupFinder *finder = ARENA_NEW(arena, GroupFinder);
    size_t key_words = (size_t)table->layout.key_words;
    uint64_t *room = ARENA_ARRAY(arena, uint64_t, VECTOR_ROWS * key_words);

    finder->keys = keys;
    finder->table = table;
    finder->arena = arena;
    finder->serials = ARENA_ZEROS(arena, uint64_t, keys->count);
    finder->clearing_allowance = LESSER(most_rows, 16 * FREE_NUMBERS);
    for (uint32_t i = 0; i < VECTOR_ROWS; i++)
        finder->key_rows[i] = room + i * key_words;
    return finder;
}

/* `rows` is NULL for the first `count` rows. */
static ALWAYS_INLINE void write_key(const KeyPlace *key, const Vector *vector, const uint16_t *rows,
                                    uint32_t count, uint64_t *restrict out, size_t stride)
{
    const KeyPlace place = *key;
    const Vector from = *vector;

    for (uint32_t i = 0; i < count; i++, out += stride) {
        uint32_t row = rows ? rows[i] : i;
        uint64_t is_null = vector_is_null(&from, row);

        if (place.shape.type == VALUE_INT)
            out[place.word] |= (((uint64_t)from.ints[row] - (uint64_t)place.shape.low) & (is_null - 1))
                               << place.shift;
        else if (place.shape.type == VALUE_WIDE)
            *(Wide *)(out + place.word) = is_null ? 0 : from.wides[row];
        else
            *(Bytes *)(out + place.word) = is_null ? EMPTY_BYTES : vector_bytes(&from, row);
        if (from.nulls)
            out[place.null_word] |= is_null << place.null_shift;
    }
}

static ALWAYS_INLINE void find_by_hash(GroupFinder *finder, const Vector *batch, const uint16_t *rows,
                                       uint32_t count, Group *groups)
{
    size_t stride = (size_t)finder->table->layout.key_words;

    memset(finder->key_rows[0], 0, count * stride * sizeof(uint64_t));
    for (int i = 0; i < finder->keys->count; i++) {
        const KeyPlace *place = &finder->keys->places[i];

        write_key(place, &batch[place->column->slot], rows, count, finder->key_rows[0], stride);
    }
    group_hash_keys(&finder->table->layout, finder->key_rows, count);
    group_table_find(finder->table, finder->key_rows, count, groups);
}

/* How many values the key has in this batch's terms, a null included.  Huge if it cannot be numbered. */
static double radix_of(const KeyPlace *place, const Vector *vector)
{
    if (vector->dictionary)
        return (double)vector->dictionary->count + place->shape.nullable;
    if (place->shape.type != VALUE_INT)
        return MAX_NUMBERS + 1.0;
    return (double)(uint64_t)(place->shape.high - place->shape.low) + 1 + place->shape.nullable;
}

/* Makes the array fit this batch's dictionaries, unless that would cost more than it saves. */
static bool can_number(GroupFinder *finder, const Vector *batch, uint32_t count)
{
    const GroupKeys *keys = finder->keys;
    bool fits = finder->has_numbers;
    double numbers = 1;

    for (int i = 0; i < keys->count; i++) {
        const Vector *vector = &batch[keys->places[i].column->slot];

        numbers *= radix_of(&keys->places[i], vector);
        fits &= finder->serials[i] == (vector->dictionary ? vector->dictionary->serial : 0);
    }
    if (numbers > MAX_NUMBERS)
        return false;
    finder->clearing_allowance += 16.0 * count;
    if (fits)
        return true;
    if (numbers > finder->clearing_allowance + FREE_NUMBERS)
        return false;

    finder->clearing_allowance = 0;
    finder->has_numbers = true;
    if ((size_t)numbers > finder->capacity) {
        finder->capacity = GREATER((size_t)numbers, LESSER(finder->capacity * 2, MAX_NUMBERS));
        finder->by_number = ARENA_ARRAY(finder->arena, Group, finder->capacity);
    }
    memset(finder->by_number, 0, (size_t)numbers * sizeof(Group));
    for (int i = 0; i < keys->count; i++) {
        const Dictionary *dictionary = batch[keys->places[i].column->slot].dictionary;

        finder->serials[i] = dictionary ? dictionary->serial : 0;
    }
    return true;
}

static void find_by_number(GroupFinder *finder, const Vector *batch, uint32_t count, Group *restrict groups)
{
    Group *by_number = finder->by_number;
    uint32_t numbers[VECTOR_ROWS];
    uint16_t missing[VECTOR_ROWS];
    uint32_t missing_count = 0;
    uintptr_t unknown = 0;

    memset(numbers, 0, count * sizeof(uint32_t));
    for (int i = 0; i < finder->keys->count; i++) {
        const KeyPlace *place = &finder->keys->places[i];
        const Vector *vector = &batch[place->column->slot];

        ISA_PICK(term_kernels)
            ->append_digit(vector->ints, vector->nulls, vector->dictionary ? 0 : (int64_t)place->shape.low,
                           (uint32_t)radix_of(place, vector), count, numbers);
    }
#pragma GCC unroll 4
    for (uint32_t row = 0; row < count; row++) {
        groups[row] = by_number[numbers[row]];
        unknown |= (uintptr_t)groups[row] - 1;
    }
    if (unknown >> 63 == 0)
        return;

    Group found[VECTOR_ROWS];
    for (uint32_t row = 0; row < count; row++) {
        missing[missing_count] = (uint16_t)row;
        missing_count += groups[row] == NULL;
    }
    find_by_hash(finder, batch, missing, missing_count, found);
    for (uint32_t i = 0; i < missing_count; i++)
        groups[missing[i]] = by_number[numbers[missing[i]]] = found[i];
}

void group_finder_find(GroupFinder *finder, const Vector *batch, uint32_t count, Group *groups)
{
    if (can_number(finder, batch, count))
        find_by_number(finder, batch, count, groups);
    else
        find_by_hash(finder, batch, NULL, count, groups);
}
