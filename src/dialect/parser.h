/*
 * parser.h
 *    One statement on its way to native SQL: its tokens, a cursor over them, and the steps made so far.
 *
 * A refusal is a longjmp, and all memory is freed with the statement, so grammar code neither checks nor
 * frees.  Only parentheses make the grammar recurse, and their depth is limited before it starts.
 */
#pragma once

#include <setjmp.h>
#include <stdint.h>
#include <stdnoreturn.h>

#include "dialect/lexer.h"

#define FORMATS(at) __attribute__((format(printf, at, (at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Sets of dialects. */
enum {
    NETEZZA = 1 << DIALECT_NETEZZA,
    TERADATA = 1 << DIALECT_TERADATA,
    DB2 = 1 << DIALECT_DB2,
    OMNIDEX = 1 << DIALECT_OMNIDEX,
    VENDORS = NETEZZA | TERADATA | DB2 | OMNIDEX,
};

/* Tokens from..to, the last one excluded. */
typedef struct Span {
    size_t from, to;
} Span;

/* A growing string.  All zeros is an empty one, whose data is NULL. */
typedef struct Text {
    char *data;
    size_t length, room;
} Text;

/* Native statements, each ended by a semicolon and a new line. */
typedef struct Steps {
    Text text;
    size_t count;
} Steps;

typedef struct Note {
    struct Note *next;
    const char *message;
    const char *where;
} Note;

typedef struct Parser {
    DialectOptions options; /* with the statement's vendor */
    const char *source;     /* the start of the whole text */

    Token *tokens;      /* with a TOKEN_END after them */
    uint32_t *partners; /* for each parenthesis, the other of its pair */
    size_t at, end;
    const char *flaw; /* why the statement cannot be parsed at all, and where */
    size_t flaw_at;

    Steps steps;
    bool is_procedural; /* a step is PL/pgSQL */
    const char *tag;
    Note *notes;

    struct Alias *aliases; /* of the innermost SELECT */
    bool bars_aggregates;  /* an alias of one cannot stand here */
    int string_casts;      /* how many enclose the cursor */
    bool is_in_check;      /* of a table */
    bool reads_times;      /* strings are dates and times */
    int depth;
    int list_depth; /* at this depth, a list holds values to store or to compare with */

    struct Chunk *memory;
    size_t memory_left;
    jmp_buf on_refusal;
    const char *sqlstate, *refused_where;
    char refusal[400];
} Parser;

/* parser.c: memory, tokens and the cursor */

void *allocate(Parser *p, size_t size) __attribute__((returns_nonnull));
void release_memory(Parser *p);

/* Sets the cursor over the statement's tokens.  Bad nesting only sets `flaw`. */
void read_tokens(Parser *p, const char *start, const char *end);
void refuse_flaw(Parser *p);

bool speaks(const Parser *p, int dialects);
Token peek(const Parser *p, size_t ahead);
Token previous(const Parser *p);
bool at_end(const Parser *p);
bool is_name(Token token);

/*
 * A pattern is a list of elements with blanks between.  An element is "A|B", one of those words or symbols;
 * "#n", a number with its sign; "#s", a string; "#p", a parameter; "#w", a name; "#q", a dotted name; "#v",
 * any one token; or
 * "#(", anything in parentheses.  With ? before it, it is taken if it is there.  Nothing is tried twice.
 */
bool sees(const Parser *p, const char *pattern);
bool sees_at(const Parser *p, size_t at, const char *pattern);
bool take(Parser *p, const char *pattern);
void expect(Parser *p, const char *pattern);

/* The first that fits, of a list that ends with NULL. */
bool take_any(Parser *p, const char *const *patterns);

void expect_end(Parser *p);

/* The next token, or all of the next parentheses. */
void skip(Parser *p);

/* Moves to the first of the patterns outside parentheses, to a closing one, or to the end. */
Span until_any(Parser *p, const char *const *patterns);
#define until(p, ...) until_any(p, (const char *const[]){__VA_ARGS__, NULL})
Span rest(Parser *p);

/* What is inside the next parentheses. */
Span take_group(Parser *p);

/* Confines the cursor to the span.  Passing the result to it again brings the cursor back. */
Span focus(Parser *p, Span span);

long take_count(Parser *p, long most);

/* Both are about the token at the cursor.  The one is for bad syntax, the other for what Aisle lacks. */
noreturn void mistake(Parser *p, const char *format, ...) FORMATS(2);
noreturn void refuse(Parser *p, const char *format, ...) FORMATS(2);
noreturn void refuse_limit(Parser *p, const char *format, ...) FORMATS(2);
noreturn void unexpected(Parser *p, const char *wanted);

/* By the words that the pattern matches.  The second takes the first that fits, if any does. */
noreturn void refuse_by_name(Parser *p, const char *pattern);
void refuse_any(Parser *p, const char *const *patterns);

/* native.c: text for PostgreSQL */

char *format(Parser *p, const char *format, ...) FORMATS(2) __attribute__((returns_nonnull));
void add(Parser *p, Text *text, const char *format, ...) FORMATS(3);
void add_bytes(Parser *p, Text *text, const char *bytes, size_t length);

/* Puts the separator first, unless the text is empty. */
void add_item(Parser *p, Text *text, const char *separator, const char *format, ...) FORMATS(4);
const char *text_of(Text text);

void add_step(Parser *p, Steps *steps, const char *format, ...) FORMATS(3);
void add_steps(Parser *p, Steps *steps, Steps more);
#define step(p, ...) add_step(p, &(p)->steps, __VA_ARGS__)

/* Makes the statement's verdict CHANGED. */
void remark(Parser *p, const char *format, ...) FORMATS(2);

/*
 * Native text carries marks, which say where in the user's text it came from, and are taken out at the end.
 * A mark is MARK, an offset in decimal, and MARK_END.  With no offset it stands for the user's own MARK byte.
 */
#define MARK '\1'
#define MARK_END '\2'
void add_mark(Parser *p, Text *text, Token token);

const char *literal(Parser *p, const char *text);

/* The token as written, or a string's or quoted name's contents. */
const char *spelling(Parser *p, Token token);
const char *contents(Parser *p, Token token);

/* names.c */

/* As PostgreSQL's catalog will hold it, and as SQL must write that. */
const char *folded_name(Parser *p, Token token);
const char *quoted_name(Parser *p, const char *name);
const char *native_name(Parser *p, const char *name);
bool is_plain_word(Token token);

typedef struct TableName {
    const char *sql;
    const char *schema; /* as SQL, or NULL */
    const char *bare;   /* folded */
} TableName;

/* Distinct columns, as SQL. */
typedef struct Names {
    const char **items;
    size_t count, room;
} Names;

const char *take_name(Parser *p);
TableName take_table_name(Parser *p);

/* (a, t.b, ...) */
Names take_names(Parser *p);

bool has_name(const Names *names, const char *name);
void add_name(Parser *p, Names *names, const char *name);
void add_names(Parser *p, Names *names, Names more);
const char *name_list(Parser *p, Names names);

/* For organize_on and distribute_on, which take four columns at most. */
const char *key_literal(Parser *p, Names names);
