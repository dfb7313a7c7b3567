/*
 * json.h
 *    Terms over jsonb in PostgreSQL's stored form, which pg_upgrade keeps the same in every release.
 */
#pragma once

#include "engine/term/term.h"

/* A pattern's size bounds its depth, and so the stack that a thread needs for it. */
#define LONGEST_JSON_PATTERN 1024

/* An object's value for a key, or an array's at an INT; else null.  As text, it declines a very large
 * container. */
Term *term_json_member(Job *job, Term *const *document_and_key, bool as_text);

/* A step of a path: the key, or in an array this index. */
Term *term_json_step(Job *job, Term *const *document_and_key, int32_t index);

/* The document's text, which it declines likewise.  With `bare`, a string loses its quotes and JSON's null is
 * null. */
Term *term_json_text(Job *job, Term *document, bool bare);

typedef enum JsonCast {
    JSON_TO_NUMERIC,
    JSON_TO_INTEGER,
    JSON_TO_DOUBLE,
    JSON_TO_BOOLEAN,
    JSON_TO_LENGTH, /* of an array */
} JsonCast;

/* It declines a value of any other kind, or out of range. */
Term *term_json_cast(Job *job, Term *document, JsonCast cast, Shape result);

/* An index of json_type_names. */
Term *term_json_type(Job *job, Term *document);
extern const char *const json_type_names[7];

/* BYTES that are equal just where the documents are. */
Term *term_json_key(Job *job, Term *document);

/* The operators ? and @>. */
Term *term_json_has_key(Job *job, Term *document, Term *key);
Term *term_json_contains(Job *job, Term *document, Term *pattern);
