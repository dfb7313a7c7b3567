/*
 * lexer.h
 *    Cuts SQL into tokens.  It allocates nothing and never fails.
 */
#pragma once

#include "dialect/dialect.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME, /* "..." */
    TOKEN_STRING,      /* '...' with any prefix such as E or X, or $tag$...$tag$ */
    TOKEN_NUMBER,
    TOKEN_PARAMETER, /* $1 */
    TOKEN_SYMBOL,    /* one character, or one of :: || <= >= <> != ^= ** */
    TOKEN_COMMENT,   /* one that starts with -- ends before its line does */
    TOKEN_UNCLOSED,  /* a string, quoted name or comment that runs to the end of the text */
} TokenKind;

typedef struct Token {
    TokenKind kind;
    const char *text;
    size_t length;
} Token;

/* The caller may set `at` between tokens. */
typedef struct Lexer {
    const char *at;
    const char *end;
    DialectOptions options;
} Lexer;

Token lexer_next(Lexer *lexer);
Token lexer_next_or_comment(Lexer *lexer);

/* Whether the token is this word, in any case, or this symbol.  Write words in capitals. */
bool token_is(Token token, const char *spelling);

/* The same for one of several spellings, as in "ASC|DESC".  The list ends at a blank or a zero byte. */
bool token_among(Token token, const char *spellings);
