/*
 * record.h
 *    Splits delimited text into records and fields.
 *
 * This folder defines how a user's file is read, for "aisle load" and for external tables alike.  It
 * allocates nothing, so that both the program and the server can hold it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_FIELDS = 1601 /* one more than a table's columns */
};

typedef struct Syntax {
    char delimiter;
    char newline;        /* '\n', after any number of '\r'; or '\r' */
    char quote;          /* or 0 */
    char escape;         /* makes the next byte ordinary, inside quotes or not; or 0 */
    bool letter_escapes; /* but n, r, t, b, f and v after it are control characters */
    bool spaced;         /* a space after the delimiter is part of it */
} Syntax;

typedef struct Field {
    const char *text; /* of a quoted field, what is between the quotes; see decode_field() */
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
    size_t lines;   /* more than 1 if a field spans lines */
    bool spaced;    /* under a spaced syntax: some delimiter has its space */
    bool unspaced;  /* and some delimiter has neither that nor a quote after it */
    int count;      /* of fields; only the first MAX_FIELDS are kept */
    int values;     /* fields that are not empty */
    int last_value; /* the position, from 1, of the last of those */
    Field fields[MAX_FIELDS];
} Record;

/* Reads the record at start.  A quote is special only as a field's first byte. */
Split split_record(Syntax syntax, const char *start, const char *end, Record *record);

/* The field without its escapes and doubled quotes.  If it has any, the text is put in room, of its length.
 */
Field decode_field(Syntax syntax, Field field, char *room);

/* Holds only separators, or is one of several columns' worth of blanks. */
bool record_is_empty(const Record *record, int column_count);

size_t count_byte(const char *text, size_t length, char byte);

/* A separator as people name it: itself, tab, \t, ^A, \001, 0x01 or 1.  0 if it is none, or cannot serve. */
char delimiter_named(const char *name);
