/*
 * run.c
 *    aisle run: follows a script's branches, and decides what a failure means.
 *
 * The vendors' clients carry on after an error.  Here a statement can be refused that would have worked
 * there, and the next may drop the only copy of its data, so a failure that the script does not expect stops
 * it.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/script/execute.h"

#define MOST_NESTED_IFS 64
#define ERROR_CODES 10000

/* BTEQ's numbers. */
enum {
    REFUSAL_CODE = 3706,
    OTHER_CODE = 9999,
    ERROR_SEVERITY = 8
};

typedef enum Branch {
    BRANCH_TAKEN,
    BRANCH_SOUGHT, /* no condition has held yet */
    BRANCH_PAST
} Branch;

typedef struct Run {
    PGconn *conn;
    Reader reader;
    bool keeps_going;
    bool commits_each; /* autocommit */
    bool in_request;   /* we began a transaction, for a BTEQ request of several statements */
    bool skips_next;   /* a one-line .IF was false, or the request has failed */
    int inner_transactions;
    char *label; /* that a .GOTO seeks */
    char *goto_place;
    Branch branches[MOST_NESTED_IFS];
    int branch_count;
    long long status[STATUS_COUNT];
    long long max_error; /* or -1 */
    signed char severity_change[ERROR_CODES];
    bool failed;           /* some statement did */
    bool failed_unnoticed; /* and the script did not test for it */
    bool ended;
    int exit_status; /* that the script chose, or -1 */
} Run;

static int teradata_code(const char *sqlstate)
{
    static const struct {
        const char *sqlstate;
        int code;
    } codes[] = {
        {"42P01", 3807}, {"42704", 3807}, {"42P07", 3803}, {"3F000", 3802}, {"3D000", 3802}, {"42P06", 5612},
        {"42703", 5628}, {"42601", 3706}, {"0A000", 3706}, {"42501", 3523}, {"23505", 2801}, {"23502", 3604},
        {"23514", 5317}, {"23503", 2700}, {"22003", 2616}, {"22012", 2618}, {"22P02", 2620}, {"22007", 2666},
        {"22008", 2665}, {"40P01", 2631}, {"21000", 3669},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(codes); i++) {
        if (strcmp(sqlstate, codes[i].sqlstate) == 0)
            return codes[i].code;
    }
    return OTHER_CODE;
}

/* Scripts commonly begin by dropping what they are about to create. */
static bool drops_missing_object(const Run *run, const char *sqlstate)
{
    Lexer lexer = {run->reader.text, run->reader.text + run->reader.length};
    Token first = lexer_next(&lexer);

    return run->reader.options.dialect != DIALECT_POSTGRES && token_is(first, "DROP") &&
           PQtransactionStatus(run->conn) != PQTRANS_INERROR && strstr("42P01 42704 42883 3F000", sqlstate);
}

static void record_failure(Run *run, int code, bool harmless)
{
    int severity = ERROR_SEVERITY + run->severity_change[code];
    Status tested = STATUS_NONE;
    bool expected = reader_peek(&run->reader, &tested) != DIRECTIVE_SKIPPED &&
                    (tested == STATUS_ERROR_CODE || tested == STATUS_ERROR_LEVEL);

    run->status[STATUS_ERROR_CODE] = code;
    run->status[STATUS_ACTIVITY_COUNT] = 0;
    if (severity > run->status[STATUS_ERROR_LEVEL])
        run->status[STATUS_ERROR_LEVEL] = severity;

    bool too_severe = run->max_error >= 0 && severity > run->max_error;

    if (!too_severe && (severity == 0 || harmless))
        return;
    run->failed = true;
    run->failed_unnoticed |= !expected;
    run->ended = too_severe || (!expected && !run->keeps_going);
    if (run->ended && !too_severe)
        note("stopped at the first failure; --keep-going runs the rest");
}

static void print_refusal(const Reader *reader)
{
    char *place = reader_place(reader, reader->refusal_offset);

    note("%s: %s", place, reader->refusal);
    free(place);
}

static bool in_transaction(const Run *run)
{
    return PQtransactionStatus(run->conn) != PQTRANS_IDLE;
}

/* Grooming and redistribution commit as they go, and change no row. */
static bool controls_transaction(const Reader *reader)
{
    const char *native = reader_native(reader);
    Lexer lexer = {native, native + strlen(native)};

    return strncmp(native, "CALL aisle.groom(", strlen("CALL aisle.groom(")) == 0 ||
           strncmp(native, "CALL aisle.redistribute", strlen("CALL aisle.redistribute")) == 0 ||
           token_among(lexer_next(&lexer), "BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE|PREPARE");
}

/* In Teradata BT may stand inside a transaction, and then only the outermost ET commits. */
static bool is_nested_transaction(Run *run)
{
    Lexer lexer = {run->reader.text, run->reader.text + run->reader.length};
    Token first = lexer_next(&lexer);
    bool is_spelled_out =
        run->reader.options.dialect == DIALECT_TERADATA && token_is(lexer_next(&lexer), "TRANSACTION");

    if (!in_transaction(run) || run->in_request) {
        run->inner_transactions = 0;
        return false;
    }
    if (token_is(first, "BT") || (is_spelled_out && token_is(first, "BEGIN")))
        return ++run->inner_transactions > 0;
    if (run->inner_transactions == 0 ||
        !(token_is(first, "ET") || (is_spelled_out && token_is(first, "END"))))
        return false;
    run->inner_transactions--;
    return true;
}

/* Without autocommit, the vendors undo only the statement that failed. */
static Outcome execute_undoably(Run *run)
{
    run_sql(run->conn, in_transaction(run) ? "SAVEPOINT aisle_run" : "BEGIN; SAVEPOINT aisle_run");

    Outcome outcome = execute_statement(run->conn, &run->reader);

    run_sql(run->conn, *outcome.sqlstate ? "ROLLBACK TO aisle_run; RELEASE aisle_run" : "RELEASE aisle_run");
    return outcome;
}

static void run_statement(Run *run)
{
    Reader *reader = &run->reader;
    Outcome outcome = {"0A000"};
    Dialect dialect = reader->options.dialect;

    reader_translate(reader);
    if (reader->step.continues && !in_transaction(run) && run->commits_each) {
        run_sql(run->conn, "BEGIN");
        run->in_request = true;
    }
    if (reader->refusal) {
        print_refusal(reader);
        if (PQtransactionStatus(run->conn) == PQTRANS_INTRANS && run->commits_each)
            PQclear(
                PQexec(run->conn, "refused")); /* fails the transaction, as the server's own error would */
    } else if (is_nested_transaction(run)) {
        outcome = (Outcome){0};
    } else if (run->commits_each || controls_transaction(reader)) {
        outcome = execute_statement(run->conn, reader);
    } else {
        outcome = execute_undoably(run);
    }
    if (run->in_request && (*outcome.sqlstate || !reader->step.continues)) {
        run_sql(run->conn, *outcome.sqlstate ? "ROLLBACK" : "COMMIT");
        run->in_request = false;
    }

    if (reader->options.dialect != dialect && !*outcome.sqlstate)
        keep_text_native(run->conn);

    const char *strings = PQparameterStatus(run->conn, "standard_conforming_strings");

    reader->options.backslash_escapes = strings && strcmp(strings, "off") == 0;
    run->status[STATUS_ERROR_CODE] = 0;
    run->status[STATUS_ACTIVITY_COUNT] = outcome.rows;
    if (!*outcome.sqlstate)
        return;

    bool harmless = drops_missing_object(run, outcome.sqlstate) && !reader->step.continues;

    while (reader->step.continues && reader_next(reader))
        continue;
    if (reader->depth == 0)
        run->failed = run->failed_unnoticed = run->ended = true;
    else
        record_failure(run, teradata_code(outcome.sqlstate), harmless);
}

static bool holds(const Run *run, const Directive *test)
{
    long long value = run->status[test->status];

    return test->when & (value < test->number ? WHEN_LESS : value > test->number ? WHEN_GREATER : WHEN_EQUAL);
}

static bool is_skipping(const Run *run)
{
    return run->label || (run->branch_count > 0 && run->branches[run->branch_count - 1] != BRANCH_TAKEN);
}

static noreturn void fail_here(const Run *run, const char *problem)
{
    fatal("%s: %s", reader_place(&run->reader, 0), problem);
}

/* Returns whether the step was a part of .IF ... .ENDIF, which is followed even through what is skipped. */
static bool follow_blocks(Run *run)
{
    const Directive *directive = &run->reader.directive;
    DirectiveKind kind = directive->kind;

    if (kind == DIRECTIVE_IF && !run->reader.step.continues) {
        if (run->branch_count == MOST_NESTED_IFS)
            fail_here(run, ".IF is nested too deeply");

        Branch branch = is_skipping(run) ? BRANCH_PAST : holds(run, directive) ? BRANCH_TAKEN : BRANCH_SOUGHT;

        run->branches[run->branch_count++] = branch;
        return true;
    }
    if (kind != DIRECTIVE_ELSE_IF && kind != DIRECTIVE_ELSE && kind != DIRECTIVE_END_IF)
        return false;
    if (run->branch_count == 0)
        fail_here(run, "there is no .IF for this");

    Branch *branch = &run->branches[run->branch_count - 1];

    if (kind == DIRECTIVE_END_IF)
        run->branch_count--;
    else if (*branch != BRANCH_SOUGHT)
        *branch = BRANCH_PAST;
    else if (kind == DIRECTIVE_ELSE || holds(run, directive))
        *branch = BRANCH_TAKEN;
    return true;
}

static void set_severity(Run *run, const Directive *directive)
{
    const char *at = directive->argument.text, *end = at + directive->argument.length;
    long long severity = directive->number < 0 ? 0 : directive->number > 100 ? 100 : directive->number;

    for (char *after; (at += strspn(at, "(), \t")) < end; at = after) {
        long code = strtol(at, &after, 10);

        if (code < ERROR_CODES)
            run->severity_change[code] = (signed char)(severity - ERROR_SEVERITY);
    }
}

static void quit(Run *run, const Directive *directive)
{
    long long code = directive->status ? run->status[directive->status] : directive->number;

    /* An exit status has eight bits, and 256 must not pass for success. */
    run->exit_status = code <= 0 ? (int)code : code % 256 ? (int)(code % 256) : 255;
    run->ended = true;
}

static void obey_command(Run *run)
{
    Reader *reader = &run->reader;
    const Directive *directive = &reader->directive;

    reader_obey(reader);
    if (reader->refusal) {
        print_refusal(reader);
        /* Past a branch that was not understood, nothing can be known to be meant to run. */
        if (same_name(directive->name, ".IF") || same_name(directive->name, ".ELSEIF") ||
            same_name(directive->name, ".GOTO") || same_name(directive->name, ".QUIT") ||
            same_name(directive->name, "\\if") || directive->kind == DIRECTIVE_CONNECT)
            run->failed = run->failed_unnoticed = run->ended = true;
        else
            record_failure(run, REFUSAL_CODE, false);
        return;
    }
    switch (directive->kind) {
    case DIRECTIVE_IF:
        run->skips_next = !holds(run, directive);
        break;
    case DIRECTIVE_GOTO:
        run->label = format_text("%.*s", (int)directive->argument.length, directive->argument.text);
        run->goto_place = reader_place(reader, 0);
        break;
    case DIRECTIVE_QUIT:
        quit(run, directive);
        break;
    case DIRECTIVE_ECHO:
        printf("%.*s\n", (int)directive->argument.length, directive->argument.text);
        break;
    case DIRECTIVE_DISCONNECT:
        if (PQtransactionStatus(run->conn) == PQTRANS_INTRANS)
            run_sql(run->conn, "COMMIT");
        break;
    case DIRECTIVE_ANSI_MODE:
        run_sql(run->conn,
                directive->number ? "SET aisle.duplicate_rows = error" : "RESET aisle.duplicate_rows");
        run->commits_each = !directive->number;
        break;
    case DIRECTIVE_AUTOCOMMIT:
        run->commits_each = directive->number;
        break;
    case DIRECTIVE_STOP_ON_ERROR:
        run->keeps_going = !directive->number;
        break;
    case DIRECTIVE_MAX_ERROR:
        run->max_error = directive->number;
        break;
    case DIRECTIVE_SEVERITY:
        set_severity(run, directive);
        break;
    default:
        break;
    }
}

static void arrive_at_label(Run *run)
{
    free(run->label);
    free(run->goto_place);
    run->label = run->goto_place = NULL;
    for (int i = 0; i < run->branch_count; i++)
        run->branches[i] = BRANCH_TAKEN;
}

static void run_file(Run *run, const char *path)
{
    Reader *reader = &run->reader;

    reader_open(reader, path);
    while (!run->ended && reader_next(reader)) {
        const Directive *directive = &reader->directive;

        if (run->skips_next)
            run->skips_next = reader->step.continues;
        else if (run->label && directive->kind == DIRECTIVE_LABEL &&
                 same_name(directive->argument, run->label))
            arrive_at_label(run);
        else if (follow_blocks(run) || is_skipping(run))
            continue;
        else if (reader->step.kind == STEP_COMMAND)
            obey_command(run);
        else
            run_statement(run);
    }
    if (run->label)
        fatal("%s: no .LABEL %s follows this .GOTO", run->goto_place, run->label);
    if (run->branch_count > 0 && !run->ended)
        fatal("%s: an .IF has no .ENDIF", path);
    reader_close(reader);

    /* A script that quits with success has ended only itself. */
    if (run->ended && run->exit_status <= 0 &&
        !(run->exit_status < 0 ? run->failed : run->failed_unnoticed)) {
        run->ended = run->failed = false;
        run->exit_status = -1;
    }
    run->branch_count = 0;
    run->skips_next = false;
}

static int run_scripts(int argc, char **argv)
{
    static const struct option options[] = {SCRIPT_OPTIONS, {"keep-going", no_argument, NULL, 'k'}, {0}};
    static Run run = {.commits_each = true, .max_error = -1, .exit_status = -1};

    for (int code; (code = next_option(argc, argv, "", options)) != -1;)
        run.keeps_going |= !reader_take_option(&run.reader, code, optarg);
    require_script_files(argc, argv);
    run.conn = connect_to_target();
    cancel_on_interrupt(run.conn);
    run_sql(run.conn, "SET client_encoding = 'UTF8'; SET standard_conforming_strings = on");
    for (int at = optind; at < argc && !run.ended; at++)
        run_file(&run, argv[at]);
    if (in_transaction(&run)) {
        note("the script left a transaction open, and it is rolled back");
        run.failed_unnoticed = true;
    }
    reader_free(&run.reader);
    PQfinish(run.conn);
    return run.exit_status > 0 ? run.exit_status
                               : run.failed_unnoticed || (run.failed && run.exit_status < 0);
}

const Command run_script_command = {
    .name = "run",
    .arguments = "[--dialect D] [OPTION...] FILE...",
    .summary = "run scripts for BTEQ, Db2, nzsql, Omnidex or psql",
    .help =
        "Runs the files in one connection; - is standard input.  A failure that the script does not test "
        "for\n"
        "stops it.  Shell commands are never run, and .LOGON and CONNECT are skipped.\n\n" SCRIPT_OPTIONS_HELP
        "      --keep-going       carry on after a failure, and exit with 1 at the end\n",
    .run = run_scripts,
};
