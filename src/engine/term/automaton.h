/*
 * automaton.h
 *    Compiles the plain part of PostgreSQL's regular expressions to automata over bytes.
 *
 * Plain means: literals, `.`, brackets of ASCII, \d \s \w, groups, alternation and greedy quantifiers, with
 * ^ and $ only around the whole.  Anything else, and anything that PostgreSQL would reject, is refused.
 */
#pragma once

#include "engine/runtime/arena.h"

enum {
    STATE_DEAD,
    STATE_ALWAYS, /* it accepts whatever follows */
    STATE_START
};

typedef struct Automaton {
    uint8_t (*next)[256]; /* by state, then by byte */
    bool accepts[256];
} Automaton;

typedef struct RegexOptions {
    bool utf8;
    bool ignores_case;
    bool needs_groups;
    bool in_c_locale; /* only ASCII has cases and classes */
} RegexOptions;

#define REGEX_GROUPS 9

typedef struct Regex {
    bool at_start, at_end;
    bool uses_locale; /* so it is right only for ASCII, in a locale with the usual cases */
    Automaton whole;
    Automaton anywhere; /* accepts where some match ends */

    /* With needs_groups: what precedes the first group, that group, what follows it, and so on. */
    int group_count;
    Automaton parts[2 * REGEX_GROUPS + 1];
} Regex;

/* NULL if the pattern is not plain or is too large, or if a group that is needed is nested or repeated. */
const Regex *regex_compile(Arena *arena, Bytes pattern, RegexOptions options);
