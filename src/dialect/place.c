/*
 * place.c
 *    The dialects' names, and places in the user's text.
 */
#include <strings.h>

#include "dialect/origin.h"

static const char *const names[] = {[DIALECT_POSTGRES] = "postgres",
                                    [DIALECT_NETEZZA] = "netezza",
                                    [DIALECT_TERADATA] = "teradata",
                                    [DIALECT_DB2] = "db2",
                                    [DIALECT_OMNIDEX] = "omnidex"};

bool dialect_named(const char *name, Dialect *dialect)
{
    for (Dialect each = DIALECT_POSTGRES; each <= DIALECT_OMNIDEX; each++) {
        if (strcasecmp(name, names[each]) == 0) {
            *dialect = each;
            return true;
        }
    }
    return false;
}

const char *dialect_name(Dialect dialect)
{
    return names[dialect];
}

static bool continues_character(char c)
{
    return (c & 0xC0) == 0x80;
}

Place place_after(Place place, const char *text, size_t offset)
{
    for (; place.offset < offset; place.offset++) {
        char c = text[place.offset];

        place.position += !continues_character(c);
        place.line += c == '\n';
        place.column = c == '\n' ? 1 : place.column + !continues_character(c);
    }
    return place;
}

Place place_at(const char *text, size_t offset)
{
    return place_after((Place){0, 1, 1, 1}, text, offset);
}

static size_t offset_of(const char *text, size_t length, size_t position)
{
    for (size_t offset = 0; offset < length; offset++)
        if (!continues_character(text[offset]) && position-- <= 1)
            return offset;
    return length;
}

Place translation_place(const Translation *translation, const char *text, size_t length, size_t position)
{
    if (!translation->text)
        return place_at(text, offset_of(text, length, position));

    size_t native = offset_of(translation->text, translation->length, position);
    Origin origin = {0};

    for (size_t i = 0; i < translation->origin_count && translation->origins[i].native <= native; i++)
        origin = translation->origins[i];

    /* Text that was copied maps byte for byte.  What was made up maps to the token that caused it. */
    size_t distance = native - origin.native;
    bool is_copy = origin.source + distance <= length &&
                   strncasecmp(text + origin.source, translation->text + origin.native, distance) == 0;
    return place_at(text, origin.source + (is_copy ? distance : 0));
}
