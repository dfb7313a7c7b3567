/*
 * rewrite.c
 *    Calls the translator, in UTF-8 whatever the client's encoding: in some, such as Shift JIS, the second
 *    byte of a character can look like a backslash.
 */
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/encoding.h"
#include "cli/gateway/rewrite.h"

#define UNPARSABLE "refused by the aisle gateway"
#define SYNTAX_ERROR "42601"

struct Rewrite {
    size_t references;
    char *original; /* in UTF-8 */
    size_t length;
    Translation translation;
    char *text;    /* in the client's encoding */
    char *refusal; /* the same; or NULL.  So are the translation's notes */
};

void reading_set(Reading *reading, const char *name, const char *value)
{
    if (strcmp(name, "aisle.dialect") == 0)
        dialect_named(value, &reading->options.dialect);
    else if (strcmp(name, "standard_conforming_strings") == 0)
        reading->options.backslash_escapes = strcmp(value, "off") == 0;
    else if (strcmp(name, "client_encoding") == 0)
        snprintf(reading->encoding, sizeof reading->encoding, "%s", value);
}

static bool is_ascii(const char *text, size_t length)
{
    unsigned char bits = 0;

    for (size_t at = 0; at < length; at++)
        bits |= (unsigned char)text[at];
    return bits < 0x80;
}

static char *for_client(const char *text, const char *encoding)
{
    char *converted = encoding ? convert_text(text, strlen(text), "UTF8", encoding) : NULL;

    return converted ? converted : format_text("%s", text);
}

static Rewrite *new_rewrite(const char *text, size_t length, Translation translation, const char *encoding)
{
    Rewrite *rewrite = xcalloc(1, sizeof *rewrite);
    bool refused = translation.verdict == VERDICT_REFUSED;

    *rewrite = (Rewrite){1, memcpy(xrealloc(NULL, length), text, length), length, translation};
    rewrite->text = for_client(refused ? UNPARSABLE : translation.text, encoding);
    for (size_t i = 0; i < translation.note_count; i++) {
        char *message = for_client(translation.notes[i].message, encoding);

        free(translation.notes[i].message);
        translation.notes[i].message = message;
    }
    if (refused) {
        Remark error = translation.error;
        char *message =
            format_text("%s (line %zu, column %zu)", error.message, error.place.line, error.place.column);

        rewrite->refusal = for_client(message, encoding);
        free(message);
    }
    return rewrite;
}

Rewrite *rewrite_statements(const char *text, size_t length, Reading *reading)
{
    char *converted = NULL;

    if (strcmp(reading->encoding, "UTF8") != 0 && !is_ascii(text, length))
        converted = convert_text(text, length, reading->encoding, "UTF8");
    if (converted) {
        text = converted;
        length = strlen(converted);
    }

    Translation translation = dialect_translate(text, length, reading->options);
    Rewrite *rewrite = NULL;

    reading->options.dialect = translation.dialect_after;

    if (translation.verdict != VERDICT_UNCHANGED)
        rewrite = new_rewrite(text, length, translation, converted ? reading->encoding : NULL);
    free(converted);
    return rewrite;
}

Rewrite *rewrite_retain(Rewrite *rewrite)
{
    if (rewrite)
        rewrite->references++;
    return rewrite;
}

void rewrite_release(Rewrite *rewrite)
{
    if (!rewrite || --rewrite->references > 0)
        return;
    translation_free(&rewrite->translation);
    free(rewrite->original);
    free(rewrite->text);
    free(rewrite->refusal);
    free(rewrite);
}

const char *rewrite_text(const Rewrite *rewrite)
{
    return rewrite->text;
}

static void add_position(Message *message, size_t position)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%zu", position);
    message_add_field(message, 'P', digits);
}

static bool is_syntax_error(Cursor fields)
{
    for (const char *field; (field = next_string(&fields));) {
        if (strcmp(field, "C" SYNTAX_ERROR) == 0)
            return true;
    }
    return false;
}

void rewrite_report(const Rewrite *rewrite, Stream *stream, size_t size)
{
    const Translation *translation = &rewrite->translation;
    const char *bytes = stream_peek(stream, size);
    Cursor fields = body_of(bytes, size);
    bool refuses = rewrite->refusal && is_syntax_error(fields);
    Message message = message_start(bytes[0]);

    for (const char *field; (field = next_string(&fields)) && *field;) {
        if (refuses ? *field == 'S' || *field == 'V' : *field != 'P')
            message_add_string(&message, field);
        else if (*field == 'P' && !rewrite->refusal)
            add_position(&message, translation_place(translation, rewrite->original, rewrite->length,
                                                     strtoul(field + 1, NULL, 10))
                                       .position);
    }
    if (refuses) {
        message_add_field(&message, 'C', translation->sqlstate);
        message_add_field(&message, 'M', rewrite->refusal);
        add_position(&message, translation->error.place.position);
    }
    message_add_string(&message, "");
    message_send(&message, stream, size);
}

void rewrite_tag(const Rewrite *rewrite, size_t statement, Stream *stream, size_t size)
{
    const Translation *translation = &rewrite->translation;

    for (size_t i = 0; i < translation->note_count; i++)
        if (translation->notes[i].statement == statement)
            send_report(stream, 'N', "NOTICE", "00000", translation->notes[i].message);

    if (rewrite->refusal || !translation->tags || statement >= translation->statement_count ||
        !translation->tags[statement]) {
        stream_pass(stream, size);
        return;
    }

    Message message = message_start('C');

    message_add_string(&message, translation->tags[statement]);
    message_send(&message, stream, size);
}
