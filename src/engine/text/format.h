/*
 * format.h
 *    The syntax of COPY's text and CSV formats.
 *
 * A byte is shielded when it stands inside CSV quotes, or after a backslash in the text format.  A record
 * ends at a line feed that is not shielded.  Every text given to this folder begins at the start of a
 * record, and 64 bytes past its end must be safe to read.
 */
#pragma once

#include "engine/base.h"

typedef struct TextFormat {
    bool csv;
    uint8_t delimiter;
    uint8_t quote;  /* the text format has a backslash here */
    uint8_t escape; /* and here */
    Bytes null_marker;
    bool crlf;               /* records end with a carriage return and a line feed */
    bool csv_end_marker;     /* a CSV record of just \. ends the data */
    bool trailing_delimiter; /* one extra delimiter may end a record */
    bool skip_blank_lines;
    bool check_utf8; /* the text must be UTF-8 */
    bool count_utf8; /* lengths count UTF-8 characters, not bytes */
} TextFormat;

/* False if some character of the syntax could also be part of a number, a date or a line ending. */
bool text_format_is_plain(const TextFormat *format);

/*
 * Writes a field without its quotes and escapes to `value`, which has room for field.length bytes.  False
 * if the field holds the end marker, or its escapes spell a zero byte or a broken character.
 */
bool text_unescape(const TextFormat *format, Bytes field, uint8_t *value, size_t *length);

/* The length of the longest prefix that is whole characters of UTF-8. */
size_t utf8_valid_length(Bytes text);

/* For valid UTF-8. */
size_t utf8_count_characters(Bytes text);

/* The eight bytes at this address, the first of them in the lowest bits. */
static ALWAYS_INLINE uint64_t text_word(const uint8_t *at)
{
    uint64_t word;

    memcpy(&word, at, sizeof word);
    return word;
}

#define EACH_BYTE(byte) (0x0101010101010101U * (byte))

/* The value of a hexadecimal digit, or -1. */
static ALWAYS_INLINE int hex_digit(uint8_t byte)
{
    bool is_digit = ((uint8_t)(byte - '0') < 10) | ((uint8_t)((byte | 0x20) - 'a') < 6);

    return ((byte & 15) + (byte >> 6) * 9) | -(int)!is_digit;
}
