/*
 * load_record.c
 *    Splits one record into fields.  This is the definition of how "aisle load" reads a file.
 */
#include <string.h>

#include "cli/load_syntax.h"

size_t count_byte(const char *text, size_t length, char byte)
{
    const char *end = text + length;
    size_t count = 0;

    for (; (text = memchr(text, byte, end - text)); text++)
        count++;
    return count;
}

/* NULL unless the quote, and the byte that shows it is not doubled, both lie before end. */
static const char *closing_quote(const char *text, const char *end)
{
    while ((text = memchr(text, '"', end - text)) && text + 1 < end) {
        if (text[1] != '"')
            return text;
        text += 2;
    }
    return NULL;
}

static void add_field(Record *record, Field field)
{
    if (record->count < MAX_FIELDS)
        record->fields[record->count] = field;
    record->count++;
    if (field.length > 0 || field.quoted) {
        record->values++;
        record->last_value = record->count;
    }
}

Split split_record(Syntax syntax, const char *start, const char *end, Record *record)
{
    const char *at = start;
    const char *newline = NULL;
    const char *line_end = NULL; /* before any carriage returns */

    record->count = record->values = record->last_value = 0;
    record->lines = 1;
    record->spaced = record->unspaced = false;
    for (;; at++) {
        bool quoted = syntax.quotes && at < end && *at == '"';
        const char *text = at + quoted;

        if (quoted) {
            at = closing_quote(text, end);
            if (!at)
                return SPLIT_INCOMPLETE;
            if (!newline || at > newline)
                record->lines += count_byte(text, at - text, syntax.newline);
            add_field(record, (Field){text, at - text, true});
            at++;
        }
        if (!newline || at > newline) {
            newline = memchr(at, syntax.newline, end - at);
            if (!newline)
                return SPLIT_INCOMPLETE;
            for (line_end = newline; line_end > at && line_end[-1] == '\r';)
                line_end--;
            record->size = newline + 1 - start;
        }
        if (!quoted) {
            const char *delimiter = memchr(at, syntax.delimiter, line_end - at);

            at = delimiter ? delimiter : line_end;
            add_field(record, (Field){text, at - text, false});
        }
        if (at == line_end)
            return SPLIT_DONE;
        if (*at != syntax.delimiter)
            return SPLIT_TEXT_AFTER_QUOTE;
        if (syntax.spaced && at + 1 < line_end) {
            record->spaced |= at[1] == ' ';
            record->unspaced |= at[1] != ' ' && at[1] != '"';
            at += at[1] == ' ';
        }
    }
}

bool record_is_empty(const Record *record, int column_count)
{
    Field first = record->fields[0];

    if (record->values == 0)
        return true;
    /* strspn() stops at the line end at the latest. */
    return record->count == 1 && column_count > 1 && !first.quoted &&
           strspn(first.text, " \t") >= first.length;
}

Screen *const *usable_screens(void)
{
#ifdef __x86_64__
    static Screen *const screens[] = {screen_avx512, screen_avx2, screen_portable, NULL};

    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return screens;
    return screens + (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? 1 : 2);
#else
    static Screen *const screens[] = {screen_portable, NULL};

    return screens;
#endif
}
