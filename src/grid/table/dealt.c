/*
 * dealt.c
 *    The values wait outside the cache, so they are kept small: integers in the width that they need, and
 *    text with its lengths alone.
 */
#include "postgres.h"

#include "grid/placement.h"
#include "grid/table/dealt.h"

#define SHORT_BYTES 16 /* may be read at any value */

/* A loop of fixed length is one that the compiler vectorizes. */
#define STRIDE 16

/* The arrays are in the deal's order, and NULL where the column has no such thing. */
struct DealtColumn {
    StoredKind kind;
    uint8 *nulls;
    uint8 *scales;
    void *ints;
    size_t width; /* of those */
    uint32 *lengths;
    uint8 **texts; /* for each place */
};

Deal deal_rows(const int16 *places, uint32 rows, int place_count, Arena *arena)
{
    Deal deal = {place_count, rows, places, ARENA_ARRAY(arena, uint32, rows),
                 ARENA_ZEROS(arena, uint32, place_count + 1)};
    uint32 next[MOST_TABLE_NODES];

    for (uint32 row = 0; row < rows; row++)
        deal.starts[places[row] + 1]++;
    for (int place = 0; place < place_count; place++) {
        next[place] = deal.starts[place];
        deal.starts[place + 1] += deal.starts[place];
    }
    for (uint32 row = 0; row < rows; row++)
        deal.order[next[places[row]]++] = row;
    return deal;
}

static uint8 *deal_flags(const Deal *deal, const uint8 *flags, Arena *arena)
{
    if (!flags)
        return NULL;

    uint8 *restrict dealt = arena_alloc(arena, deal->rows);

    for (uint32 i = 0; i < deal->rows; i++)
        dealt[i] = flags[deal->order[i]];
    return dealt;
}

/* NULL if some value does not fit.  Most columns that do not are given up at once. */
static ALWAYS_INLINE void *narrow(const Deal *deal, const int64 *ints, size_t width, Arena *arena)
{
    const uint32 *order = deal->order;
    uint32 rows = deal->rows;
    uint64 half = UINT64CONST(1) << (8 * width - 1), spread = 0;

    for (uint32 row = 0; row < rows; row += rows / STRIDE + 1)
        spread |= (uint64)ints[row] + half;
    if (spread / 2 >= half)
        return NULL;

    void *restrict dealt = arena_alloc(arena, width * rows);

    for (uint32 i = 0; i < rows; i++) {
        int64 value = ints[order[i]];

        spread |= (uint64)value + half;
        if (width == sizeof(int16))
            ((int16 *)dealt)[i] = (int16)value;
        else if (width == sizeof(int32))
            ((int32 *)dealt)[i] = (int32)value;
        else
            ((int64 *)dealt)[i] = value;
    }
    return spread / 2 < half ? dealt : NULL;
}

static void deal_ints(const Deal *deal, const int64 *ints, DealtColumn *column, Arena *arena)
{
    column->ints = narrow(deal, ints, column->width = sizeof(int16), arena);
    if (!column->ints)
        column->ints = narrow(deal, ints, column->width = sizeof(int32), arena);
    if (!column->ints)
        column->ints = narrow(deal, ints, column->width = sizeof(int64), arena);
}

static ALWAYS_INLINE Bytes bytes_at(const ColumnValues *values, uint32 row)
{
    return !value_is_null(values, row) && value_is_bytes(values, row) ? values->bytes[row] : EMPTY_BYTES;
}

/* In the order of the rows, which is that of their text.  Values are copied whole words at a time. */
static ALWAYS_INLINE void deal_text(const Deal *deal, ColumnValues values, DealtColumn *column, Arena *arena)
{
    const int16 *places = deal->places;
    size_t sizes[MOST_TABLE_NODES] = {0};
    uint8 *texts[MOST_TABLE_NODES];
    uint32 *lengths[MOST_TABLE_NODES];

    for (uint32 row = 0; row < values.rows; row++)
        sizes[places[row]] += bytes_at(&values, row).length;
    column->lengths = ARENA_ARRAY(arena, uint32, values.rows);
    column->texts = ARENA_ARRAY(arena, uint8 *, deal->place_count);
    for (int place = 0; place < deal->place_count; place++) {
        texts[place] = column->texts[place] = arena_alloc(arena, sizes[place] + SHORT_BYTES);
        lengths[place] = column->lengths + deal->starts[place];
    }
    for (uint32 row = 0; row < values.rows; row++) {
        Bytes value = bytes_at(&values, row);
        int place = places[row];
        uint8 *text = texts[place];

        texts[place] += value.length;
        *lengths[place]++ = (uint32)value.length;
        if (value.length <= SHORT_BYTES) {
            memcpy(text, value.data, SHORT_BYTES);
        } else if (value.length <= 2 * (size_t)SHORT_BYTES) {
            memcpy(text, value.data, 2 * (size_t)SHORT_BYTES);
        } else {
            memcpy(text, value.data, value.length);
        }
    }
}

DealtColumn *deal_column(const Deal *deal, const ColumnValues *values, Arena *arena)
{
    DealtColumn *column = ARENA_NEW(arena, DealtColumn);

    *column = (DealtColumn){values->kind, deal_flags(deal, values->nulls, arena),
                            deal_flags(deal, values->scales, arena)};
    if (values->ints)
        deal_ints(deal, values->ints, column, arena);
    if (values->kind == STORED_BYTES && !values->nulls) /* the same, with no tests left in its loops */
        deal_text(deal, (ColumnValues){STORED_BYTES, values->rows, .bytes = values->bytes}, column, arena);
    else if (values->kind == STORED_BYTES || (values->kind == STORED_DECIMAL && values->bytes &&
                                              memchr(values->scales, SCALE_UNFIT, values->rows)))
        deal_text(deal, *values, column, arena);
    return column;
}

static ALWAYS_INLINE void widen_from(int64 *restrict ints, const void *restrict dealt, size_t width,
                                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        ints[i] = width == sizeof(int16)   ? ((const int16 *)dealt)[i]
                  : width == sizeof(int32) ? ((const int32 *)dealt)[i]
                                           : ((const int64 *)dealt)[i];
}

static void widen(int64 *ints, const char *dealt, size_t width, size_t count)
{
    for (; count >= STRIDE && width == sizeof(int16);
         count -= STRIDE, ints += STRIDE, dealt += STRIDE * width)
        widen_from(ints, dealt, sizeof(int16), STRIDE);
    for (; count >= STRIDE && width == sizeof(int32);
         count -= STRIDE, ints += STRIDE, dealt += STRIDE * width)
        widen_from(ints, dealt, sizeof(int32), STRIDE);
    widen_from(ints, dealt, width, count);
}

static void point_to_text(Bytes *restrict values, const uint8 *text, const uint32 *lengths, uint32 count)
{
    for (uint32 i = 0; i < count; text += lengths[i++])
        values[i] = (Bytes){text, lengths[i]};
}

/* A run may lack nulls, or a DECIMAL's unfit values, where others have them. */
void dealt_append(ColumnValues *all, uint32 at, const Deal *deal, const DealtColumn *column, int place,
                  Arena *arena)
{
    uint32 first = deal->starts[place], count = deal_count(deal, place);

    all->kind = column->kind;
    if (column->nulls) {
        all->nulls = all->nulls ? all->nulls : ARENA_ZEROS(arena, uint8, all->rows);
        memcpy(all->nulls + at, column->nulls + first, count);
    }
    if (column->scales) {
        all->scales = all->scales ? all->scales : ARENA_ZEROS(arena, uint8, all->rows);
        memcpy(all->scales + at, column->scales + first, count);
    }
    if (column->ints) {
        all->ints = all->ints ? all->ints : ARENA_ARRAY(arena, int64, all->rows);
        widen(all->ints + at, (const char *)column->ints + first * column->width, column->width, count);
    }
    if (column->lengths) {
        all->bytes = all->bytes ? all->bytes : ARENA_ARRAY(arena, Bytes, all->rows);
        point_to_text(all->bytes + at, column->texts[place], column->lengths + first, count);
    }
}
