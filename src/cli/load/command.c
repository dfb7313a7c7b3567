/*
 * command.c
 *    The options of "aisle load".
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/encoding.h"
#include "cli/load/load.h"

char delimiter_option(const char *text)
{
    char delimiter = delimiter_named(text);

    if (!delimiter)
        usage_error("--delimiter takes \"tab\", a code such as ^A, or one ASCII character that is not a "
                    "letter, digit, dot, "
                    "backslash, double quote or line break");
    return delimiter;
}

static char character_option(const char *name, const char *text)
{
    if (*text && (text[1] || !ispunct((unsigned char)*text) || strchr(".+-", *text)))
        usage_error("%s takes one punctuation character, or '' for none", name);
    return *text;
}

static uint8_t order_option(const char *text)
{
    static const char *const names[] = {"ymd", "dmy", "mdy"};

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (strcasecmp(text, names[i]) == 0)
            return 1 << i;
    }
    usage_error("--date-order takes dmy, mdy or ymd");
}

static uint8_t mark_option(const char *text)
{
    if (strcmp(text, ".") != 0 && strcmp(text, ",") != 0)
        usage_error("--decimal-mark takes . or ,");
    return *text == '.' ? MARK_POINT : MARK_COMMA;
}

static void take_option(LoadOptions *options, int code, bool *limits_errors)
{
    Rules *rules = &options->rules;

    switch (code) {
    case 'd':
        rules->syntax.delimiter = delimiter_option(optarg);
        break;
    case 'H':
    case 'N':
        options->header = code == 'H' ? HEADER_PRESENT : HEADER_ABSENT;
        break;
    case 'Q':
    case 'q':
        rules->syntax.quote = code == 'q' ? character_option("--quote", optarg) : '\0';
        break;
    case 'e':
        rules->syntax.escape = character_option("--escape", optarg);
        break;
    case 'n':
        rules->null_text = optarg;
        options->names_null_text = true;
        break;
    case 'o':
        rules->orders = order_option(optarg);
        break;
    case 'y':
        rules->first_year = (int)integer_option("--first-year", optarg, 1, 9900);
        break;
    case 'm':
        rules->marks = mark_option(optarg);
        break;
    case 'E':
        require_encoding(rules->encoding = optarg);
        break;
    case 'M':
        rules->max_errors = integer_option("--max-errors", optarg, 0, INT64_MAX);
        *limits_errors = true;
        break;
    case 'r':
        options->rejects_path = optarg;
        break;
    case 'u':
        options->skips_unknown = true;
        break;
    case 'c':
        options->creates = true;
        break;
    default:
        rules->keeps_empty_rows = true;
    }
}

static int run_load(int argc, char **argv)
{
    static const struct option known[] = {
        {"delimiter", required_argument, NULL, 'd'},
        {"separator", required_argument, NULL, 'd'},
        {"header", no_argument, NULL, 'H'},
        {"no-header", no_argument, NULL, 'N'},
        {"quote", required_argument, NULL, 'q'},
        {"no-quotes", no_argument, NULL, 'Q'},
        {"escape", required_argument, NULL, 'e'},
        {"null", required_argument, NULL, 'n'},
        {"date-order", required_argument, NULL, 'o'},
        {"date-style", required_argument, NULL, 'o'},
        {"first-year", required_argument, NULL, 'y'},
        {"decimal-mark", required_argument, NULL, 'm'},
        {"encoding", required_argument, NULL, 'E'},
        {"max-errors", required_argument, NULL, 'M'},
        {"rejects", required_argument, NULL, 'r'},
        {"skip-unknown", no_argument, NULL, 'u'},
        {"create", no_argument, NULL, 'c'},
        {"keep-empty-rows", no_argument, NULL, 'k'},
        {0},
    };
    LoadOptions options = {default_rules()};
    Syntax *syntax = &options.rules.syntax;
    bool limits_errors = false;

    if (has_nzload_arguments(argc, argv)) {
        current_command = &nzload_command;
        return nzload_command.run(argc, argv);
    }
    for (int code; (code = next_option(argc, argv, "d:", known)) != -1;)
        take_option(&options, code, &limits_errors);
    if (argc - optind < 2)
        usage_error("give a table and at least one file");
    if (syntax->escape == syntax->quote)
        syntax->escape = '\0'; /* a doubled quote is always taken */
    if (syntax->delimiter && (syntax->delimiter == syntax->quote || syntax->delimiter == syntax->escape))
        usage_error("the separator cannot also be the quote or the escape");
    if (options.rejects_path && !limits_errors)
        options.rules.max_errors = NO_LIMIT;
    load_files(&options, argv[optind], argv + optind + 1, argc - optind - 1);
    return 0;
}

const Command load_command = {
    .name = "load",
    .arguments = "[OPTION...] TABLE FILE...",
    .summary = "load delimited text files into a table, all or nothing",
    .help =
        "A FILE of - is standard input; gzip and zstd are decompressed.  The separator, the header, and the\n"
        "spelling of numbers and dates are found in each file.  See also \"aisle nzload --help\".\n\n"
        "      --create                make the table from the files\n"
        "  -d, --delimiter C           the separator: one character, \"tab\", or a code such as ^A\n"
        "      --separator C           the same\n"
        "      --header, --no-header   whether the first row names the columns\n"
        "      --skip-unknown          leave out the header's fields that the table lacks\n"
        "      --quote C, --no-quotes  the quote character (default: \")\n"
        "      --escape C              makes the next character ordinary (default: none)\n"
        "      --null TEXT             the unquoted text that means NULL (default: an empty field)\n"
        "      --date-order ORDER      dmy, mdy or ymd, for dates such as 03/04/2024\n"
        "      --date-style ORDER      the same\n"
        "      --first-year YEAR       the earliest that two digits can stand for\n"
        "      --decimal-mark C        . or , for numbers such as 1.234\n"
        "      --encoding NAME         such as windows-1252 (default: UTF-8, or what a byte-order mark "
        "says)\n"
        "      --max-errors N          load the good rows if at most N are bad\n"
        "      --rejects FILE          write the bad rows there; alone, it allows any number\n"
        "      --keep-empty-rows       load a row of empty fields as NULLs, instead of skipping it\n",
    .run = run_load,
};
