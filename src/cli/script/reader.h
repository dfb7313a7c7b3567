/*
 * reader.h
 *    What "aisle run" and "aisle translate" share: their options, and reading files step by step.
 */
#pragma once

#include "cli/cli.h"
#include "dialect/script/script.h"

#define MOST_NESTED_FILES 16

#define SCRIPT_OPTIONS                                                                                       \
    {"dialect", required_argument, NULL, 'd'}, {"set", required_argument, NULL, 's'},                        \
        {"set-sql", required_argument, NULL, 'S'}, {"terminator", required_argument, NULL, 't'},             \
    {                                                                                                        \
        "encoding", required_argument, NULL, 'e'                                                             \
    }

#define SCRIPT_OPTIONS_HELP                                                                                  \
    "      --dialect D        postgres (the default), netezza, teradata, db2 or omnidex\n"                   \
    "      --set NAME=VALUE   fills in ${NAME}, {{NAME}}, #NAME#, @NAME, :NAME and their like\n"             \
    "      --set-sql NAME=SQL the same, with a value that may be any SQL\n"                                  \
    "      --terminator T     what ends a statement: ; by default, other characters, or \"newline\"\n"       \
    "      --encoding NAME    of the files (default: UTF-8, or what a byte-order mark says)\n"

typedef struct OpenFile {
    char *path;
    char *text;
    Script script;
} OpenFile;

typedef struct Reader {
    DialectOptions options; /* the caller may change them between steps */
    Variables variables;
    const char *terminator, *encoding;
    OpenFile files[MOST_NESTED_FILES];
    int depth;
    char *database; /* the first that the script connected to */

    /* The current step. */
    Step step;
    const OpenFile *step_file;
    char *text; /* with its placeholders filled in */
    size_t length;
    Directive directive;     /* of a command */
    Translation translation; /* of a statement, after reader_translate() */
    char *refusal;           /* why the step cannot be taken, or NULL */
    size_t refusal_offset;   /* in text */
} Reader;

/* False if the option is none of SCRIPT_OPTIONS. */
bool reader_take_option(Reader *reader, int code, char *value);

/* Exits unless the operands are files that can be read. */
void require_script_files(int argc, char **argv);

/* Begins a script; "-" is standard input. */
void reader_open(Reader *reader, const char *path);

/* Moves to the next step, in the files that the script runs too.  False at the end. */
bool reader_next(Reader *reader);

/* The next command that does more than print; SKIPPED if a statement comes first. */
DirectiveKind reader_peek(const Reader *reader, Status *tested);

/* Each may set the refusal.  reader_obey() does what a command asks of the reader itself, such as .RUN. */
void reader_translate(Reader *reader);
void reader_obey(Reader *reader);

/* The SQL for the server. */
const char *reader_native(const Reader *reader);

/* "FILE:LINE:COLUMN" of a byte of the step's text.  The caller frees it. */
char *reader_place(const Reader *reader, size_t offset);

bool same_name(Span span, const char *name);
void reader_close(Reader *reader);
void reader_free(Reader *reader);
