/*
 * demo_csv.c
 *    Formats generated rows.  The fact table's fields avoid printf(), which would take most of the time.
 */
#include <stdarg.h>
#include <string.h>

#include "cli/demo.h"

static void append(CsvWriter *csv, const char *bytes, size_t size, char follower)
{
    memcpy(csv->buffer + csv->size, bytes, size);
    csv->size += size;
    csv->buffer[csv->size++] = follower;
}

static void append_number(CsvWriter *csv, uint64_t value, char follower)
{
    char digits[20];
    size_t first = sizeof digits;

    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    append(csv, digits + first, sizeof digits - first, follower);
}

static void append_two_digits(CsvWriter *csv, unsigned value, char follower)
{
    char digits[2] = {(char)('0' + value / 10), (char)('0' + value % 10)};

    append(csv, digits, sizeof digits, follower);
}

void csv_null(CsvWriter *csv)
{
    csv_text(csv, "");
}

void csv_integer(CsvWriter *csv, uint64_t value)
{
    append_number(csv, value, ',');
}

void csv_money(CsvWriter *csv, uint64_t cents)
{
    append_number(csv, cents / 100, '.');
    append_two_digits(csv, cents % 100, ',');
}

void csv_timestamp(CsvWriter *csv, const char *date, unsigned second_of_day)
{
    append(csv, date, strlen(date), ' ');
    append_two_digits(csv, second_of_day / 3600, ':');
    append_two_digits(csv, second_of_day / 60 % 60, ':');
    append_two_digits(csv, second_of_day % 60, ',');
}

void csv_text(CsvWriter *csv, const char *text)
{
    append(csv, text, strlen(text), ',');
}

void csv_format(CsvWriter *csv, const char *format, ...)
{
    char text[128];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    csv_text(csv, text);
}

void csv_end_row(CsvWriter *csv)
{
    csv->buffer[csv->size - 1] = '\n';
    csv->rows++;
    if (csv->size >= CSV_BUFFER_BYTES)
        csv_flush(csv);
}

void csv_flush(CsvWriter *csv)
{
    csv->consume(csv->destination, csv->buffer, csv->size, csv->rows);
    csv->size = 0;
    csv->rows = 0;
}
