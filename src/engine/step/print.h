/*
 * print.h
 *    Turns each row into the bytes that a client is sent: a message of the protocol, or a line of COPY.
 */
#pragma once

#include "engine/step/step.h"

typedef enum PrintKind {
    PRINT_BYTES,
    PRINT_BOOLEAN,
    PRINT_NUMBER,    /* an INT, at the view's scale */
    PRINT_DATE,      /* in ISO style; days from 2000 */
    PRINT_TIMESTAMP, /* likewise, in microseconds */

    /* The protocol's binary forms. */
    SEND_INTEGER,
    SEND_FLOAT,
    SEND_NUMERIC, /* as PRINT_NUMBER */
} PrintKind;

/* Dates and timestamps must lie within these days, which are those of the years 1 to 9999. */
#define PRINT_FIRST_DAY (-730119)
#define PRINT_LAST_DAY 2921939
#define PRINT_DAY_MICROSECONDS 86400000000

typedef struct PrintField {
    Column *column;
    PrintKind kind;
    ColumnView view; /* a scale is at most DECIMAL_MAX_SCALE */
    int width;       /* in bytes, of an integer or float that is sent */
} PrintField;

typedef enum Framing {
    FRAMING_DATA_ROW,
    FRAMING_TEXT,
    FRAMING_CSV
} Framing;

typedef struct PrintFormat {
    Framing framing;
    uint8_t delimiter, quote, escape;
    Bytes null;
    bool quotes_all;
} PrintFormat;

/* The step adds one column to its input's. */
Step *print_create(Job *job, Step *input, const PrintField *fields, int count, PrintFormat format);

static inline Column *printed_column(const Step *print)
{
    return print->columns.items[print->columns.count - 1];
}
