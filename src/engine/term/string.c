/*
 * string.c
 *    Kernels that read or make byte strings.
 */
#include "engine/term/kernels.h"
#include "engine/term/search.h"

/* What stands between two % of a LIKE pattern. */
typedef struct Piece {
    uint8_t *text;
    bool *is_wildcard; /* for each byte of the text: an underscore */
    size_t length;
    size_t characters;
    bool has_wildcard;
} Piece;

typedef struct Pattern {
    Piece *pieces;
    int count;
    bool utf8;
} Pattern;

/* For a piece with no wildcard, and a text that has room for it. */
static ALWAYS_INLINE bool is_spelled_at(const Piece *piece, const uint8_t *at)
{
    if (piece->length > sizeof(uint64_t))
        return bytes_equal((Bytes){at, piece->length}, (Bytes){piece->text, piece->length});
    return piece->length == 0 || (load_word(at) ^ load_word(piece->text)) << (64 - 8 * piece->length) == 0;
}

/* Where the piece ends if it starts at `at`; NULL if it does not match there. */
static ALWAYS_INLINE const uint8_t *match_piece(const Piece *piece, const uint8_t *at, const uint8_t *end,
                                                bool utf8)
{
    if (!piece->has_wildcard)
        return (size_t)(end - at) >= piece->length && is_spelled_at(piece, at) ? at + piece->length : NULL;
    for (size_t i = 0; i < piece->length; i++) {
        if (at == end || (!piece->is_wildcard[i] && *at != piece->text[i]))
            return NULL;
        at++;
        while (piece->is_wildcard[i] && at < end && continues_character(*at, utf8))
            at++;
    }
    return at;
}

/* Where the earliest match ends.  The earliest is always the best, so nothing needs to backtrack. */
static ALWAYS_INLINE const uint8_t *find_piece(const Piece *piece, const uint8_t *at, const uint8_t *end,
                                               bool utf8)
{
    if (!piece->has_wildcard) {
        const uint8_t *found = ISA_PICK(search_kernels)->find(at, end, (Bytes){piece->text, piece->length});

        return found ? found + piece->length : NULL;
    }
    for (; at < end; at++) {
        const uint8_t *after = continues_character(*at, utf8) ? NULL : match_piece(piece, at, end, utf8);

        if (after)
            return after;
    }
    return NULL;
}

static ALWAYS_INLINE bool matches(const Pattern *pattern, Bytes text)
{
    const uint8_t *end = text.data + text.length;
    const uint8_t *at = match_piece(&pattern->pieces[0], text.data, end, pattern->utf8);

    if (pattern->count == 1)
        return at == end;
    for (int i = 1; at && i < pattern->count - 1; i++)
        at = find_piece(&pattern->pieces[i], at, end, pattern->utf8);
    if (!at)
        return false;

    const Piece *last = &pattern->pieces[pattern->count - 1];
    if (!last->has_wildcard)
        return (size_t)(end - at) >= last->length && is_spelled_at(last, end - last->length);

    const uint8_t *start = end;
    for (size_t characters = 0; characters < last->characters && start > at;)
        characters += !continues_character(*--start, pattern->utf8);
    return match_piece(last, start, end, pattern->utf8) == end;
}

static Pattern *compile_pattern(Arena *arena, Bytes source, bool utf8)
{
    Pattern *pattern = ARENA_NEW(arena, Pattern);
    Piece *piece = ARENA_ZEROS(arena, Piece, source.length + 1);

    *pattern = (Pattern){piece, 1, utf8};
    piece->text = ARENA_ARRAY(arena, uint8_t, source.length);
    piece->is_wildcard = ARENA_ZEROS(arena, bool, source.length);
    for (size_t i = 0; i < source.length; i++) {
        uint8_t byte = source.data[i];

        if (byte == '%') {
            piece[1] = (Piece){.text = piece->text + piece->length,
                               .is_wildcard = piece->is_wildcard + piece->length};
            piece++;
            pattern->count++;
            continue;
        }
        if (byte == '\\' && ++i == source.length)
            return NULL;
        piece->is_wildcard[piece->length] = byte == '_';
        piece->has_wildcard |= byte == '_';
        piece->text[piece->length++] = source.data[i];
        piece->characters += !continues_character(source.data[i], utf8);
    }
    return pattern;
}

/* For a%z, where either may be empty. */
static ALWAYS_INLINE bool has_ends(const Piece *pieces, Bytes text)
{
    return text.length >= pieces[0].length + pieces[1].length && is_spelled_at(&pieces[0], text.data) &&
           is_spelled_at(&pieces[1], text.data + text.length - pieces[1].length);
}

UNARY_KERNEL(like, Bytes, bytes, ints, !call_skips(call, row) && matches(term.data, a))
UNARY_KERNEL(like_by_ends, Bytes, bytes, ints, has_ends(((const Pattern *)term.data)->pieces, a))
UNARY_KERNEL(like_by_middle, Bytes, bytes, ints,
             !call_skips(call, row) && find_piece(&((const Pattern *)term.data)->pieces[1], a.data,
                                                  a.data + a.length, ((const Pattern *)term.data)->utf8))

Term *term_like(Job *job, Term *arg, Bytes pattern, bool utf8)
{
    const Pattern *compiled = compile_pattern(job->arena, pattern, utf8);

    if (!compiled)
        return NULL;

    const Piece *first = compiled->pieces, *last = first + compiled->count - 1;
    Kernel kernel = compiled->count == 2 && !first->has_wildcard && !last->has_wildcard ? like_by_ends
                    : compiled->count == 3 && first->length + last->length == 0         ? like_by_middle
                                                                                        : like;

    return with_data(term_kernel(job, kernel, int_shape(0, 1, false), &arg, 1), compiled);
}

static Bytes longest_literal(const Pattern *pattern)
{
    Bytes longest = EMPTY_BYTES;

    for (const Piece *piece = pattern->pieces; piece < pattern->pieces + pattern->count; piece++) {
        for (size_t at = 0, start = 0; at < piece->length; at++) {
            if (piece->is_wildcard[at])
                start = at + 1;
            else if (at + 1 - start > longest.length)
                longest = (Bytes){piece->text + start, at + 1 - start};
        }
    }
    return longest;
}

Clue term_clue(const Term *test)
{
    const Term *negated = term_under_not(test), *match = negated ? negated : test;

    if ((match->kernel != like && match->kernel != like_by_ends && match->kernel != like_by_middle) ||
        match->args[0]->form != TERM_COLUMN)
        return (Clue){0};

    Bytes needle = longest_literal(match->data);

    return (Clue){needle.length > 0 ? match->args[0]->column : NULL, needle, negated != NULL};
}

Bytes without_trailing_spaces(Bytes text)
{
    while (text.length > 0 && text.data[text.length - 1] == ' ')
        text.length--;
    return text;
}

UNARY_KERNEL(trim, Bytes, bytes, bytes, without_trailing_spaces(a))

Term *term_trim_trailing_spaces(Job *job, Term *arg)
{
    if (term_is_constant(arg))
        return term_bytes(job, without_trailing_spaces(arg->bytes));
    return term_kernel(job, trim, arg->shape, &arg, 1);
}

UNARY_KERNEL(character_count, Bytes, bytes, ints, characters_in(a, term.integer != 0))

Term *term_character_count(Job *job, Term *arg, bool utf8)
{
    Term *term = term_kernel(job, character_count, int_shape(0, 1 << 30, false), &arg, 1);

    term->integer = utf8;
    return term;
}

UNARY_KERNEL(integer_bytes, int64_t, ints, bytes, ((Bytes){(const uint8_t *)&arg[row], sizeof a}))

Term *term_integer_bytes(Job *job, Term *arg)
{
    return term_kernel(job, integer_bytes, any_shape(VALUE_BYTES), &arg, 1);
}
