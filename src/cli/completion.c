/*
 * completion.c
 *    aisle completion: a script for bash, which asks the program for its commands and options each time.
 */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "dialect/dialect.h"

/* With nothing to offer, bash falls back on file names. */
static const char script[] =
    "# Completion for aisle.  Source it, or put it among bash-completion's files.\n"
    "_aisle() {\n"
    "    local words\n"
    "    words=$(\"${1/#\\~/$HOME}\" completion --for -- \"${COMP_WORDS[@]:1:COMP_CWORD}\" 2>/dev/null)\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
    "}\n"
    "complete -o default -F _aisle aisle\n";

/* Bash makes three words of --name=value. */
static int skip_target_options(int count, char **words)
{
    int at = 0;

    while (at < count && target_option_span(words[at]) > 0)
        at += target_option_span(words[at]) + (at + 1 < count && strcmp(words[at + 1], "=") == 0);
    return at;
}

static bool awaits_dialect(int count, char **words)
{
    for (int at = count - 2; at >= 0; at--)
        if (strcmp(words[at], "=") != 0)
            return strcmp(words[at], "--dialect") == 0;
    return false;
}

/* The last of the words is the one being typed. */
static int print_candidates(int count, char **words)
{
    int at = skip_target_options(count, words);
    const Command *command = at < count ? command_named(words[at]) : NULL;

    if (at == count - 1) {
        for (const Command *const *each = commands; *each; each++)
            puts((*each)->name);
        puts("--dir\n--url\n--help\n--version");
    } else if (awaits_dialect(count, words)) {
        for (Dialect dialect = DIALECT_POSTGRES; dialect <= DIALECT_OMNIDEX; dialect++)
            puts(dialect_name(dialect));
    } else if (command && words[count - 1][0] == '-') {
        help_lists_options = true;
        optind = 0;
        return command->run(2, (char *[]){words[at], "--help", NULL});
    }
    return 0;
}

static int run_completion(int argc, char **argv)
{
    static const struct option options[] = {{"for", no_argument, NULL, 'f'}, {0}};
    bool completes = false;

    while (next_option(argc, argv, "", options) != -1)
        completes = true;
    if (completes)
        return print_candidates(argc - optind, argv + optind);
    if (optind < argc && (argc - optind > 1 || strcmp(argv[optind], "bash") != 0))
        usage_error("there is completion only for bash");
    fputs(script, stdout);
    return 0;
}

const Command completion_command = {
    .name = "completion",
    .arguments = "[bash]",
    .summary = "print the script that completes commands and options in bash",
    .help = "The Debian package installs the script.  Otherwise, add to ~/.bashrc:\n\n"
            "  source <(aisle completion)\n\n"
            "      --for -- WORD...   what the script calls: print the candidates for the last word\n",
    .run = run_completion,
};
