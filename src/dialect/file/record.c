/*
 * record.c
 *    Splits one record into fields.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dialect/file/record.h"

size_t count_byte(const char *text, size_t length, char byte)
{
    const char *end = text + length;
    size_t count = 0;

    for (; (text = memchr(text, byte, end - text)); text++)
        count++;
    return count;
}

/* The byte at start is known not to be. */
static bool is_escaped(Syntax syntax, const char *start, const char *byte)
{
    const char *escapes = byte;

    while (syntax.escape && escapes > start && escapes[-1] == syntax.escape)
        escapes--;
    return (byte - escapes) % 2;
}

static const char *find_byte(Syntax syntax, const char *text, const char *end, char byte)
{
    const char *found;

    while ((found = memchr(text, byte, end - text)) && is_escaped(syntax, text, found))
        text = found + 1;
    return found;
}

/* NULL unless the quote, and the byte that shows it is not doubled, both lie before end. */
static const char *closing_quote(Syntax syntax, const char *text, const char *end)
{
    while ((text = find_byte(syntax, text, end, syntax.quote)) && text + 1 < end) {
        if (text[1] != syntax.quote)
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
        bool quoted = syntax.quote && at < end && *at == syntax.quote;
        const char *text = at + quoted;

        if (quoted) {
            at = closing_quote(syntax, text, end);
            if (!at)
                return SPLIT_INCOMPLETE;
            if (!newline || at > newline)
                record->lines += count_byte(text, at - text, syntax.newline);
            add_field(record, (Field){text, at - text, true});
            at++;
        }
        if (!newline || at > newline) {
            newline = find_byte(syntax, at, end, syntax.newline);
            if (!newline)
                return SPLIT_INCOMPLETE;
            for (line_end = newline;
                 line_end > at && line_end[-1] == '\r' && !is_escaped(syntax, at, line_end - 1);)
                line_end--;
            record->size = newline + 1 - start;
            if (syntax.escape)
                record->lines = count_byte(start, record->size, syntax.newline);
        }
        if (!quoted) {
            const char *delimiter = find_byte(syntax, at, line_end, syntax.delimiter);

            at = delimiter ? delimiter : line_end;
            add_field(record, (Field){text, at - text, false});
        }
        if (at == line_end)
            return SPLIT_DONE;
        if (*at != syntax.delimiter)
            return SPLIT_TEXT_AFTER_QUOTE;
        if (syntax.spaced && at + 1 < line_end) {
            record->spaced |= at[1] == ' ';
            record->unspaced |= at[1] != ' ' && at[1] != syntax.quote;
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

static char escaped_byte(Syntax syntax, char byte)
{
    static const char letters[] = "nrtbfv", controls[] = "\n\r\t\b\f\v";
    const char *letter = syntax.letter_escapes && byte ? strchr(letters, byte) : NULL;

    return letter ? controls[letter - letters] : byte;
}

Field decode_field(Syntax syntax, Field field, char *room)
{
    size_t length = 0;

    if (!(field.quoted && memchr(field.text, syntax.quote, field.length)) &&
        !(syntax.escape && memchr(field.text, syntax.escape, field.length)))
        return field;
    for (size_t at = 0; at < field.length; at++) {
        char byte = field.text[at];

        if (syntax.escape && byte == syntax.escape && at + 1 < field.length)
            byte = escaped_byte(syntax, field.text[++at]);
        else if (field.quoted && byte == syntax.quote)
            at++;
        room[length++] = byte;
    }
    return (Field){room, length, field.quoted};
}

char delimiter_named(const char *name)
{
    char *end = NULL;
    long code = (unsigned char)name[0];

    if (strcasecmp(name, "tab") == 0 || strcmp(name, "\\t") == 0)
        code = '\t';
    else if (name[0] == '^' && name[1] && !name[2])
        code = toupper((unsigned char)name[1]) ^ '@';
    else if (name[0] == '\\' && name[1])
        code = name[1] == 'x' ? strtol(name + 2, &end, 16) : strtol(name + 1, &end, 8);
    else if (isdigit((unsigned char)name[0]))
        code = strtol(name, &end, name[1] == 'x' ? 16 : 10);
    else if (name[0] && name[1])
        code = 0;
    return (end && *end) || code <= 0 || code > 127 || isalnum(code) || strchr("\r\n\"\\.", (int)code)
               ? '\0'
               : (char)code;
}
