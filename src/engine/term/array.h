/*
 * array.h
 *    Terms over arrays in PostgreSQL's stored form.
 */
#pragma once

#include "engine/term/term.h"

typedef struct ElementForm {
    int length; /* a multiple of its alignment; or -1 for values with a header, which begin at whole words */
    ValueType type;
    bool is_float;
} ElementForm;

Term *term_array_cardinality(Job *job, Term *array);

/* Of the first dimension; null if it is empty. */
Term *term_array_length(Job *job, Term *array);

Term *term_array_element(Job *job, Term *array, Term *index, ElementForm form, Shape result);

/* Whether an element has the value's integer or bytes.  With `heeds_nulls`, null if none has but one is null.
 */
Term *term_array_has(Job *job, Term *array, Term *value, ElementForm form, bool heeds_nulls);

/* array_to_string() of text, and string_to_array() with a separator that is not empty.  Each declines a long
 * result. */
Term *term_array_join(Job *job, Term *const *array_and_separator);
Term *term_array_of_parts(Job *job, Term *const *text_and_separator, uint32_t text_type);
