/*
 * translate.c
 *    Cuts a text into statements, and puts their translations together.
 *
 * A statement that is plainly PostgreSQL's costs one pass of the lexer at most, and no memory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dialect/grammar.h"
#include "dialect/origin.h"

typedef struct Statement {
    Token first;
    const char *end; /* of its last token */
    bool reads_external;
    bool reads_catalog;
    bool has_parameters;
} Statement;

typedef struct Work {
    Translation result;
    const char *text;
    const char *copied; /* the text before this has its translation in the result */
    size_t text_room, origin_room, tag_room, tag_count, note_room;
    Place place; /* the latest that was wanted */
    Parser parser;
} Work;

/* Leaves the lexer after the semicolon. */
static Statement find_statement(Lexer *lexer, Token first)
{
    Statement statement = {first};
    Token before = {0};

    for (Token token = first; token.kind != TOKEN_END; before = token, token = lexer_next(lexer)) {
        if (token.kind == TOKEN_SYMBOL && *token.text == ';')
            break;
        statement.end = token.text + token.length;
        statement.has_parameters |= token.kind == TOKEN_PARAMETER;
        statement.reads_external |= token.kind == TOKEN_STRING && token_is(before, "EXTERNAL");
        statement.reads_catalog |= token.length == 10 && token_is(token, "PG_CATALOG");
    }
    return statement;
}

static void *grown(Work *work, void *array, size_t *room, size_t wanted, size_t item_size)
{
    if (wanted <= *room)
        return array;
    array = realloc(array, wanted * 2 * item_size);
    if (!array)
        refuse_limit(&work->parser, "out of memory");
    *room = wanted * 2;
    return array;
}

static void put_bytes(Work *work, const char *bytes, size_t length)
{
    Translation *result = &work->result;

    result->text = grown(work, result->text, &work->text_room, result->length + length + 1, 1);
    memcpy(result->text + result->length, bytes, length);
    result->length += length;
    result->text[result->length] = '\0';
}

static void put_origin(Work *work, size_t source)
{
    Translation *result = &work->result;

    result->origins =
        grown(work, result->origins, &work->origin_room, result->origin_count + 1, sizeof(Origin));
    result->origins[result->origin_count++] = (Origin){result->length, source};
}

static void put_marked(Work *work, const char *text)
{
    for (const char *mark; (mark = strchr(text, MARK)) != NULL; text = strchr(mark, MARK_END) + 1) {
        put_bytes(work, text, mark - text + (mark[1] == MARK_END));
        if (mark[1] != MARK_END)
            put_origin(work, strtoul(mark + 1, NULL, 10));
    }
    put_bytes(work, text, strlen(text));
}

/* Copies what was not translated.  PostgreSQL would take a Teradata comment that holds an opener for two. */
static void put_source(Work *work, const char *end)
{
    Lexer lexer = {work->copied, end, work->parser.options};
    size_t start = work->result.length;

    put_origin(work, work->copied - work->text);
    put_bytes(work, work->copied, end - work->copied);
    while (speaks(&work->parser, TERADATA) && lexer.at < end) {
        Token token = lexer_next_or_comment(&lexer);
        char *copy = work->result.text + start + (token.text - work->copied);

        for (size_t i = 2; token.kind == TOKEN_COMMENT && *copy == '/' && i + 1 < token.length; i++)
            if (copy[i] == '/' && copy[i + 1] == '*')
                copy[i] = ' ';
    }
    work->copied = end;
}

static void put_tag(Work *work, const char *tag)
{
    Translation *result = &work->result;

    result->tags = grown(work, result->tags, &work->tag_room, result->statement_count + 1, sizeof(char *));
    while (work->tag_count < result->statement_count)
        result->tags[work->tag_count++] = NULL;
    result->tags[work->tag_count++] = tag;
}

static Place place_of(Work *work, const char *where)
{
    size_t offset = where - work->text;

    return offset < work->place.offset ? place_at(work->text, offset)
                                       : place_after(work->place, work->text, offset);
}

static void put_notes(Work *work)
{
    Translation *result = &work->result;

    for (const Note *note = work->parser.notes; note; note = note->next) {
        result->notes = grown(work, result->notes, &work->note_room, result->note_count + 1, sizeof(Remark));

        char *message = strdup(note->message);
        if (!message)
            refuse_limit(&work->parser, "out of memory");
        work->place = place_of(work, note->where);
        result->notes[result->note_count++] = (Remark){message, work->place, result->statement_count};
    }
}

/* Several steps become one DO block, which also makes them all or nothing. */
static const char *one_statement(Parser *p, const Statement *statement, const char **tag)
{
    Text *steps = &p->steps.text;
    size_t number = 0;

    if (p->steps.count == 1 && !p->is_procedural) {
        steps->data[steps->length - 2] = '\0';
        *tag = strncmp(steps->data, "CALL ", 5) == 0 ? p->tag : NULL;
        return steps->data;
    }
    p->at = 0;
    if (statement->has_parameters)
        refuse(p, "%s cannot take parameters here", p->tag ? p->tag : "this statement");
    /* A quote longer than any that the steps could hold. */
    for (const char *c = text_of(*steps); (c = strstr(c, "aisle_")) != NULL; c++)
        if (strspn(c + 5, "_") > number)
            number = strspn(c + 5, "_");

    char *quote = format(p, "$aisle%*s$", (int)number + 1, "");
    memset(quote + 6, '_', number + 1);
    *tag = p->tag;
    return format(p, "DO %s%s\nBEGIN\n%sEND %s", quote,
                  strcasestr(text_of(*steps), "found") ? " #variable_conflict use_column" : "",
                  text_of(*steps), quote);
}

/* Checks that PostgreSQL will find one statement in the native text.  True if it has the user's own tokens.
 */
static bool check_native(Work *work, const Statement *statement, size_t start)
{
    Parser *p = &work->parser;
    DialectOptions options = {.backslash_escapes = p->options.backslash_escapes};
    Lexer native = {work->result.text + start, work->result.text + work->result.length, options};
    Lexer source = {statement->first.text, statement->end, options};
    bool is_same = true;

    for (bool is_first = true;; is_first = false) {
        Token made = lexer_next_or_comment(&native), own = lexer_next(&source);

        p->at = 0;
        if (is_first && made.kind == TOKEN_END)
            mistake(p, "this clause belongs to no statement");
        if (made.kind == TOKEN_COMMENT || made.kind == TOKEN_UNCLOSED || token_is(made, ";"))
            mistake(p, "the statement's symbols run together; put blanks between them");
        is_same &= made.length == own.length &&
                   (made.kind == TOKEN_WORD ? strncasecmp : strncmp)(made.text, own.text, own.length) == 0;
        if (made.kind == TOKEN_END)
            return is_same;
    }
}

static void translate_one(Work *work, const Statement *statement)
{
    Parser *p = &work->parser;
    Translation *result = &work->result;
    size_t length = statement->end - statement->first.text;
    bool is_named = p->options.dialect != DIALECT_POSTGRES;

    if (length > DIALECT_MAX_BYTES) {
        if (is_named)
            refuse_limit(p, "a statement of more than %d MB cannot be translated", DIALECT_MAX_BYTES >> 20);
        return;
    }
    put_source(work, statement->first.text);
    p->memory_left = (16 << 20) + 160 * length;
    read_tokens(p, statement->first.text, statement->end);
    if (!is_named) {
        p->options.dialect = recognize(p);
        if (p->options.dialect == DIALECT_POSTGRES)
            return;
        read_tokens(p, statement->first.text, statement->end);
    }
    result->vendor = p->options.dialect;
    if (memchr(statement->first.text, 0, length))
        mistake(p, "the statement holds a zero byte");
    translate_statement(p);

    const char *tag;
    size_t start = result->length;
    put_origin(work, statement->first.text - work->text);
    put_marked(work, one_statement(p, statement, &tag));
    work->copied = statement->end;
    put_tag(work, tag);
    put_notes(work);

    Verdict verdict = check_native(work, statement, start) ? VERDICT_UNCHANGED : VERDICT_EXACT;
    if (p->notes)
        verdict = VERDICT_CHANGED;
    if (verdict > result->verdict)
        result->verdict = verdict;
}

/* Follows SET aisle.dialect, which the server will run only after the whole text has been translated. */
static void follow_setting(Lexer lexer, const Statement *statement, Dialect *dialect)
{
    lexer.at = statement->first.text + statement->first.length;

    Token token = lexer_next(&lexer);
    if (token_among(token, "SESSION|LOCAL"))
        token = lexer_next(&lexer);
    if (!token_is(token, "AISLE") || !token_is(lexer_next(&lexer), ".") ||
        !token_is(lexer_next(&lexer), "DIALECT"))
        return;
    lexer_next(&lexer);
    token = lexer_next(&lexer);

    char name[16];
    int quotes = token.kind == TOKEN_STRING || token.kind == TOKEN_QUOTED_NAME;
    snprintf(name, sizeof name, "%.*s", token.length < sizeof name ? (int)token.length - 2 * quotes : 0,
             token.text + quotes);
    if (token_is(statement->first, "RESET") || token_is(token, "DEFAULT"))
        *dialect = DIALECT_POSTGRES;
    else
        dialect_named(name, dialect);
}

static bool needs_parser(const Statement *statement, Dialect dialect)
{
    /* No vendor has this schema, so the statement is a driver's or psql's own. */
    if (statement->reads_catalog)
        return false;
    return dialect != DIALECT_POSTGRES || statement->reads_external ||
           may_open_vendor_statement(statement->first);
}

static void translate_all(Work *work, Lexer *lexer)
{
    Parser *p = &work->parser;
    Translation *result = &work->result;

    for (Token first; (first = lexer_next(lexer)).kind != TOKEN_END;) {
        if (token_is(first, ";"))
            continue;

        Statement statement = find_statement(lexer, first);
        if (needs_parser(&statement, lexer->options.dialect)) {
            memset(p, 0, offsetof(Parser, on_refusal));
            p->options = lexer->options;
            p->source = work->text;
            p->refused_where = first.text;
            translate_one(work, &statement);
            release_memory(p);
        }
        if (token_among(first, "SET|RESET"))
            follow_setting(*lexer, &statement, &lexer->options.dialect);
        result->statement_count++;
    }
    if (result->verdict != VERDICT_UNCHANGED) {
        p->tokens = NULL;
        p->options = lexer->options;
        put_source(work, lexer->end);
        put_tag(work, NULL);
    }
}

static bool is_refused(Work *work, Lexer *lexer)
{
    if (setjmp(work->parser.on_refusal))
        return true;
    translate_all(work, lexer);
    return false;
}

Translation dialect_translate(const char *text, size_t length, DialectOptions options)
{
    Work work = {.text = text, .copied = text, .place = place_at(text, 0)};
    Lexer lexer = {text, text + length, options};
    Translation *result = &work.result;

    if (is_refused(&work, &lexer)) {
        Parser *p = &work.parser;

        release_memory(p);
        translation_free(result);
        *result =
            (Translation){.verdict = VERDICT_REFUSED, .vendor = p->options.dialect, .sqlstate = p->sqlstate};
        result->error = (Remark){strdup(p->refusal), place_at(text, p->refused_where - text)};
        if (!result->error.message)
            abort();
    } else if (result->verdict == VERDICT_UNCHANGED) {
        size_t statement_count = result->statement_count;

        translation_free(result);
        result->statement_count = statement_count;
    }
    result->dialect_after = lexer.options.dialect;
    return *result;
}

void translation_free(Translation *translation)
{
    for (size_t i = 0; i < translation->note_count; i++)
        free(translation->notes[i].message);
    free(translation->notes);
    free(translation->text);
    free(translation->tags);
    free(translation->origins);
    free(translation->error.message);
    *translation = (Translation){0};
}
