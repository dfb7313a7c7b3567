/*
 * stream.c
 *    Buffers one direction of a connection, and builds messages.
 */
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/gateway/stream.h"

#define MOST_KEPT_BYTES (1 << 20)

static void resize(Stream *stream, size_t capacity)
{
    stream->data = xrealloc(stream->data, capacity);
    stream->capacity = capacity;
}

void stream_init(Stream *stream, size_t capacity)
{
    *stream = (Stream){0};
    resize(stream, capacity);
}

void stream_free(Stream *stream)
{
    free(stream->data);
}

size_t stream_room(Stream *stream)
{
    if (stream->sent == stream->cleared && stream->sent > 0) {
        stream->end -= stream->sent;
        memmove(stream->data, stream->data + stream->sent, stream->end);
        stream->sent = stream->cleared = 0;
        if (stream->capacity > MOST_KEPT_BYTES && stream->end < MOST_KEPT_BYTES)
            resize(stream, MOST_KEPT_BYTES);
    }
    if (stream->cleared == 0 && stream->end == stream->capacity && stream->wanted > stream->capacity)
        resize(stream, stream->wanted / 2 < stream->capacity ? stream->wanted : 2 * stream->capacity);
    return stream->capacity - stream->end;
}

void stream_pass(Stream *stream, size_t size)
{
    size_t here = stream->end - stream->cleared;

    stream->passing = size > here ? size - here : 0;
    stream->cleared += size - stream->passing;
}

const char *stream_peek(Stream *stream, size_t size)
{
    if (stream->passing > 0)
        stream_pass(stream, stream->passing);
    stream->wanted = stream->end - stream->cleared < size ? size : 0;
    return stream->wanted ? NULL : stream->data + stream->cleared;
}

void stream_replace(Stream *stream, size_t size, const char *bytes, size_t length)
{
    size_t following = stream->end - stream->cleared - size;

    stream->end = stream->cleared + length + following;
    if (stream->end > stream->capacity)
        resize(stream, stream->end);

    char *place = stream->data + stream->cleared;

    memmove(place + length, place + size, following);
    memcpy(place, bytes, length);
    stream->cleared += length;
}

Message message_start(char type)
{
    Message message = {0};

    message_add(&message, (char[MESSAGE_HEADER]){type}, MESSAGE_HEADER);
    return message;
}

void message_add(Message *message, const char *bytes, size_t length)
{
    message->data = xrealloc(message->data, message->length + length);
    memcpy(message->data + message->length, bytes, length);
    message->length += length;
}

void message_add_string(Message *message, const char *string)
{
    message_add(message, string, strlen(string) + 1);
}

void message_add_field(Message *message, char code, const char *value)
{
    message_add(message, &code, 1);
    message_add_string(message, value);
}

void message_send(Message *message, Stream *stream, size_t replaced)
{
    uint32_t length = htonl(message->length - 1);

    memcpy(message->data + 1, &length, sizeof length);
    stream_replace(stream, replaced, message->data, message->length);
    free(message->data);
}

void send_report(Stream *stream, char type, const char *severity, const char *sqlstate, const char *text)
{
    Message message = message_start(type);

    message_add_field(&message, 'S', severity);
    message_add_field(&message, 'V', severity);
    message_add_field(&message, 'C', sqlstate);
    message_add_field(&message, 'M', text);
    message_add_string(&message, "");
    message_send(&message, stream, 0);
}
