/*
 * translate.c
 *    aisle translate: a script's native SQL, or a report on each of its steps.  It needs no server.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/script/reader.h"

#define EXCERPT_BYTES 60

typedef struct Tally {
    size_t exact, changed, refused;
} Tally;

/* The first words, up to any that could lead to a password. */
static void print_excerpt(const Reader *reader)
{
    Lexer lexer = {reader->text, reader->text + reader->length, reader->options};
    const char *previous_end = reader->text;
    size_t shown = 0;

    if (reader->step.kind == STEP_COMMAND) {
        printf("%.*s\n", (int)reader->directive.name.length, reader->directive.name.text);
        return;
    }
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END; previous_end = lexer.at) {
        if (shown + token.length > EXCERPT_BYTES || token.kind == TOKEN_STRING ||
            token.kind == TOKEN_UNCLOSED || token_among(token, "PASSWORD|IDENTIFIED|USING|CONNECT|LOGON")) {
            fputs(" ...", stdout);
            break;
        }
        shown += printf("%s%.*s", token.text > previous_end ? " " : "", (int)token.length, token.text);
    }
    putchar('\n');
}

static void report_step(const Reader *reader, Tally *tally)
{
    DirectiveKind kind = reader->directive.kind;
    bool skipped =
        reader->step.kind == STEP_COMMAND && (kind == DIRECTIVE_SKIPPED || kind == DIRECTIVE_CONNECT);
    bool changed = skipped || reader->translation.verdict == VERDICT_CHANGED;
    char *place = reader_place(reader, reader->refusal_offset);

    ++*(reader->refusal ? &tally->refused : changed ? &tally->changed : &tally->exact);
    printf("%s\t%s\t", reader->refusal ? "refused" : changed ? "changed" : "exact", place);
    print_excerpt(reader);
    if (reader->refusal)
        printf("\t%s\n", reader->refusal);
    else if (skipped)
        puts("\tskipped: it concerns the vendor's client or server, and no data");
    for (size_t i = 0; i < reader->translation.note_count && !reader->refusal; i++)
        printf("\t%s\n", reader->translation.notes[i].message);
    free(place);
}

static void report(Reader *reader, Tally *tally)
{
    while (reader_next(reader)) {
        if (reader->step.kind == STEP_COMMAND)
            reader_obey(reader);
        else
            reader_translate(reader);
        report_step(reader, tally);
    }
}

static void print_statement(const Reader *reader, bool *in_request)
{
    const Step *step = &reader->step;

    if (step->continues && !*in_request)
        puts("BEGIN;");
    printf("%s;\n", reader_native(reader));
    if (step->data.text) {
        fwrite(step->data.text, 1, step->data.length, stdout);
        puts("\\.");
    }
    if (*in_request && !step->continues)
        puts("COMMIT;");
    *in_request = step->continues;
}

/* ".IF ERRORCODE <> 0 THEN .QUIT" is the one branch that psql can take. */
static bool quits_on_error(const Reader *reader)
{
    const Directive *test = &reader->directive;
    Status ignored;

    return test->kind == DIRECTIVE_IF && test->status != STATUS_ACTIVITY_COUNT && test->number == 0 &&
           (test->when & (WHEN_EQUAL | WHEN_GREATER)) == WHEN_GREATER && reader->step.continues &&
           reader_peek(reader, &ignored) == DIRECTIVE_QUIT;
}

/* False once the script has ended. */
static bool print_command(Reader *reader)
{
    const Directive *directive = &reader->directive;
    Span name = directive->name;

    switch (directive->kind) {
    case DIRECTIVE_QUIT:
        return false;
    case DIRECTIVE_ANSI_MODE:
        printf("SET aisle.duplicate_rows = %s;\n", directive->number ? "error" : "DEFAULT");
        printf("\\set AUTOCOMMIT %s\n", directive->number ? "off" : "on");
        break;
    case DIRECTIVE_AUTOCOMMIT:
        printf("\\set AUTOCOMMIT %s\n", directive->number ? "on" : "off");
        break;
    case DIRECTIVE_IF:
    case DIRECTIVE_ELSE_IF:
    case DIRECTIVE_ELSE:
    case DIRECTIVE_GOTO:
        if (quits_on_error(reader)) {
            puts("-- .IF: the script quits on an error; give psql -v ON_ERROR_STOP=1");
            return reader_next(reader);
        }
        reader->refusal =
            format_text("SQL has no form for %.*s; \"aisle run\" obeys it", (int)name.length, name.text);
        break;
    default:
        printf("-- %.*s\n", (int)name.length, name.text);
    }
    return true;
}

static void translate(Reader *reader, Tally *tally)
{
    bool in_request = false, conditional = false;

    while (reader_next(reader)) {
        if (reader->step.kind != STEP_COMMAND) {
            reader_translate(reader);
            if (!reader->refusal)
                print_statement(reader, &in_request);
        } else {
            reader_obey(reader);
            if (!reader->refusal && !print_command(reader) && !conditional)
                return;
        }
        conditional |= reader->refusal &&
                       (reader->directive.kind == DIRECTIVE_IF || reader->directive.kind == DIRECTIVE_GOTO);
        if (reader->refusal) {
            char *place = reader_place(reader, reader->refusal_offset);

            printf("-- refused: line %zu\n", reader->step.place.line);
            note("%s: %s", place, reader->refusal);
            tally->refused++;
            free(place);
        }
    }
}

static int run_translate(int argc, char **argv)
{
    static const struct option options[] = {SCRIPT_OPTIONS, {"report", no_argument, NULL, 'r'}, {0}};
    Reader reader = {0};
    Tally tally = {0};
    bool reports = false;

    for (int code; (code = next_option(argc, argv, "", options)) != -1;)
        reports |= !reader_take_option(&reader, code, optarg);
    require_script_files(argc, argv);
    for (int at = optind; at < argc; at++) {
        reader_open(&reader, argv[at]);
        (reports ? report : translate)(&reader, &tally);
        reader_close(&reader);
    }
    reader_free(&reader);
    if (reports)
        printf("%zu exact, %zu changed, %zu refused\n", tally.exact, tally.changed, tally.refused);
    return tally.refused > 0;
}

const Command translate_command = {
    .name = "translate",
    .arguments = "[--dialect D] [--report] [OPTION...] FILE...",
    .summary = "print the native SQL for a vendor's script",
    .help = "Prints what \"aisle run\" would send to the server.  The exit status is 1 if anything is "
            "refused.\n\n" SCRIPT_OPTIONS_HELP
            "      --report           list each statement as exact, changed or refused, instead\n",
    .run = run_translate,
};
