/*
 * row.h
 *    Turns a record's fields into the values of a table's columns.
 */
#pragma once

#include "dialect/file/spelling.h"

#define NO_LIMIT (-1)

/* How to read a file.  Start from default_rules(), or netezza_rules(). */
typedef struct Rules {
    Syntax syntax;
    const char *encoding; /* or NULL for UTF-8 */
    const char *null_text;
    uint8_t marks, orders; /* the readings that are allowed */
    int first_year;        /* as for respell_date() */
    int trailing;          /* extra separators that end each row */
    bool keeps_empty_rows;
    bool fills_rows;    /* missing fields at the end are null */
    bool truncates;     /* text that is too long is cut */
    int64_t max_errors; /* how many bad rows are tolerated, or NO_LIMIT */
    int64_t skipped_rows;
    int64_t max_rows; /* that are read, skipped and bad ones too; or NO_LIMIT */

    bool is_netezza; /* the null text matches in any case, and a trailing separator is optional */
    bool refuses_controls, refuses_returns, drops_zero_bytes, requires_quotes;
} Rules;

Rules default_rules(void);

/* What a field is read as. */
typedef struct Slot {
    ValueKind kind;
    int limit;        /* TEXT: the most characters.  NUMBER, DATE: the digits after the point.  Or NO_LIMIT */
    uint8_t readings; /* still possible; each value narrows them */
} Slot;

/* From pg_type's typcategory and typname. */
Slot slot_for_type(char category, const char *name, int typmod);
uint8_t allowed_readings(const Rules *rules, ValueKind kind);

/* Whether an empty field can only be a null. */
static inline bool is_typed(ValueKind kind)
{
    return kind > KIND_TEXT;
}

static inline bool is_number(ValueKind kind)
{
    return kind == KIND_INTEGER || kind == KIND_NUMBER;
}

/* What is wrong with a row. */
typedef struct Problem {
    int field; /* from 0; past the last if there are too many */
    bool is_spelling;
    char message[256];
} Problem;

bool field_is_null(const Rules *rules, ValueKind kind, Field field);

/* The decoded field's shape as a value of the slot's kind. */
void respell(const Rules *rules, const Slot *slot, Field field, Shape *shape, char *out);

/* The same, with every reading allowed. */
Shape shape_of(ValueKind kind, Field field);

/*
 * Whether 1.234 or 1,234 may be read with a decimal point when nothing else in the file shows the mark: the
 * file is not of the kind that decimal commas bring, and the column suits that reading.
 */
bool presumes_point(const Rules *rules, const Slot *slot, Shape shape);

void describe_ambiguity(const Slot *slot, Field field, Problem *problem);

/* A value's text is NULL for a null.  It may be put at *room, which then moves on. */
bool read_value(const Rules *rules, Slot *slot, Field field, char **room, Field *value, Problem *problem);

/* How much room read_row() may need. */
static inline size_t row_room(const Record *record, int slot_count)
{
    return 2 * record->size + (size_t)slot_count * RESPELLED_BYTES;
}

/* Whether the record is to be passed over, as an empty row. */
bool row_is_empty(const Rules *rules, int slot_count, const Record *record);

bool read_row(const Rules *rules, Slot *slots, int slot_count, Split split, const Record *record, char *room,
              Field *values, Problem *problem);

/* For messages: "tab", or the byte in quotes. */
const char *delimiter_name(char delimiter);

/* netezza.c */

/* The separator is a pipe for an external table, and a tab for nzload. */
Rules netezza_rules(char delimiter);

/* Whether the option can stand alone, and means "true" then. */
bool netezza_option_is_flag(const char *name);

/* Returns NULL, or what is wrong with the option.  The rules may keep the value. */
const char *netezza_set_option(Rules *rules, const char *name, const char *value);
