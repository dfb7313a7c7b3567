/*
 * moment.c
 *    Reads dates in any order, with English names for months, and times of 12 or 24 hours.
 */
#include <string.h>

#include "dialect/file/spelling.h"

#define DATE_BYTES 10
#define SPREADSHEET_LAST_YEAR 2029

typedef struct Text {
    const char *at, *end;
} Text;

/* A number, or with no digits a month's name. */
typedef struct Part {
    int value;
    int digits;
} Part;

typedef struct Date {
    int year, month, day;
    int is_century_open;
} Date;

static inline char peek(const Text *text)
{
    return text->at < text->end ? *text->at : '\0';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline Part take_digits(Text *text, int most)
{
    Part part = {0};

    for (; part.digits < most && is_digit(peek(text)); part.digits++)
        part.value = 10 * part.value + *text->at++ - '0';
    return part;
}

/* Takes a word that is one of the names, or three letters or more of it.  Returns its number from 1, or 0. */
static int take_name(Text *text, const char names[][10], int count)
{
    char word[10] = {0};
    size_t length = 0;

    while (length < sizeof word - 1 && text->at + length < text->end && is_letter(text->at[length])) {
        word[length] = (char)(text->at[length] | 0x20);
        length++;
    }
    for (int i = 0; i < count && length >= 3; i++) {
        if (memcmp(word, names[i], 3) == 0 && (length == 3 || memcmp(word, names[i], length) == 0)) {
            text->at += length;
            return i + 1;
        }
    }
    return 0;
}

/* Takes two letters, in either case, that end a word. */
static bool take_suffix(Text *text, const char *letters)
{
    const char *at = text->at;

    if (text->end - at < 2 || (at[0] | 0x20) != letters[0] || (at[1] | 0x20) != letters[1] ||
        (text->end - at > 2 && is_letter(at[2])))
        return false;
    text->at += 2;
    return true;
}

static inline size_t skip_gap(Text *text)
{
    const char *start = text->at;

    for (char c; (c = peek(text)) == '-' || c == '/' || c == '.' || c == ' ' || c == ',';)
        text->at++;
    return text->at - start;
}

static inline char *put_two(char *out, int value)
{
    out[0] = (char)('0' + value / 10);
    out[1] = (char)('0' + value % 10);
    return out + 2;
}

static bool is_zone(Text text)
{
    text.at += peek(&text) == ' ';
    if (peek(&text) != '+' && peek(&text) != '-')
        return text.end - text.at == 1 ? *text.at == 'Z'
                                       : text.end - text.at == 3 && memcmp(text.at, "UTC", 3) == 0;
    text.at++;

    Part hours = take_digits(&text, 2);

    text.at += peek(&text) == ':';
    return hours.digits == 2 && hours.value <= 15 && take_digits(&text, 2).value < 60 && text.at == text.end;
}

/* Returns the end of what it wrote, or NULL if there is no time.  What follows the time is copied. */
static char *put_time(Text text, Shape *shape, char *out)
{
    Part hour = take_digits(&text, 2), second = {0, 2};
    char mark = peek(&text) == ':' || peek(&text) == '.' ? *text.at++ : '\0';
    Part minute = take_digits(&text, 2);

    if (mark ? peek(&text) == mark : is_digit(peek(&text))) {
        text.at += mark != '\0';
        second = take_digits(&text, 2);
    } else if (mark != ':' || peek(&text) == '.') {
        return NULL;
    }
    if (hour.digits == 0 || minute.digits != 2 || second.digits != 2 || is_digit(peek(&text)))
        return NULL;

    char *start = out;

    out = put_two(put_two(out + 3, minute.value) + 1, second.value);
    start[2] = start[5] = ':';
    if ((peek(&text) == '.' || peek(&text) == ',') && text.at + 1 < text.end && is_digit(text.at[1])) {
        shape->native &= *text.at++ == '.';
        for (*out++ = '.'; is_digit(peek(&text)); shape->scale++)
            *out++ = *text.at++;
    }

    Text meridiem = {text.at + (peek(&text) == ' '), text.end};
    bool afternoon = take_suffix(&meridiem, "pm");

    if (afternoon || take_suffix(&meridiem, "am")) {
        if (hour.value > 12)
            return NULL;
        hour.value = hour.value % 12 + 12 * afternoon;
        shape->native = false;
        text = meridiem;
    }
    put_two(start, hour.value);
    shape->native &= mark == ':';
    shape->has_time = true;
    shape->has_zone = text.at < text.end;
    shape->is_code |=
        hour.value > 23 || minute.value > 59 || second.value > 59 || (shape->has_zone && !is_zone(text));
    return mempcpy(out, text.at, text.end - text.at);
}

void respell_time(Field field, Shape *shape, char *out)
{
    char *end = NULL;

    *shape = (Shape){.native = true};
    field = without_blanks(field);
    if (field.length < RESPELLED_BYTES / 2)
        end = put_time((Text){field.text, field.text + field.length}, shape, out);
    shape->fits = end ? EVERY_ORDER : 0;
    shape->length = end ? end - out : 0;
}

/* 20240131, 31012024 and 240131.  Years from 1900 to 2199 cannot pass for a month and a day. */
static void take_compact_parts(Text *text, size_t digits, Part parts[3], Shape *shape)
{
    bool year_last = digits == 8 && (text->at[4] - '0') * 10 + text->at[5] - '0' > 12;

    parts[0] = take_digits(text, digits == 6 || year_last ? 2 : 4);
    parts[1] = take_digits(text, 2);
    parts[2] = take_digits(text, year_last ? 4 : 2);
    shape->native = digits == 8 && !year_last;
    shape->is_code = true;
}

static bool take_parts(Text *text, Part parts[3], Shape *shape)
{
    static const char weekdays[][10] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};
    static const char months[][10] = {"january", "february", "march",     "april",   "may",      "june",
                                      "july",    "august",   "september", "october", "november", "december"};
    size_t digits = 0;

    while (text->at + digits < text->end && is_digit(text->at[digits]))
        digits++;
    if (digits == 8 || digits == 14 || (digits == 6 && text->at + digits == text->end)) {
        take_compact_parts(text, digits, parts, shape);
        return true;
    }
    if (digits == 0 && take_name(text, weekdays, 7))
        shape->native = !skip_gap(text);
    for (int i = 0; i < 3; i++) {
        parts[i] = take_digits(text, 5);
        if (parts[i].digits == 0 && !(parts[i].value = take_name(text, months, 12)))
            return false;
        if (parts[i].digits == 3 || parts[i].digits > 4)
            return false;
        if (parts[i].digits == 0 ||
            (is_letter(peek(text)) && (take_suffix(text, "th") || take_suffix(text, "st") ||
                                       take_suffix(text, "nd") || take_suffix(text, "rd"))))
            shape->native = false;
        if (i == 2 && parts[i].digits < 4 && peek(text) == ':')
            return false; /* an hour, as in Jan 5 10:00:00 2024 */
        if (i == 0)
            shape->separator = peek(text);
        if (i < 2) {
            shape->native &= peek(text) == shape->separator && peek(text) != ' ' && peek(text) != ',';
            shape->native &= skip_gap(text) == 1;
        }
    }
    return true;
}

static inline bool arrange(Part year, Part month, Part day, int first_year, Date *date)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    if (year.digits < 2 || month.digits > 2 || day.digits < 1 || day.digits > 2 || month.value < 1 ||
        month.value > 12)
        return false;

    int first = first_year ? first_year : POSTGRES_FIRST_YEAR;

    *date = (Date){year.digits == 4 ? year.value : first + (year.value - first % 100 + 100) % 100,
                   month.value, day.value};
    date->is_century_open = !first_year && year.digits < 4 && date->year > SPREADSHEET_LAST_YEAR;

    bool is_leap_day = month.value == 2 && day.value == 29 && date->year % 4 == 0 &&
                       (date->year % 100 || date->year % 400 == 0);

    return date->year >= 1 && day.value >= 1 && (day.value <= lengths[month.value - 1] || is_leap_day);
}

static Date choose_reading(const Part parts[3], uint8_t orders, int first_year, Shape *shape)
{
    Date dates[MOST_READINGS], chosen = {0};
    uint8_t valid = arrange(parts[0], parts[1], parts[2], first_year, &dates[0]) * ORDER_YMD |
                    arrange(parts[2], parts[1], parts[0], first_year, &dates[1]) * ORDER_DMY |
                    arrange(parts[2], parts[0], parts[1], first_year, &dates[2]) * ORDER_MDY;
    bool is_named = parts[0].digits == 0 || parts[1].digits == 0;

    /* A month's name, or a long year in front, settles the order.  05-JAN-24 is Oracle's way with the fifth.
     */
    if (is_named || parts[0].digits == 4) {
        orders = orders == ORDER_YMD && (valid & ORDER_YMD) ? ORDER_YMD
                 : valid & ORDER_DMY                        ? ORDER_DMY
                                                            : valid;
        shape->fits = valid ? EVERY_ORDER : 0;
    } else {
        shape->fits = valid;
        shape->year_last = parts[2].digits == 4;
        shape->native &= shape->year_last;
        shape->is_code |= !shape->year_last && shape->separator != '/';
    }
    for (int i = 0; i < MOST_READINGS; i++) {
        if (!(valid & orders & 1 << i))
            continue;
        if (dates[i].is_century_open)
            shape->open_centuries |= is_named ? EVERY_ORDER : 1 << i;
        if (chosen.year)
            shape->ambiguous |= memcmp(&chosen, &dates[i], sizeof chosen) != 0;
        else
            chosen = dates[i];
    }
    return chosen;
}

void respell_date(Field field, uint8_t orders, int first_year, Shape *shape, char *out)
{
    field = without_blanks(field);

    Text text = {field.text, field.text + field.length};
    Part parts[3];

    *shape = (Shape){.native = true};
    if (field.length >= RESPELLED_BYTES / 2 || !take_parts(&text, parts, shape))
        return;
    if (parts[0].digits < 4 && parts[2].digits < 4 && take_suffix(&(Text){text.end - 2, text.end}, "bc"))
        return; /* the year 44 BC is not short for 2044 */

    Date date = choose_reading(parts, orders, first_year, shape);
    char *end = out + DATE_BYTES;

    put_two(put_two(put_two(put_two(out, date.year / 100), date.year % 100) + 1, date.month) + 1, date.day);
    out[4] = out[7] = '-';
    if (text.at < text.end) {
        Text time = text;

        /* Db2 writes 2024-01-31-22.00.00, and SAS 31JAN2024:22:00:00. */
        if (peek(&time) == 'T' || peek(&time) == ':' || peek(&time) == '_')
            time.at++;
        else
            skip_gap(&time);
        shape->native &= time.at == text.at + 1 && (*text.at == ' ' || *text.at == 'T');
        *end = ' ';

        bool is_offset = time.at[-1] == '-' && time.end - time.at == 5; /* from UTC, as in 2024-01-31-08:00 */
        char *time_end = is_offset ? NULL : put_time(time, shape, end + 1);

        shape->is_code |= !time_end;
        end = time_end ? time_end : mempcpy(end, text.at, text.end - text.at);
    }
    shape->length = end - out;
}
