/*
 * main.c
 *    The aisle program: finds the command and runs it.
 */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

const Command *const commands[] = {
    &start_command,
    &stop_command,
    &status_command,
    &url_command,
    &sql_command,
    &run_script_command,
    &translate_command,
    &load_command,
    &nzload_command,
    &unload_command,
    &backup_command,
    &restore_command,
    &check_command,
    &report_command,
    &gateway_command,
    &advise_command,
    &demo_command,
    &completion_command,
    NULL,
};

const Command *command_named(const char *name)
{
    const Command *const *command = commands;

    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}

static void print_overview(FILE *out)
{
    fputs("Aisle makes PostgreSQL a columnar warehouse.\n\n"
          "Usage: aisle COMMAND [-D DIR | --url URL] [ARGUMENT...]\n\n",
          out);
    for (const Command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\n\"aisle COMMAND --help\" describes a command, \"aisle --version\" prints the version.\n", out);
}

/* Where the command's name stands: -D and --url may come before it. */
static int command_position(int argc, char **argv)
{
    int at = 1;

    while (at < argc && target_option_span(argv[at]) > 0)
        at += target_option_span(argv[at]);
    return at;
}

static int dispatch(int argc, char **argv)
{
    int at = command_position(argc, argv);

    if (at >= argc) {
        print_overview(stderr);
        return 2;
    }

    char *name = argv[at];

    if (strcmp(name, "help") == 0 && at + 1 < argc)
        return dispatch(3, (char *[]){argv[0], argv[at + 1], "--help", NULL});
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0) {
        puts("aisle " AISLE_VERSION);
        return 0;
    }
    current_command = command_named(name);
    if (!current_command)
        usage_error("unknown command \"%s\"", name);
    memmove(argv + 2, argv + 1, (at - 1) * sizeof *argv);
    argv[1] = name;
    return current_command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);

    if (fflush(stdout) != 0)
        fatal("could not write to standard output: %m");
    if (ferror(stdout)) /* from an earlier flush, whose reason has gone */
        fatal("could not write to standard output");
    return status;
}
