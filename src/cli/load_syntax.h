/*
 * load_syntax.h
 *    How "aisle load" reads bytes: record by record, or a chunk at a time.  It needs no server.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_FIELDS = 1601 /* one more than a table's columns */
};

/* load_record.c */

typedef struct Syntax {
    char delimiter;
    char newline; /* '\n', after any number of '\r'; or '\r' */
    bool quotes;
    bool spaced; /* a space after the delimiter is part of it */
} Syntax;

typedef struct Field {
    const char *text; /* of a quoted field, what is between the quotes, inner quotes still doubled */
    size_t length;
    bool quoted;
} Field;

typedef enum Split {
    SPLIT_DONE,
    SPLIT_INCOMPLETE,      /* the bytes end before the record does */
    SPLIT_TEXT_AFTER_QUOTE /* in the last field counted */
} Split;

typedef struct Record {
    size_t size;    /* bytes, with the line end */
    size_t lines;   /* more than 1 if a quoted field spans lines */
    bool spaced;    /* under a spaced syntax: some delimiter has its space */
    bool unspaced;  /* and some delimiter has neither that nor a quote after it */
    int count;      /* of fields; only the first MAX_FIELDS are kept */
    int values;     /* fields that are not empty */
    int last_value; /* the position, from 1, of the last of those */
    Field fields[MAX_FIELDS];
} Record;

/* Reads the record at start.  A quote is special only as a field's first byte. */
Split split_record(Syntax syntax, const char *start, const char *end, Record *record);

/* Holds only separators, or is one of several columns' worth of blanks. */
bool record_is_empty(const Record *record, int column_count);

size_t count_byte(const char *text, size_t length, char byte);

/* load_screen.isa.c */

typedef struct Screening {
    bool clean; /* each line is blank or one record, which COPY reads as we do; the counts are then valid */
    size_t lines;
    size_t blank_lines;
    size_t delimiters;
} Screening;

/* Examines whole lines, 64 bytes at a time. */
typedef Screening Screen(Syntax syntax, bool crlf, const char *text, size_t length);
Screen screen_portable, screen_avx2, screen_avx512;

/* Points to the screens that this processor can run, the fastest first, up to a NULL. */
Screen *const *usable_screens(void);
