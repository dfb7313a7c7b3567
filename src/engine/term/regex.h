/*
 * regex.h
 *    Terms that match a constant regular expression.  The text is the first argument, and the others are for
 *    the fallback, which gets text that depends on the locale or would take more than linear time.
 */
#pragma once

#include "engine/term/automaton.h"
#include "engine/term/term.h"

Term *term_regex_test(Job *job, const Regex *regex, Term *const *args, int count);

/* A group of the first match, or for group 0 all of it.  Null if there is no match. */
Term *term_regex_extract(Job *job, const Regex *regex, int group, Term *const *args, int count);

/* The third argument is the replacement. */
Term *term_regex_replace(Job *job, const Regex *regex, bool utf8, bool replaces_all, Term *const *args,
                         int count);
