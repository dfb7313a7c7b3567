/*
 * string_function.h
 *    SQL's functions of text, with PostgreSQL's arguments.  They decline what would fail, a very long
 *    result, and letters whose case depends on the locale.
 */
#pragma once

#include "engine/term/term.h"

typedef enum StringFunction {
    STRING_SUBSTRING,
    STRING_LEFT,
    STRING_RIGHT,
    STRING_UPPER,
    STRING_LOWER,
    STRING_UPPER_IN_C, /* these two leave alone what is not ASCII */
    STRING_LOWER_IN_C,
    STRING_TRIM,
    STRING_TRIM_LEFT,
    STRING_TRIM_RIGHT,
    STRING_REPLACE,
    STRING_SPLIT_PART,
    STRING_PAD_LEFT,
    STRING_PAD_RIGHT,
    STRING_REVERSE,
    STRING_CAPITALIZE, /* where words are runs of letters and digits */
    STRING_REPEAT,
    STRING_FIT, /* the cast to varchar(n) */
    STRING_FIRST_CODE,
    STRING_POSITION,
    STRING_STARTS_WITH,
} StringFunction;

/* Declined rows are those beyond this. */
#define LONGEST_STRING_RESULT (1 << 20)

Term *term_string_function(Job *job, StringFunction function, Term *const *args, int count, bool utf8);

Term *term_concatenate(Job *job, Term *const *args, int count);
bool term_is_concatenation(const Term *term);

/* translate(), which declines nothing.  NULL unless its last two arguments are constants of ASCII. */
Term *term_translate(Job *job, Term *const *args);

Term *term_integer_to_text(Job *job, Term *arg);
