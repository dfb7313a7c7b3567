/*
 * reader.c
 *    Reads scripts, fills in their placeholders and translates their statements.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/encoding.h"
#include "cli/script/reader.h"
#include "dialect/origin.h"

static char *copy_span(Span span)
{
    return format_text("%.*s", (int)span.length, span.text);
}

static void set_variable(Reader *reader, Span name, Span value, bool is_sql)
{
    Variables *variables = &reader->variables;

    variables->list = xrealloc(variables->list, (variables->count + 1) * sizeof(Variable));
    variables->list[variables->count++] = (Variable){copy_span(name), copy_span(value), is_sql};
}

bool reader_take_option(Reader *reader, int code, char *value)
{
    if (code == 'd') {
        if (!dialect_named(value, &reader->options.dialect))
            usage_error("--dialect takes postgres, netezza, teradata, db2 or omnidex, not \"%s\"", value);
    } else if (code == 's' || code == 'S') {
        const char *equals = strchr(value, '=');

        if (!equals || equals == value)
            usage_error("%s takes NAME=VALUE", code == 'S' ? "--set-sql" : "--set");
        set_variable(reader, (Span){value, equals - value}, (Span){equals + 1, strlen(equals + 1)},
                     code == 'S');
    } else if (code == 't') {
        if (!*value || strpbrk(value, " \t\r\n'\""))
            usage_error("--terminator takes \"newline\", or characters other than blanks and quotes");
        reader->terminator = strcmp(value, "newline") == 0 ? "" : value;
    } else if (code == 'e') {
        require_encoding(value);
        reader->encoding = value;
    }
    return code == 'd' || code == 's' || code == 'S' || code == 't' || code == 'e';
}

void require_script_files(int argc, char **argv)
{
    if (optind == argc)
        usage_error("give at least one file, or - for standard input");
    for (int at = optind; at < argc; at++) {
        if (strcmp(argv[at], "-") != 0 && access(argv[at], R_OK) != 0)
            fatal("could not open %s: %m", argv[at]);
    }
}

/* In UTF-8, without a byte-order mark. */
static char *read_script(const char *path, const char *encoding)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    size_t length = 0, capacity = BUFSIZ;
    char *text = xrealloc(NULL, capacity);

    while (file && (length += fread(text + length, 1, capacity - length, file)) == capacity)
        text = xrealloc(text, capacity *= 2);
    if (!file || ferror(file))
        fatal("could not read %s: %m", path);
    if (file != stdin)
        fclose(file);
    text[length] = '\0';

    const char *marked = encoding_of_mark(text, length);

    if (marked || encoding) {
        char *converted = convert_text(text, length, marked ? marked : encoding, "UTF8");

        if (!converted)
            fatal("%s is not valid %s", path, marked ? marked : encoding);
        free(text);
        text = converted;
    } else if (strlen(text) < length) {
        fatal("%s holds a zero byte; if it is text, name its --encoding", path);
    }
    if (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        memmove(text, text + strlen(UTF8_MARK), strlen(text) + 1 - strlen(UTF8_MARK));
    return text;
}

void reader_open(Reader *reader, const char *path)
{
    OpenFile *file = &reader->files[reader->depth++];
    file->path = format_text("%s", strcmp(path, "-") == 0 ? "standard input" : path);
    file->text = read_script(path, reader->encoding);

    const char *terminator =
        reader->terminator ? reader->terminator : usual_terminator(file->text, reader->options);
    file->script =
        script_open(file->text, strlen(file->text), (Span){terminator, strlen(terminator)}, reader->options);
}

static void close_file(Reader *reader)
{
    OpenFile *file = &reader->files[--reader->depth];

    free(file->path);
    free(file->text);
}

static void forget_step(Reader *reader)
{
    translation_free(&reader->translation);
    free(reader->text);
    free(reader->refusal);
    reader->translation = (Translation){0};
    reader->directive = (Directive){0};
    reader->text = reader->refusal = NULL;
    reader->refusal_offset = 0;
}

/* Returns what fill_placeholders() does. */
static Unfilled fill(const Reader *reader, Span source, char **text, size_t *length)
{
    FILE *out = open_text(text, length);
    Unfilled unfilled = fill_placeholders(source, &reader->variables, reader->options, out);

    close_text(out);
    return unfilled;
}

static void refuse_command(Reader *reader, const char *reason)
{
    Span name = reader->directive.name;

    reader->refusal = format_text("%.*s is refused: %s", (int)name.length, name.text, reason);
}

bool reader_next(Reader *reader)
{
    forget_step(reader);
    for (; reader->depth > 0; close_file(reader)) {
        Script *script = &reader->files[reader->depth - 1].script;

        script->lexer.options = reader->options;
        reader->step = script_next(script);
        if (reader->step.kind != STEP_END)
            break;
    }
    if (reader->depth == 0)
        return false;
    reader->step_file = &reader->files[reader->depth - 1];

    Unfilled unfilled = fill(reader, reader->step.source, &reader->text, &reader->length);
    Span missing = unfilled.missing, unsafe = unfilled.unsafe;

    if (reader->step.kind == STEP_COMMAND) {
        DirectiveKind kind = (reader->directive = read_directive(reader->text)).kind;

        if (kind == DIRECTIVE_SKIPPED || kind == DIRECTIVE_CONNECT || kind == DIRECTIVE_ECHO)
            return true;
        if (kind == DIRECTIVE_REFUSED) {
            refuse_command(reader, reader->directive.reason);
            return true;
        }
    }
    if (reader->step.kind == STEP_UNTERMINATED) {
        reader->refusal = format_text(
            "the terminator is missing before the next command or statement; --terminator names another");
    } else if (missing.text) {
        reader->refusal = format_text("the placeholder %.*s has no value; give one with --set",
                                      (int)missing.length, missing.text);
    } else if (unsafe.text &&
               (reader->step.kind == STEP_STATEMENT || reader->directive.kind == DIRECTIVE_VARIABLE)) {
        reader->refusal = format_text("the value of %.*s is no name, number, quoted string or list of those; "
                                      "if it is SQL, give it with --set-sql",
                                      (int)unsafe.length, unsafe.text);
    }
    return true;
}

DirectiveKind reader_peek(const Reader *reader, Status *tested)
{
    int depth = reader->depth - 1;
    Script script = reader->files[depth].script;
    Directive directive = {0};

    for (Step step; directive.kind == DIRECTIVE_SKIPPED || directive.kind == DIRECTIVE_ECHO ||
                    directive.kind == DIRECTIVE_LABEL;) {
        char *text;
        size_t length;

        while ((step = script_next(&script)).kind == STEP_END && depth > 0)
            script = reader->files[--depth].script;
        if (step.kind != STEP_COMMAND)
            return DIRECTIVE_SKIPPED;
        fill(reader, step.source, &text, &length);
        directive = read_directive(text);
        free(text);
    }
    *tested = directive.status;
    return directive.kind;
}

void reader_translate(Reader *reader)
{
    if (reader->refusal)
        return;
    reader->translation = dialect_translate(reader->text, reader->length, reader->options);
    reader->options.dialect = reader->translation.dialect_after;
    if (reader->translation.verdict == VERDICT_REFUSED) {
        reader->refusal_offset = reader->translation.error.place.offset;

        bool at_sigil = strspn(reader->text + reader->refusal_offset, "@#$&:%") == 1;

        reader->refusal = format_text("%s%s", reader->translation.error.message,
                                      at_sigil ? "; if this is a placeholder, give --set" : "");
    }
}

const char *reader_native(const Reader *reader)
{
    return reader->translation.text ? reader->translation.text : reader->text;
}

/* A file is looked for from the working directory, as the vendors' clients do, and then beside the script. */
static void include(Reader *reader)
{
    char *path = copy_span(reader->directive.argument);
    const char *parent = reader->step_file->path, *slash = strrchr(parent, '/');
    char *beside = format_text("%.*s%s", slash && *path != '/' ? (int)(slash + 1 - parent) : 0, parent, path);
    const char *found = access(path, F_OK) == 0 && !same_name(reader->directive.name, "\\ir") ? path : beside;

    if (access(found, R_OK) != 0) {
        reader->refusal = format_text("could not open %s: %m", path);
    } else if (reader->depth == MOST_NESTED_FILES) {
        reader->refusal = format_text("files run one another more than %d deep", MOST_NESTED_FILES);
    } else {
        reader_open(reader, found);

        Lexer *lexer = &reader->files[reader->depth - 1].script.lexer;

        for (long long skipped = 0; skipped < reader->directive.number && lexer->at < lexer->end; skipped++) {
            lexer->at = strchrnul(lexer->at, '\n');
            lexer->at += lexer->at < lexer->end;
        }
    }
    free(path);
    free(beside);
}

static bool holds_placeholder(const Reader *reader)
{
    return reader->length != reader->step.source.length ||
           memcmp(reader->text, reader->step.source.text, reader->length) != 0;
}

void reader_obey(Reader *reader)
{
    const Directive *directive = &reader->directive;

    if (reader->refusal)
        return;
    if (directive->kind == DIRECTIVE_RUN)
        include(reader);
    else if (directive->kind == DIRECTIVE_VARIABLE)
        set_variable(reader, directive->argument, directive->value, !holds_placeholder(reader));
    else if (directive->kind == DIRECTIVE_ANSI_MODE)
        reader->options.ansi_mode = directive->number;
    else if (directive->kind == DIRECTIVE_CONNECT && !reader->database)
        reader->database = copy_span(directive->argument);
    else if (directive->kind == DIRECTIVE_CONNECT && !same_name(directive->argument, reader->database))
        refuse_command(reader, "it names a second database, and all of a run goes to one");
}

char *reader_place(const Reader *reader, size_t offset)
{
    const OpenFile *file = reader->step_file;
    Place place = reader->step.place;

    place = place_after(place, file->text,
                        place.offset + offset_before_filling(reader->step.source, &reader->variables,
                                                             reader->options, offset));
    return format_text("%s:%zu:%zu", file->path, place.line, place.column);
}

bool same_name(Span span, const char *name)
{
    return strlen(name) == span.length && strncasecmp(span.text, name, span.length) == 0;
}

void reader_close(Reader *reader)
{
    forget_step(reader);
    while (reader->depth > 0)
        close_file(reader);
}

void reader_free(Reader *reader)
{
    reader_close(reader);
    for (size_t i = 0; i < reader->variables.count; i++) {
        free(reader->variables.list[i].name);
        free(reader->variables.list[i].value);
    }
    free(reader->variables.list);
    free(reader->database);
}
