/*
 * string_function.c
 *    A result that is part of its argument points into it.
 */
#include "engine/term/kernels.h"
#include "engine/term/search.h"
#include "engine/term/string_function.h"

#define INTEGER_TEXT_BYTES 20
#define LAST_CHARACTER_CODE 0x1fffff

/* A short piece is copied with what follows it, which is quicker.  Even EMPTY_BYTES has so many. */
#define SPILLED_BYTES 16

/* In translate()'s table.  No text holds a zero byte. */
#define DROPPED 0

static bool is_utf8(const KernelCall *call)
{
    return call->term->integer != 0;
}

static Bytes text_arg(const KernelCall *call, int index, uint32_t row)
{
    return call->args[index].bytes[row];
}

static Bytes between(const uint8_t *start, const uint8_t *end)
{
    return (Bytes){start, (size_t)(end - start)};
}

static const uint8_t *end_of(Bytes text)
{
    return text.data + text.length;
}

/* Where the text's first `count` characters end. */
static const uint8_t *after_characters(Bytes text, int64_t count, bool utf8)
{
    const uint8_t *at = text.data, *end = end_of(text);
    Bytes head = {at, LESSER((size_t)GREATER(count, 0), text.length)};

    if (!utf8 || head.length == text.length || ISA_PICK(search_kernels)->is_ascii(head))
        return end_of(head);
    for (; at < end; at++)
        if (!continues_character(*at, true) && count-- == 0)
            break;
    return at;
}

static Bytes substring_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    int64_t start = call->args[1].ints[row];

    text = between(after_characters(text, start - 1, is_utf8(call)), end_of(text));
    if (call->term->arg_count < 3)
        return text;

    int64_t length = call->args[2].ints[row];
    if (length < 0)
        return decline_bytes(call, row);
    return between(text.data, after_characters(text, length + LESSER(start - 1, 0), is_utf8(call)));
}

static Bytes left_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    int64_t count = call->args[1].ints[row];

    if (count < 0)
        count += characters_in(text, is_utf8(call));
    return between(text.data, after_characters(text, count, is_utf8(call)));
}

static Bytes right_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    int64_t count = call->args[1].ints[row];

    /* Releases of PostgreSQL differ on this one. */
    if (count == INT32_MIN)
        return decline_bytes(call, row);
    count = count < 0 ? -count : characters_in(text, is_utf8(call)) - count;
    return between(after_characters(text, count, is_utf8(call)), end_of(text));
}

/* The second argument is the length with its header's four bytes, and the third says if cutting is allowed.
 */
static Bytes fitted_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    int64_t most = call->args[1].ints[row] - (int64_t)sizeof(int32_t);
    const uint8_t *end = most < 0 ? end_of(text) : after_characters(text, most, is_utf8(call));

    return end == end_of(text) || call->args[2].ints[row] ? between(text.data, end)
                                                          : decline_bytes(call, row);
}

static Bytes repeated_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    size_t length = text.length * (size_t)GREATER(call->args[1].ints[row], 0);

    if (length > LONGEST_STRING_RESULT)
        return decline_bytes(call, row);

    uint8_t *result = arena_alloc(call->scratch, length);
    for (size_t at = 0; at < length; at += text.length)
        memcpy(result + at, text.data, text.length);
    return (Bytes){result, length};
}

static Bytes capitalized_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    uint8_t *restrict result = arena_alloc(call->scratch, text.length), in_word = 0, bits = 0;

    for (size_t at = 0; at < text.length; at++) {
        uint8_t byte = text.data[at], is_letter = (uint8_t)((byte | 0x20) - 'a') < 26;

        result[at] = (uint8_t)((byte & ~(is_letter << 5)) | (is_letter & in_word) << 5);
        in_word = is_letter | ((uint8_t)(byte - '0') < 10);
        bits |= byte;
    }
    return bits > 0x7f ? decline_bytes(call, row) : (Bytes){result, text.length};
}

static int64_t first_code_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);

    return text.length == 0 ? 0 : text.data[0] > 0x7f && is_utf8(call) ? decline(call, row) : text.data[0];
}

/* Changes the case of the 26 letters from `first`. */
static Bytes recased_at(const KernelCall *call, uint32_t row, uint8_t first, bool in_c)
{
    typedef uint8_t Sixteen __attribute__((vector_size(16), aligned(1)));
    Bytes text = text_arg(call, 0, row);

    if (!in_c && !ISA_PICK(search_kernels)->is_ascii(text))
        return decline_bytes(call, row);

    uint8_t *result = arena_alloc(call->scratch, text.length + sizeof(Sixteen));
    for (size_t at = 0; at < text.length; at += sizeof(Sixteen)) {
        Sixteen bytes = *(const Sixteen *)(text.data + at);

        *(Sixteen *)(result + at) = bytes ^ ((Sixteen)(bytes - first < 26) & ('a' - 'A'));
    }
    return (Bytes){result, text.length};
}

static Bytes trimmed_at(const KernelCall *call, uint32_t row, bool at_start, bool at_end)
{
    Bytes text = text_arg(call, 0, row);
    Bytes set = call->term->arg_count > 1 ? text_arg(call, 1, row) : (Bytes){(const uint8_t *)" ", 1};
    const uint8_t *start = text.data, *end = end_of(text);
    unsigned __int128 members = 0;

    for (size_t i = 0; i < set.length; i++) {
        if (set.data[i] > 0x7f)
            return decline_bytes(call, row);
        members |= (unsigned __int128)1 << set.data[i];
    }
    while (at_start && start < end && *start <= 0x7f && members >> *start & 1)
        start++;
    while (at_end && start < end && end[-1] <= 0x7f && members >> end[-1] & 1)
        end--;
    return between(start, end);
}

/* An empty needle occurs nowhere. */
static const uint8_t *find(const uint8_t *at, Bytes text, Bytes needle)
{
    return needle.length > 0 ? ISA_PICK(search_kernels)->find(at, end_of(text), needle) : NULL;
}

static Bytes replaced_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row), from = text_arg(call, 1, row), to = text_arg(call, 2, row);
    size_t count = count_occurrences(text, from),
           length = text.length - count * from.length + count * to.length;
    const uint8_t *at = text.data;

    if (count == 0)
        return text;
    if (length > LONGEST_STRING_RESULT)
        return decline_bytes(call, row);

    uint8_t *result = arena_alloc(call->scratch, length), *next = result;
    for (const uint8_t *found; (found = find(at, text, from)); at = found + from.length)
        next = mempcpy(mempcpy(next, at, (size_t)(found - at)), to.data, to.length);
    memcpy(next, at, (size_t)(end_of(text) - at));
    return (Bytes){result, length};
}

static Bytes part_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row), separator = text_arg(call, 1, row);
    int64_t field = call->args[2].ints[row];
    const uint8_t *start = text.data;

    if (field == 0)
        return decline_bytes(call, row);
    if (field < 0)
        field += (int64_t)count_occurrences(text, separator) + 2;
    if (separator.length == 1 && field > 0)
        return ISA_PICK(search_kernels)->piece_after(text, separator.data[0], (size_t)field - 1);
    for (; field > 0; field--) {
        const uint8_t *found = find(start, text, separator);

        if (field == 1)
            return between(start, found ? found : end_of(text));
        if (!found)
            break;
        start = found + separator.length;
    }
    return EMPTY_BYTES;
}

static Bytes padded_at(const KernelCall *call, uint32_t row, bool at_start)
{
    Bytes text = text_arg(call, 0, row), fill = text_arg(call, 2, row);
    int64_t wanted = call->args[1].ints[row], missing = wanted - characters_in(text, is_utf8(call));
    int64_t fill_characters = characters_in(fill, is_utf8(call));

    if (wanted > LONGEST_STRING_RESULT)
        return decline_bytes(call, row);
    if (missing <= 0 || fill_characters == 0)
        return between(text.data, after_characters(text, wanted, is_utf8(call)));

    size_t padding = (size_t)(missing / fill_characters) * fill.length +
                     (size_t)(after_characters(fill, missing % fill_characters, is_utf8(call)) - fill.data);
    uint8_t *result = arena_alloc(call->scratch, text.length + padding);

    memcpy(result + (at_start ? padding : 0), text.data, text.length);
    for (size_t i = 0, from = 0; i < padding; i++, from = from + 1 == fill.length ? 0 : from + 1)
        result[(at_start ? 0 : text.length) + i] = fill.data[from];
    return (Bytes){result, text.length + padding};
}

static Bytes reversed_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    uint8_t *result = arena_alloc(call->scratch, text.length + 1), *next = result;

    for (size_t end = text.length, start = end; end > 0; end = start) {
        while (--start > 0 && continues_character(text.data[start], is_utf8(call)))
            continue;
        for (size_t i = start; i < end; i++)
            *next++ = text.data[i];
    }
    return (Bytes){result, text.length};
}

static int64_t position_at(const KernelCall *call, uint32_t row)
{
    Bytes text = text_arg(call, 0, row);
    const uint8_t *found = ISA_PICK(search_kernels)->find(text.data, end_of(text), text_arg(call, 1, row));

    return found ? characters_in(between(text.data, found), is_utf8(call)) + 1 : 0;
}

BYTES_KERNEL(substring, substring_at(call, row))
BYTES_KERNEL(left_part, left_at(call, row))
BYTES_KERNEL(right_part, right_at(call, row))
BYTES_KERNEL(fit, fitted_at(call, row))
BYTES_KERNEL(repeat, repeated_at(call, row))
BYTES_KERNEL(capitalize, capitalized_at(call, row))
INT_KERNEL(first_code, first_code_at(call, row))
BYTES_KERNEL(upper, recased_at(call, row, 'a', false))
BYTES_KERNEL(lower, recased_at(call, row, 'A', false))
BYTES_KERNEL(upper_in_c, recased_at(call, row, 'a', true))
BYTES_KERNEL(lower_in_c, recased_at(call, row, 'A', true))
BYTES_KERNEL(trim, trimmed_at(call, row, true, true))
BYTES_KERNEL(trim_left, trimmed_at(call, row, true, false))
BYTES_KERNEL(trim_right, trimmed_at(call, row, false, true))
BYTES_KERNEL(replace, replaced_at(call, row))
BYTES_KERNEL(split_part, part_at(call, row))
BYTES_KERNEL(pad_left, padded_at(call, row, true))
BYTES_KERNEL(pad_right, padded_at(call, row, false))
BYTES_KERNEL(reverse, reversed_at(call, row))
INT_KERNEL(position, position_at(call, row))
BINARY_KERNEL(starts_with, Bytes, bytes, ints, bytes_equal((Bytes){a.data, LESSER(a.length, b.length)}, b))

Term *term_string_function(Job *job, StringFunction function, Term *const *args, int count, bool utf8)
{
    static const Kernel kernels[] = {
        [STRING_SUBSTRING] = substring,
        [STRING_LEFT] = left_part,
        [STRING_RIGHT] = right_part,
        [STRING_FIT] = fit,
        [STRING_REPEAT] = repeat,
        [STRING_CAPITALIZE] = capitalize,
        [STRING_FIRST_CODE] = first_code,
        [STRING_UPPER] = upper,
        [STRING_LOWER] = lower,
        [STRING_UPPER_IN_C] = upper_in_c,
        [STRING_LOWER_IN_C] = lower_in_c,
        [STRING_TRIM] = trim,
        [STRING_TRIM_LEFT] = trim_left,
        [STRING_TRIM_RIGHT] = trim_right,
        [STRING_REPLACE] = replace,
        [STRING_SPLIT_PART] = split_part,
        [STRING_PAD_LEFT] = pad_left,
        [STRING_PAD_RIGHT] = pad_right,
        [STRING_REVERSE] = reverse,
        [STRING_POSITION] = position,
        [STRING_STARTS_WITH] = starts_with,
    };
    Shape shape = function == STRING_POSITION      ? int_shape(0, 1 << 30, false)
                  : function == STRING_FIRST_CODE  ? int_shape(0, LAST_CHARACTER_CODE, false)
                  : function == STRING_STARTS_WITH ? int_shape(0, 1, false)
                                                   : any_shape(VALUE_BYTES);

    return with_integer(term_kernel(job, kernels[function], shape, args, count), utf8);
}

static void concatenate(const KernelCall *call)
{
    Bytes *out = call->out->bytes;
    size_t lengths[VECTOR_ROWS], total = 0;

    memset(lengths, 0, call->count * sizeof *lengths);
    for (int i = 0; i < call->term->arg_count; i++)
        for (uint32_t row = 0; row < call->count; row++)
            lengths[row] += call->args[i].bytes[row].length;
    for (uint32_t row = 0; row < call->count; total += lengths[row++])
        if (call_skips(call, row) || UNLIKELY(lengths[row] > LONGEST_STRING_RESULT))
            lengths[row] = call_skips(call, row) ? 0 : decline_bytes(call, row).length;

    uint8_t *next = arena_alloc(call->scratch, total + SPILLED_BYTES);
    for (uint32_t row = 0; row < call->count; row++) {
        out[row] = (Bytes){next, lengths[row]};
        for (int i = 0; lengths[row] > 0 && i < call->term->arg_count; i++) {
            Bytes piece = call->args[i].bytes[row];

            memcpy(next, piece.data, SPILLED_BYTES);
            for (size_t at = SPILLED_BYTES; at < piece.length; at += SPILLED_BYTES)
                memcpy(next + at, piece.data + at, SPILLED_BYTES);
            next += piece.length;
        }
    }
}

Term *term_concatenate(Job *job, Term *const *args, int count)
{
    return term_kernel(job, concatenate, any_shape(VALUE_BYTES), args, count);
}

bool term_is_concatenation(const Term *term)
{
    return term->kernel == concatenate;
}

static Bytes translated_at(const KernelCall *call, uint32_t row)
{
    const uint8_t *table = call->term->data;
    Bytes text = text_arg(call, 0, row);
    uint8_t *result = arena_alloc(call->scratch, text.length), *next = result;

    for (size_t at = 0; at < text.length; at++) {
        uint8_t byte = *next = table[text.data[at]];

        next += byte != DROPPED;
    }
    return between(result, next);
}

BYTES_KERNEL(translate, translated_at(call, row))

Term *term_translate(Job *job, Term *const *args)
{
    Bytes from = args[1]->bytes, to = args[2]->bytes;
    uint8_t *table = arena_alloc(job->arena, UINT8_MAX + 1);

    if (!term_is_constant(args[1]) || !term_is_constant(args[2]) ||
        !ISA_PICK(search_kernels)->is_ascii(from) || !ISA_PICK(search_kernels)->is_ascii(to))
        return NULL;
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        table[byte] = (uint8_t)byte;
    for (size_t i = from.length; i-- > 0;)
        table[from.data[i]] = i < to.length ? to.data[i] : DROPPED;
    return with_data(term_kernel(job, translate, any_shape(VALUE_BYTES), args, 1), table);
}

static Bytes text_of(int64_t value, Arena *arena)
{
    uint8_t *end = (uint8_t *)arena_alloc(arena, INTEGER_TEXT_BYTES) + INTEGER_TEXT_BYTES, *start = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do
        *--start = (uint8_t)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        *--start = '-';
    return between(start, end);
}

BYTES_KERNEL(integer_to_text, text_of(call->args[0].ints[row], call->scratch))

Term *term_integer_to_text(Job *job, Term *arg)
{
    return term_kernel(job, integer_to_text, any_shape(VALUE_BYTES), &arg, 1);
}
