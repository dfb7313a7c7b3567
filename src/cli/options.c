/*
 * options.c
 *    Reads a command's options, and the ones that all commands take.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum {
    OPTION_URL = 0x10000, /* clear of the commands' own codes */
    OPTION_HELP
};

Target target;
const Command *current_command;
bool help_lists_options;

static const struct option common_options[] = {
    {"dir", required_argument, NULL, 'D'},
    {"url", required_argument, NULL, OPTION_URL},
    {"help", no_argument, NULL, OPTION_HELP},
    {0},
};

static noreturn void print_help(void)
{
    printf("Usage: aisle %s %s\n\n%s\n"
           "Options of every command:\n"
           "  -D, --dir DIR   the private warehouse (default: $AISLE_DIR, else $XDG_DATA_HOME/aisle)\n"
           "      --url URL   work on this server instead of a private warehouse\n"
           "      --help      show this text\n",
           current_command->name, current_command->arguments, current_command->help);
    exit(0);
}

static noreturn void list_options(const struct option *options)
{
    for (; options->name; options++)
        printf("--%s\n", options->name);
    exit(0);
}

static struct option *with_common_options(const struct option *own)
{
    size_t count = 0;

    while (own && own[count].name)
        count++;

    struct option *all = xcalloc(count + ARRAY_LENGTH(common_options), sizeof *all);

    if (count > 0)
        memcpy(all, own, count * sizeof *all);
    memcpy(all + count, common_options, sizeof common_options);
    return all;
}

static const char *nonempty_value(const char *name)
{
    if (!*optarg)
        usage_error("%s cannot be empty", name);
    return optarg;
}

int next_option(int argc, char **argv, const char *short_options, const struct option *long_options)
{
    char *all_short = format_text(":D:%s", short_options);
    struct option *all_long = with_common_options(long_options);
    int code;

    while ((code = getopt_long(argc, argv, all_short, all_long, NULL)) == 'D' || code == OPTION_URL) {
        if (code == 'D')
            target.dir = nonempty_value("-D");
        else
            target.url = nonempty_value("--url");
        if (target.dir && target.url)
            usage_error("give -D or --url, not both");
    }
    if (code == OPTION_HELP && help_lists_options)
        list_options(all_long);
    free(all_short);
    free(all_long);

    if (code == OPTION_HELP)
        print_help();
    if (code == ':')
        usage_error("option %s needs a value", argv[optind - 1]);
    if (code == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
        usage_error("unknown option -%c", optopt);
    if (code == '?')
        usage_error("unknown option %s", argv[optind - 1]);
    return code;
}

int target_option_span(const char *argument)
{
    if (strcmp(argument, "-D") == 0 || strcmp(argument, "--dir") == 0 || strcmp(argument, "--url") == 0)
        return 2;
    return strncmp(argument, "-D", 2) == 0 || strncmp(argument, "--dir=", 6) == 0 ||
           strncmp(argument, "--url=", 6) == 0;
}

long long integer_option(const char *name, const char *text, long long min, long long max)
{
    char *end;

    errno = 0;
    long long value = strtoll(text, &end, 10);

    if (errno || end == text || *end || value < min || value > max)
        usage_error("%s takes a whole number from %lld to %lld, not \"%s\"", name, min, max, text);
    return value;
}
