/*
 * native.c
 *    Builds the text for PostgreSQL.  The user's bytes enter it only through add_users_bytes().
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "dialect/parser.h"

static void make_room(Parser *p, Text *text, size_t more)
{
    if (text->data && text->length + more < text->room)
        return;
    text->room = text->length * 2 + more + 24;

    char *data = allocate(p, text->room);
    if (text->data)
        memcpy(data, text->data, text->length);
    text->data = data;
}

void add_bytes(Parser *p, Text *text, const char *bytes, size_t length)
{
    make_room(p, text, length);
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

static void add_formatted(Parser *p, Text *text, const char *format, va_list arguments)
{
    va_list again;

    va_copy(again, arguments);
    size_t length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    make_room(p, text, length);
    text->length += vsnprintf(text->data + text->length, length + 1, format, arguments);
}

#define ADD_FORMATTED(text)                                                                                  \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        add_formatted(p, text, format, arguments);                                                           \
        va_end(arguments);                                                                                   \
    } while (0)

char *format(Parser *p, const char *format, ...)
{
    Text text = {0};

    ADD_FORMATTED(&text);
    return text.data;
}

void add(Parser *p, Text *text, const char *format, ...)
{
    ADD_FORMATTED(text);
}

void add_item(Parser *p, Text *text, const char *separator, const char *format, ...)
{
    if (text->length > 0)
        add_bytes(p, text, separator, strlen(separator));
    ADD_FORMATTED(text);
}

const char *text_of(Text text)
{
    return text.data ? text.data : "";
}

void add_step(Parser *p, Steps *steps, const char *format, ...)
{
    ADD_FORMATTED(&steps->text);
    add_bytes(p, &steps->text, ";\n", 2);
    steps->count++;
}

void add_steps(Parser *p, Steps *steps, Steps more)
{
    add_bytes(p, &steps->text, text_of(more.text), more.text.length);
    steps->count += more.count;
}

void remark(Parser *p, const char *format, ...)
{
    Text message = {0};
    Note **last = &p->notes;

    ADD_FORMATTED(&message);
    for (; *last; last = &(*last)->next)
        if (strcmp((*last)->message, message.data) == 0)
            return;
    *last = allocate(p, sizeof(Note));
    **last = (Note){NULL, message.data, peek(p, 0).text};
}

void add_mark(Parser *p, Text *text, Token token)
{
    char mark[24];

    add_bytes(p, text, mark, snprintf(mark, sizeof mark, "%c%td%c", MARK, token.text - p->source, MARK_END));
}

static void add_users_bytes(Parser *p, Text *text, const char *bytes, size_t length)
{
    for (const char *mark; (mark = memchr(bytes, MARK, length)) != NULL; bytes = mark + 1) {
        add_bytes(p, text, bytes, mark + 1 - bytes);
        add_bytes(p, text, (char[]){MARK_END}, 1);
        length -= mark + 1 - bytes;
    }
    add_bytes(p, text, bytes, length);
}

/* The E form reads the same whatever standard_conforming_strings is. */
const char *literal(Parser *p, const char *text)
{
    Text quoted = {0};

    add(p, &quoted, strchr(text, '\\') ? "E'" : "'");
    for (; *text; text++) {
        add_bytes(p, &quoted, text, 1);
        if (*text == '\'' || *text == '\\')
            add_bytes(p, &quoted, text, 1);
    }
    add(p, &quoted, "'");
    return quoted.data;
}

const char *spelling(Parser *p, Token token)
{
    Text text = {0};

    add_users_bytes(p, &text, token.text, token.length);
    return text.data;
}

const char *contents(Parser *p, Token token)
{
    char quote = *token.text;
    Text text = {0};

    if (token.kind != TOKEN_STRING && token.kind != TOKEN_QUOTED_NAME)
        return spelling(p, token);
    if (quote != '\'' && quote != '"')
        mistake(p, "a string here must be in plain single quotes");
    for (size_t i = 1; i + 1 < token.length; i += 1 + (token.text[i] == quote))
        add_users_bytes(p, &text, token.text + i, 1);
    return text_of(text);
}
