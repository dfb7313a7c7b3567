/*
 * number.c
 *    Reads numbers with either decimal mark, with groups of thousands, and with an accountant's signs.
 */
#include <string.h>

#include "dialect/file/spelling.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *const currencies[] = {"$", "€", "£", "¥"};
static const char *const minus_signs[] = {"-", "\u2212"};
static const char *const group_marks[] = {" ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"};

/* Takes one of the texts from the front, or from the back. */
static bool strip(Field *field, const char *const *texts, size_t count, bool from_back)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(texts[i]);

        if (length < field->length &&
            memcmp(field->text + (from_back ? field->length - length : 0), texts[i], length) == 0) {
            field->text += from_back ? 0 : length;
            field->length -= length;
            return true;
        }
    }
    return false;
}

static bool strip_currency(Field *field, bool from_back)
{
    if (!strip(field, currencies, COUNT(currencies), from_back))
        return false;
    strip(field, group_marks, COUNT(group_marks), from_back);
    return true;
}

/* Leaves the digits, and returns whether they are negative. */
static inline bool strip_signs(Field *field, Shape *shape)
{
    bool negative = *field->text == '-',
         bracketed = field->length > 2 && *field->text == '(' && field->text[field->length - 1] == ')';

    field->text += negative + bracketed;
    field->length -= negative + 2 * bracketed;
    if (field->length == 0 ||
        (!bracketed && is_digit(*field->text) && is_digit(field->text[field->length - 1])))
        return negative;
    negative |= bracketed;

    Field plain = *field;

    negative = negative || strip(field, minus_signs, COUNT(minus_signs), false);
    shape->is_code = bracketed || strip_currency(field, false) || strip_currency(field, true);
    if (bracketed && !strip_currency(field, false))
        strip_currency(field, true);
    negative = negative || strip(field, minus_signs, 1, false);
    if (!negative && strip(field, minus_signs, 1, true))
        negative = shape->is_code = true;
    shape->is_code |= !negative && strip(field, (const char *const[]){"+"}, 1, false);
    shape->native &= !bracketed && field->length == plain.length;
    return negative;
}

/* The length of the group mark at the front, which is not the decimal mark; or 0. */
static inline size_t group_mark_length(const char *at, const char *end, char mark)
{
    Field rest = {at, end - at};

    if (*at == '.' || *at == ',')
        return *at != mark;
    return strip(&rest, group_marks, COUNT(group_marks), false) ? rest.text - at : 0;
}

static inline const char *copy_digits(const char *at, const char *end, char **out)
{
    while (at < end && is_digit(*at))
        *(*out)++ = *at++;
    return at;
}

/* Groups have three digits; in India all but the last have two.  Returns NULL if they are malformed. */
static inline const char *copy_groups(const char *at, const char *end, char mark, Shape *shape, char **out)
{
    const char *first = at;
    size_t group = 0, inner = 0, lead = (at = copy_digits(at, end, out)) - first, gap;

    while (at < end && *at != mark && (gap = group_mark_length(at, end, mark)) > 0) {
        if ((shape->separator && shape->separator != *at) || (inner && group != inner))
            return NULL;
        shape->separator = *at;
        inner = group;

        const char *start = at + gap;

        group = (at = copy_digits(start, end, out)) - start;
        if (group != 3 && !(group == 2 && shape->separator == ','))
            return NULL;
    }
    return !shape->separator || (group == 3 && lead >= 1 && lead <= (inner ? inner : 3) && *first != '0')
               ? at
               : NULL;
}

/* Writes at out + length, and adds to the length.  False if the digits are no number under this mark. */
static inline bool read_digits(Field field, char mark, bool is_integer, Shape *shape, char *out)
{
    const char *end = field.text + field.length;
    char *start = out += shape->length;
    const char *at = copy_groups(field.text, end, mark, shape, &out);

    if (!at)
        return false;
    shape->digits = out - start;
    shape->is_code |= shape->digits > 1 && *field.text == '0';
    shape->native &= !shape->separator;

    char *point = out;

    if (at < end && *at == mark) {
        *out++ = '.';
        at = copy_digits(at + 1, end, &out);
        shape->scale = out - point - 1;
        shape->native &= mark == '.';
        shape->is_code |= shape->scale == 0;
    }
    if (shape->digits + shape->scale == 0)
        return false;
    if (at + 1 < end && (*at | 0x20) == 'e') {
        bool is_signed = at[1] == '+' || at[1] == '-';

        shape->has_exponent = true;
        shape->is_code |= out == point && !is_signed;
        memcpy(out, at, 2);
        out += 1 + is_signed;
        at = copy_digits(at + 1 + is_signed, end, &out);
    }
    if (at < end || (shape->has_exponent && !is_digit(out[-1])))
        return false;
    *out = '\0';
    if (is_integer && out > point && shape->digits > 0 && *point == '.' &&
        !point[1 + strspn(point + 1, "0")]) {
        out = point;
        shape->native = false;
    }
    shape->length += out - start;
    return true;
}

static inline bool read_number(Field field, uint8_t mark, bool is_integer, Shape *shape, char *out)
{
    *shape = (Shape){.native = true, .fits = mark};
    *out = '-';
    shape->length = strip_signs(&field, shape);
    if (!read_digits(field, mark == MARK_POINT ? '.' : ',', is_integer, shape, out))
        shape->fits = 0;
    else if (shape->digits == field.length)
        shape->fits = EVERY_MARK;
    return shape->fits;
}

void respell_number(Field field, uint8_t marks, bool is_integer, Shape *shape, char *out)
{
    uint8_t first = marks & MARK_POINT ? MARK_POINT : MARK_COMMA, second = EVERY_MARK & ~first;
    char ignored[RESPELLED_BYTES];
    Shape other;

    field = without_blanks(field);
    if (field.length == 0 || field.length > RESPELLED_BYTES - 3) {
        *shape = (Shape){0};
    } else if (!read_number(field, first, is_integer, shape, out)) {
        read_number(field, second, is_integer, shape, out);
    } else if (shape->fits != EVERY_MARK && !is_single(marks) &&
               read_number(field, second, is_integer, &other, ignored)) {
        shape->fits = EVERY_MARK;
        shape->ambiguous = shape->scale != other.scale;
    }
}
