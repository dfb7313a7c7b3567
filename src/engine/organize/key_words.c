/*
 * key_words.c
 *    Numbers are their own words.  Other values are numbered: sorting their stored form finds the distinct
 *    ones, and if that is not their type's order, the host sorts those alone.
 */
#include "engine/codec/decimal.h"
#include "engine/codec/format.h"
#include "engine/codec/key_sort.h"
#include "engine/organize/key_words.h"
#include "engine/organize/ranks.h"
#include "engine/organize/word_sort.h"
#include "engine/runtime/pool.h"

/* After what all the strings begin with. */
#define MOST_COMPARED_BYTES 256
#define SIGN_BIT ((uint64_t)1 << 63)

typedef struct Numbering {
    const OrderKey *key;
    const ColumnValues *values;
    size_t shared; /* bytes */
    int64_t *words;
    uint32_t *order;
    uint8_t *is_new; /* for each place in the order: its value differs from the one before */
    uint32_t *piece_starts;
    uint32_t *distinct; /* a row for each value */
    uint32_t distinct_count;
    Arena **scratches;
} Numbering;

static inline bool is_null(const ColumnValues *values, size_t row)
{
    return values->nulls && values->nulls[row];
}

static size_t shared_bytes(const ColumnValues *values)
{
    Bytes shared = {NULL, SIZE_MAX};

    for (uint32_t row = 0; row < values->rows && shared.length > 0; row++) {
        if (is_null(values, row))
            continue;

        Bytes value = values->bytes[row];
        size_t length = 0;

        if (!shared.data)
            shared = value;
        while (length < LESSER(shared.length, value.length) && shared.data[length] == value.data[length])
            length++;
        shared.length = length;
    }
    return shared.length;
}

static void make_first_words(void *argument, size_t slice, int worker)
{
    const Numbering *numbering = argument;
    const ColumnValues *values = numbering->values;

    for (size_t row = slice * SLICE_ROWS, end = slice_end(slice, values->rows); row < end; row++) {
        if (is_null(values, row))
            numbering->words[row] = NULL_WORD;
        else if (values->kind != STORED_BYTES)
            numbering->words[row] = values->ints[row];
        else
            numbering->words[row] = (int64_t)(bound_key(values->bytes[row], numbering->shared) ^ SIGN_BIT);
    }
}

static bool string_goes_on(uint64_t key)
{
    return (key & 0xff) == KEY_BYTES + 1;
}

/* Sorts strings that are equal up to `skip`.  Their rows are in the items, and their places from `first` on.
 */
static void break_ties(const Numbering *numbering, SortItem *items, SortItem *spare, uint32_t first,
                       uint32_t count, size_t skip)
{
    if (count > BLOCK_ROWS)
        pool_checkpoint();
    for (uint32_t i = 0; i < count; i++)
        items[i].key = bound_key(numbering->values->bytes[items[i].index], skip);
    key_sort(items, spare, count);
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        while (end < count && items[end].key == items[start].key)
            end++;
        numbering->is_new[first + start] = true;
        if (end - start > 1 && string_goes_on(items[start].key) &&
            skip < numbering->shared + MOST_COMPARED_BYTES)
            break_ties(numbering, items + start, spare, first + start, end - start, skip + KEY_BYTES);
    }
}

static int64_t word_at(const Numbering *numbering, uint32_t place)
{
    return numbering->words[numbering->order[place]];
}

static void finish_piece(void *argument, size_t piece, int worker)
{
    const Numbering *numbering = argument;
    uint32_t last = numbering->piece_starts[piece + 1];

    for (uint32_t start = numbering->piece_starts[piece], end = start; start < last; start = end) {
        int64_t word = word_at(numbering, start);

        while (end < last && word_at(numbering, end) == word)
            end++;
        numbering->is_new[start] = true;
        if (end - start == 1 || numbering->values->kind != STORED_BYTES || !string_goes_on((uint64_t)word))
            continue;

        uint32_t count = end - start;
        SortItem few[2 * 64];
        SortItem *items = 2 * (size_t)count <= COUNT_OF(few)
                              ? few
                              : ARENA_ARRAY(numbering->scratches[worker], SortItem, 2 * (size_t)count);

        for (uint32_t i = 0; i < count; i++)
            items[i].index = numbering->order[start + i];
        break_ties(numbering, items, items + count, start, count, numbering->shared + KEY_BYTES);
        for (uint32_t i = 0; i < count; i++)
            numbering->order[start + i] = items[i].index;
        if (items != few)
            arena_reset(numbering->scratches[worker]);
    }
}

/* Cuts the order into pieces that no tie crosses, and returns how many. */
static size_t cut_pieces(Numbering *numbering, Arena *arena)
{
    uint32_t rows = numbering->values->rows;
    size_t count = 0;

    numbering->piece_starts = ARENA_ZEROS(arena, uint32_t, slice_count(rows) + 1);
    for (uint32_t end = 0; end < rows; numbering->piece_starts[++count] = end) {
        end = LESSER(end + SLICE_ROWS, rows);
        while (end < rows && word_at(numbering, end) == word_at(numbering, end - 1))
            end++;
    }
    return count;
}

static void sort_on_host(void *argument)
{
    const Numbering *numbering = argument;

    numbering->key->host_sort(numbering->key->argument, numbering->values, numbering->distinct,
                              numbering->distinct_count);
}

static void assign_numbers(Numbering *numbering, bool is_in_order, Arena *arena)
{
    const ColumnValues *values = numbering->values;
    int64_t number = NULL_WORD;

    numbering->distinct = ARENA_ARRAY(arena, uint32_t, values->rows);
    for (uint32_t place = 0; place < values->rows; place++)
        if (numbering->is_new[place] && !is_null(values, numbering->order[place]))
            numbering->distinct[numbering->distinct_count++] = numbering->order[place];
    if (!is_in_order)
        pool_call_host(sort_on_host, numbering);
    for (uint32_t i = 0; i < numbering->distinct_count; i++)
        numbering->words[numbering->distinct[i]] = i;
    for (uint32_t place = 0; place < values->rows; place++) {
        if (numbering->is_new[place])
            number = word_at(numbering, place);
        numbering->words[numbering->order[place]] = number;
    }
}

static int64_t *number_values(const OrderKey *key, const ColumnValues *values, bool is_in_order, int workers,
                              Arena *output)
{
    Arena *arena = arena_create_child(output);
    Numbering numbering = {.key = key,
                           .values = values,
                           .shared = values->kind == STORED_BYTES ? shared_bytes(values) : 0,
                           .words = ARENA_ARRAY(output, int64_t, values->rows),
                           .order = ARENA_ARRAY(arena, uint32_t, values->rows),
                           .is_new = ARENA_ZEROS(arena, uint8_t, values->rows),
                           .scratches = arena_create_children(arena, workers)};

    pool_for(workers, slice_count(values->rows), make_first_words, &numbering);
    sort_words(numbering.words, values->rows, workers, arena, numbering.order);
    pool_for(workers, cut_pieces(&numbering, arena), finish_piece, &numbering);
    assign_numbers(&numbering, is_in_order, arena);
    arena_destroy(arena);
    return numbering.words;
}

static const int64_t *number_numerics(const OrderKey *key, const ColumnValues *values, int workers,
                                      Arena *arena)
{
    ColumnValues stored = {.kind = STORED_BYTES, .rows = values->rows, .nulls = values->nulls};

    stored.bytes = decimals_as_bytes(values, arena);
    return number_values(key, &stored, false, workers, arena);
}

const int64_t *key_words(const OrderKey *key, const ColumnValues *values, int workers, Arena *arena)
{
    uint8_t least_scale = SCALE_UNFIT, greatest_scale = 0;

    if (values->kind == STORED_BYTES || !key->natively_ordered)
        return number_values(key, values, key->natively_ordered, workers, arena);
    for (uint32_t row = 0; values->kind == STORED_DECIMAL && row < values->rows; row++) {
        if (!is_null(values, row)) {
            least_scale = LESSER(least_scale, values->scales[row]);
            greatest_scale = GREATER(greatest_scale, values->scales[row]);
        }
    }
    if (greatest_scale == SCALE_UNFIT)
        return number_numerics(key, values, workers, arena);
    if (!values->nulls && least_scale >= greatest_scale)
        return values->ints;

    int64_t *words = ARENA_ARRAY(arena, int64_t, values->rows);

    for (uint32_t row = 0; row < values->rows; row++) {
        if (is_null(values, row))
            words[row] = NULL_WORD;
        else if (least_scale >= greatest_scale)
            words[row] = values->ints[row];
        else
            words[row] =
                float_to_key((double)values->ints[row] / (double)(int64_t)decimal_power(values->scales[row]));
    }
    return words;
}
