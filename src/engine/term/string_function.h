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
    STRING_CONCATENATE,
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
    STRING_POSITION,
    STRING_STARTS_WITH,
} StringFunction;

/* Declined rows are those beyond this. */
#define LONGEST_STRING_RESULT (1 << 20)

Term *term_string_function(Job *job, StringFunction function, Term *const *args, int count, bool utf8);

Term *term_integer_to_text(Job *job, Term *arg);

/* Declines all but a sign and digits within the range. */
Term *term_text_to_integer(Job *job, Term *arg, Shape range);
