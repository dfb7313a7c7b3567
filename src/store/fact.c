/*
 * fact.c
 *    Searches facts, and cuts them at a row.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "store/fact.h"

/* A loop of fixed length and no exit is one that the compiler vectorizes. */
#define SEARCH_STRIDE 32

MinimalTuple fact_tuple(const Fact *fact, uint64 row)
{
    MinimalTuple tuple = fact_first_tuple(fact);

    for (uint64 at = fact->first_row; at < row; at++)
        tuple = fact_next_tuple(tuple);
    return tuple;
}

const MarkEntry *mark_find(const Fact *fact, uint64 row)
{
    const MarkEntry *entry = ((const Mark *)fact)->entries, *end = entry + fact->count;
    uint16 wanted = row % WINDOW_ROWS;
    uint32 pattern, mask;

    memcpy(&pattern, &(MarkEntry){wanted, 0}, sizeof pattern);
    memcpy(&mask, &(MarkEntry){PG_UINT16_MAX, 0}, sizeof mask);
    for (; end - entry >= SEARCH_STRIDE; entry += SEARCH_STRIDE) {
        uint32 hits = 0;

        for (int i = 0; i < SEARCH_STRIDE; i++)
            hits += (((const uint32 *)entry)[i] & mask) == pattern;
        if (hits > 0)
            break;
    }
    for (; entry < end; entry++)
        if (entry->row == wanted)
            return entry;
    return NULL;
}

void mark_add(Mark *mark, uint64 row, uint16 successor)
{
    Fact *fact = &mark->fact;
    uint64 end = fact->count > 0 ? Max(fact_end(fact), row + 1) : row + 1;

    fact->first_row = fact->count > 0 ? Min(fact->first_row, row) : row;
    fact->rows = (uint32)(end - fact->first_row);
    fact->form = FORM_LIST;
    mark->entries[fact->count++] = (MarkEntry){row % WINDOW_ROWS, successor};
    if (fact->count % 2 == 1)
        mark->entries[fact->count] = (MarkEntry){0};
    fact->length = MARK_LIST_BYTES(fact->count);
}

bool mark_set_rows(Mark *mark, uint64 window, const uint64 *words)
{
    uint64 count = pg_popcount((const char *)words, WINDOW_WORDS * sizeof(uint64));
    int low = 0, high = WINDOW_WORDS - 1;

    if (count == 0)
        return false;
    while (words[low] == 0)
        low++;
    while (words[high] == 0)
        high--;

    size_t bitmap_bytes = (high - low + 1) * sizeof(uint64);

    mark->fact.count = 0;
    mark->fact.first_row = window + (uint64)low * 64 + pg_rightmost_one_pos64(words[low]);
    mark->fact.rows =
        (uint32)(window + (uint64)high * 64 + pg_leftmost_one_pos64(words[high]) + 1 - mark->fact.first_row);
    if (count == mark->fact.rows) {
        mark->fact.form = FORM_RUN;
        mark->fact.length = sizeof(Mark);
    } else if (bitmap_bytes < count * sizeof(MarkEntry)) {
        mark->fact.form = FORM_BITMAP;
        mark->fact.length = (uint16)(sizeof(Mark) + bitmap_bytes);
        memcpy(mark_bitmap(&mark->fact), words + low, bitmap_bytes);
    } else {
        for (int i = low; i <= high; i++)
            for (uint64 word = words[i]; word != 0; word &= word - 1)
                mark_add(mark, window + (uint64)i * 64 + pg_rightmost_one_pos64(word), 0);
    }
    return true;
}

static uint32 clip_list(const Mark *mark, uint64 low, uint64 high, Mark *part)
{
    *part = *mark;
    part->fact.count = 0;
    for (const MarkEntry *entry = mark->entries; entry < mark->entries + mark->fact.count; entry++) {
        uint64 row = window_of(mark->fact.first_row) + entry->row;

        if (row >= low && row < high)
            mark_add(part, row, entry->successor);
    }
    return part->fact.count > 0 ? part->fact.length : 0;
}

static size_t clip_bitmap(const Fact *fact, uint64 low, uint64 high, Fact *part)
{
    size_t words = (high - 1) / 64 - low / 64 + 1;
    uint64 *bitmap = mark_bitmap(part);

    *(Mark *)part = *(const Mark *)fact;
    memcpy(bitmap, mark_bitmap(fact) + (low / 64 - fact->first_row / 64), words * sizeof(uint64));
    bitmap[0] &= UINT64_MAX << low % 64;
    bitmap[words - 1] &= UINT64_MAX >> (63 - (high - 1) % 64);
    return sizeof(Mark) + words * sizeof(uint64);
}

static size_t clip_tuples(const Fact *fact, uint64 low, uint64 high, Fact *part)
{
    const char *first = (const char *)fact_tuple(fact, low);
    size_t bytes = (const char *)fact_tuple(fact, high) - first;

    *part = *fact;
    memcpy(fact_first_tuple(part), first, bytes);
    return sizeof(Fact) + bytes;
}

uint32 fact_clip(const Fact *fact, uint64 low, uint64 high, Fact *part)
{
    size_t length = fact->length;

    low = Max(low, fact->first_row);
    high = Min(high, fact_end(fact));
    if (low >= high)
        return 0;
    if (high - low == fact->rows || (fact->form == FORM_RUN && fact->kind != FACT_ROWS))
        memcpy(part, fact, length);
    else if (fact->form == FORM_LIST)
        return clip_list((const Mark *)fact, low, high, (Mark *)part);
    else if (fact->form == FORM_BITMAP)
        length = clip_bitmap(fact, low, high, part);
    else
        length = clip_tuples(fact, low, high, part);
    part->first_row = low;
    part->rows = (uint32)(high - low);
    part->length = (uint16)length;
    return part->length;
}
