/*
 * split.c
 *    Finds where each of a script's steps ends.
 *
 * Invariant: a statement inside the body of a procedure, a macro or a rule is never a step of its own.  It
 * would be run, when its routine was only to be defined.
 */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "dialect/origin.h"
#include "dialect/script/script.h"

#define HEAD_TOKENS 5

/* How deep in a routine's body the statement is. */
typedef struct Nesting {
    int tokens;
    bool defines;      /* it starts with CREATE, REPLACE or ALTER */
    bool has_blocks;   /* BEGIN ... END */
    bool has_brackets; /* ( ... ; ... ) */
    int blocks, brackets;
    Token previous;
} Nesting;

Script script_open(const char *text, size_t length, Span terminator, DialectOptions options)
{
    return (Script){text, {text, text + length, options}, terminator, place_at(text, 0)};
}

static const char *line_end(const char *at, const char *end)
{
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

static bool starts_line(const Script *script, const char *at)
{
    while (at > script->text && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == script->text || at[-1] == '\n' || at[-1] == '\r';
}

static bool ends_line(const char *at, const char *end)
{
    at = skip_blanks(at, end);
    return at == end || *at == '\n' || *at == '\r' ||
           (end - at >= 2 && (memcmp(at, "--", 2) == 0 || memcmp(at, "/*", 2) == 0));
}

static Span trimmed(const char *start, const char *end)
{
    start = skip_blanks(start, end);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return (Span){start, end - start};
}

const char *usual_terminator(const char *text, DialectOptions options)
{
    Lexer lexer = {text, text + strlen(text), options};

    for (Token token; options.dialect == DIALECT_DB2 && (token = lexer_next(&lexer)).kind != TOKEN_END &&
                      !token_is(token, ";");)
        if (token_is(token, "@") && ends_line(lexer.at, lexer.end))
            return "@";
    return ";";
}

static void obey_comment(Script *script, Token comment)
{
    static const char directive[] = "--#SET TERMINATOR";
    size_t length = strlen(directive);

    if (comment.length >= length && strncasecmp(comment.text, directive, length) == 0)
        script->terminator = trimmed(comment.text + length, comment.text + comment.length);
}

static bool uses_semicolon(const Script *script)
{
    return script->terminator.length == 1 && *script->terminator.text == ';';
}

static void follow_nesting(Nesting *nesting, Token token)
{
    bool after_end = token_is(nesting->previous, "END");

    if (nesting->tokens++ == 0)
        nesting->defines = token_among(token, "CREATE|REPLACE|ALTER|CM");
    if (nesting->defines && nesting->tokens <= HEAD_TOKENS) {
        nesting->has_blocks |= token_among(token, "PROCEDURE|FUNCTION|TRIGGER");
        nesting->has_brackets |= token_among(token, "MACRO|CM|RULE|TRIGGER");
        nesting->defines = !token_among(token, "TABLE|VIEW|INDEX");
    }
    if (nesting->tokens == 2 && token_is(nesting->previous, "BEGIN") &&
        token_among(token, "ATOMIC|DECLARE")) {
        nesting->has_blocks = true;
        nesting->blocks = 1;
    }
    if (nesting->has_blocks && !token_is(nesting->previous, ".")) {
        if ((nesting->brackets == 0 && token_among(token, "BEGIN|BEGIN_PROC")) ||
            (nesting->blocks > 0 && !after_end && token_is(token, "CASE")) ||
            (after_end && token_among(token, "IF|LOOP|WHILE|FOR|REPEAT|TRANSACTION")))
            nesting->blocks++;
        else if (nesting->blocks > 0 && token_among(token, "END|END_PROC"))
            nesting->blocks--;
        else if (token_is(nesting->previous, "BEGIN") && token_is(token, "TRANSACTION"))
            nesting->blocks--;
    }
    nesting->brackets += token_is(token, "(") - (nesting->brackets > 0 && token_is(token, ")"));
    nesting->previous = token;
}

static bool in_body(const Nesting *nesting)
{
    return nesting->blocks > 0 || (nesting->has_brackets && nesting->brackets > 0);
}

/* Any terminator but the semicolon counts only at the end of a line, where it may cling to a word. */
static const char *find_terminator(const Script *script, Token token, const Nesting *nesting)
{
    Span terminator = script->terminator;
    const char *end = script->lexer.end;

    if (uses_semicolon(script))
        return token_is(token, ";") && !in_body(nesting) ? token.text : NULL;
    if (terminator.length == 0 || (token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL))
        return NULL;
    for (const char *at = token.text; at < token.text + token.length; at++) {
        if ((size_t)(end - at) >= terminator.length && memcmp(at, terminator.text, terminator.length) == 0 &&
            ends_line(at + terminator.length, end))
            return at;
    }
    return NULL;
}

static Span take_copy_data(Lexer *lexer)
{
    const char *feed = memchr(lexer->at, '\n', lexer->end - lexer->at);
    const char *start = feed ? feed + 1 : lexer->end, *line = start;

    for (; line < lexer->end; line = feed ? feed + 1 : lexer->end) {
        feed = memchr(line, '\n', lexer->end - line);
        if (line_end(line, lexer->end) == line + 2 && memcmp(line, "\\.", 2) == 0)
            break;
    }
    lexer->at = line_end(line, lexer->end);
    return (Span){start, line - start};
}

static void take_statement(Script *script, Step *step)
{
    Lexer *lexer = &script->lexer;
    const char *start = lexer->at, *end = start;
    Nesting nesting = {0};
    bool copies = false, reads_rows = false;

    for (;;) {
        Lexer before = *lexer;
        Token token = lexer_next(lexer);
        const char *terminator = find_terminator(script, token, &nesting);

        if (terminator) {
            end = terminator > token.text ? terminator : end;
            lexer->at = terminator + script->terminator.length;
            step->continues = lexer->options.dialect == DIALECT_TERADATA && starts_line(script, terminator) &&
                              !ends_line(lexer->at, lexer->end);
            break;
        }
        if (token.kind == TOKEN_END)
            break;
        if (end > start && script->terminator.length == 0 && line_end(end, token.text) < token.text) {
            *lexer = before;
            break;
        }
        if (end > start && *token.text == '.' && starts_line(script, token.text) &&
            starts_dot_directive(before) &&
            (lexer->options.dialect == DIALECT_TERADATA ||
             token_is(lexer_next(&(Lexer){lexer->at, lexer->end}), "LOGON"))) {
            *lexer = before;
            step->kind = STEP_UNTERMINATED;
            break;
        }
        copies |= end == start && token_is(token, "COPY");
        reads_rows |=
            copies && nesting.brackets == 0 && token_is(nesting.previous, "FROM") && token_is(token, "STDIN");
        follow_nesting(&nesting, token);
        end = token.text + token.length;
    }
    step->source = (Span){start, end - start};
    if (reads_rows)
        step->data = take_copy_data(lexer);
}

/* BTEQ's, psql's and the shell's commands end with their line, unless it ends with BTEQ's dash. */
static void take_line_command(Script *script, Step *step)
{
    Lexer *lexer = &script->lexer;
    const char *start = lexer->at, *end = line_end(start, lexer->end);
    Lexer words = {start + 1, end};

    if (*start == '.' && token_among(lexer_next(&words), "IF|ELSEIF")) {
        for (Token token; (token = lexer_next(&words)).kind != TOKEN_END;) {
            if (token_is(token, "THEN")) {
                step->continues = !ends_line(words.at, end) && *skip_blanks(words.at, end) != ';';
                end = words.at;
                break;
            }
        }
    }
    for (Span line; *start == '.' && end < lexer->end && (line = trimmed(start, end)).length > 2 &&
                    memcmp(line.text + line.length - 2, " -", 2) == 0;)
        end = line_end(end + 1 + (*end == '\r' && end + 1 < lexer->end && end[1] == '\n'), lexer->end);
    lexer->at = end;
    step->source = trimmed(start, end);
    if (*start != '!' && step->source.text[step->source.length - 1] == ';')
        step->source = trimmed(start, start + step->source.length - 1);
}

/* A command that is skipped must not take the statements after it along. */
static bool holds_statement(const Script *script, Span command)
{
    Lexer lexer = {command.text, command.text + command.length, script->lexer.options};

    lexer_next(&lexer);
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;)
        if (token_among(
                token,
                "CREATE|ALTER|DROP|INSERT|UPDATE|DELETE|MERGE|SELECT|GRANT|CALL|TRUNCATE|REORG|RUNSTATS") &&
            starts_line(script, token.text))
            return true;
    return false;
}

/* The others end as statements do.  A password or an ECHO's text may hold a lone quote, so lines come first.
 */
static void take_word_command(Script *script, Step *step)
{
    Lexer *lexer = &script->lexer;
    const char *end = line_end(lexer->at, lexer->end);
    Span line = trimmed(lexer->at, end), terminator = script->terminator;
    Lexer words = *lexer;
    StepKind kind = STEP_COMMAND;

    if (line.length > terminator.length &&
        memcmp(line.text + line.length - terminator.length, terminator.text, terminator.length) == 0 &&
        memmem(line.text, line.length, terminator.text, terminator.length) ==
            line.text + line.length - terminator.length) {
        step->source = trimmed(line.text, line.text + line.length - terminator.length);
        lexer->at = end;
    } else if (token_among(lexer_next(&words), "LOGON|LOGOFF|QUIT|EXIT|TERMINATE") &&
               !memmem(line.text, line.length, ";", 1)) {
        step->source = line;
        lexer->at = end;
    } else {
        take_statement(script, step);
        /* The commands that move rows hold statements, and are refused anyway. */
        if (!token_among(lexer_next(&(Lexer){line.text, end}), "LOAD|IMPORT|INGEST|EXPORT") &&
            holds_statement(script, step->source))
            kind = STEP_UNTERMINATED;
    }
    step->kind = kind;
}

Step script_next(Script *script)
{
    Lexer *lexer = &script->lexer;
    Token token;

    for (;;) {
        token = lexer_next_or_comment(lexer);
        if (token.kind == TOKEN_COMMENT)
            obey_comment(script, token);
        else if (token_is(token, "*") && starts_line(script, token.text))
            lexer->at = line_end(token.text, lexer->end); /* a comment in BTEQ */
        else if (find_terminator(script, token, &(Nesting){0}) == token.text)
            lexer->at = token.text + script->terminator.length;
        else
            break;
    }
    lexer->at = token.text;
    script->place = place_after(script->place, script->text, token.text - script->text);

    Step step = {.kind = STEP_STATEMENT, .source = {token.text}, .place = script->place};

    if (token.kind == TOKEN_END) {
        step.kind = STEP_END;
    } else if (!starts_directive(*lexer)) {
        take_statement(script, &step);
    } else if (token.kind == TOKEN_WORD) {
        take_word_command(script, &step);
    } else {
        step.kind = STEP_COMMAND;
        take_line_command(script, &step);
    }
    return step;
}
