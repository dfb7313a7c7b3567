/*
 * row_set.c
 *    Windows are mostly few, and the newest is wanted most, so they are searched one by one from the end.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "store/row_set.h"

#define FEW_WINDOWS 32
#define GUESSES 16384

/* Of the word that starts at bit `start`, the bits from `first` up to `end`; the two must overlap. */
static inline uint64 bits_between(uint64 start, uint64 first, uint64 end)
{
    return (first > start ? UINT64_MAX << (first - start) : UINT64_MAX) &
           (end < start + 64 ? UINT64_MAX >> (start + 64 - end) : UINT64_MAX);
}

void bits_fill(uint64 *bits, uint64 first, uint64 end)
{
    if (first >= end)
        return;

    uint64 low = first / 64, high = (end - 1) / 64;

    bits[low] |= bits_between(low * 64, first, end);
    bits[high] |= bits_between(high * 64, first, end);
    if (high > low + 1)
        memset(bits + low + 1, 0xff, (high - low - 1) * sizeof(uint64));
}

static RowWindow *find_window(const RowSet *set, uint64 row)
{
    int *guess = set->guesses ? &set->guesses[row / WINDOW_ROWS % GUESSES] : NULL;

    if (guess && *guess < set->count && set->windows[*guess].first_row == window_of(row))
        return &set->windows[*guess];
    for (int i = set->count - 1; i >= 0; i--) {
        if (set->windows[i].first_row == window_of(row)) {
            if (guess)
                *guess = i;
            return &set->windows[i];
        }
    }
    return NULL;
}

static uint64 *words_for(RowSet *set, uint64 row)
{
    RowWindow *window = find_window(set, row);

    if (window)
        return window->words;
    if (set->count == set->capacity) {
        size_t bytes = sizeof(RowWindow) * (set->capacity * 2 + 3);

        set->windows = set->windows ? repalloc_huge(set->windows, bytes) : palloc(bytes);
        if (!set->guesses && set->count > FEW_WINDOWS)
            set->guesses = MemoryContextAllocZero(GetMemoryChunkContext(set->windows), sizeof(int) * GUESSES);
        set->capacity = set->capacity * 2 + 3;
    }
    window = &set->windows[set->count++];
    window->first_row = window_of(row);
    return memset(window->words, 0, sizeof window->words);
}

static inline void set_bit(uint64 *words, uint32 row)
{
    words[row / 64] |= UINT64CONST(1) << row % 64;
}

/* Neighbours share a word and would wait for each other's stores, so four stretches advance together. */
static void add_entries(uint64 *words, const MarkEntry *entries, size_t count)
{
    size_t quarter = count / 4;

    for (size_t i = 0; i < quarter; i++)
        for (size_t stretch = 0; stretch < 4; stretch++)
            set_bit(words, entries[stretch * quarter + i].row);
    for (size_t i = quarter * 4; i < count; i++)
        set_bit(words, entries[i].row);
}

void row_set_add(RowSet *set, const Fact *fact)
{
    /* A row has one successor, so such a list has every row of its span. */
    if (fact->form == FORM_RUN || (fact->kind == FACT_REPLACED && fact->count == fact->rows)) {
        for (uint64 row = fact->first_row; row < fact_end(fact); row = window_of(row) + WINDOW_ROWS)
            bits_fill(words_for(set, row), row % WINDOW_ROWS,
                      Min(fact_end(fact) - window_of(row), WINDOW_ROWS));
        return;
    }

    uint64 *words = words_for(set, fact->first_row);

    if (fact->form == FORM_LIST) {
        add_entries(words, ((const Mark *)fact)->entries, fact->count);
        return;
    }
    words += fact->first_row % WINDOW_ROWS / 64;
    for (size_t i = 0, count = (fact->length - sizeof(Mark)) / sizeof(uint64); i < count; i++)
        words[i] |= mark_bitmap(fact)[i];
}

void row_set_put(RowSet *set, uint64 row, bool is_member)
{
    uint64 *word = words_for(set, row) + row % WINDOW_ROWS / 64;

    *word = (*word & ~(UINT64CONST(1) << row % 64)) | (uint64)is_member << row % 64;
}

void row_set_subtract(RowSet *set, const RowSet *others)
{
    for (RowWindow *window = set->windows; window < set->windows + set->count; window++) {
        const RowWindow *other = find_window(others, window->first_row);

        for (int i = 0; other && i < WINDOW_WORDS; i++)
            window->words[i] &= ~other->words[i];
    }
}

bool row_set_has(const RowSet *set, uint64 row)
{
    const RowWindow *window = find_window(set, row);

    return window && bits_have(window->words, row % WINDOW_ROWS);
}

bool row_set_may_overlap(const RowSet *set, uint64 first, uint64 end)
{
    for (int i = 0; i < set->count; i++)
        if (set->windows[i].first_row < end && set->windows[i].first_row + WINDOW_ROWS > first)
            return true;
    return false;
}

static inline void export_word(uint64 word, uint64 start, uint64 base, uint64 *bits)
{
    uint64 at = start - base;

    if (start < base) {
        bits[0] |= word >> (base - start);
        return;
    }
    bits[at / 64] |= word << at % 64;
    if (at % 64 != 0 && word >> (64 - at % 64) != 0)
        bits[at / 64 + 1] |= word >> (64 - at % 64);
}

void row_set_export(const RowSet *set, uint64 first, uint64 end, uint64 base, uint64 *bits)
{
    uint32 shift = -base % 64;

    for (const RowWindow *window = set->windows; window < set->windows + set->count; window++) {
        uint64 start = Max(first - first % 64, window->first_row),
               stop = Min(end, window->first_row + WINDOW_ROWS);

        if (start >= stop)
            continue;

        const uint64 *words = window->words + start % WINDOW_ROWS / 64;
        uint64 last = (stop - 1 - start) / 64, carry = 0;
        uint64 *whole = bits + (start + 64 - base) / 64;

        export_word(words[0] & bits_between(start, first, end), start, base, bits);
        for (uint64 i = 1; i < last; i++) {
            whole[i - 1] |= words[i] << shift | carry;
            carry = words[i] >> 1 >> (63 - shift);
        }
        if (carry)
            whole[last - 1] |= carry;
        export_word(words[last] & bits_between(start + last * 64, first, end), start + last * 64, base, bits);
    }
}

void row_set_free(RowSet *set)
{
    if (set->windows)
        pfree(set->windows);
    if (set->guesses)
        pfree(set->guesses);
}
