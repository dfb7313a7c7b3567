/*
 * main.c
 *    The aisle program: finds the command and runs it.
 */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static const Command *const commands[] = {
    NULL,
};

static void print_overview(FILE *out)
{
    fputs("Aisle makes PostgreSQL a columnar warehouse.\n\n"
          "Usage: aisle COMMAND [-D DIR | --url URL] [ARGUMENT...]\n\n",
          out);
    for (const Command *const *command = commands; *command; command++)
        fprintf(out, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fputs("\n\"aisle COMMAND --help\" describes a command, \"aisle --version\" prints the version.\n", out);
}

/* Where the command's name stands: -D and --url may come before it. */
static int command_position(int argc, char **argv)
{
    int at = 1;

    while (at < argc && (strncmp(argv[at], "-D", 2) == 0 || strncmp(argv[at], "--dir", 5) == 0 ||
                         strncmp(argv[at], "--url", 5) == 0)) {
        bool value_follows = argv[at][1] == 'D' ? argv[at][2] == '\0' : !strchr(argv[at], '=');

        at += value_follows ? 2 : 1;
    }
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

    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0) {
        puts("aisle " AISLE_VERSION);
        return 0;
    }
    for (const Command *const *command = commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0) {
            memmove(argv + 2, argv + 1, (at - 1) * sizeof *argv);
            argv[1] = name;
            current_command = *command;
            return current_command->run(argc - 1, argv + 1);
        }
    }
    usage_error("unknown command \"%s\"", name);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);

    if (fflush(stdout) != 0)
        fatal("could not write to standard output: %m");
    return status;
}
