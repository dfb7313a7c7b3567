/*
 * placeholders.c
 *    Fills in the names that a script leaves open.  Only a name that has a value is a placeholder, and inside
 *    quotes its value stays text.  In code it can be names and constants, and nothing that would change the
 *    statement.
 */
#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "dialect/script/script.h"

/* Longer forms come before those that they contain. */
static const struct {
    const char *open, *close;
    bool in_strings; /* '@name' and ':name' are too often just text */
    bool never_sql;
} forms[] = {
    {"${", "}", true, true},
    {"{{", "}}", true, true},
    {"{", "}", false, true},
    {"#", "#", true},
    {"%", "%"},
    {"<", ">"},
    {"$", "", true},
    {"#", ""},
    {"@", ""},
    {"&", ""},
    {":", ""},
};

typedef struct Filling {
    Span source;
    const Variables *variables;
    FILE *out; /* or NULL */
    size_t written;
    size_t sought, found; /* an offset in the output, and in the source */
    DialectOptions options;
    Unfilled unfilled;
} Filling;

static bool is_name_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool skip_text(const char **at, const char *end, const char *text)
{
    size_t length = strlen(text);

    if ((size_t)(end - *at) < length || memcmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

static void skip_spaces(const char **at, const char *end, bool allowed)
{
    while (allowed && skip_text(at, end, " "))
        continue;
}

/* The end of the placeholder at start, or NULL.  With a NULL name, any name will do. */
static const char *match(size_t form, const char *name, const char *start, const char *end)
{
    const char *at = start;
    bool padded = strcmp(forms[form].open, "{{") == 0;

    if (!skip_text(&at, end, forms[form].open))
        return NULL;
    skip_spaces(&at, end, padded);
    if (name ? !skip_text(&at, end, name) : at == end || !is_name_byte(*at))
        return NULL;
    while (!name && at < end && (is_name_byte(*at) || *at == '.'))
        at++;
    skip_spaces(&at, end, padded);
    if (*forms[form].close)
        return skip_text(&at, end, forms[form].close) ? at : NULL;
    return at < end && (is_name_byte(*at) || (*at == '$' && *start == '$')) ? NULL : at;
}

static void put(Filling *filling, char c, const char *origin)
{
    if (filling->written++ == filling->sought)
        filling->found = origin - filling->source.text;
    if (filling->out)
        fputc(c, filling->out);
}

/* specials: the bytes that must be doubled here. */
static void put_value(Filling *filling, const char *value, const char *specials, const char *origin)
{
    for (; *value; value++) {
        if (strchr(specials, *value))
            put(filling, *value, origin);
        put(filling, *value, origin);
    }
}

/* Names, numbers and strings, or parts of them, with dots and commas between.  A list's item may have a sign.
 */
static bool is_inert(const char *value, DialectOptions options)
{
    Lexer lexer = {value, value + strlen(value), options};
    Token before = {TOKEN_SYMBOL, ",", 1};

    for (Token token; (token = lexer_next_or_comment(&lexer)).kind != TOKEN_END; before = token) {
        bool is_sign =
            token_among(token, "+|-") && token_is(before, ",") && isdigit((unsigned char)*lexer.at);
        bool is_adjacent = token.text == before.text + before.length;

        if (token.kind == TOKEN_COMMENT || token.kind == TOKEN_UNCLOSED || token.kind == TOKEN_PARAMETER ||
            (token.kind == TOKEN_SYMBOL ? !is_sign && !token_among(token, ".|,")
                                        : !is_adjacent && !token_is(before, ",")))
            return false;
    }
    return true;
}

static void put_code(Filling *filling, const Variable *variable, Span placeholder)
{
    if (!variable->is_sql && !filling->unfilled.unsafe.text && !is_inert(variable->value, filling->options))
        filling->unfilled.unsafe = placeholder;
    /* Two minus signs would start a comment. */
    if (*variable->value == '-' && placeholder.text > filling->source.text && placeholder.text[-1] == '-')
        put(filling, ' ', placeholder.text);
    put_value(filling, variable->value, "", placeholder.text);
}

/* Returns the end of the placeholder that it filled in, or NULL. */
static const char *fill_one(Filling *filling, const char *at, bool in_string, const char *specials)
{
    const char *end = filling->source.text + filling->source.length;

    if (!*at || !strchr("${#%<@&:", *at) || (*at == ':' && at > filling->source.text && at[-1] == ':'))
        return NULL;
    for (size_t form = 0; form < sizeof forms / sizeof *forms; form++) {
        const char *after = NULL;
        const Variable *variable = NULL;

        if (in_string && !forms[form].in_strings)
            continue;
        for (size_t i = 0; i < filling->variables->count; i++) {
            const char *candidate = match(form, filling->variables->list[i].name, at, end);

            if (candidate && (!after || candidate >= after)) {
                after = candidate;
                variable = &filling->variables->list[i];
            }
        }
        if (variable) {
            if (*specials)
                put_value(filling, variable->value, specials, at);
            else
                put_code(filling, variable, (Span){at, after - at});
            return after;
        }
        if (!*specials && forms[form].never_sql && !filling->unfilled.missing.text &&
            (after = match(form, NULL, at, end)))
            filling->unfilled.missing = (Span){at, after - at};
    }
    return NULL;
}

/* psql's :'name', which makes a string. */
static const char *fill_literal(Filling *filling, const char *at, const char *specials)
{
    const char *end = filling->source.text + filling->source.length;

    for (size_t i = filling->variables->count; i-- > 0;) {
        const Variable *variable = &filling->variables->list[i];
        const char *after = at;

        if (skip_text(&after, end, ":'") && skip_text(&after, end, variable->name) &&
            skip_text(&after, end, "'")) {
            put(filling, '\'', at);
            put_value(filling, variable->value, specials, at);
            put(filling, '\'', at);
            return after;
        }
    }
    return NULL;
}

static void fill(Filling *filling)
{
    DialectOptions options = filling->options;
    const char *at = filling->source.text;
    const char *string_specials = options.backslash_escapes ? "'\\" : "'";
    Lexer lexer = {at, at + filling->source.length, options};

    while (at < lexer.end) {
        Token token = lexer_next_or_comment(&lexer);
        bool in_string = token.kind == TOKEN_STRING,
             fills = token.kind != TOKEN_COMMENT && token.kind != TOKEN_UNCLOSED;
        const char *specials = token.kind == TOKEN_QUOTED_NAME ? "\"" : "";

        /* Nothing can keep a value from closing a dollar quote. */
        if (in_string) {
            fills = *token.text != '$';
            specials = toupper((unsigned char)*token.text) == 'E' ? "'\\" : string_specials;
        }
        while (at < lexer.at) {
            const char *after = token_is(token, ":") ? fill_literal(filling, at, string_specials) : NULL;

            if (!after && fills)
                after = fill_one(filling, at, in_string, specials);
            if (!after)
                put(filling, *at, at);
            at = after ? after : at + 1;
        }
        lexer.at = at;
    }
}

Unfilled fill_placeholders(Span source, const Variables *variables, DialectOptions options, FILE *out)
{
    Filling filling = {source, variables, out, .options = options};

    if (variables->count == 0 && !memchr(source.text, '{', source.length))
        fwrite(source.text, 1, source.length, out);
    else
        fill(&filling);
    return filling.unfilled;
}

size_t offset_before_filling(Span source, const Variables *variables, DialectOptions options, size_t offset)
{
    Filling filling = {source, variables, .sought = offset, .found = source.length, .options = options};

    fill(&filling);
    return filling.found;
}
