/*
 * nzload.c
 *    aisle nzload: Netezza's flags and control files, with its defaults and exit statuses.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli/launcher/files.h"
#include "cli/load/load.h"

#define EXIT_REJECTS 2

typedef struct Job {
    LoadOptions options;
    char *table, *schema, *data_file, *control_file;
} Job;

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcasecmp(name, *names) != 0)
        names++;
    return *names;
}

bool has_nzload_arguments(int argc, char **argv)
{
    for (int at = 1; at < argc && strcmp(argv[at], "--") != 0; at++) {
        if (is_one_of(argv[at], (const char *[]){"-t", "-df", "-cf", NULL}))
            return true;
    }
    return false;
}

/* The value of a login option is never shown. */
static void set_option(Job *job, const char *name, char *value)
{
    const char *problem = NULL;

    if (is_one_of(name, (const char *[]){"t", "tablename", NULL}))
        job->table = value;
    else if (is_one_of(name, (const char *[]){"df", "datafile", NULL}))
        job->data_file = value;
    else if (is_one_of(name, (const char *[]){"bf", "badfile", NULL}))
        job->options.rejects_path = value;
    else if (is_one_of(name, (const char *[]){"schema", "schemaname", NULL}))
        job->schema = value;
    else if (strcasecmp(name, "cf") == 0)
        job->control_file = value;
    else if (!is_one_of(name,
                        (const char *[]){"db", "database", "host", "port", "u", "pw", "securitylevel",
                                         "cacertfile", "lf", "logfile", "outputdir", "logfilesize", NULL}))
        problem = netezza_set_option(&job->options.rules, name, value);
    if (problem)
        fatal("the option %s %s", name, problem);
}

static bool is_truth(const char *word)
{
    return word &&
           is_one_of(word, (const char *[]){"true", "false", "on", "off", "yes", "no", "1", "0", NULL});
}

/* Takes an option and its value from a list that ends with NULL, and returns how many words that was. */
static int take_option(Job *job, const char *name, char **following)
{
    bool stands_alone = netezza_option_is_flag(name) && !is_truth(*following);

    if (!stands_alone && !*following)
        fatal("the option %s needs a value", name);
    set_option(job, name, stands_alone ? "" : *following);
    return 2 - stands_alone;
}

static bool run_job(const Job *job)
{
    if (!job->table)
        fatal("name the table with -t, or with TableName in the control file");

    char *table = format_text("%s%s%s", job->schema ? job->schema : "", job->schema ? "." : "", job->table);
    Totals totals = load_files(&job->options, table, (char *[]){job->data_file ? job->data_file : "-"}, 1);

    free(table);
    return totals.rejected > 0;
}

/* Splits the text into words, quoted texts and braces, up to a NULL. */
static char **split_words(const char *text)
{
    char **words = xcalloc(strlen(text) + 1, sizeof *words), **word = words;

    while (*(text += strspn(text, " \t\r\n"))) {
        const char *close = *text == '\'' || *text == '"' ? strchr(text + 1, *text) : NULL;
        size_t length = close                 ? (size_t)(close - text - 1)
                        : strchr("{}", *text) ? 1
                                              : strcspn(text, " \t\r\n{}");

        *word++ = format_text("%.*s", (int)length, text + (close != NULL));
        text += length + 2 * (close != NULL);
    }
    return words;
}

static void take_arguments(Job *job, int argc, char **argv)
{
    for (int at = 1; at < argc;) {
        int span = strcmp(argv[at], "--help") == 0 ? 1 : target_option_span(argv[at]);

        if (span > 0) {
            optind = 0;
            next_option(at + span <= argc ? span + 1 : span, argv + at - 1, "", NULL);
            at += span;
        } else if (argv[at][0] == '-') {
            at += take_option(job, argv[at] + 1, argv + at + 1);
        } else {
            fatal("argument %d is not an option; see \"aisle nzload --help\"", at);
        }
    }
}

/* DATAFILE path { option value ... } ...; the command line's options override the file's. */
static bool run_control_file(const Job *defaults, const char *path, int argc, char **argv)
{
    char *text = read_text_file(AT_FDCWD, path);
    bool rejected = false;

    if (!text)
        fatal("could not open %s: %m", path);

    char **words = split_words(text), **word = words;

    while (*word) {
        Job job = *defaults;

        if (strcasecmp(*word, "datafile") == 0)
            word += take_option(&job, *word, word + 1);
        if (!*word || strcmp(*word++, "{") != 0)
            fatal("%s: expected DATAFILE, a path, and options between braces", path);
        while (*word && strcmp(*word, "}") != 0)
            word += take_option(&job, *word, word + 1);
        if (!*word++)
            fatal("%s: a brace is never closed", path);
        take_arguments(&job, argc, argv);
        rejected |= run_job(&job);
    }
    for (word = words; *word; word++)
        free(*word);
    free(words);
    free(text);
    return rejected;
}

static int run_nzload(int argc, char **argv)
{
    const Job defaults = {.options = {.rules = netezza_rules('\t'), .header = HEADER_ABSENT}};
    Job job = defaults;

    take_arguments(&job, argc, argv);
    return (job.control_file ? run_control_file(&defaults, job.control_file, argc, argv) : run_job(&job))
               ? EXIT_REJECTS
               : 0;
}

const Command nzload_command = {
    .name = "nzload",
    .arguments = "-t TABLE [-df FILE] [-OPTION [VALUE]]... | -cf CONTROL-FILE",
    .summary = "load a file with the flags and defaults of Netezza's nzload",
    .help =
        "Nothing is detected: fields are separated by tabs, are not quoted, and NULL in any case is a null.\n"
        "The exit status is 2 if rows were loaded but some were rejected.  The options are:\n\n"
        "  -t -schema -df -bf -cf -delim -nullValue -maxErrors -skipRows -maxRows -escapeChar -quotedValue\n"
        "  -requireQuotes -dateStyle -y2Base -decimalDelim -encoding -fillRecord -truncString -ctrlChars\n"
        "  -crInString -ignoreZero\n\n"
        "-db, -host, -u, -pw and -lf are skipped: -D or --url chooses the database.\n",
    .run = run_nzload,
};
