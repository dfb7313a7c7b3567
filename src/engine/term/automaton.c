/*
 * automaton.c
 *    Glushkov's construction: each byte to match is a position, and a state is a set of positions.
 */
#include "engine/term/automaton.h"
#include "engine/term/search.h"

#define MOST_POSITIONS 128
#define MOST_STATES 256
#define MOST_STEPS 1024
#define MOST_DEPTH 32
#define MOST_REPEATS 255
#define UNBOUNDED (-1)

typedef unsigned __int128 Positions; /* position 0 stands before the match */
typedef unsigned __int128 AsciiSet;

#define ONE ((unsigned __int128)1)

typedef struct Fragment {
    bool may_be_empty;
    Positions first, last;
} Fragment;

#define NOTHING ((Fragment){.may_be_empty = true})

typedef struct Parser {
    RegexOptions options;
    const uint8_t *at, *end;
    bool refused, uses_locale, alternates;
    int depth, steps, count;
    Positions follow[MOST_POSITIONS];
    Positions on_byte[256];
    int group_count;
    Bytes groups[REGEX_GROUPS]; /* with their parentheses */
} Parser;

static Fragment refuse(Parser *parser)
{
    parser->refused = true;
    parser->at = parser->end;
    return NOTHING;
}

static bool take(Parser *parser, const char *text)
{
    size_t length = strlen(text);
    bool found = (size_t)(parser->end - parser->at) >= length && memcmp(parser->at, text, length) == 0;

    parser->at += found ? length : 0;
    return found;
}

static bool next_is_one_of(const Parser *parser, const char *bytes)
{
    return parser->at < parser->end && strchr(bytes, *parser->at);
}

static void connect(Parser *parser, Positions from, Positions to)
{
    for (int position = 0; position < parser->count; position++)
        parser->follow[position] |= from >> position & 1 ? to : 0;
}

static Fragment in_turn(Parser *parser, Fragment a, Fragment b)
{
    connect(parser, a.last, b.first);
    return (Fragment){a.may_be_empty && b.may_be_empty, a.first | (a.may_be_empty ? b.first : 0),
                      b.last | (b.may_be_empty ? a.last : 0)};
}

static Fragment repeated(Parser *parser, Fragment fragment, bool may_be_empty, bool loops)
{
    if (loops)
        connect(parser, fragment.last, fragment.first);
    fragment.may_be_empty |= may_be_empty;
    return fragment;
}

static AsciiSet ascii_range(int low, int high)
{
    return ((ONE << high) - (ONE << low)) | ONE << high;
}

/* One byte: of the set, or from `low` to `high`. */
static Fragment one_byte(Parser *parser, AsciiSet set, int low, int high)
{
    if (parser->count == MOST_POSITIONS)
        return refuse(parser);

    Positions position = ONE << parser->count++;
    for (int byte = 0; byte < 256; byte++)
        if (byte < 128 ? set >> byte & 1 : byte >= low && byte <= high)
            parser->on_byte[byte] |= position;
    return (Fragment){false, position, position};
}

/* Text is valid, so a character is simply its first byte and all that continue it. */
static Fragment one_character(Parser *parser, AsciiSet set, bool negated)
{
    if (parser->options.ignores_case)
        set |= (set & ascii_range('a', 'z')) >> ('a' - 'A') | (set & ascii_range('A', 'Z')) << ('a' - 'A');
    if (!negated)
        return one_byte(parser, set, 0, 0);

    Fragment first = one_byte(parser, ~set, parser->options.utf8 ? 0xc0 : 0x80, 0xff);
    if (!parser->options.utf8)
        return first;
    return in_turn(parser, first, repeated(parser, one_byte(parser, 0, 0x80, 0xbf), true, true));
}

static AsciiSet named_class(Parser *parser, const char *const *names)
{
    AsciiSet digits = ascii_range('0', '9'), letters = ascii_range('a', 'z') | ascii_range('A', 'Z');
    const AsciiSet sets[] = {digits, ascii_range('\t', '\r') | ONE << ' ', digits | letters | ONE << '_',
                             letters, digits | letters};

    for (size_t i = 0; i < COUNT_OF(sets) && names[i]; i++) {
        if (take(parser, names[i])) {
            parser->uses_locale = true;
            return sets[i];
        }
    }
    return 0;
}

static const char *const class_escapes[] = {"\\d", "\\s", "\\w", NULL};

/* An ASCII character, perhaps escaped.  0 after a refusal. */
static int ascii_literal(Parser *parser)
{
    const AsciiSet special = ascii_range('0', '9') | ascii_range('a', 'z') | ascii_range('A', 'Z');
    bool escaped = take(parser, "\\");

    if (escaped && next_is_one_of(parser, "nrt")) {
        int letter = *parser->at++;

        return letter == 'n' ? '\n' : letter == 'r' ? '\r' : '\t';
    }
    if (parser->at < parser->end && *parser->at <= 0x7f && !(escaped && special >> *parser->at & 1))
        return *parser->at++;
    refuse(parser);
    return 0;
}

static AsciiSet bracket_item(Parser *parser)
{
    static const char *const names[] = {"[:digit:]", "[:space:]", "\\w", "[:alpha:]", "[:alnum:]"};
    AsciiSet set = named_class(parser, class_escapes);

    if (set || (set = named_class(parser, names)))
        return set;
    if (next_is_one_of(parser, "[]-"))
        refuse(parser);

    int low = ascii_literal(parser), high = low;
    if (parser->end - parser->at > 1 && parser->at[1] != ']' && take(parser, "-"))
        high = next_is_one_of(parser, "[-") ? -1 : ascii_literal(parser);
    if (high >= low)
        return ascii_range(low, high);
    refuse(parser);
    return 0;
}

static Fragment bracket(Parser *parser)
{
    bool negated = take(parser, "^");
    AsciiSet set = take(parser, "-") ? ONE << '-' : bracket_item(parser);

    while (!parser->refused && !take(parser, "]")) {
        if (take(parser, "-]"))
            return one_character(parser, set | ONE << '-', negated);
        set |= bracket_item(parser);
    }
    return one_character(parser, set, negated);
}

static Fragment alternatives(Parser *parser);

static Fragment group(Parser *parser)
{
    const uint8_t *start = parser->at - 1;
    bool captures = !take(parser, "?:") && parser->options.needs_groups;

    if (++parser->depth > MOST_DEPTH)
        return refuse(parser);

    Fragment inner = alternatives(parser);
    parser->depth--;
    if (!take(parser, ")") || (captures && (parser->depth > 0 || parser->group_count == REGEX_GROUPS ||
                                            next_is_one_of(parser, "*+?{"))))
        return refuse(parser);
    if (captures)
        parser->groups[parser->group_count++] = (Bytes){start, (size_t)(parser->at - start)};
    return inner;
}

static Fragment wide_literal(Parser *parser)
{
    Fragment bytes = NOTHING;

    if (parser->options.ignores_case)
        return refuse(parser);
    do {
        int byte = *parser->at++;

        bytes = in_turn(parser, bytes, one_byte(parser, 0, byte, byte));
    } while (parser->at < parser->end && continues_character(*parser->at, parser->options.utf8));
    return bytes;
}

static Fragment atom(Parser *parser)
{
    static const char *const complements[] = {"\\D", "\\S", "\\W", NULL};
    AsciiSet set;

    if (++parser->steps > MOST_STEPS || next_is_one_of(parser, "^$*+?{}"))
        return refuse(parser);
    if (take(parser, "("))
        return group(parser);
    if (take(parser, "["))
        return bracket(parser);
    if (take(parser, "."))
        return one_character(parser, 0, true);
    if ((set = named_class(parser, class_escapes)))
        return one_character(parser, set, false);
    if ((set = named_class(parser, complements)))
        return one_character(parser, set, true);
    if (*parser->at > 0x7f)
        return wide_literal(parser);
    return one_character(parser, ONE << ascii_literal(parser), false);
}

static int number(Parser *parser)
{
    int value = UNBOUNDED;

    while (next_is_one_of(parser, "0123456789") && value <= MOST_REPEATS)
        value = GREATER(value, 0) * 10 + (*parser->at++ - '0');
    return value;
}

/* Each further copy of the atom comes from parsing it again. */
static Fragment counted(Parser *parser, Fragment copy, const uint8_t *source)
{
    int least = number(parser), most = take(parser, ",") ? number(parser) : least;
    Fragment all = NOTHING;

    if (!take(parser, "}") || least == UNBOUNDED || most == 0 || (most != UNBOUNDED && most < least) ||
        GREATER(least, most) > MOST_REPEATS)
        return refuse(parser);

    const uint8_t *after = parser->at;
    for (int i = 1, copies = GREATER(least, most); !parser->refused; i++) {
        all = in_turn(parser, all, repeated(parser, copy, i > least, most == UNBOUNDED && i >= copies));
        if (i >= copies) {
            parser->at = after;
            break;
        }
        parser->at = source;
        copy = atom(parser);
    }
    return all;
}

static Fragment quantified_atom(Parser *parser)
{
    const uint8_t *source = parser->at;
    Fragment fragment = atom(parser);

    if (take(parser, "{"))
        return counted(parser, fragment, source);
    if (!next_is_one_of(parser, "*+?"))
        return fragment;

    int quantifier = *parser->at++;
    return repeated(parser, fragment, quantifier != '+', quantifier != '?');
}

static Fragment alternatives(Parser *parser)
{
    Fragment any = {0};

    for (;;) {
        Fragment branch = NOTHING;

        while (parser->at < parser->end && !next_is_one_of(parser, "|)"))
            branch = in_turn(parser, branch, quantified_atom(parser));
        any = (Fragment){any.may_be_empty || branch.may_be_empty, any.first | branch.first,
                         any.last | branch.last};
        if (!take(parser, "|"))
            return any;
        parser->alternates |= parser->depth == 0;
    }
}

/* Returns the positions at which a match may end. */
static Positions parse(Parser *parser, const uint8_t *start, const uint8_t *end, RegexOptions options)
{
    *parser = (Parser){options, start, end, .count = 1};

    Fragment whole = in_turn(parser, (Fragment){false, 1, 1}, alternatives(parser));
    parser->refused |= parser->at < end;
    return whole.last;
}

static bool never_leaves(const Automaton *automaton, int state)
{
    for (int byte = 0; byte < 256; byte++)
        if (automaton->next[state][byte] != state)
            return false;
    return true;
}

static void find_sinks(Automaton *automaton, int count)
{
    uint8_t renamed[MOST_STATES] = {[STATE_DEAD] = STATE_DEAD, [STATE_ALWAYS] = STATE_ALWAYS};

    for (int state = STATE_START; state < count; state++)
        renamed[state] = automaton->accepts[state] && never_leaves(automaton, state) ? STATE_ALWAYS : state;
    for (int state = STATE_START; state < count; state++)
        for (int byte = 0; byte < 256; byte++)
            automaton->next[state][byte] = renamed[automaton->next[state][byte]];
}

/* Sets of positions are one state if they agree on what may follow, and on acceptance, kept in bit 0. */
static Positions state_of(const Parser *parser, Positions reached, Positions final)
{
    Positions state = (reached & final) != 0;

    for (int position = 0; position < parser->count; position++)
        state |= reached >> position & 1 ? parser->follow[position] : 0;
    return state;
}

/* `always` is 1 for an automaton that may begin a match at any byte. */
static bool build(Arena *arena, const Parser *parser, Positions final, Positions always, Automaton *automaton)
{
    Positions states[MOST_STATES] = {[STATE_START] = state_of(parser, 1, final)};
    uint8_t next[MOST_STATES][256];
    int count = STATE_START + 1;

    *automaton = (Automaton){next, {[STATE_ALWAYS] = true}};
    memset(next[STATE_DEAD], STATE_DEAD, 256);
    memset(next[STATE_ALWAYS], STATE_ALWAYS, 256);
    for (int state = STATE_START; state < count; state++) {
        automaton->accepts[state] = states[state] & 1;
        for (int byte = 0, target = STATE_DEAD; byte < 256; byte++) {
            if (byte == 0 || states[state] & (parser->on_byte[byte] ^ parser->on_byte[byte - 1])) {
                Positions wanted = state_of(parser, (states[state] & parser->on_byte[byte]) | always, final);

                for (target = STATE_DEAD; target < count && states[target] != wanted;)
                    target++;
                if (target == MOST_STATES)
                    return false;
                states[target] = wanted;
                count += target == count;
            }
            next[state][byte] = (uint8_t)target;
        }
    }
    find_sinks(automaton, count);
    automaton->next = memcpy(arena_alloc(arena, sizeof next[0] * count), next, sizeof next[0] * count);
    return true;
}

static bool build_parts(Arena *arena, const Parser *whole, const uint8_t *start, Regex *regex)
{
    Parser parser;

    regex->group_count = whole->group_count;
    for (int part = 0; whole->group_count > 0 && part <= 2 * whole->group_count; part++) {
        const Bytes *group = &whole->groups[part / 2];
        const uint8_t *end =
            part == 2 * whole->group_count ? whole->end : group->data + part % 2 * group->length;

        if (!build(arena, &parser, parse(&parser, start, end, whole->options), 0, &regex->parts[part]))
            return false;
        start = end;
    }
    return true;
}

static bool ends_in_anchor(const uint8_t *start, const uint8_t *end)
{
    const uint8_t *escapes = end - 1;

    if (start == end || end[-1] != '$')
        return false;
    while (escapes > start && escapes[-1] == '\\')
        escapes--;
    return (end - escapes) % 2 == 1;
}

const Regex *regex_compile(Arena *arena, Bytes pattern, RegexOptions options)
{
    const uint8_t *start = pattern.data, *end = start + pattern.length;
    Regex *regex = ARENA_NEW(arena, Regex);
    Parser parser;

    regex->at_start = start < end && *start == '^';
    start += regex->at_start;
    regex->at_end = ends_in_anchor(start, end);

    Positions final = parse(&parser, start, end - regex->at_end, options);
    regex->uses_locale = (parser.uses_locale || options.ignores_case) && !options.in_c_locale;
    if (parser.refused ||
        (parser.alternates && (regex->at_start || regex->at_end || parser.group_count > 0)) ||
        !build(arena, &parser, final, 0, &regex->whole))
        return NULL;
    regex->anywhere = regex->whole;
    if (!regex->at_start && !build(arena, &parser, final, 1, &regex->anywhere))
        return NULL;
    return build_parts(arena, &parser, start, regex) ? regex : NULL;
}
