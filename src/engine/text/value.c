/*
 * value.c
 *    Parses the values that are stored as bytes: long numbers, bytea, intervals, addresses and arrays.
 */
#include "engine/text/interval.h"
#include "engine/text/value.h"
#include "engine/text/varlena.h"

/* Longer text may meet one of PostgreSQL's limits, and would delay a cancel. */
#define LONGEST_PARSED_BYTES (1 << 22)

#define INET_VERSION_4 2
#define INET_BYTES 4

/* Few enough that no sum of an interval's parts overflows. */
#define INTERVAL_DIGITS 8

/* Appends digits to a number.  Returns how many, or more than DECIMAL_MAX_DIGITS if the number may have
 * wrapped. */
static ALWAYS_INLINE size_t read_wide_digits(const uint8_t **at, const uint8_t *end,
                                             unsigned __int128 *number)
{
    size_t total = 0, count;

    do {
        uint64_t part = 0;

        count = read_digits(at, *at + LESSER(end - *at, 16), &part);
        *number = *number * powers_of_ten[count] + part;
        total += count;
    } while (count == 16 && total <= DECIMAL_MAX_DIGITS);
    return total;
}

static bool add_zeros(Wide *digits, int count)
{
    Wide limit = decimal_power(DECIMAL_MAX_DIGITS - LESSER(count, DECIMAL_MAX_DIGITS));

    if (count > DECIMAL_MAX_DIGITS || *digits >= limit || *digits <= -limit)
        return false;
    *digits *= decimal_power(count);
    return true;
}

const uint8_t *read_wide_decimal(const uint8_t *at, const uint8_t *end, Wide *digits, int *scale)
{
    bool negative = at < end && *at == '-';
    unsigned __int128 magnitude = 0;
    size_t decimals = 0;

    at += negative;

    size_t count = read_wide_digits(&at, end, &magnitude);
    if (at < end && *at == '.') {
        at++;
        decimals = read_wide_digits(&at, end, &magnitude);
    }
    if (count + decimals - 1 >= DECIMAL_MAX_DIGITS)
        return NULL;
    *digits = negative ? -(Wide)magnitude : (Wide)magnitude;
    *scale = (int)decimals;
    if (at == end || (*at | 0x20) != 'e')
        return at;

    int64_t exponent;
    if (!read_exponent(&at, end, &exponent) ||
        (exponent > *scale && !add_zeros(digits, (int)exponent - *scale)))
        return NULL;
    *scale = GREATER(*scale - (int)exponent, 0);
    return *scale <= DECIMAL_MAX_DIGITS ? at : NULL;
}

static bool parse_numeric(const FieldSpec *spec, Bytes text, Arena *arena, Bytes *value)
{
    const uint8_t *end = text.data + text.length;
    Wide digits;
    int scale;

    if (read_wide_decimal(text.data, end, &digits, &scale) != end)
        return false;
    if (spec->scale >= 0) {
        Wide unit = decimal_power(GREATER(scale - spec->scale, 0)), limit = decimal_power(spec->precision);

        if (scale > spec->scale)
            digits = (digits + (digits < 0 ? -unit : unit) / 2) / unit;
        if (!add_zeros(&digits, GREATER(spec->scale - scale, 0)) || digits >= limit || digits <= -limit)
            return false;
        scale = spec->scale;
    }

    uint8_t *room = arena_alloc(arena, DECIMAL_NUMERIC_BYTES);
    *value = (Bytes){room, decimal_to_numeric(digits, scale, room)};
    return true;
}

static bool parse_bytea(Bytes text, Arena *arena, Bytes *value)
{
    if (text.length < 2 || text.length % 2 || memcmp(text.data, "\\x", 2) != 0)
        return false;

    size_t length = text.length / 2 - 1;
    uint8_t *restrict bytes = arena_alloc(arena, length), flaws = 0;

    for (size_t i = 0; i < length; i++) {
        uint8_t high = (uint8_t)hex_digit(text.data[2 * i + 2]),
                low = (uint8_t)hex_digit(text.data[2 * i + 3]);

        flaws |= high | low;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    *value = (Bytes){bytes, length};
    return flaws < 16;
}

/* What follows the hours of 123:45:59.999999. */
static bool read_clock(const uint8_t *at, const uint8_t *end, uint64_t hours, uint64_t *time)
{
    uint64_t fraction = 0;

    if (end - at < 6 || at[3] != ':' || two_digits(at + 1) >= 60 || two_digits(at + 4) >= 60)
        return false;
    *time = (hours * 3600 + (uint64_t)two_digits(at + 1) * 60 + two_digits(at + 4)) * MICROSECONDS;
    at += 6;
    if (at == end)
        return true;

    size_t count = *at++ == '.' ? read_digits(&at, end, &fraction) : 0;
    if (count - 1 >= SECOND_DIGITS)
        return false;
    *time += fraction * powers_of_ten[SECOND_DIGITS - count];
    return at == end;
}

/* Whole numbers with units, from the largest down, and then maybe a clock if no unit was below a day. */
static bool parse_interval(Bytes text, Arena *arena, Bytes *value)
{
    static const struct {
        const char *name;
        StoredInterval size;
    } units[] = {
        {" year", {.months = YEAR_MONTHS}}, {" mon", {.months = 1}},          {" day", {.days = 1}},
        {" hour", {3600 * MICROSECONDS}},   {" minute", {60 * MICROSECONDS}}, {" second", {MICROSECONDS}}};
    const uint8_t *at = text.data, *end = at + text.length;
    StoredInterval sum = {0};

    for (size_t unit = 0; at < end; unit++) {
        bool negative = *at == '-';
        uint64_t number = 0;

        at += negative || *at == '+';
        if (read_digits(&at, end, &number) - 1 >= INTERVAL_DIGITS || at == end)
            return false;
        if (*at == ':') {
            if ((unit > 0 && units[unit - 1].size.time != 0) || !read_clock(at, end, number, &number))
                return false;
            sum.time = with_sign(number, negative);
            break;
        }
        while (unit < COUNT_OF(units) && ((size_t)(end - at) < strlen(units[unit].name) ||
                                          memcmp(at, units[unit].name, strlen(units[unit].name)) != 0))
            unit++;
        if (unit == COUNT_OF(units))
            return false;
        at += strlen(units[unit].name);
        at += units[unit].size.months == 1 && end - at >= 2 && memcmp(at, "th", 2) == 0 ? 2 : 0;
        at += at < end && *at == 's';
        if (at < end && *at++ != ' ')
            return false;

        int32_t count = (int32_t)with_sign(number, negative);
        sum = (StoredInterval){sum.time + units[unit].size.time * count,
                               sum.days + units[unit].size.days * count,
                               sum.months + units[unit].size.months * count};
    }
    *value = interval_store(arena, sum);
    return text.length > 0;
}

/* 10.0.0.1 or 10.0.0.1/8.  It is stored as the family, the bits and the address. */
static bool parse_inet(Bytes text, Arena *arena, Bytes *value)
{
    const uint8_t *at = text.data, *end = at + text.length;
    uint8_t *stored = arena_alloc(arena, 2 + INET_BYTES);

    stored[0] = INET_VERSION_4;
    stored[1] = 8 * INET_BYTES;
    for (int part = 0; part < INET_BYTES || (part == INET_BYTES && at < end); part++) {
        bool is_mask = part == INET_BYTES;
        uint64_t number = 0;

        if (part > 0 && (at == end || *at++ != (is_mask ? '/' : '.')))
            return false;

        size_t count = read_digits(&at, end, &number);
        if (count - 1 >= 3 || (count > 1 && number < powers_of_ten[count - 1]) ||
            number > (is_mask ? 8 * INET_BYTES : UINT8_MAX))
            return false;
        stored[is_mask ? 1 : 2 + part] = (uint8_t)number;
    }
    *value = (Bytes){stored, 2 + INET_BYTES};
    return at == end;
}

/* Copies an element without its quotes and escapes.  False for a null, and for whatever needs more rules. */
static bool read_element(const uint8_t **cursor, const uint8_t *end, uint8_t *element, size_t *length)
{
    const uint8_t *at = *cursor;
    uint8_t *next = element;

    if (*at == '"') {
        for (at++; at < end && *at != '"'; *next++ = *at++)
            at += *at == '\\';
        *cursor = at + 1;
        *length = (size_t)(next - element);
        return at < end;
    }
    for (; at < end && *at != ','; *next++ = *at++)
        if (*at <= ' ' || *at == '"' || *at == '\\' || *at == '{' || *at == '}')
            return false;
    *cursor = at;
    *length = (size_t)(next - element);
    return *length > 0 && !(*length == 4 && (*(const Word *)element | 0x20202020) == *(const Word *)"null");
}

/* Writes an element over its own text, which lies one word on.  Returns where the next goes, or NULL. */
static uint8_t *store_element(const FieldSpec *spec, uint8_t *place, size_t length)
{
    int64_t word;

    if (spec->type == FIELD_TEXT)
        return length <= spec->limit ? array_end_text(place, length) : NULL;
    if (!parse_word(spec->type, spec, (Bytes){place + sizeof(Word), length}, &word))
        return NULL;
    if (spec->type == FIELD_FLOAT8)
        return mempcpy(place, &(double){float_from_key(word)}, sizeof(double));
    if (spec->type == FIELD_FLOAT4)
        return mempcpy(place, &(float){(float)float_from_key(word)}, sizeof(float));
    memcpy(place, &word, sizeof word);
    return place + spec->length;
}

/* One dimension, with no nulls. */
static bool parse_array(const FieldSpec *spec, Bytes text, Arena *arena, Bytes *value)
{
    if (text.length < 2 || text.data[0] != '{' || text.data[text.length - 1] != '}')
        return false;

    const uint8_t *at = text.data + 1, *end = text.data + text.length - 1;
    ArrayHead *head = arena_alloc(arena, sizeof(ArrayHead) + MOST_GROWTH * text.length);
    uint8_t *next = (uint8_t *)(head + 1);
    int32_t count = 0;

    for (size_t length; at < end; count++) {
        if (count > 0 && *at++ != ',')
            return false;
        while (*at == ' ')
            at++;
        if (!read_element(&at, end, next + sizeof(Word), &length) ||
            !(next = store_element(spec->element, next, length)))
            return false;
    }
    *value = array_finish(head, spec->element_type, count, next);
    return true;
}

bool parse_stored_form(const FieldSpec *spec, Bytes text, Arena *arena, Bytes *value)
{
    if (text.length > LONGEST_PARSED_BYTES)
        return false;
    switch (spec->type) {
    case FIELD_DECIMAL:
        return parse_numeric(spec, text, arena, value);
    case FIELD_UUID:
        *value = (Bytes){arena_alloc(arena, UUID_BYTES), UUID_BYTES};
        return parse_uuid(text, (uint8_t *)value->data);
    case FIELD_BYTEA:
        return parse_bytea(text, arena, value);
    case FIELD_INTERVAL:
        return parse_interval(text, arena, value);
    case FIELD_INET:
        return parse_inet(text, arena, value);
    case FIELD_ARRAY:
        return parse_array(spec, text, arena, value);
    case FIELD_JSON:
    case FIELD_JSONB:
        return parse_json(spec, text, arena, value);
    default:
        return false;
    }
}
