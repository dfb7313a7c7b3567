/*
 * group_keys.c
 *    Finds each row's group.
 *
 * When every key is a dictionary code or a small integer, the keys together make one number, and an array
 * remembers each number's group.  Then only a number's first row is hashed, and strings are never read.
 */
#include "engine/step/group_keys.h"
#include "engine/term/kernels.h"

#define MAX_NUMBERS (1 << 20)
/* An array of more misses the cache, and is worth its size only once the table shows that the keys are dense.
 */
#define MAX_DENSE_NUMBERS (1 << 26)
#define NUMBERS_A_GROUP 8

#define FIRST_ALLOWANCE (1 << 16)
#define ALLOWANCE_A_ROW 4.0

/*
 * Adding to one row over and over waits on each store.  So while there are few numbers, each has several
 * rows, which the rows of a batch take in turn.
 */
#define COPIES 8
#define MOST_COPIED_NUMBERS 256
#define MOST_COPIED_ROWS (1 << 15)

/* After a batch where few rows repeat the one before, this many batches are not searched for runs. */
#define BATCHES_WITHOUT_RUNS 32

/* How one key counts towards a number: as value - low, with the last digit for a null. */
typedef struct Digit {
    uint64_t serial; /* of the dictionary, or 0 */
    int64_t low;
    uint32_t values;
} Digit;

struct GroupFinder {
    const GroupKeys *keys;
    GroupTable *table;
    Arena *arena;
    Group key_rows[VECTOR_ROWS];
    int batches_until_runs;
    int batches_until_long_runs;

    Arena *number_arena;
    Group *by_number; /* NULL until the keys are first numbered */
    size_t capacity;
    Digit *digits;
    Digit *wanted_digits;
    bool may_copy, copies;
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
        if (place->column->fixed_dictionary)
            place->shape = int_shape(0, place->column->fixed_dictionary->count - 1, place->shape.nullable);
        place->dictionary = place->column->fixed_dictionary;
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
    } else if (place.shape.type == VALUE_WIDE) {
        for (uint32_t i = 0; i < count; i++)
            buffer->wides[i] = *(const Wide *)(groups[i] + place.word);
    } else {
        for (uint32_t i = 0; i < count; i++)
            buffer->bytes[i] = key_string_bytes((const KeyString *)(groups[i] + place.word));
    }
    for (uint32_t i = 0; place.shape.nullable && i < count; i++)
        buffer->nulls[i] = groups[i][place.null_word] >> place.null_shift & 1;
    return (Vector){.values = buffer->ints,
                    .nulls = place.shape.nullable ? buffer->nulls : NULL,
                    .dictionary = place.dictionary};
}

GroupFinder *group_finder_create(Arena *arena, const GroupKeys *keys, GroupTable *table, double most_rows)
{
    GroupFinder *finder = ARENA_NEW(arena, GroupFinder);
    size_t key_words = (size_t)table->layout.key_words;
    uint64_t *room = ARENA_ARRAY(arena, uint64_t, VECTOR_ROWS * key_words);

    finder->keys = keys;
    finder->table = table;
    finder->arena = arena;
    finder->number_arena = arena_create_child(arena);
    finder->digits = ARENA_ZEROS(arena, Digit, keys->count);
    finder->wanted_digits = ARENA_ZEROS(arena, Digit, keys->count);
    finder->clearing_allowance = LESSER(most_rows, FIRST_ALLOWANCE) + VECTOR_ROWS;
    finder->may_copy = table->layout.can_merge && most_rows > FIRST_ALLOWANCE;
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
            *(KeyString *)(out + place.word) =
                is_null ? (KeyString){0} : key_string_of(vector_bytes(&from, row));
        if (from.nulls)
            out[place.null_word] |= is_null << place.null_shift;
    }
}

static ALWAYS_INLINE void write_keys(GroupFinder *finder, const Vector *batch, const uint16_t *rows,
                                     uint32_t count)
{
    size_t stride = (size_t)finder->table->layout.key_words;

    memset(finder->key_rows[0], 0, count * stride * sizeof(uint64_t));
    for (int i = 0; i < finder->keys->count; i++) {
        const KeyPlace *place = &finder->keys->places[i];

        write_key(place, &batch[place->column->slot], rows, count, finder->key_rows[0], stride);
    }
    group_hash_keys(&finder->table->layout, finder->key_rows, count);
}

/* Lengths settle most rows, and all of the empty ones, without a branch. */
static void mark_string_changes(const Vector *vector, uint32_t count, uint8_t *restrict starts)
{
    const Bytes *values = vector->bytes;
    uint16_t doubtful[VECTOR_ROWS];
    uint32_t doubts = 0;

    for (uint32_t row = 1; vector->nulls && row < count; row++)
        starts[row] |= vector->nulls[row] ^ vector->nulls[row - 1];
    for (uint32_t row = 1; row < count; row++) {
        starts[row] |= values[row].length != values[row - 1].length;
        doubtful[doubts] = (uint16_t)row;
        doubts += (starts[row] ^ 1) & (values[row].length > 0);
    }
    for (uint32_t i = 0; i < doubts; i++)
        starts[doubtful[i]] = !bytes_equal(values[doubtful[i]], values[doubtful[i] - 1]);
}

/* Marks the rows that may have another key than the row before. */
static void mark_run_starts(const GroupKeys *keys, const Vector *batch, uint32_t count, uint8_t *starts)
{
    memset(starts, 0, count);
    starts[0] = 1;
    for (int i = 0; i < keys->count; i++) {
        const Vector *vector = &batch[keys->places[i].column->slot];
        bool is_narrow = vector_stride(vector, keys->places[i].shape.type) == sizeof(int64_t);

        if (is_narrow || keys->places[i].shape.type == VALUE_WIDE)
            ISA_PICK(term_kernels)
                ->mark_changes(is_narrow ? vector->ints : NULL, vector->nulls, count, starts);
        else
            mark_string_changes(vector, count, starts);
    }
}

static uint32_t find_run_starts(const GroupKeys *keys, const Vector *batch, uint32_t count, uint8_t *starts,
                                uint16_t *rows)
{
    uint32_t found = 0;

    mark_run_starts(keys, batch, count, starts);
    for (uint32_t row = 0; row < count; row++) {
        rows[found] = (uint16_t)row;
        found += starts[row];
    }
    return found;
}

void group_finder_find_runs(GroupFinder *finder, const Vector *batch, uint32_t count, LongRuns *runs)
{
    uint8_t starts[VECTOR_ROWS];
    uint32_t found = 0;

    runs->count = 0;
    if (count < MOST_LONG_RUNS || finder->batches_until_long_runs-- > 0)
        return;
    finder->batches_until_long_runs = BATCHES_WITHOUT_RUNS;
    mark_run_starts(finder->keys, batch, count, starts);
    for (const uint8_t *at = starts; (at = memchr(at, 1, (size_t)(starts + count - at))); at++) {
        if (found == count / (VECTOR_ROWS / MOST_LONG_RUNS))
            return;
        runs->starts[found++] = (uint16_t)(at - starts);
    }
    finder->batches_until_long_runs = 0;
    write_keys(finder, batch, runs->starts, found);
    group_table_find(finder->table, finder->key_rows, found, runs->groups);
    runs->starts[runs->count = found] = (uint16_t)count;
}

static void find_by_hash(GroupFinder *finder, const Vector *batch, uint32_t count, Group *groups)
{
    uint8_t starts[VECTOR_ROWS];
    uint16_t rows[VECTOR_ROWS];
    Group found[VECTOR_ROWS];
    uint32_t runs =
        finder->batches_until_runs-- > 0 ? count : find_run_starts(finder->keys, batch, count, starts, rows);

    if (runs > count - count / 4 || runs == count) {
        if (finder->batches_until_runs < 0)
            finder->batches_until_runs = BATCHES_WITHOUT_RUNS;
        write_keys(finder, batch, NULL, count);
        group_table_find(finder->table, finder->key_rows, count, groups);
        return;
    }
    finder->batches_until_runs = 0;
    write_keys(finder, batch, rows, runs);
    group_table_find(finder->table, finder->key_rows, runs, found);
    for (uint32_t row = 0, run = 0; row < count; row++) {
        run += starts[row];
        groups[row] = found[run - 1];
    }
}

static uint32_t radix_of(const KeyPlace *place, Digit digit)
{
    return digit.values + place->shape.nullable;
}

/* The digit for all of a key's values, or else for those of this batch.  With no values if neither will do.
 */
static Digit digit_for(const KeyPlace *place, const Vector *vector, uint32_t count, Digit current, Wide most)
{
    IntRange bounds = {(int64_t)place->shape.low, (int64_t)place->shape.high};

    if (vector->dictionary)
        return (Digit){vector->dictionary->serial, 0, vector->dictionary->count};
    if (place->shape.type != VALUE_INT)
        return (Digit){0};
    if (place->shape.high - place->shape.low >= most && most == MAX_NUMBERS) {
        bounds = (IntRange){INT64_MAX, INT64_MIN};
        ISA_PICK(term_kernels)->cover(vector->ints, vector->nulls, count, &bounds);
        if (bounds.low > bounds.high)
            bounds.low = bounds.high = current.low;
        if (bounds.low >= current.low && bounds.high < (Wide)current.low + current.values)
            return current;
    }

    Wide values = (Wide)bounds.high - bounds.low + 1;
    return (Digit){0, bounds.low, values <= most ? (uint32_t)values : 0};
}

static void restart_numbers(GroupFinder *finder, size_t numbers, bool may_copy)
{
    finder->copies = may_copy && numbers <= MOST_COPIED_NUMBERS && finder->table->rows < MOST_COPIED_ROWS;
    numbers *= finder->copies ? COPIES : 1;
    if (!finder->by_number || numbers > finder->capacity) {
        finder->capacity = GREATER(numbers, LESSER(finder->capacity * 2, MAX_NUMBERS));
        arena_reset(finder->number_arena);
        finder->by_number = ARENA_ARRAY(finder->number_arena, Group, finder->capacity);
    }
    memset(finder->by_number, 0, numbers * sizeof(Group));
    memcpy(finder->digits, finder->wanted_digits, sizeof(Digit) * (size_t)finder->keys->count);
    finder->clearing_allowance = 0;
}

/* Sets the wanted digits, and returns how many numbers they make; 0 if that is more than `most`. */
static size_t want_digits(GroupFinder *finder, const Vector *batch, uint32_t count, size_t most)
{
    size_t numbers = 1;

    for (int i = 0; i < finder->keys->count; i++) {
        const KeyPlace *place = &finder->keys->places[i];
        Digit want = finder->wanted_digits[i] =
            digit_for(place, &batch[place->column->slot], count, finder->digits[i], most);

        numbers *= radix_of(place, want);
        if (want.values == 0 || numbers > most)
            return 0;
    }
    return numbers;
}

/* Makes the array fit this batch, unless that would cost more than it saves. */
static bool can_number(GroupFinder *finder, const Vector *batch, uint32_t count)
{
    size_t most_dense = LESSER(finder->table->rows * NUMBERS_A_GROUP, MAX_DENSE_NUMBERS);
    size_t numbers = finder->capacity > MAX_NUMBERS ? 0 : want_digits(finder, batch, count, MAX_NUMBERS);
    bool fits = finder->by_number != NULL;

    finder->clearing_allowance += ALLOWANCE_A_ROW * count;
    if (numbers == 0 && most_dense > MAX_NUMBERS)
        numbers = want_digits(finder, batch, count, most_dense);
    if (numbers == 0)
        return false;
    for (int i = 0; i < finder->keys->count; i++) {
        Digit have = finder->digits[i], want = finder->wanted_digits[i];

        fits &= want.serial == have.serial && want.low == have.low && want.values == have.values;
    }
    if (!fits && (double)numbers <= finder->clearing_allowance &&
        numbers * sizeof(Group) <= arena_share(finder->arena) / 4) {
        restart_numbers(finder, numbers,
                        finder->may_copy && finder->clearing_allowance > 8 * ALLOWANCE_A_ROW * VECTOR_ROWS);
        return true;
    }
    return fits;
}

/* Returns whether some number has no group yet. */
static bool look_up_numbers(Group *by_number, const uint32_t *numbers, uint32_t count, Group *restrict groups)
{
    uintptr_t unknown = 0;

#pragma GCC unroll 4
    for (uint32_t row = 0; row < count; row++) {
        groups[row] = by_number[numbers[row]];
        unknown |= (uintptr_t)groups[row] - 1;
    }
    return unknown >> 63;
}

/* Fills in the groups that are NULL. */
static void learn_numbers(GroupFinder *finder, const Vector *batch, const uint32_t *numbers, uint32_t count,
                          Group *groups)
{
    Group *by_number = finder->by_number;
    Group found[VECTOR_ROWS];
    uint16_t unknown[VECTOR_ROWS], rows[VECTOR_ROWS];
    uint32_t unknowns = 0, missing = 0;

    for (uint32_t row = 0; row < count; row++) {
        unknown[unknowns] = (uint16_t)row;
        unknowns += !groups[row];
    }

    /* Any bit will do to mark a number as listed, since its entry is about to be replaced. */
    for (uint32_t i = 0; i < unknowns; i++) {
        uintptr_t *entry = (uintptr_t *)&by_number[numbers[unknown[i]]];

        rows[missing] = unknown[i];
        missing += *entry == 0;
        *entry = 1;
    }
    write_keys(finder, batch, rows, missing);
    (finder->copies ? group_table_append : group_table_find)(finder->table, finder->key_rows, missing, found);
    for (uint32_t i = 0; i < missing; i++)
        by_number[numbers[rows[i]]] = found[i];
    for (uint32_t i = 0; i < unknowns; i++)
        groups[unknown[i]] = by_number[numbers[unknown[i]]];
}

static void find_by_number(GroupFinder *finder, const Vector *batch, uint32_t count, Group *groups)
{
    uint32_t numbers[VECTOR_ROWS];
    uint32_t copy_mask = finder->copies ? COPIES - 1 : 0;

    for (uint32_t row = 0; row < count; row++)
        numbers[row] = row & copy_mask;
    for (int i = 0; i < finder->keys->count; i++) {
        const KeyPlace *place = &finder->keys->places[i];
        const Vector *vector = &batch[place->column->slot];

        ISA_PICK(term_kernels)
            ->append_digit(vector->ints, vector->nulls, finder->digits[i].low,
                           radix_of(place, finder->digits[i]), count, numbers);
    }
    if (look_up_numbers(finder->by_number, numbers, count, groups))
        learn_numbers(finder, batch, numbers, count, groups);
}

void group_finder_find(GroupFinder *finder, const Vector *batch, uint32_t count, Group *groups)
{
    if (can_number(finder, batch, count))
        find_by_number(finder, batch, count, groups);
    else
        find_by_hash(finder, batch, count, groups);
}
