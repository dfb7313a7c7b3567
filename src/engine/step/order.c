/*
 * order.c
 *    Turns each key into a narrow unsigned digit, packs the digits into words, and radix-sorts by each
 *    word from the last to the first.  A string's digit is its rank in the column's dictionary, so strings
 *    are compared once for each distinct value.
 */
#include "engine/runtime/pool.h"
#include "engine/step/order.h"

#define INSERTION_ROWS 48
#define SMALL_RADIX_BITS 8
#define LARGE_RADIX_BITS 11
#define CHECK_EVERY (1 << 16)

typedef struct Entry {
    uint64_t word;
    uint32_t row;
} __attribute__((packed, aligned(4))) Entry;

typedef struct Sorter {
    Arena *arena;
    Entry *entries;
    Entry *spare;
    uint32_t count;
    int bits; /* in use in each word */
} Sorter;

static void insertion_sort(Entry *entries, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        Entry entry = entries[i];
        uint32_t place = i;

        for (; place > 0 && entries[place - 1].word > entry.word; place--)
            entries[place] = entries[place - 1];
        entries[place] = entry;
    }
}

static void radix_pass(Sorter *sorter, int shift, int bits)
{
    uint32_t starts[1 << LARGE_RADIX_BITS];
    const uint32_t buckets = 1U << bits, count = sorter->count;
    Entry *from = sorter->entries, *to = sorter->spare;

    memset(starts, 0, buckets * sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++)
        starts[from[i].word >> shift & (buckets - 1)]++;
    if (starts[from[0].word >> shift & (buckets - 1)] == count)
        return;
    for (uint32_t bucket = 0, start = 0; bucket < buckets; bucket++) {
        start += starts[bucket];
        starts[bucket] = start - starts[bucket];
    }
    for (uint32_t i = 0; i < count; i++) {
        if (i % CHECK_EVERY == 0)
            pool_checkpoint();
        to[starts[from[i].word >> shift & (buckets - 1)]++] = from[i];
    }
    sorter->entries = to;
    sorter->spare = from;
}

static void sort_by_words(Sorter *sorter)
{
    int most = sorter->count < 1 << 14 ? SMALL_RADIX_BITS : LARGE_RADIX_BITS;
    int passes = (sorter->bits + most - 1) / most;
    int bits = passes > 0 ? (sorter->bits + passes - 1) / passes : 0;

    if (sorter->count <= INSERTION_ROWS)
        insertion_sort(sorter->entries, sorter->count);
    for (int pass = 0; sorter->count > INSERTION_ROWS && pass < passes; pass++)
        radix_pass(sorter, pass * bits, bits);
    sorter->bits = 0;
}

typedef struct Ranking {
    const Dictionary *dictionary;
    const uint8_t *unused; /* marks entries that stand only under nulls, and are no values of the type */
    const HostOrder *host;
    Arena *arena;
    uint32_t *ranks;
} Ranking;

static ALWAYS_INLINE int compare_entries(const Ranking *ranking, Entry a, Entry b)
{
    if (a.word != b.word)
        return a.word < b.word ? -1 : 1;

    Bytes left = ranking->dictionary->entries[a.row], right = ranking->dictionary->entries[b.row];
    return ranking->host ? ranking->host->compare(ranking->host, left, right) : bytes_compare(left, right);
}

static void merge_sort(const Ranking *ranking, Entry *entries, Entry *spare, uint32_t count)
{
    uint32_t half = count / 2, left = 0, right = half, out = 0;

    if (count < 2)
        return;
    merge_sort(ranking, entries, spare, half);
    merge_sort(ranking, entries + half, spare, count - half);
    memcpy(spare, entries, half * sizeof(Entry));
    for (; left < half && right < count; out++) {
        if (out % VECTOR_ROWS == VECTOR_ROWS - 1)
            pool_checkpoint();
        entries[out] =
            compare_entries(ranking, entries[right], spare[left]) < 0 ? entries[right++] : spare[left++];
    }
    memcpy(entries + out, spare + left, (half - left) * sizeof(Entry));
}

static uint64_t leading_word(Bytes value)
{
    uint64_t word = 0;

    for (size_t i = 0; i < sizeof word; i++)
        word = word << 8 | (i < value.length ? value.data[i] : 0);
    return word;
}

static void rank_entries(void *argument)
{
    const Ranking *ranking = argument;
    const Dictionary *dictionary = ranking->dictionary;
    Entry *entries = ARENA_ARRAY(ranking->arena, Entry, dictionary->count);
    uint32_t count = 0;

    for (uint32_t code = 0; code < dictionary->count; code++)
        if (!ranking->unused[code])
            entries[count++] = (Entry){ranking->host ? 0 : leading_word(dictionary->entries[code]), code};
    merge_sort(ranking, entries, ARENA_ARRAY(ranking->arena, Entry, count / 2), count);
    for (uint32_t i = 0, rank = 0; i < count; i++) {
        if (i % VECTOR_ROWS == 0)
            pool_checkpoint();
        rank += i > 0 && compare_entries(ranking, entries[i - 1], entries[i]) != 0;
        ranking->ranks[entries[i].row] = rank;
    }
}

static const uint32_t *rank_strings(const TableColumn *column, uint32_t rows, const HostOrder *host,
                                    Arena *arena)
{
    uint32_t entries = column->dictionary->count;
    uint8_t *unused = memset(ARENA_ARRAY(arena, uint8_t, entries), 1, entries);
    Ranking ranking = {column->dictionary, unused, host, arena, ARENA_ZEROS(arena, uint32_t, entries)};
    VectorBuffer buffer;

    for (uint32_t done = 0; done < rows; done += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, rows - done);
        Vector codes = table_read(column, done + 1, count, &buffer);

        for (uint32_t i = 0; i < count; i++)
            unused[codes.ints[i]] &= vector_is_null(&codes, i);
    }
    if (host)
        pool_call_host(rank_entries, &ranking);
    else
        rank_entries(&ranking);
    return ranking.ranks;
}

typedef enum DigitSource {
    OF_VALUE,
    OF_HIGH_HALF,
    OF_NULLNESS
} DigitSource;

typedef struct Digit {
    DigitSource source;
    int bits;
    bool inverted;
    Wide low;
    const uint32_t *ranks;
} Digit;

static uint64_t digit_of(const Digit *digit, const TableColumn *column, const Vector *values, uint32_t i)
{
    if (digit->source == OF_NULLNESS)
        return values->nulls[i];
    if (vector_is_null(values, i))
        return 0;
    if (digit->ranks)
        return digit->ranks[values->ints[i]];

    unsigned __int128 above =
        (unsigned __int128)vector_wide(values, column->type, i) - (unsigned __int128)digit->low;
    return (uint64_t)(digit->source == OF_HIGH_HALF ? above >> 64 : above);
}

/* The digit is more significant than those before it. */
static void add_digit(Sorter *sorter, const TableColumn *column, Digit digit)
{
    uint32_t rows[VECTOR_ROWS];
    VectorBuffer buffer;

    if (digit.bits == 0)
        return;
    if (sorter->bits + digit.bits > 64)
        sort_by_words(sorter);

    uint64_t flip = digit.inverted ? UINT64_MAX >> (64 - digit.bits) : 0;
    int shift = sorter->bits;
    for (uint32_t done = 0; done < sorter->count; done += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, sorter->count - done);
        Entry *entries = sorter->entries + done;

        pool_checkpoint();
        for (uint32_t i = 0; i < count; i++)
            rows[i] = entries[i].row;

        Vector values = table_fetch(column, rows, count, &buffer);
        for (uint32_t i = 0; i < count; i++)
            entries[i].word =
                (shift > 0 ? entries[i].word : 0) | (digit_of(&digit, column, &values, i) ^ flip) << shift;
    }
    sorter->bits += digit.bits;
}

static Shape bounds_of(const TableColumn *column, uint32_t rows)
{
    Shape bounds = {column->type, false, column->bounds.low, column->bounds.high};

    if (column->type == VALUE_WIDE) {
        bounds = (Shape){VALUE_WIDE, false, any_shape(VALUE_WIDE).high, any_shape(VALUE_WIDE).low};
        for (uint32_t row = 1; row <= rows; row++) {
            if (!column->nulls || !column->nulls[row]) {
                bounds.low = LESSER(bounds.low, ((const Wide *)column->items)[row]);
                bounds.high = GREATER(bounds.high, ((const Wide *)column->items)[row]);
            }
        }
    }
    bounds.high = GREATER(bounds.high, bounds.low);
    return bounds;
}

static void add_key(Sorter *sorter, const TableColumn *column, const OrderKey *key)
{
    Shape bounds = bounds_of(column, sorter->count);
    unsigned __int128 span = (unsigned __int128)bounds.high - (unsigned __int128)bounds.low;
    int high_bits = bit_width((uint64_t)(span >> 64));
    Digit digit = {OF_VALUE, high_bits > 0 ? 64 : bit_width((uint64_t)span), key->descending, bounds.low,
                   NULL};

    if (column->dictionary)
        digit.ranks = rank_strings(column, sorter->count, key->host, sorter->arena);
    add_digit(sorter, column, digit);
    add_digit(sorter, column, (Digit){OF_HIGH_HALF, high_bits, key->descending, bounds.low, NULL});
    add_digit(sorter, column, (Digit){OF_NULLNESS, column->nulls != NULL, key->nulls_first, 0, NULL});
}

uint32_t *table_order(const Table *table, const OrderKey *keys, int key_count, Arena *arena)
{
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, table->rows);
    Sorter sorter = {.arena = arena_create_child(arena), .count = table->rows};

    sorter.entries = ARENA_ARRAY(sorter.arena, Entry, table->rows);
    sorter.spare = ARENA_ARRAY(sorter.arena, Entry, table->rows);
    for (uint32_t i = 0; i < table->rows; i++)
        sorter.entries[i] = (Entry){0, i + 1};
    for (int i = key_count - 1; i >= 0; i--)
        add_key(&sorter, table_column(table, keys[i].column), &keys[i]);
    if (sorter.bits > 0)
        sort_by_words(&sorter);
    for (uint32_t i = 0; i < table->rows; i++)
        order[i] = sorter.entries[i].row;
    arena_destroy(sorter.arena);
    return order;
}
