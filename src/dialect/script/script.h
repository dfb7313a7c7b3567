/*
 * script.h
 *    Cuts a script for BTEQ, Db2's command line processor, nzsql, Omnidex or psql into statements, and the
 *    commands that are meant for the client.  It allocates nothing, and never fails.
 */
#pragma once

#include <stdio.h>

#include "dialect/lexer.h"

typedef struct Span {
    const char *text;
    size_t length;
} Span;

/* split.c */

/* The caller may change lexer.options between steps. */
typedef struct Script {
    const char *text;
    Lexer lexer;
    Span terminator; /* if it is empty, a statement ends with its line */
    Place place;     /* of the last step */
} Script;

typedef enum StepKind {
    STEP_END,
    STEP_STATEMENT,
    STEP_UNTERMINATED, /* a statement that a client command cuts short, or the reverse */
    STEP_COMMAND,
} StepKind;

typedef struct Step {
    StepKind kind;
    Span source; /* without the terminator; of an .IF, up to THEN */
    Place place;
    Span data;      /* the rows that follow COPY FROM STDIN */
    bool continues; /* the next step is part of the same BTEQ request, or is what an .IF on this line does */
} Step;

Script script_open(const char *text, size_t length, Span terminator, DialectOptions options);
Step script_next(Script *script);

/* "@" if a line of a script for Db2 ends with that before any semicolon comes, and else ";". */
const char *usual_terminator(const char *text, DialectOptions options);

/* directive.c */

typedef enum DirectiveKind {
    DIRECTIVE_SKIPPED, /* it logs in, or is about the vendor's server or the look of the output */
    DIRECTIVE_REFUSED,
    DIRECTIVE_IF,
    DIRECTIVE_ELSE_IF,
    DIRECTIVE_ELSE,
    DIRECTIVE_END_IF,
    DIRECTIVE_GOTO,
    DIRECTIVE_LABEL,
    DIRECTIVE_RUN,
    DIRECTIVE_QUIT,
    DIRECTIVE_ECHO,
    DIRECTIVE_CONNECT,
    DIRECTIVE_DISCONNECT, /* Db2's, which commits */
    DIRECTIVE_VARIABLE,
    DIRECTIVE_ANSI_MODE,
    DIRECTIVE_AUTOCOMMIT,
    DIRECTIVE_STOP_ON_ERROR,
    DIRECTIVE_MAX_ERROR,
    DIRECTIVE_SEVERITY,
} DirectiveKind;

typedef enum Status {
    STATUS_NONE,
    STATUS_ERROR_CODE,
    STATUS_ERROR_LEVEL,
    STATUS_ACTIVITY_COUNT,
    STATUS_COUNT
} Status;

enum {
    WHEN_LESS = 1,
    WHEN_EQUAL = 2,
    WHEN_GREATER = 4
};

/* Of the command's text only the name and what is listed here may be shown: the rest can hold a password. */
typedef struct Directive {
    DirectiveKind kind;
    Span name;
    const char *reason; /* REFUSED */
    Span argument;      /* a label, a file, a text, a database, a variable, or SEVERITY's error codes */
    Span value;         /* VARIABLE */
    Status status;      /* what IF tests, or QUIT returns */
    int when;           /* IF: the outcomes of comparing the status with the number that make it true */
    long long number;   /* also: QUIT's code or -1, lines that RUN skips, a severity, 1 for "on" */
} Directive;

/* Whether a command for the client starts at the lexer. */
bool starts_directive(Lexer lexer);

/* The same for one of BTEQ's, written with its dot. */
bool starts_dot_directive(Lexer lexer);

/* The text needs a zero byte after it. */
Directive read_directive(const char *text);

/* placeholders.c */

typedef struct Variable {
    char *name;
    char *value;
    bool is_sql; /* in code it may be any text, and not only names and constants */
} Variable;

typedef struct Variables {
    Variable *list; /* of two with one name, the later counts */
    size_t count;
} Variables;

/* The first placeholder of each kind, or empty spans. */
typedef struct Unfilled {
    Span missing; /* has no value, and cannot be SQL */
    Span unsafe;  /* stands in code, where its value would be more than names and constants */
} Unfilled;

/* Writes the text with its placeholders filled in. */
Unfilled fill_placeholders(Span source, const Variables *variables, DialectOptions options, FILE *out);

/* Where in the source a byte of the filled text came from. */
size_t offset_before_filling(Span source, const Variables *variables, DialectOptions options, size_t offset);
