/*
 * format.c
 *    Takes quotes and escapes out of a field, and checks UTF-8.
 */
#include "engine/text/format.h"

static bool is_plain_quote(uint8_t byte)
{
    bool is_alphanumeric = (uint8_t)(byte - '0') < 10 || (uint8_t)((byte | 0x20) - 'a') < 26;

    return byte < 0x80 && !is_alphanumeric && !strchr("\r\n +-./:", byte);
}

bool text_format_is_plain(const TextFormat *format)
{
    return format->delimiter < 0x80 && is_plain_quote(format->quote) && is_plain_quote(format->escape) &&
           !memmem(format->null_marker.data, format->null_marker.length, "\\.", 2);
}

/* Within quotes that are escaped by doubling, without a branch.  False if one stands alone. */
static bool halve_quotes(uint8_t quote, Bytes inner, uint8_t *restrict value, size_t *length)
{
    size_t kept = 0;
    uint8_t is_open = 0, flaws = 0;

    for (size_t at = 0; at < inner.length; at++) {
        uint8_t is_quote = inner.data[at] == quote;

        flaws |= is_open & ~is_quote;
        is_open ^= is_quote;
        value[kept] = inner.data[at];
        kept += is_open ^ 1;
    }
    *length = kept;
    return !(flaws | is_open);
}

static size_t unquote_csv(const TextFormat *format, Bytes field, uint8_t *value)
{
    const uint8_t quote = format->quote, escape = format->escape;
    const uint8_t *end = field.data + field.length;
    size_t length = 0;
    bool quoted = false;

    if (quote == escape && field.length >= 2 && field.data[0] == quote && end[-1] == quote &&
        halve_quotes(quote, (Bytes){field.data + 1, field.length - 2}, value, &length))
        return length;
    length = 0;
    for (const uint8_t *at = field.data; at < end;) {
        uint8_t byte = *at++;

        if (byte == escape && quoted && at < end && (*at == escape || *at == quote))
            value[length++] = *at++;
        else if (byte == quote)
            quoted = !quoted;
        else
            value[length++] = byte;
    }
    return length;
}

/* Adds up to two more digits to a number. */
static uint8_t read_code(const uint8_t **at, const uint8_t *end, int code, int base)
{
    for (int digits = 0; digits < 2 && *at < end && (unsigned)hex_digit(**at) < (unsigned)base; digits++)
        code = code * base + hex_digit(*(*at)++);
    return (uint8_t)code;
}

/* The byte that the escape after a backslash stands for. */
static uint8_t read_escape(const uint8_t **at, const uint8_t *end)
{
    static const char letters[] = "bfnrtv", controls[] = "\b\f\n\r\t\v";
    uint8_t byte = *(*at)++;
    const char *letter = memchr(letters, byte, sizeof letters - 1);

    if (letter)
        return (uint8_t)controls[letter - letters];
    if (byte >= '0' && byte <= '7')
        return read_code(at, end, byte - '0', 8);
    if (byte == 'x' && *at < end && hex_digit(**at) >= 0)
        return read_code(at, end, 0, 16);
    return byte;
}

bool text_unescape(const TextFormat *format, Bytes field, uint8_t *value, size_t *length)
{
    const uint8_t *end = field.data + field.length;
    uint8_t *next = value;
    uint8_t escaped_bits = 0;

    if (format->csv) {
        *length = unquote_csv(format, field, value);
        return true;
    }
    for (const uint8_t *at = field.data; at < end;) {
        uint8_t byte = *at++;

        if (byte == '\\') {
            if (at == end || *at == '.')
                return false;
            byte = read_escape(&at, end);
            if (byte == 0)
                return false;
            escaped_bits |= byte;
        }
        *next++ = byte;
    }
    *length = (size_t)(next - value);
    return escaped_bits < 0x80 || !format->count_utf8 ||
           utf8_valid_length((Bytes){value, *length}) == *length;
}

/* The length of the character of two to four bytes that begins a word, or 0. */
static size_t wide_character_length(uint64_t word)
{
    uint32_t lead = word & 0xff, second = word >> 8 & 0x3f;

    if ((word & 0xc0e0) == 0x80c0)
        return lead >= 0xc2 ? 2 : 0;
    if ((word & 0xc0c0f0) == 0x8080e0) {
        uint32_t code = (lead & 0x0f) << 12 | second << 6;

        return code >= 0x800 && (code < 0xd800 || code >= 0xe000) ? 3 : 0;
    }
    if ((word & 0xc0c0c0f8) == 0x808080f0) {
        uint32_t plane = (lead & 0x07) << 2 | second >> 4;

        return plane >= 1 && plane <= 16 ? 4 : 0;
    }
    return 0;
}

size_t utf8_valid_length(Bytes text)
{
    for (size_t at = 0; at < text.length;) {
        uint64_t word = text_word(text.data + at);
        uint64_t high_bits = word & EACH_BYTE(0x80);

        if (high_bits == 0) {
            at += 8;
        } else if (!(word & 0x80)) {
            at += (size_t)__builtin_ctzll(high_bits) / 8;
        } else {
            size_t length = wide_character_length(word);

            if (length == 0 || length > text.length - at)
                return at;
            at += length;
        }
    }
    return text.length;
}

size_t utf8_count_characters(Bytes text)
{
    size_t count = 0;

    for (size_t at = 0; at < text.length; at++)
        count += (text.data[at] & 0xc0) != 0x80;
    return count;
}
