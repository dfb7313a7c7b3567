/*
 * dictionary_writer.c
 *    Writes byte strings that repeat as a sorted dictionary and blocks of codes.
 */
#include <stdlib.h>

#include "engine/codec/bits.h"
#include "engine/codec/draft.h"
#include "engine/codec/key_sort.h"
#include "engine/hash.h"

#define SHORT_BYTES 16

/* A column whose first rows are nearly all different is given up at once. */
#define TRIAL_ROWS 4096
#define TRIAL_DISTINCT 3950

/* Entries are not compressed, so a larger dictionary than this must be small beside the column. */
#define SMALL_DICTIONARY_BYTES 16384

#define DEEPEST_RADIX 64

/* With its length, tells a short value from all others, and nearly always a long one. */
typedef struct Fingerprint {
    uint64_t first;
    uint64_t second;
} Fingerprint;

typedef struct Entry {
    Fingerprint print;
    Bytes value;
} Entry;

typedef struct Distinct {
    Entry *entries;
    uint32_t count;
    size_t bytes;
    size_t column_bytes;
} Distinct;

static ALWAYS_INLINE uint64_t load_half(const uint8_t *data)
{
    uint32_t half;

    memcpy(&half, data, sizeof half);
    return half;
}

static ALWAYS_INLINE Fingerprint fingerprint(Bytes value)
{
    const uint8_t *data = value.data;
    size_t length = value.length;

    if (length > SHORT_BYTES)
        return (Fingerprint){hash_bytes(value), 0};
    if (length >= 4) {
        /* Four overlapping loads cover every length from 4 to 16 without a branch. */
        size_t inner = length / 8 * 4;

        return (Fingerprint){load_half(data) << 32 | load_half(data + inner),
                             load_half(data + length - 4) << 32 | load_half(data + length - 4 - inner)};
    }
    return (Fingerprint){length == 0 ? 0 : data[0] | data[length / 2] << 8 | data[length - 1] << 16, 0};
}

static ALWAYS_INLINE bool is_entry(const Entry *entry, Fingerprint print, Bytes value)
{
    uint64_t differing = (entry->print.first ^ print.first) | (entry->print.second ^ print.second) |
                         (entry->value.length ^ value.length);

    return differing == 0 && (value.length <= SHORT_BYTES || bytes_equal(entry->value, value));
}

/* Numbers the values in order of first arrival.  False if there are too many. */
static bool find_distinct(const Draft *draft, const Bytes *values, Distinct *distinct, int64_t *codes)
{
    uint32_t most = (draft->rows - draft->summary->nulls) / 2, count = 0;
    int bits = bit_width(draft->rows - 1);
    uint16_t *slots = ARENA_ZEROS(draft->scratch, uint16_t, 1U << bits); /* an entry's index + 1 */
    Entry *entries = ARENA_ARRAY(draft->scratch, Entry, most);
    const uint8_t *nulls = draft->nulls;
    size_t bytes = 0, column_bytes = 0;

    for (size_t row = 0, rows = draft->rows; row < rows; row++) {
        if (nulls && nulls[row]) {
            codes[row] = 0;
            continue;
        }

        Bytes value = values[row];
        Fingerprint print = fingerprint(value);
        uint64_t slot =
            hash_int(print.first + (print.second + value.length) * 0x9e3779b97f4a7c15U) >> (64 - bits);

        while (slots[slot] && UNLIKELY(!is_entry(&entries[slots[slot] - 1], print, value)))
            slot = (slot + 1) & ((1U << bits) - 1);
        if (UNLIKELY(!slots[slot])) {
            if (count == most || (count == TRIAL_DISTINCT && row < TRIAL_ROWS))
                return false;
            entries[count] = (Entry){print, value};
            slots[slot] = ++count;
            bytes += value.length;
        }
        codes[row] = slots[slot] - 1;
        column_bytes += value.length;
    }
    *distinct = (Distinct){entries, count, bytes, column_bytes};
    return true;
}

static int compare_items(const void *a, const void *b, void *entries)
{
    const Entry *entry = entries;

    return bytes_compare(entry[((const SortItem *)a)->index].value,
                         entry[((const SortItem *)b)->index].value);
}

/* The entries all share their first `depth` bytes. */
static void sort_entries(Entry *entries, SortItem *items, SortItem *spare, uint32_t count, size_t depth)
{
    if (depth > DEEPEST_RADIX) {
        qsort_r(items, count, sizeof items[0], compare_items, entries);
        return;
    }
    for (uint32_t at = 0; at < count; at++)
        items[at].key = bound_key(entries[items[at].index].value, depth);
    key_sort(items, spare, count);
    for (uint32_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && items[end].key == items[first].key;)
            end++;
        if (end - first > 1)
            sort_entries(entries, items + first, spare, end - first, depth + KEY_BYTES);
    }
}

static void write_entries(Draft *draft, const Distinct *distinct, const SortItem *order)
{
    int64_t *lengths = ARENA_ARRAY(draft->scratch, int64_t, distinct->count);

    for (uint32_t rank = 0; rank < distinct->count; rank++)
        lengths[rank] = (int64_t)distinct->entries[order[rank].index].value.length;

    BlockSurvey survey = draft->kernels->survey(lengths, distinct->count);
    DictionaryFrame frame = {survey.low, packing_width(survey.high - survey.low)};
    size_t lead = sizeof frame + packed_bytes(distinct->count, (int)frame.width);

    draft->head->table_count = distinct->count;
    draft->table_bytes = lead + distinct->bytes;

    uint8_t *table = draft_allocate(draft), *next = table + lead;

    memcpy(table, &frame, sizeof frame);
    draft->kernels->pack(lengths, distinct->count, survey.low, frame.width, table + sizeof frame);
    for (uint32_t rank = 0; rank < distinct->count; rank++)
        next = mempcpy(next, distinct->entries[order[rank].index].value.data, lengths[rank]);
}

bool write_byte_dictionary(Draft *draft, const Bytes *values)
{
    int64_t *codes = ARENA_ARRAY(draft->scratch, int64_t, draft->rows);
    BlockSurvey surveys[EXTENT_BLOCKS];
    Distinct distinct;

    if (!find_distinct(draft, values, &distinct, codes) ||
        (distinct.bytes > SMALL_DICTIONARY_BYTES && distinct.bytes * 3 > distinct.column_bytes))
        return false;

    SortItem *order = ARENA_ARRAY(draft->scratch, SortItem, 2 * distinct.count);
    uint16_t *ranks = ARENA_ARRAY(draft->scratch, uint16_t, distinct.count);

    for (uint32_t index = 0; index < distinct.count; index++) {
        order[index].index = index;
        sketch_add(draft->sketch, hash_bytes(distinct.entries[index].value));
    }
    sort_entries(distinct.entries, order, order + distinct.count, distinct.count, 0);
    if (draft_bound_bytes(draft, distinct.entries[order[0].index].value,
                          distinct.entries[order[distinct.count - 1].index].value))
        return true;

    for (uint32_t rank = 0; rank < distinct.count; rank++)
        ranks[order[rank].index] = rank;
    for (size_t row = 0, rows = draft->rows; row < rows; row++)
        codes[row] = ranks[codes[row]];
    if (draft->nulls)
        draft_fill_nulls(draft, codes, codes);
    draft->summary->encodings = USES_DICTIONARY;
    int_blocks_survey(draft, codes, surveys);
    int_blocks_plan(draft, codes, surveys);
    write_entries(draft, &distinct, order);
    int_blocks_write(draft, codes);
    return true;
}
