/*
 * dialect.h
 *    Turns the SQL of Netezza, Teradata, Db2 and Omnidex into PostgreSQL's.
 *
 * Each statement becomes exactly one statement, with the same $n parameters.  Under DIALECT_POSTGRES only
 * a statement that PostgreSQL could not parse is touched, and its own syntax shows its vendor.  Nothing is
 * remembered between calls, so any thread may call.  Text is UTF-8, or another superset of ASCII.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* These bind only statements that are translated. */
#define DIALECT_MAX_BYTES (4 << 20)
#define DIALECT_MAX_DEPTH 200

typedef enum Dialect {
    DIALECT_POSTGRES,
    DIALECT_NETEZZA,
    DIALECT_TERADATA,
    DIALECT_DB2,
    DIALECT_OMNIDEX,
} Dialect;

/* The names are "postgres", "netezza", "teradata", "db2" and "omnidex", in any case. */
bool dialect_named(const char *name, Dialect *dialect);
const char *dialect_name(Dialect dialect);

typedef struct DialectOptions {
    Dialect dialect;
    bool ansi_mode;         /* Teradata's: tables are MULTISET and columns CASESPECIFIC unless they say */
    bool backslash_escapes; /* the session has standard_conforming_strings off */
} DialectOptions;

/* In rising order.  A text of several statements has the highest of theirs. */
typedef enum Verdict {
    VERDICT_UNCHANGED, /* send the text as it is */
    VERDICT_EXACT,
    VERDICT_CHANGED, /* it keeps its meaning, and the notes say what is done another way */
    VERDICT_REFUSED,
} Verdict;

/* A place in the user's text.  All but the offset count characters, from 1. */
typedef struct Place {
    size_t offset;
    size_t position; /* as in the P field of PostgreSQL's errors */
    size_t line;
    size_t column;
} Place;

typedef struct Remark {
    char *message; /* does not repeat the place */
    Place place;
    size_t statement; /* of a note, counted from 0 */
} Remark;

typedef struct Translation {
    Verdict verdict;
    Dialect vendor;        /* of the last statement that was translated or refused */
    Dialect dialect_after; /* the options' own, unless the text has a SET aisle.dialect, which is obeyed */

    char *text; /* EXACT and CHANGED: the native SQL, with a zero byte after it */
    size_t length;
    size_t statement_count; /* not counting empty ones */
    const char **tags;      /* for each, the command tag to show for the server's DO or CALL; or NULL */
    Remark *notes;
    size_t note_count;

    Remark error; /* REFUSED */
    const char *sqlstate;

    struct Origin *origins;
    size_t origin_count;
} Translation;

/* The text needs no zero byte after it.  An UNCHANGED result holds no memory. */
Translation dialect_translate(const char *text, size_t length, DialectOptions options);
void translation_free(Translation *translation);

/* Where in the user's text an error is, given the position that the server reported in the native text. */
Place translation_place(const Translation *translation, const char *text, size_t length, size_t position);

Place place_at(const char *text, size_t offset);
