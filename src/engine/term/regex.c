/*
 * regex.c
 *    Matches as PostgreSQL does: the earliest match, then the longest, and within it each part from left to
 *    right as long as the others allow.
 */
#include "engine/term/builder.h"
#include "engine/term/kernels.h"
#include "engine/term/regex.h"
#include "engine/term/search.h"
#include "engine/term/string_function.h"

#define STEPS_FOR_A_BYTE 64

enum {
    IS_UTF8 = 1,
    REPLACES_ALL = 2
};

typedef struct Search {
    const Regex *regex;
    const uint8_t *start, *end;
    int64_t steps_left;                          /* below 0, the search has given up */
    const uint8_t *bounds[2 * REGEX_GROUPS + 2]; /* of the match's parts */
    const uint8_t *match_end;
} Search;

/* ICU counts the ASCII separators as spaces. */
static bool means_the_same_in_any_locale(Bytes text)
{
    uint8_t other = 0;

    for (size_t i = 0; i < text.length; i++)
        other |= text.data[i] > 0x7f || (text.data[i] & 0xfc) == 0x1c;
    return !other;
}

static void begin_search(Search *search, const KernelCall *call, uint32_t row)
{
    Bytes text = call->args[0].bytes[row];

    search->regex = call->term->data;
    search->start = text.data;
    search->end = text.data + text.length;
    search->steps_left = search->regex->uses_locale && !means_the_same_in_any_locale(text)
                             ? -1
                             : STEPS_FOR_A_BYTE * ((int64_t)text.length + 1);
}

/* Where the longest match from `at` ends, at `limit` or before; NULL if there is none. */
static const uint8_t *longest(Search *search, const Automaton *automaton, const uint8_t *at,
                              const uint8_t *limit)
{
    const uint8_t *start = at, *end = automaton->accepts[STATE_START] ? at : NULL;
    uint8_t(*next)[256] = automaton->next;
    size_t state = STATE_START;

    while (at < limit && state >= STATE_START) {
        size_t before = state;

        /* A run that stays in one state is not a chain of loads, so it goes several times as fast. */
        state = next[state][*at++];
        while (state == before && at < limit && next[before][*at] == before)
            at++;
        end = automaton->accepts[state] ? at : end;
    }
    search->steps_left -= at - start + 1;
    return state == STATE_ALWAYS ? limit : end;
}

static bool has_match(const Search *search, const uint8_t *at)
{
    const Regex *regex = search->regex;
    const Automaton *automaton = &regex->anywhere;
    size_t state = STATE_START;

    while (at < search->end && state >= STATE_START && (regex->at_end || !automaton->accepts[state])) {
        /* Most of a text is passed over here, where no load waits for the one before. */
        while (state == STATE_START && at + 1 < search->end &&
               automaton->next[STATE_START][*at] == STATE_START)
            at++;
        state = automaton->next[state][*at++];
    }
    return automaton->accepts[state];
}

static bool find_parts(Search *search, int part)
{
    const uint8_t *start = search->bounds[part], *end = search->match_end;

    while (search->steps_left >= 0 && (end = longest(search, &search->regex->parts[part], start, end))) {
        if (part == 2 * search->regex->group_count)
            return end == search->match_end;
        search->bounds[part + 1] = end;
        if (find_parts(search, part + 1))
            return true;
        if (end-- == start)
            break;
    }
    return false;
}

static bool find_match(Search *search, const uint8_t *at)
{
    const Regex *regex = search->regex;

    if (regex->at_start ? at > search->start : !has_match(search, at))
        return false;
    for (; at <= search->end && search->steps_left >= 0; at++) {
        while (!regex->at_start && !regex->whole.accepts[STATE_START] && at < search->end &&
               regex->whole.next[STATE_START][*at] == STATE_DEAD)
            at++;
        search->bounds[0] = at;
        search->match_end = regex->at_start && regex->at_end && regex->group_count > 0
                                ? search->end
                                : longest(search, &regex->whole, at, search->end);
        if (search->match_end && (!regex->at_end || search->match_end == search->end))
            return regex->group_count == 0 || find_parts(search, 0);
        if (regex->at_start)
            break;
    }
    return false;
}

/* Group 0 is the whole match. */
static Bytes group_text(const Search *search, int group)
{
    if (group > search->regex->group_count)
        return EMPTY_BYTES;

    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a match has set every bound
    const uint8_t *start = search->bounds[group == 0 ? 0 : 2 * group - 1];
    return (Bytes){start, (size_t)((group == 0 ? search->match_end : search->bounds[2 * group]) - start)};
}

static int64_t test_at(const KernelCall *call, uint32_t row)
{
    Search search;

    begin_search(&search, call, row);
    return search.steps_left < 0 ? decline(call, row) : has_match(&search, search.start);
}

static Bytes extracted_at(const KernelCall *call, uint32_t row)
{
    Search search;

    begin_search(&search, call, row);
    if (search.steps_left >= 0 && find_match(&search, search.start))
        return group_text(&search, (int)call->term->integer);
    return search.steps_left < 0 ? decline_bytes(call, row) : give_null_bytes(call, row);
}

static void append_replacement(Builder *builder, const Search *search, Bytes replacement)
{
    for (const uint8_t *at = replacement.data, *end = at + replacement.length; at < end; at++) {
        int escaped = *at == '\\' && at + 1 < end ? at[1] : 0;

        if (escaped == '&' || (escaped >= '1' && escaped <= '9')) {
            builder_append(builder, group_text(search, escaped == '&' ? 0 : escaped - '0'));
            at++;
        } else {
            builder_append(builder, (Bytes){at, 1});
            at += escaped == '\\';
        }
    }
}

static Bytes replaced_at(const KernelCall *call, uint32_t row)
{
    Builder result = builder_begin(call->scratch, LONGEST_STRING_RESULT);
    Search search;

    begin_search(&search, call, row);

    const uint8_t *copied = search.start, *at = copied;
    while (at <= search.end && find_match(&search, at)) {
        builder_append(&result, (Bytes){copied, (size_t)(search.bounds[0] - copied)});
        append_replacement(&result, &search, call->args[2].bytes[row]);
        at = copied = search.match_end;
        if (!(call->term->integer & REPLACES_ALL))
            break;
        if (search.bounds[0] == at)
            while (++at < search.end && continues_character(*at, call->term->integer & IS_UTF8))
                continue;
    }
    builder_append(&result, (Bytes){copied, (size_t)(search.end - copied)});
    return search.steps_left < 0 || builder_is_full(&result) ? decline_bytes(call, row) : result.text;
}

INT_KERNEL(test, test_at(call, row))
BYTES_KERNEL(extract, extracted_at(call, row))
BYTES_KERNEL(replace, replaced_at(call, row))

Term *term_regex_test(Job *job, const Regex *regex, Term *const *args, int count)
{
    return with_data(term_kernel(job, test, int_shape(0, 1, false), args, count), regex);
}

Term *term_regex_extract(Job *job, const Regex *regex, int group, Term *const *args, int count)
{
    return with_integer(
        with_data(with_nulls(term_kernel(job, extract, any_shape(VALUE_BYTES), args, count)), regex), group);
}

Term *term_regex_replace(Job *job, const Regex *regex, bool utf8, bool replaces_all, Term *const *args,
                         int count)
{
    return with_integer(with_data(term_kernel(job, replace, any_shape(VALUE_BYTES), args, count), regex),
                        (utf8 ? IS_UTF8 : 0) | (replaces_all ? REPLACES_ALL : 0));
}
