/*
 * builder.h
 *    Makes a string of pieces, when its length is not known ahead.  It stops growing once it is past `most`.
 */
#pragma once

#include "engine/runtime/arena.h"

typedef struct Builder {
    Arena *arena;
    size_t most;
    Bytes text;
    size_t room;
} Builder;

static inline Builder builder_begin(Arena *arena, size_t most)
{
    return (Builder){arena, most, EMPTY_BYTES, 0};
}

static inline bool builder_is_full(const Builder *builder)
{
    return builder->text.length > builder->most;
}

static ALWAYS_INLINE void builder_append(Builder *builder, Bytes piece)
{
    size_t length = builder->text.length + piece.length;

    if (piece.length == 0 || builder_is_full(builder))
        return;
    if (length > builder->room) {
        builder->room = 2 * length + 48;
        builder->text.data =
            memcpy(arena_alloc(builder->arena, builder->room), builder->text.data, builder->text.length);
    }
    memcpy((uint8_t *)builder->text.data + builder->text.length, piece.data, piece.length);
    builder->text.length = length;
}

static ALWAYS_INLINE void builder_append_text(Builder *builder, const char *text)
{
    builder_append(builder, (Bytes){(const uint8_t *)text, strlen(text)});
}
