/*
 * key_sort.c
 *    Radix sort on the highest bits in which the keys differ, down to groups small enough for insertion.
 */
#include "engine/codec/key_sort.h"

#define INSERTION_LIMIT 24
#define MOST_DIGIT_BITS 11

static void insertion_sort(SortItem *items, uint32_t count)
{
    for (uint32_t next = 1; next < count; next++) {
        SortItem item = items[next];
        uint32_t at = next;

        for (; at > 0 && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

void key_sort(SortItem *items, SortItem *spare, uint32_t count)
{
    uint64_t differing = 0;

    if (count <= INSERTION_LIMIT) {
        insertion_sort(items, count);
        return;
    }
    for (uint32_t at = 1; at < count; at++)
        differing |= items[at].key ^ items[0].key;
    if (differing == 0)
        return;

    int bits = LESSER(bit_width(count), MOST_DIGIT_BITS), shift = GREATER(bit_width(differing) - bits, 0);
    uint32_t digits = 1U << bits, next[(1 << MOST_DIGIT_BITS) + 1];

    memset(next, 0, (digits + 1) * sizeof next[0]);
    for (uint32_t at = 0; at < count; at++)
        next[(items[at].key >> shift & (digits - 1)) + 1]++;
    for (uint32_t digit = 1; digit < digits; digit++)
        next[digit] += next[digit - 1];
    for (uint32_t at = 0; at < count; at++)
        spare[next[items[at].key >> shift & (digits - 1)]++] = items[at];
    memcpy(items, spare, count * sizeof items[0]);
    for (uint32_t digit = 0, start = 0; digit < digits; start = next[digit++]) {
        if (next[digit] - start > 1)
            key_sort(items + start, spare, next[digit] - start);
    }
}
