/*
 * translator.c
 *    Translates a text.  A translation has as many statements as its source, and every
 *    place lies inside the text.
 */
#include <string.h>

#include "fuzz.h"

#include "dialect/lexer.h"

static size_t count_statements(const char *text, size_t length, bool backslash_escapes)
{
    Lexer lexer = {text, text + length, {.backslash_escapes = backslash_escapes}};
    bool is_inside = false;
    size_t count = 0;

    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END; is_inside = !token_is(token, ";"))
        count += !is_inside && !token_is(token, ";");
    return count;
}

static void translate(const char *text, size_t length, DialectOptions options)
{
    Translation result = dialect_translate(text, length, options);

    if (result.verdict == VERDICT_REFUSED) {
        REQUIRE(*result.error.message && strlen(result.sqlstate) == 5 && result.error.place.offset <= length);
    } else if (result.verdict != VERDICT_UNCHANGED) {
        REQUIRE(count_statements(result.text, result.length, options.backslash_escapes) ==
                result.statement_count);
        REQUIRE((result.verdict == VERDICT_CHANGED) == (result.note_count > 0));
        for (size_t i = 0; i < result.statement_count; i++)
            REQUIRE(!result.tags[i] || *result.tags[i]);
        for (size_t i = 0; i < result.note_count; i++)
            REQUIRE(result.notes[i].place.offset <= length);
        for (size_t part = 0; part <= 4; part++)
            REQUIRE(translation_place(&result, text, length, result.length * part / 3).offset <= length);
    }
    translation_free(&result);
}

/* The first byte chooses the options.  One refusal ends a whole text, so each statement also goes alone. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    const char *text = (const char *)data + 1, *end = text + size - 1;
    DialectOptions options = {(*data & 7) % (DIALECT_OMNIDEX + 1), *data & 8, *data & 64};

    translate(text, size - 1, options);
    for (const char *start = text, *stop; (stop = memchr(start, ';', end - start)) != NULL; start = stop + 1)
        translate(start, stop - start, options);
    return 0;
}
