/*
 * lexer.c
 *    Strings, names and comments end where PostgreSQL's scanner ends them.  The vendors differ in two ways:
 *    # is a letter for Teradata and Db2, and Teradata's comments do not nest.
 */
#include <string.h>

#include "dialect/lexer.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char capital(char c)
{
    return c >= 'a' && c <= 'z' ? (char)(c - 'a' + 'A') : c;
}

static bool is_letter(const Lexer *lexer, char c)
{
    Dialect dialect = lexer->options.dialect;

    return (capital(c) >= 'A' && capital(c) <= 'Z') || c == '_' || (c & 0x80) ||
           (c == '#' && (dialect == DIALECT_TERADATA || dialect == DIALECT_DB2));
}

static char ahead(const Lexer *lexer, size_t distance)
{
    return (size_t)(lexer->end - lexer->at) > distance ? lexer->at[distance] : '\0';
}

static void skip_digits(Lexer *lexer)
{
    while (is_digit(ahead(lexer, 0)))
        lexer->at++;
}

static void skip_line(Lexer *lexer)
{
    while (lexer->at < lexer->end && *lexer->at != '\n' && *lexer->at != '\r')
        lexer->at++;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* A string goes on, with the same escapes, if the next token is a string on a later line. */
static bool skip_to_continuation(Lexer *lexer)
{
    Lexer probe = *lexer;
    bool is_later_line = false;

    for (;;) {
        char c = ahead(&probe, 0);

        if (c == '-' && ahead(&probe, 1) == '-') {
            skip_line(&probe);
        } else if (is_space(c)) {
            is_later_line |= c == '\n' || c == '\r';
            probe.at++;
        } else if (c == '\'' && is_later_line) {
            lexer->at = probe.at;
            return true;
        } else {
            return false;
        }
    }
}

static TokenKind scan_quoted(Lexer *lexer, TokenKind kind, bool escapes)
{
    char quote = *lexer->at++;

    while (lexer->at < lexer->end) {
        char c = *lexer->at++;

        if (c == '\\' && escapes && lexer->at < lexer->end)
            lexer->at++;
        else if (c == quote && (ahead(lexer, 0) == quote || (escapes && skip_to_continuation(lexer))))
            lexer->at++;
        else if (c == quote)
            return kind;
    }
    return TOKEN_UNCLOSED;
}

static TokenKind scan_block_comment(Lexer *lexer)
{
    size_t depth = 1;

    for (lexer->at += 2; lexer->at < lexer->end; lexer->at++) {
        if (*lexer->at == '*' && ahead(lexer, 1) == '/') {
            lexer->at++;
            if (--depth == 0) {
                lexer->at++;
                return TOKEN_COMMENT;
            }
        } else if (*lexer->at == '/' && ahead(lexer, 1) == '*' &&
                   lexer->options.dialect != DIALECT_TERADATA) {
            lexer->at++;
            depth++;
        }
    }
    return TOKEN_UNCLOSED;
}

static TokenKind scan_dollar(Lexer *lexer)
{
    const char *tag = lexer->at++;
    size_t length = 0;

    if (is_digit(ahead(lexer, 0))) {
        skip_digits(lexer);
        return TOKEN_PARAMETER;
    }
    while (ahead(lexer, length) != '#' &&
           (is_letter(lexer, ahead(lexer, length)) || is_digit(ahead(lexer, length))))
        length++;
    if (ahead(lexer, length) != '$')
        return TOKEN_SYMBOL;
    length += 2;

    const char *close = memmem(tag + length, lexer->end - (tag + length), tag, length);
    lexer->at = close ? close + length : lexer->end;
    return close ? TOKEN_STRING : TOKEN_UNCLOSED;
}

static TokenKind scan_number(Lexer *lexer)
{
    skip_digits(lexer);
    if (ahead(lexer, 0) == '.' && ahead(lexer, 1) != '.') {
        lexer->at++;
        skip_digits(lexer);
    }

    size_t sign = ahead(lexer, 1) == '+' || ahead(lexer, 1) == '-';
    if (capital(ahead(lexer, 0)) == 'E' && is_digit(ahead(lexer, 1 + sign))) {
        lexer->at += 1 + sign;
        skip_digits(lexer);
    }
    return TOKEN_NUMBER;
}

static TokenKind scan_word(Lexer *lexer)
{
    char first = capital(*lexer->at);

    if (ahead(lexer, 1) == '\'' && strchr("BENX", first)) {
        lexer->at++;
        return scan_quoted(lexer, TOKEN_STRING,
                           first == 'E' || (first == 'N' && lexer->options.backslash_escapes));
    }
    if (first == 'U' && ahead(lexer, 1) == '&' && ahead(lexer, 2) == '\'') {
        lexer->at += 2;
        return scan_quoted(lexer, TOKEN_STRING, false);
    }
    while (lexer->at < lexer->end &&
           (is_letter(lexer, *lexer->at) || is_digit(*lexer->at) || *lexer->at == '$'))
        lexer->at++;
    return TOKEN_WORD;
}

static TokenKind scan(Lexer *lexer)
{
    char c = *lexer->at, next = ahead(lexer, 1);

    if (is_letter(lexer, c))
        return scan_word(lexer);
    if (is_digit(c) || (c == '.' && is_digit(next)))
        return scan_number(lexer);
    if (c == '\'')
        return scan_quoted(lexer, TOKEN_STRING, lexer->options.backslash_escapes);
    if (c == '"')
        return scan_quoted(lexer, TOKEN_QUOTED_NAME, false);
    if (c == '$')
        return scan_dollar(lexer);
    if (c == '/' && next == '*')
        return scan_block_comment(lexer);
    if (c == '-' && next == '-') {
        skip_line(lexer);
        return TOKEN_COMMENT;
    }

    bool is_pair = (next == c && (c == ':' || c == '|' || c == '*')) || (c == '<' && next == '>') ||
                   (next == '=' && (c == '<' || c == '>' || c == '!' || c == '^'));
    lexer->at += 1 + is_pair;
    return TOKEN_SYMBOL;
}

Token lexer_next_or_comment(Lexer *lexer)
{
    while (lexer->at < lexer->end && is_space(*lexer->at))
        lexer->at++;

    const char *start = lexer->at;
    TokenKind kind = start < lexer->end ? scan(lexer) : TOKEN_END;
    return (Token){kind, start, lexer->at - start};
}

Token lexer_next(Lexer *lexer)
{
    Token token;

    do
        token = lexer_next_or_comment(lexer);
    while (token.kind == TOKEN_COMMENT);
    return token;
}

static bool starts_with(const char *spelling, Token token)
{
    for (size_t i = 0; i < token.length; i++)
        if (!spelling[i] || spelling[i] != capital(token.text[i]))
            return false;
    return token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL;
}

bool token_is(Token token, const char *spelling)
{
    return starts_with(spelling, token) && !spelling[token.length];
}

bool token_among(Token token, const char *spellings)
{
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL)
        return false;
    for (;;) {
        const char *end = spellings;

        while (*end > ' ' && *end != '|')
            end++;
        if ((size_t)(end - spellings) == token.length && starts_with(spellings, token))
            return true;
        if (*end != '|')
            return false;
        spellings = end + 1;
    }
}
