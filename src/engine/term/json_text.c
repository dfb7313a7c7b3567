/*
 * json_text.c
 *    Writes a whole jsonb out: as its text, or as a key for grouping.
 */
#include "engine/term/builder.h"
#include "engine/term/json_reader.h"
#include "engine/term/string_function.h"

#define MOST_DEPTH 64

static void print_string(Builder *out, Bytes string)
{
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt", digits[] = "0123456789abcdef";
    size_t copied = 0;

    builder_append_text(out, "\"");
    for (size_t at = 0; at < string.length; at++) {
        uint8_t byte = string.data[at];

        if (LIKELY(byte >= ' ' && byte != '"' && byte != '\\'))
            continue;

        const char *meaning = memchr(meanings, byte, sizeof meanings - 1);
        uint8_t escape[] = {'\\',
                            meaning ? letters[meaning - meanings] : 'u',
                            '0',
                            '0',
                            digits[byte >> 4],
                            digits[byte & 15]};

        builder_append(out, (Bytes){string.data + copied, at - copied});
        builder_append(out, (Bytes){escape, meaning ? 2 : sizeof escape});
        copied = at + 1;
    }
    builder_append(out, (Bytes){string.data + copied, string.length - copied});
    builder_append_text(out, "\"");
}

static bool print_value(Builder *out, Child value, int depth)
{
    if (value.kind == JSON_STRING)
        print_string(out, value.bytes);
    else if (value.kind == JSON_NUMBER)
        builder_append(out, big_text(out->arena, number_in(value)));
    else if (value.kind != JSON_CONTAINER)
        builder_append_text(out, value.kind == JSON_NULL   ? "null"
                                 : value.kind == JSON_TRUE ? "true"
                                                           : "false");
    if (value.kind != JSON_CONTAINER)
        return !builder_is_full(out);

    Container container = container_of(value.bytes);
    bool is_object = container.flags & IS_OBJECT;

    builder_append_text(out, is_object ? "{" : "[");
    for (uint32_t i = 0; i < container.count; i++) {
        if (i > 0)
            builder_append_text(out, ", ");
        if (is_object) {
            print_string(out, child_at(container, i).bytes);
            builder_append_text(out, ": ");
        }
        if (depth == MOST_DEPTH ||
            !print_value(out, child_at(container, is_object ? container.count + i : i), depth + 1))
            return false;
    }
    builder_append_text(out, is_object ? "}" : "]");
    return !builder_is_full(out);
}

bool json_print(Child value, Arena *arena, Bytes *text)
{
    Builder out = builder_begin(arena, LONGEST_STRING_RESULT);
    bool is_whole = print_value(&out, value, 0);

    *text = out.text;
    return is_whole;
}

/* Only numbers can be equal with different bytes.  It goes by levels, so that depth needs no stack. */
Bytes json_key(Bytes stored, Arena *arena)
{
    Builder key = builder_begin(arena, SIZE_MAX);
    Bytes *waiting = &stored;

    if (root_of(stored).kind != JSON_NUMBER && root_of(stored).kind != JSON_CONTAINER)
        return stored;
    for (int done = 0, count = 1, capacity = 1; done < count; done++) {
        Container container = container_of(waiting[done]);

        builder_append(&key, (Bytes){waiting[done].data, sizeof(Word)});
        for (uint32_t i = 0; i < container.count << !!(container.flags & IS_OBJECT); i++) {
            Child child = child_at(container, i);

            if (child.kind == JSON_CONTAINER) {
                waiting = ARENA_GROW(arena, Bytes, waiting, count, &capacity);
                waiting[count++] = child.bytes;
                child.bytes.length = 0;
            } else if (child.kind == JSON_NUMBER) {
                child.bytes = big_key(arena, number_in(child));
            }

            uint32_t entry = (uint32_t)child.kind << KIND_SHIFT | (uint32_t)child.bytes.length;
            builder_append(&key, (Bytes){(const uint8_t *)&entry, sizeof entry});
            builder_append(&key, child.bytes);
        }
    }
    return key.text;
}
