/*
 * order_words.c
 *    Packs keys into words.  A dictionary's strings are compared once each, and stand as their ranks.
 */
#include "engine/step/compared_ranks.h"
#include "engine/step/order_words.h"

/* A string's word is a bit for null, seven bytes, and how many bytes are left, up to eight. */
#define WORD_BYTES 7
#define LENGTH_BITS 4
#define NULL_BIT ((uint64_t)1 << (8 * WORD_BYTES + LENGTH_BITS))

typedef enum DigitSource {
    OF_VALUE,
    OF_HIGH_HALF,
    OF_NULLNESS
} DigitSource;

struct Digit {
    const TableColumn *column;
    DigitSource source;
    int bits;
    bool inverted;
    Wide low;
    const uint32_t *ranks;
};

/* Entries that stand only under nulls are no values of the type, so the host must not see them. */
static uint32_t *rank_by_host(const TableColumn *column, uint32_t rows, const HostOrder *host, int threads,
                              Arena *arena)
{
    const Dictionary *dictionary = column->dictionary;
    uint32_t *ranks = ARENA_ZEROS(arena, uint32_t, dictionary->count);
    Ranking ranking = {host,
                       dictionary->entries,
                       ARENA_ARRAY(arena, SortItem, dictionary->count),
                       ARENA_ARRAY(arena, SortItem, dictionary->count),
                       0,
                       threads};
    VectorBuffer buffer;

    for (uint32_t done = 0; done < rows; done += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, rows - done);
        Vector codes = table_read(column, done + 1, count, &buffer);

        for (uint32_t i = 0; i < count; i++)
            ranks[codes.ints[i]] |= !vector_is_null(&codes, i);
    }
    for (uint32_t code = 0; code < dictionary->count; code++)
        if (ranks[code])
            ranking.items[ranking.count++].index = code;
    rank_by_comparing(ranking);
    for (uint32_t i = 0; i < ranking.count; i++)
        ranks[ranking.items[i].index] = (uint32_t)ranking.items[i].key;
    return ranks;
}

/* Sorts the dictionary as a table of its own. */
static uint32_t *rank_by_bytes(const Dictionary *dictionary, Arena *arena)
{
    Bytes *entries = ARENA_ARRAY(arena, Bytes, dictionary->count + 1);
    Column *name = &(Column){{.type = VALUE_BYTES}};
    TableColumn column = {.type = VALUE_BYTES,
                          .dictionary = &(Dictionary){0, dictionary->count + 1, entries}};
    Table table = {&(ColumnList){&name, 1, 1}, &column, dictionary->count};

    memcpy(entries + 1, dictionary->entries, dictionary->count * sizeof(Bytes));
    return table_ranks(&table, &(OrderKey){.column = name}, 1, arena) + 1;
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

typedef struct Packing {
    Levels levels;
    Digit *next_digit;
    int threads;
    bool leads; /* the current key is a leading one */
} Packing;

static void add_digit(Packing *packing, Digit digit)
{
    Levels *levels = &packing->levels;
    Level *level = levels->count > 0 ? &levels->items[levels->count - 1] : NULL;

    if (digit.bits == 0)
        return;
    if (!level || level->strings || level->bits + digit.bits > 64) {
        level = &levels->items[levels->count++];
        *level = (Level){.digits = packing->next_digit};
    }
    *packing->next_digit++ = digit;
    level->digit_count++;
    level->bits += digit.bits;
    level->late_bits += packing->leads ? 0 : digit.bits;
}

static void add_key(Packing *packing, const Table *table, const OrderKey *key, Arena *arena)
{
    const TableColumn *column = table_column(table, key->column);

    if (column->dictionary && column->width == 0) {
        packing->levels.items[packing->levels.count++] =
            (Level){.late_bits = packing->leads ? 0 : 64, .strings = column, .key = key};
        packing->levels.needs_host |= order_needs_host(key);
        return;
    }

    Shape bounds = bounds_of(column, table->rows);
    unsigned __int128 span = (unsigned __int128)bounds.high - (unsigned __int128)bounds.low;
    int high_bits = bit_width((uint64_t)(span >> 64));
    Digit digit = {column, OF_VALUE, high_bits > 0 ? 64 : bit_width((uint64_t)span), key->descending,
                   bounds.low};

    if (column->dictionary)
        digit.ranks = key->host ? rank_by_host(column, table->rows, key->host, packing->threads, arena)
                                : rank_by_bytes(column->dictionary, arena);
    add_digit(packing, (Digit){column, OF_NULLNESS, column->nulls != NULL, key->nulls_first});
    add_digit(packing, (Digit){column, OF_HIGH_HALF, high_bits, key->descending, bounds.low});
    add_digit(packing, digit);
}

Levels levels_create(const Table *table, SortRequest request, Arena *arena)
{
    int most = 3 * request.key_count;
    Packing packing = {{ARENA_ARRAY(arena, Level, most)}, ARENA_ARRAY(arena, Digit, most), request.threads};

    for (int i = 0; i < request.key_count; i++) {
        packing.leads = i < request.leading_keys;
        add_key(&packing, table, &request.keys[i], arena);
    }
    return packing.levels;
}

/* The digit is less significant than those that the words hold. */
static void append_digit(const Digit *digit, const uint32_t *rows, uint32_t count, uint64_t *restrict words)
{
    const uint64_t flip = digit->inverted ? UINT64_MAX >> (64 - digit->bits) : 0, low = (uint64_t)digit->low;
    const int shift = digit->bits % 64; /* a digit of 64 bits is alone in its word */
    uint64_t parts[VECTOR_ROWS];
    VectorBuffer buffer;

    if (digit->source == OF_NULLNESS) {
        for (uint32_t i = 0; i < count; i++)
            words[i] = words[i] << 1 | (digit->column->nulls[rows[i]] ^ flip);
        return;
    }

    Vector values = table_fetch(digit->column, rows, count, &buffer);
    if (digit->ranks) {
        for (uint32_t i = 0; i < count; i++)
            parts[i] = digit->ranks[values.ints[i]];
    } else if (digit->column->type == VALUE_WIDE) {
        for (uint32_t i = 0; i < count; i++)
            parts[i] = (uint64_t)(((unsigned __int128)values.wides[i] - (unsigned __int128)digit->low) >>
                                  (digit->source == OF_HIGH_HALF ? 64 : 0));
    } else {
        for (uint32_t i = 0; i < count; i++)
            parts[i] = (uint64_t)values.ints[i] - low;
    }
    for (uint32_t i = 0; values.nulls && i < count; i++)
        parts[i] &= (uint64_t)values.nulls[i] - 1;
    for (uint32_t i = 0; i < count; i++)
        words[i] = words[i] << shift | (parts[i] ^ flip);
}

static uint64_t null_word(const Level *level, bool is_null)
{
    return is_null != level->key->nulls_first ? NULL_BIT : 0;
}

static uint64_t string_flip(const Level *level)
{
    return level->key->descending ? NULL_BIT - 1 : 0;
}

/* A table's strings are in arenas, so the eight bytes from any place in one are readable. */
static void string_words(const Level *level, uint32_t depth, const uint32_t *rows, uint32_t count,
                         uint64_t *words)
{
    const uint8_t *nulls = level->strings->nulls;
    const uint64_t flip = string_flip(level) | null_word(level, false);
    Bytes strings[VECTOR_ROWS];

    for (uint32_t i = 0; i < count; i++) {
        strings[i] = level->strings->dictionary->entries[rows[i]];
        __builtin_prefetch(strings[i].data + depth);
    }
    for (uint32_t i = 0; i < count; i++) {
        size_t left = LESSER(strings[i].length - depth, WORD_BYTES + 1);
        uint64_t bytes = 0;

        if (left > 0) {
            memcpy(&bytes, strings[i].data + depth, sizeof bytes);
            bytes = __builtin_bswap64(bytes) & UINT64_MAX << (64 - 8 * left);
        }
        words[i] = (bytes >> 8 << LENGTH_BITS | left) ^ flip;
    }
    for (uint32_t i = 0; nulls && depth == 0 && i < count; i++)
        if (nulls[rows[i]])
            words[i] = null_word(level, true) | string_flip(level);
}

void level_words(const Level *level, uint32_t depth, const uint32_t *rows, uint32_t count, uint64_t *words)
{
    if (level->strings) {
        string_words(level, depth, rows, count, words);
        return;
    }
    memset(words, 0, count * sizeof(uint64_t));
    for (int i = 0; i < level->digit_count; i++)
        append_digit(&level->digits[i], rows, count, words);
}

void level_rank(const Level *level, SortItem *items, SortItem *spare, uint32_t count, int threads)
{
    const uint8_t *nulls = level->strings->nulls;
    Ranking ranking = {level->key->host, level->strings->dictionary->entries, items, spare, 0, threads};
    uint32_t null_count = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (nulls && nulls[items[i].index])
            spare[null_count++] = (SortItem){null_word(level, true), items[i].index};
        else
            items[ranking.count++] = items[i];
    }
    memcpy(items + ranking.count, spare, null_count * sizeof(SortItem));
    rank_by_comparing(ranking);
    for (uint32_t i = 0; i < ranking.count; i++)
        items[i].key ^= string_flip(level) | null_word(level, false);
}

WordPlace place_after(const Levels *levels, WordPlace place, uint64_t word)
{
    const Level *level = &levels->items[place.level];

    if (level->strings && !level->key->host && (word ^ string_flip(level)) % (1 << LENGTH_BITS) > WORD_BYTES)
        return (WordPlace){place.level, place.depth + WORD_BYTES};
    return (WordPlace){place.level + 1, 0};
}
