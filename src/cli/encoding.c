/*
 * encoding.c
 *    Maps PostgreSQL's names for encodings to iconv's.
 */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/encoding.h"

#define MOST_BYTES_PER_BYTE 4

static char *iconv_name(const char *name)
{
    static const char *const renamed[][2] = {
        {"SJIS", "CP932"},         {"SHIFT_JIS_2004", "SHIFT_JISX0213"},
        {"EUC_JP", "EUC-JP-MS"},   {"EUC_JIS_2004", "EUC-JISX0213"},
        {"LATIN9", "ISO-8859-15"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(renamed); i++) {
        if (strcasecmp(name, renamed[i][0]) == 0)
            return format_text("%s", renamed[i][1]);
    }
    if (strncasecmp(name, "WIN", 3) == 0 && isdigit((unsigned char)name[3]))
        return format_text("CP%s", name + 3);

    char *copy = format_text("%s", name);

    for (char *at = copy; (at = strchr(at, '_'));)
        *at = '-';
    return copy;
}

iconv_t open_conversion(const char *from, const char *to)
{
    char *from_name = iconv_name(from), *to_name = iconv_name(to);
    iconv_t conversion = iconv_open(to_name, from_name);

    free(from_name);
    free(to_name);
    return (intptr_t)conversion == -1 ? NULL : conversion;
}

void require_encoding(const char *name)
{
    iconv_t conversion = *name ? open_conversion(name, "UTF8") : NULL;

    if (!conversion)
        usage_error("unknown encoding \"%s\"; \"iconv -l\" lists them", name);
    iconv_close(conversion);
}

const char *encoding_of_mark(const char *text, size_t length)
{
    if (length >= 3 && memcmp(text, UTF8_MARK, 3) == 0)
        return "UTF-8";
    if (length >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0))
        return "UTF-16";
    return NULL;
}

char *convert_text(const char *text, size_t length, const char *from, const char *to)
{
    iconv_t conversion = open_conversion(from, to);

    if (!conversion)
        return NULL;

    size_t room = MOST_BYTES_PER_BYTE * length;
    char *result = xrealloc(NULL, room + 1), *out = result, *in = (char *)text;
    bool converted =
        iconv(conversion, &in, &length, &out, &room) == 0 && iconv(conversion, NULL, NULL, &out, &room) == 0;

    iconv_close(conversion);
    *out = '\0';
    if (converted)
        return result;
    free(result);
    return NULL;
}
