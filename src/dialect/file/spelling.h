/*
 * spelling.h
 *    Respells numbers, dates and times, as people write them, in the way that PostgreSQL reads fastest.
 *
 * A value can have several readings: 1,234 with either decimal mark, 03/04/24 in three orders.  Nothing here
 * chooses between them.  What it does not recognize is left for the server to judge.
 */
#pragma once

#include "dialect/file/record.h"

#define RESPELLED_BYTES 128
#define POSTGRES_FIRST_YEAR 1970

typedef enum ValueKind {
    KIND_OTHER,
    KIND_TEXT,
    KIND_INTEGER,
    KIND_NUMBER,
    KIND_DATE, /* with or without a time */
    KIND_TIME,
    KIND_INTERVAL,
    KIND_BOOLEAN,
    KIND_UUID
} ValueKind;

/* A set of readings, of a number or of a date. */
enum {
    MARK_POINT = 1,
    MARK_COMMA = 2,
    EVERY_MARK = 3,
    ORDER_YMD = 1,
    ORDER_DMY = 2,
    ORDER_MDY = 4,
    EVERY_ORDER = 7,
    MOST_READINGS = 3
};

typedef struct Shape {
    uint8_t fits;   /* the readings in which it is valid, allowed or not; none if it is not recognized */
    bool ambiguous; /* two allowed readings give different values */
    bool native;    /* the server reads it as it stands, and as fast */
    uint8_t length; /* of what was written, in the first allowed reading that fits */

    char separator;         /* between a number's groups, or a date's parts */
    bool is_code;           /* it may be a name, not a quantity or a day: 007, +49, 12E3, $5, 1.2.10 */
    uint8_t open_centuries; /* the readings in which the year could be in either */
    bool year_last;         /* a native date that depends on DateStyle */
    bool has_time;
    bool has_zone;
    bool has_exponent;
    uint8_t digits, scale; /* before and after the point; a time has only a scale */
} Shape;

/* Each writes at most RESPELLED_BYTES. */
void respell_number(Field field, uint8_t marks, bool is_integer, Shape *shape, char *out);
void respell_time(Field field, Shape *shape, char *out);

/* A two-digit year falls in the century that starts with first_year.  If that is 0, it is where PostgreSQL
 * puts it, and its century is open if spreadsheets put it in another. */
void respell_date(Field field, uint8_t orders, int first_year, Shape *shape, char *out);

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_single(uint8_t readings)
{
    return (readings & (readings - 1)) == 0;
}

static inline Field without_blanks(Field field)
{
    while (field.length > 0 && (field.text[field.length - 1] == ' ' || field.text[field.length - 1] == '\t'))
        field.length--;
    for (; field.length > 0 && (*field.text == ' ' || *field.text == '\t'); field.length--)
        field.text++;
    return field;
}
