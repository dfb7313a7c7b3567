/*
 * directive.c
 *    Reads the commands that a script gives to its client.  One that could change what runs, or what is
 *    stored, is obeyed or refused; only the others are skipped.
 */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dialect/script/script.h"

typedef bool Reader(Lexer *lexer, Directive *directive);

typedef struct Form {
    const char *words; /* separated by blanks, each a choice such as A|B */
    DirectiveKind kind;
    Reader *read; /* for what follows the words; false if that is malformed */
    const char *reason;
} Form;

static const char shell_escape[] = "shell commands are never run";
static const char use_load[] = "use \"aisle load\"";
static const char use_unload[] = "use \"aisle unload\"";

static bool take(Lexer *lexer, const char *spellings)
{
    Lexer probe = *lexer;

    if (!token_among(lexer_next(&probe), spellings))
        return false;
    *lexer = probe;
    return true;
}

static bool take_words(Lexer *lexer, const char *words)
{
    Lexer probe = *lexer;

    for (const char *word = words; word; word = strchr(word, ' ') ? strchr(word, ' ') + 1 : NULL) {
        if (!take(&probe, word))
            return false;
    }
    *lexer = probe;
    return true;
}

static bool at_end(Lexer *lexer)
{
    take(lexer, ";");
    return lexer_next(lexer).kind == TOKEN_END;
}

static bool take_number(Lexer *lexer, long long *number)
{
    char *end;

    errno = 0;
    *number = strtoll(lexer->at, &end, 10);

    bool found = end > lexer->at && errno == 0;

    lexer->at = end;
    return found;
}

static Status take_status(Lexer *lexer)
{
    return take(lexer, "ERRORCODE")       ? STATUS_ERROR_CODE
           : take(lexer, "ERRORLEVEL")    ? STATUS_ERROR_LEVEL
           : take(lexer, "ACTIVITYCOUNT") ? STATUS_ACTIVITY_COUNT
                                          : STATUS_NONE;
}

/* A quoted text, or else all up to one of the stops. */
static Span take_text(Lexer *lexer, const char *stops)
{
    const char *start = lexer->at + strspn(lexer->at, " \t\r\n");
    const char *close = *start == '\'' || *start == '"' ? strchr(start + 1, *start) : NULL;

    if (close && close[1] != *start) {
        lexer->at = close + 1;
        return (Span){start + 1, close - start - 1};
    }
    lexer->at = start + strcspn(start, stops);
    return (Span){start, lexer->at - start};
}

static bool read_text(Lexer *lexer, Directive *directive)
{
    directive->argument = take_text(lexer, "");
    return true;
}

static bool read_name(Lexer *lexer, Directive *directive)
{
    directive->argument = take_text(lexer, " \t\r\n;");
    return directive->argument.length > 0;
}

static bool read_condition(Lexer *lexer, Directive *directive)
{
    static const struct {
        const char *words;
        int when;
    } operators[] = {
        {"=|EQ", WHEN_EQUAL},
        {"<>|!=|^=|NE", WHEN_LESS | WHEN_GREATER},
        {"~ =", WHEN_LESS | WHEN_GREATER},
        {"<|LT", WHEN_LESS},
        {">|GT", WHEN_GREATER},
        {"<=|LE", WHEN_LESS | WHEN_EQUAL},
        {">=|GE", WHEN_GREATER | WHEN_EQUAL},
    };

    directive->status = take_status(lexer);
    for (size_t i = 0; i < sizeof operators / sizeof *operators && !directive->when; i++)
        directive->when = take_words(lexer, operators[i].words) ? operators[i].when : 0;
    return directive->status && directive->when && take_number(lexer, &directive->number) &&
           take(lexer, "THEN");
}

static bool read_quit(Lexer *lexer, Directive *directive)
{
    bool bracketed = take(lexer, "(");

    directive->status = take_status(lexer);
    if (directive->status || !take_number(lexer, &directive->number))
        directive->number = -1;
    else if (directive->number < 0)
        directive->number = 255;
    return (!bracketed || take(lexer, ")")) && at_end(lexer);
}

static bool read_run(Lexer *lexer, Directive *directive)
{
    take(lexer, "=");
    directive->argument = take_text(lexer, " \t,;");
    take(lexer, ",");
    if (take(lexer, "SKIP")) {
        take(lexer, "=");
        if (!take_number(lexer, &directive->number))
            return false;
    }
    return directive->argument.length > 0 && at_end(lexer);
}

static bool read_switch(Lexer *lexer, Directive *directive)
{
    Span value = take_text(lexer, " \t");
    Token word = {TOKEN_WORD, value.text, value.length};

    directive->number = value.length == 0 || token_among(word, "ON|TRUE|YES|1|ANSI");
    return (directive->number || token_among(word, "OFF|FALSE|NO|0|BTET")) && at_end(lexer);
}

static bool read_variable(Lexer *lexer, Directive *directive)
{
    directive->argument = take_text(lexer, " \t");
    directive->value = take_text(lexer, " \t");
    if (memchr(directive->value.text, '`', directive->value.length)) {
        directive->kind = DIRECTIVE_REFUSED;
        directive->reason = shell_escape;
        return true;
    }
    return directive->argument.length > 0 && !memchr(directive->value.text, '\\', directive->value.length) &&
           at_end(lexer);
}

static bool read_number(Lexer *lexer, Directive *directive)
{
    return take_number(lexer, &directive->number);
}

static bool read_severity(Lexer *lexer, Directive *directive)
{
    if (take(lexer, "ON|OFF|UNKNOWN")) {
        directive->kind = DIRECTIVE_SKIPPED;
        return true;
    }
    directive->argument = (Span){lexer->at, strspn(lexer->at, "0123456789(), \t")};
    lexer->at += directive->argument.length;
    return take(lexer, "SEVERITY") && take_number(lexer, &directive->number) && at_end(lexer);
}

/* Of Db2's options only c and s matter, and a command may hold several. */
static bool read_command_options(Lexer *lexer, Directive *directive)
{
    for (Token option; (option = lexer_next(lexer)).kind != TOKEN_END;) {
        if (!token_among(option, "C|S"))
            continue;
        if (directive->kind != DIRECTIVE_SKIPPED)
            return false;
        directive->kind = token_is(option, "C") ? DIRECTIVE_AUTOCOMMIT : DIRECTIVE_STOP_ON_ERROR;
        directive->number = take(lexer, "ON");
    }
    return true;
}

/* After the dot, and after SET if that is there. */
static const Form bteq_forms[] = {
    {"IF", DIRECTIVE_IF, read_condition},
    {"ELSEIF", DIRECTIVE_ELSE_IF, read_condition},
    {"ELSE", DIRECTIVE_ELSE},
    {"ENDIF", DIRECTIVE_END_IF},
    {"GOTO", DIRECTIVE_GOTO, read_name},
    {"LABEL", DIRECTIVE_LABEL, read_name},
    {"RUN FILE", DIRECTIVE_RUN, read_run},
    {"QUIT|EXIT", DIRECTIVE_QUIT, read_quit},
    {"REMARK", DIRECTIVE_ECHO, read_text},
    {"SESSION TRANSACTION|TRANS", DIRECTIVE_ANSI_MODE, read_switch},
    {"MAXERROR", DIRECTIVE_MAX_ERROR, read_number},
    {"ERRORLEVEL", DIRECTIVE_SEVERITY, read_severity},
    {"OS|CMS|TSO", DIRECTIVE_REFUSED, NULL, shell_escape},
    {"EXPORT RESET", DIRECTIVE_SKIPPED},
    {"EXPORT", DIRECTIVE_REFUSED, NULL, use_unload},
    {"IMPORT|REPEAT|PACK", DIRECTIVE_REFUSED, NULL, use_load},
    {"LOGON|LOGOFF|LOGMECH|LOGDATA|LOGONPROMPT|TDP|CONNECTSTRING|ENCRYPTION|SESSION|SESSIONS|SHOW|HELP|HANG|"
     "RETRY|"
     "WIDTH|SEPARATOR|TITLEDASHES|FOLDLINE|SIDETITLES|FORMAT|HEADING|HEADER|FOOTING|FOOTER|RTITLE|NULL|OMIT|"
     "PAGEBREAK|PAGELENGTH|SKIPLINE|SKIPDOUBLE|SUPPRESS|UNDERLINE|QUIET|ECHOREQ|ERROROUT|MESSAGEOUT|TIMEMSG|"
     "RETLIMIT|RETCANCEL|DEFAULTS|FULLYEAR|RECORDMODE|INDICDATA|LARGEDATAMODE|DECIMALDIGITS|BRANCHMSG|"
     "REPEATSTOP|AUTOKEYRETRIEVE|PROMPTINPUT|EXPORTEJECT|REPORTALIGN|TRIMTRAILINGBLANKS",
     DIRECTIVE_SKIPPED},
    {0},
};

static const Form backslash_forms[] = {
    {"!", DIRECTIVE_REFUSED, NULL, shell_escape},
    {"SET ON_ERROR_STOP", DIRECTIVE_STOP_ON_ERROR, read_switch},
    {"SET AUTOCOMMIT", DIRECTIVE_AUTOCOMMIT, read_switch},
    {"SET", DIRECTIVE_VARIABLE, read_variable},
    {"I|IR|INCLUDE|INCLUDE_RELATIVE", DIRECTIVE_RUN, read_run},
    {"Q|QUIT", DIRECTIVE_QUIT, read_quit},
    {"ECHO|QECHO", DIRECTIVE_ECHO, read_text},
    {"C|CONNECT", DIRECTIVE_CONNECT, read_name},
    {"COPY", DIRECTIVE_REFUSED, NULL, "use \"aisle load\" or \"aisle unload\""},
    {"O|OUT", DIRECTIVE_REFUSED, NULL, use_unload},
    {"TIME|TIMING|PSET|A|T|X|F|H|L|D|DT|DV|DN|DU|DP|RESTRICT|UNRESTRICT", DIRECTIVE_SKIPPED},
    {0},
};

/* None of these starts a statement of PostgreSQL's. */
static const Form word_forms[] = {
    {"CONNECT TO", DIRECTIVE_CONNECT, read_name},
    {"CONNECT RESET", DIRECTIVE_DISCONNECT},
    {"TERMINATE|DISCONNECT", DIRECTIVE_DISCONNECT},
    {"QUIT|EXIT", DIRECTIVE_QUIT, read_quit},
    {"ECHO", DIRECTIVE_ECHO, read_text},
    {"UPDATE COMMAND OPTIONS USING", DIRECTIVE_SKIPPED, read_command_options},
    {"UPDATE DB|DBM|DATABASE CFG|CONFIG|CONFIGURATION USING|FOR", DIRECTIVE_SKIPPED},
    {"UPDATE DATABASE MANAGER CFG|CONFIG|CONFIGURATION", DIRECTIVE_SKIPPED},
    {"CONNECT|ATTACH|DETACH|LOGON|LOGOFF|LIST|GET|ACTIVATE|DEACTIVATE|DB2START|DB2STOP", DIRECTIVE_SKIPPED},
    {"BACKUP|RESTORE|ROLLFORWARD", DIRECTIVE_REFUSED, NULL, "Aisle is backed up as PostgreSQL is"},
    {"LOAD|IMPORT|INGEST FROM|CLIENT", DIRECTIVE_REFUSED, NULL, use_load},
    {"EXPORT TO", DIRECTIVE_REFUSED, NULL, use_unload},
    {"SYSTEM|HOST", DIRECTIVE_REFUSED, NULL, shell_escape},
    {0},
};

static const Form *take_form(Lexer *lexer, const Form *forms)
{
    while (forms->words && !take_words(lexer, forms->words))
        forms++;
    return forms->words ? forms : NULL;
}

bool starts_dot_directive(Lexer lexer)
{
    return take(&lexer, ".") && (take(&lexer, "SET") || take_form(&lexer, bteq_forms));
}

bool starts_directive(Lexer lexer)
{
    return take(&lexer, ".|\\|!|!=") || take_form(&lexer, word_forms);
}

Directive read_directive(const char *text)
{
    Lexer lexer = {text, text + strlen(text)};
    Directive directive = {DIRECTIVE_REFUSED, {text, 1}, shell_escape};
    const Form *forms = *text == '.' ? bteq_forms : *text == '\\' ? backslash_forms : word_forms;

    if (*text == '!')
        return directive;
    lexer.at += forms != word_forms;
    if (forms == bteq_forms)
        take(&lexer, "SET");

    Lexer name = lexer;
    const Form *form = take_form(&lexer, forms);

    directive.name.length = (lexer_next(&name).kind == TOKEN_WORD || form ? name.at : lexer.at) - text;
    directive.reason = "Aisle does not know this command";
    if (!form)
        return directive;
    directive.kind = form->kind;
    directive.reason = form->reason;
    if (form->read && !form->read(&lexer, &directive)) {
        directive.kind = DIRECTIVE_REFUSED;
        directive.reason = "Aisle does not know this form of the command";
    }
    return directive;
}
