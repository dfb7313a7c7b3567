/*
 * stream.h
 *    The bytes on their way from one side of a connection to the other.
 *
 *      0 ... sent          done with
 *      sent ... cleared    free to be written
 *      cleared ... end     read, but not yet examined
 *
 * Bytes are written from where they were read.  The buffer grows only for a message that must be seen whole,
 * and only as that message arrives, so a length alone claims no memory.
 */
#pragma once

#include <arpa/inet.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define MESSAGE_HEADER 5             /* the type, and a length that counts itself */
#define MAX_MESSAGE_BYTES 0x3ffffffe /* the server's own limit */

typedef struct Stream {
    char *data;
    size_t capacity;
    size_t sent, cleared, end;
    size_t passing; /* bytes of a cleared message that have yet to arrive */
    size_t wanted;  /* how many bytes stream_peek() last lacked, counted from cleared */
} Stream;

void stream_init(Stream *stream, size_t capacity);
void stream_free(Stream *stream);

/* How many bytes may be read to data + end.  0 until some are written, or examined. */
size_t stream_room(Stream *stream);

/* The next size unexamined bytes, or NULL if they are not all here. */
const char *stream_peek(Stream *stream, size_t size);

/* Clears the next size bytes, arrived or not. */
void stream_pass(Stream *stream, size_t size);

/* Puts other bytes, cleared, in place of the next size bytes, which must have arrived. */
void stream_replace(Stream *stream, size_t size, const char *bytes, size_t length);

static inline uint32_t read_uint32(const char *bytes)
{
    uint32_t value;

    memcpy(&value, bytes, sizeof value);
    return ntohl(value);
}

/* The unread part of a message. */
typedef struct Cursor {
    const char *at, *end;
} Cursor;

static inline Cursor body_of(const char *message, size_t size)
{
    return (Cursor){message + MESSAGE_HEADER, message + size};
}

/* NULL if the string has no end. */
static inline const char *next_string(Cursor *cursor)
{
    const char *string = cursor->at, *zero = memchr(string, 0, cursor->end - string);

    cursor->at = zero ? zero + 1 : cursor->end;
    return zero ? string : NULL;
}

/* A message being written.  message_send() frees it. */
typedef struct Message {
    char *data;
    size_t length;
} Message;

Message message_start(char type);
void message_add(Message *message, const char *bytes, size_t length);
void message_add_string(Message *message, const char *string);
void message_add_field(Message *message, char code, const char *value);

/* As stream_replace(). */
void message_send(Message *message, Stream *stream, size_t replaced);

/* An error or a notice of the gateway's own. */
void send_report(Stream *stream, char type, const char *severity, const char *sqlstate, const char *text);
