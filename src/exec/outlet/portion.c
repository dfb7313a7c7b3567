/*
 * portion.c
 *    Copies a portion's columns straight from the result's chunks.
 */
#include "postgres.h"

#include "engine/codec/decimal.h"
#include "exec/outlet/portion.h"

Value value_for_extent(Lowering *lowering, Value value)
{
    Shape shape = value.term->shape;
    bool fits = shape.type == VALUE_INT && value.view.scale <= DECIMAL_MAX_SCALE &&
                shape_magnitude(shape) < decimal_power(DECIMAL_MAX_SCALE);

    return fits ? value : value_for_host(lowering, value);
}
static size_t weigh(const PortionSource *self, Piece piece)
{
    size_t bytes = (size_t)piece.count * self->column_count * sizeof(int64);

    for (int i = 0; i < self->column_count; i++)
        for (uint32 row = 0; self->views[i].kind == STORED_BYTES && row < piece.count; row++)
            bytes += vector_bytes(&piece.chunk->vectors[i], piece.first + row).length;
    return bytes;
}

bool portion_fill(Portion *portion, PortionSource *self, Arena *arena)
{
    uint32 most_rows = self->most_rows > 0 ? self->most_rows : EXTENT_ROWS;

    *portion = (Portion){self};
    for (bool is_heavy = false;
         portion->rows < most_rows && portion->bytes < self->most_bytes && !is_heavy;) {
        if (self->rest.count == 0) {
            const Chunk *chunk = result_next(self->result);

            if (!chunk)
                return false;
            self->rest = (Piece){chunk, 0, chunk->count};
        }

        Piece piece = {self->rest.chunk, self->rest.first, Min(self->rest.count, most_rows - portion->rows)};
        size_t bytes = weigh(self, piece);

        for (; bytes > self->most_bytes && piece.count > 1; is_heavy = true) {
            piece.count /= 2;
            bytes = weigh(self, piece);
        }
        portion->pieces =
            ARENA_GROW(arena, Piece, portion->pieces, portion->piece_count, &portion->piece_capacity);
        portion->pieces[portion->piece_count++] = piece;
        portion->rows += piece.count;
        portion->bytes += bytes;
        self->rest.first += piece.count;
        self->rest.count -= piece.count;
    }
    return true;
}

static void put_decimals(ColumnValues *values, uint32 at, ColumnView view, const int64 *integers,
                         uint32 count)
{
    if (!view.packed) {
        memcpy(values->ints + at, integers, count * sizeof(int64));
        memset(values->scales + at, view.scale, count);
        return;
    }
    for (uint32 i = 0; i < count; i++) {
        int scale = (int)Min(integers[i] & ((1 << DECIMAL_PACK_BITS) - 1), view.scale);

        values->ints[at + i] = (integers[i] >> DECIMAL_PACK_BITS) / (int64)decimal_power(view.scale - scale);
        values->scales[at + i] = (uint8)scale;
    }
}

static void put_piece(ColumnValues *values, uint32 at, ColumnView view, const Vector *vector, Piece piece,
                      Arena *arena)
{
    if (vector->nulls && !values->nulls)
        values->nulls = ARENA_ZEROS(arena, uint8, values->rows);
    if (vector->nulls)
        memcpy(values->nulls + at, vector->nulls + piece.first, piece.count);

    if (view.kind == STORED_DECIMAL) {
        put_decimals(values, at, view, vector->ints + piece.first, piece.count);
    } else if (view.kind != STORED_BYTES) {
        memcpy(values->ints + at, vector->ints + piece.first, piece.count * sizeof(int64));
    } else {
        for (uint32 i = 0; i < piece.count; i++)
            values->bytes[at + i] = vector_bytes(vector, piece.first + i);
        for (uint32 i = 0; values->kind == STORED_DECIMAL && i < piece.count; i++)
            if (!vector_is_null(vector, piece.first + i))
                decimal_set_numeric(values, at + i, values->bytes[at + i]);
    }
}

ColumnValues portion_column(void *argument, int column, Arena *arena)
{
    const Portion *portion = argument;
    ColumnView view = portion->source->views[column];
    ColumnValues values = {portion->source->types[column].kind, portion->rows};
    uint32 at = 0;

    if (view.kind != STORED_BYTES || values.kind == STORED_DECIMAL)
        values.ints = ARENA_ZEROS(arena, int64, values.rows);
    if (view.kind == STORED_DECIMAL || values.kind == STORED_DECIMAL)
        values.scales = ARENA_ZEROS(arena, uint8, values.rows);
    if (view.kind == STORED_BYTES)
        values.bytes = ARENA_ARRAY(arena, Bytes, values.rows);
    for (const Piece *piece = portion->pieces; piece < portion->pieces + portion->piece_count;
         at += piece++->count)
        put_piece(&values, at, view, &piece->chunk->vectors[column], *piece, arena);
    return values;
}
