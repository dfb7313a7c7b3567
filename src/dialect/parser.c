/*
 * parser.c
 *    A statement's memory and tokens, and the patterns that move the cursor over them.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dialect/parser.h"

#define CHUNK_BYTES 16384
#define NO_MATCH SIZE_MAX
#define SHOWN_BYTES 40

typedef struct Chunk {
    struct Chunk *next;
    size_t used, size;
    char bytes[];
} Chunk;

static noreturn void give_up(Parser *p, const char *sqlstate, const char *format, va_list arguments)
{
    vsnprintf(p->refusal, sizeof p->refusal, format, arguments);
    p->sqlstate = sqlstate;
    if (p->tokens)
        p->refused_where = peek(p, 0).text;
    longjmp(p->on_refusal, 1);
}

#define REFUSAL(name, sqlstate)                                                                              \
    void name(Parser *p, const char *format, ...)                                                            \
    {                                                                                                        \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        give_up(p, sqlstate, format, arguments);                                                             \
    }

REFUSAL(mistake, "42601")
REFUSAL(refuse, "0A000")
REFUSAL(refuse_limit, "54001")

void *allocate(Parser *p, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!p->memory || p->memory->size - p->memory->used < size) {
        size_t room = size > CHUNK_BYTES ? size : CHUNK_BYTES;
        Chunk *chunk = room <= p->memory_left ? malloc(sizeof(Chunk) + room) : NULL;

        if (!chunk)
            refuse_limit(p, "the statement needs too much memory to translate");
        *chunk = (Chunk){p->memory, 0, room};
        p->memory = chunk;
        p->memory_left -= room;
    }
    p->memory->used += size;
    return p->memory->bytes + p->memory->used - size;
}

void release_memory(Parser *p)
{
    while (p->memory) {
        Chunk *next = p->memory->next;

        free(p->memory);
        p->memory = next;
    }
}

static const char too_deep[] = "parentheses nest too deeply";

void refuse_flaw(Parser *p)
{
    if (!p->flaw)
        return;
    p->at = p->flaw_at;
    if (p->flaw == too_deep)
        refuse_limit(p, "parentheses can nest only %d deep", DIALECT_MAX_DEPTH);
    mistake(p, "%s", p->flaw);
}

static void find_flaw(Parser *p, size_t at, const char *flaw)
{
    if (!p->flaw) {
        p->flaw = flaw;
        p->flaw_at = at;
    }
}

static void pair_parentheses(Parser *p)
{
    uint32_t open[DIALECT_MAX_DEPTH];
    size_t depth = 0;

    for (size_t i = 0; i < p->end; i++)
        p->partners[i] = p->end - 1;
    for (size_t i = 0; i < p->end; i++) {
        if (p->tokens[i].kind == TOKEN_UNCLOSED) {
            find_flaw(p, i, "this string, name or comment is not closed");
        } else if (token_is(p->tokens[i], "(")) {
            if (depth == DIALECT_MAX_DEPTH) {
                find_flaw(p, i, too_deep);
                return;
            }
            open[depth++] = i;
        } else if (token_is(p->tokens[i], ")")) {
            if (depth == 0) {
                find_flaw(p, i, "this parenthesis closes nothing");
                return;
            }
            p->partners[i] = open[--depth];
            p->partners[open[depth]] = i;
        }
    }
    if (depth > 0)
        find_flaw(p, open[depth - 1], "this parenthesis is not closed");
}

void read_tokens(Parser *p, const char *start, const char *end)
{
    Lexer lexer = {start, end, p->options};
    size_t count = 0;

    while (lexer_next(&lexer).kind != TOKEN_END)
        count++;

    Token *tokens = allocate(p, (count + 1) * sizeof(Token));
    p->partners = allocate(p, (count + 1) * sizeof(uint32_t));
    lexer.at = start;
    for (size_t i = 0; i <= count; i++)
        tokens[i] = lexer_next(&lexer);
    p->tokens = tokens;
    p->at = 0;
    p->end = count;
    p->flaw = NULL;
    pair_parentheses(p);
}

bool speaks(const Parser *p, int dialects)
{
    return (1 << p->options.dialect) & dialects;
}

static Token token_at(const Parser *p, size_t at)
{
    return at < p->end ? p->tokens[at] : (Token){TOKEN_END, p->tokens[p->end].text, 0};
}

Token peek(const Parser *p, size_t ahead)
{
    return token_at(p, p->at + ahead);
}

Token previous(const Parser *p)
{
    return p->at > 0 ? p->tokens[p->at - 1] : (Token){TOKEN_END, p->tokens[0].text, 0};
}

bool at_end(const Parser *p)
{
    return p->at >= p->end;
}

bool is_name(Token token)
{
    return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME;
}

static size_t match_dotted_name(const Parser *p, size_t at)
{
    if (!is_name(token_at(p, at++)))
        return NO_MATCH;
    while (token_is(token_at(p, at), ".")) {
        size_t dots = 1 + token_is(token_at(p, at + 1), ".");

        if (!is_name(token_at(p, at + dots)))
            break;
        at += dots + 1;
    }
    return at;
}

static size_t match_element(const Parser *p, size_t at, const char *element)
{
    Token token = token_at(p, at);

    if (*element != '#')
        return token_among(token, element) ? at + 1 : NO_MATCH;
    switch (element[1]) {
    case 'n':
        at += token_among(token, "+|-");
        return token_at(p, at).kind == TOKEN_NUMBER ? at + 1 : NO_MATCH;
    case 's':
        return token.kind == TOKEN_STRING ? at + 1 : NO_MATCH;
    case 'p':
        return token.kind == TOKEN_PARAMETER ? at + 1 : NO_MATCH;
    case 'w':
        return is_name(token) ? at + 1 : NO_MATCH;
    case 'q':
        return match_dotted_name(p, at);
    case '(':
        return token_is(token, "(") ? p->partners[at] + 1 : NO_MATCH;
    default:
        return token.kind == TOKEN_END || token_among(token, "(|)") ? NO_MATCH : at + 1;
    }
}

static size_t match(const Parser *p, size_t at, const char *pattern)
{
    for (;;) {
        bool is_optional = *pattern == '?';
        size_t next = match_element(p, at, pattern + is_optional);

        if (next != NO_MATCH)
            at = next;
        else if (!is_optional)
            return NO_MATCH;
        pattern = strchr(pattern, ' ');
        if (!pattern)
            return at;
        pattern++;
    }
}

bool sees_at(const Parser *p, size_t at, const char *pattern)
{
    return match(p, at, pattern) != NO_MATCH;
}

bool sees(const Parser *p, const char *pattern)
{
    return sees_at(p, p->at, pattern);
}

bool take(Parser *p, const char *pattern)
{
    size_t next = match(p, p->at, pattern);

    if (next != NO_MATCH)
        p->at = next;
    return next != NO_MATCH;
}

bool take_any(Parser *p, const char *const *patterns)
{
    while (*patterns && !take(p, *patterns))
        patterns++;
    return *patterns != NULL;
}

static const char *described(Parser *p, const char *element)
{
    Text text = {0};

    if (*element == '#')
        return element[1] == 'n'   ? "a number"
               : element[1] == 's' ? "a string"
               : element[1] == '(' ? "("
               : element[1] == 'v' ? "a value"
                                   : "a name";
    for (; *element && *element != ' '; element++)
        add_bytes(p, &text, *element == '|' ? " or " : element, *element == '|' ? 4 : 1);
    return text_of(text);
}

void expect(Parser *p, const char *pattern)
{
    for (const char *element = pattern; element;) {
        size_t next = match_element(p, p->at, element + (*element == '?'));

        if (next != NO_MATCH)
            p->at = next;
        else if (*element != '?')
            unexpected(p, described(p, element));
        element = strchr(element, ' ');
        element = element ? element + 1 : NULL;
    }
}

/* A string is never shown, as it may be a password. */
void unexpected(Parser *p, const char *wanted)
{
    Token token = peek(p, 0);
    size_t shown = token.length < SHOWN_BYTES ? token.length : SHOWN_BYTES;

    while (shown > 0 && shown < token.length && (token.text[shown] & 0xC0) == 0x80)
        shown--;
    if (token.kind == TOKEN_END)
        mistake(p, "expected %s, but found nothing more", wanted);
    if (token.kind == TOKEN_STRING)
        mistake(p, "expected %s, but found a string", wanted);
    mistake(p, "expected %s, but found \"%.*s\"", wanted, (int)shown, token.text);
}

void expect_end(Parser *p)
{
    if (!at_end(p))
        unexpected(p, token_is(p->tokens[p->end], ")") ? ")" : "the end of the statement");
}

void refuse_by_name(Parser *p, const char *pattern)
{
    size_t end = match(p, p->at, pattern);
    Text words = {0};

    for (size_t i = p->at; i < end && i < p->at + 6 && p->tokens[i].kind == TOKEN_WORD; i++)
        add_item(p, &words, " ", "%.*s", (int)p->tokens[i].length, p->tokens[i].text);
    for (size_t i = 0; i < words.length; i++)
        if (words.data[i] >= 'a' && words.data[i] <= 'z')
            words.data[i] -= 'a' - 'A';
    refuse(p, "%.100s is not supported", text_of(words));
}

void refuse_any(Parser *p, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (sees(p, *patterns))
            refuse_by_name(p, *patterns);
}

void skip(Parser *p)
{
    if (!at_end(p) && !take(p, "#("))
        p->at++;
}

Span until_any(Parser *p, const char *const *patterns)
{
    size_t from = p->at;

    for (; !at_end(p) && !sees(p, ")"); skip(p)) {
        /* After a dot, a keyword is a name. */
        if (token_is(previous(p), "."))
            continue;
        for (const char *const *pattern = patterns; *pattern; pattern++)
            if (sees(p, *pattern))
                return (Span){from, p->at};
    }
    return (Span){from, p->at};
}

Span rest(Parser *p)
{
    return until(p, ")");
}

Span take_group(Parser *p)
{
    size_t from = p->at + 1;

    expect(p, "#(");
    return (Span){from, p->at - 1};
}

Span focus(Parser *p, Span span)
{
    Span outer = {p->at, p->end};

    p->at = span.from;
    p->end = span.to;
    return outer;
}

long take_count(Parser *p, long most)
{
    Token token = peek(p, 0);
    long count = 0;

    if (token.kind != TOKEN_NUMBER)
        unexpected(p, "a whole number");
    for (size_t i = 0; i < token.length; i++) {
        if (token.text[i] < '0' || token.text[i] > '9')
            unexpected(p, "a whole number");
        count = count * 10 + token.text[i] - '0';
        if (count > most)
            mistake(p, "this number must be at most %ld", most);
    }
    p->at++;
    return count;
}
