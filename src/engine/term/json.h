/*
 * json.h
 *    Terms over jsonb in PostgreSQL's stored form, which pg_upgrade keeps the same in every release.
 */
#pragma once

#include "engine/term/term.h"

/* A pattern's size bounds its depth, and so the stack that a thread needs for it. */
#define LONGEST_JSON_PATTERN 1024

/* An object's value for a key, or an array's at an INT.  It is empty, not null, if there is none. */
Term *term_json_member(Job *job, Term *document, Term *key);

/* Whether a member is there.  With `as_text`, JSON's null is not. */
Term *term_json_is_present(Job *job, Term *member, bool as_text);

/* A scalar's text.  It declines an array or an object. */
Term *term_json_text(Job *job, Term *member);

/* The operators ? and @>. */
Term *term_json_has_key(Job *job, Term *document, Term *key);
Term *term_json_contains(Job *job, Term *document, Term *pattern);
