/*
 * netezza.c
 *    The options of nzload and of external tables, with Netezza's defaults.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dialect/file/row.h"

/* Every spelling that these choose between is read anyway, or they are about logs and buffers. */
static const char idle_options[] =
    "datedelim timedelim datetimedelim timestyle boolstyle timeextrazeros timeroundnanos logdir "
    "logsize socketbufsize filebufsize filebufbytesize includezeroseconds disablenfc adjustdistzeroint "
    "loadthreads allowreplay";
static const char flags[] =
    "fillrecord truncstring ctrlchars crinstring lfinstring ignorezero requirequotes includeheader compress "
    "timeextrazeros timeroundnanos includezeroseconds disablenfc adjustdistzeroint allowreplay";

/* The word's position in a list of them, from 1, or 0. */
static int position_among(const char *word, const char *list)
{
    for (int position = 1; *list; position++) {
        size_t length = strcspn(list, " ");

        if (strlen(word) == length && strncasecmp(word, list, length) == 0)
            return position;
        list += length + (list[length] == ' ');
    }
    return 0;
}

Rules netezza_rules(char delimiter)
{
    Rules rules = default_rules();

    rules.syntax = (Syntax){.delimiter = delimiter, .newline = '\n'};
    rules.null_text = "NULL";
    rules.marks = MARK_POINT;
    rules.orders = ORDER_YMD;
    rules.first_year = POSTGRES_FIRST_YEAR;
    rules.trailing = 1;
    rules.is_netezza = rules.keeps_empty_rows = rules.refuses_controls = rules.refuses_returns = true;
    return rules;
}

bool netezza_option_is_flag(const char *name)
{
    return position_among(name, flags);
}

static const char *set_flag(Rules *rules, const char *name, const char *value)
{
    bool on = !*value || position_among(value, "true on yes 1");

    if (!on && !position_among(value, "false off no 0"))
        return "takes true or false";
    if (position_among(name, "fillrecord"))
        rules->fills_rows = on;
    else if (position_among(name, "truncstring"))
        rules->truncates = on;
    else if (position_among(name, "ctrlchars"))
        rules->refuses_controls = !on;
    else if (position_among(name, "crinstring"))
        rules->refuses_returns = !on;
    else if (position_among(name, "ignorezero"))
        rules->drops_zero_bytes = on;
    else if (position_among(name, "requirequotes"))
        rules->requires_quotes = on;
    else if (on)
        return "is not supported";
    return NULL;
}

static const char *set_number(Rules *rules, const char *name, const char *value)
{
    char *end;

    errno = 0;

    long long number = strtoll(value, &end, 10);

    if (errno || end == value || *end || number < 0)
        return "takes a whole number";
    if (position_among(name, "maxerrors"))
        rules->max_errors = number == 0 ? NO_LIMIT : number - 1; /* the nth bad row is the one that fails */
    else if (position_among(name, "maxrows"))
        rules->max_rows = number == 0 ? NO_LIMIT : number;
    else if (position_among(name, "skiprows"))
        rules->skipped_rows = number;
    else if (number > 0 && number <= 9900)
        rules->first_year = (int)number;
    else
        return "takes a year";
    return NULL;
}

const char *netezza_set_option(Rules *rules, const char *name, const char *value)
{
    int choice;

    if (position_among(name, idle_options))
        return NULL;
    if (netezza_option_is_flag(name))
        return set_flag(rules, name, value);
    if (position_among(name, "maxerrors maxrows skiprows y2base"))
        return set_number(rules, name, value);
    if (position_among(name, "delimiter delim"))
        return (rules->syntax.delimiter = delimiter_named(value))
                   ? NULL
                   : "takes one ASCII character that is not a letter, digit, dot, backslash or double quote";
    if (position_among(name, "nullvalue")) {
        rules->null_text = value;
        return NULL;
    }
    if (position_among(name, "escapechar escape")) {
        rules->syntax.escape = *value ? '\\' : '\0';
        return !*value || position_among(value, "\\ \\\\") ? NULL : "takes only a backslash";
    }
    if (position_among(name, "quotedvalue")) {
        choice = position_among(value, "single yes double no");
        rules->syntax.quote = choice == 4 ? '\0' : choice == 3 ? '"' : '\'';
        return choice ? NULL : "takes SINGLE, YES, DOUBLE or NO";
    }
    if (position_among(name, "datestyle")) {
        choice = position_among(value, "ymd dmy mdy y2md dmy2 mdy2 y2mond dmony mondy ymond dmony2 mondy2");
        rules->orders = choice ? 1 << (choice - 1) % MOST_READINGS : ORDER_YMD;
        return choice ? NULL : "takes YMD, DMY, MDY or a form of these";
    }
    if (position_among(name, "decimaldelim")) {
        rules->marks = *value == ',' ? MARK_COMMA : MARK_POINT;
        return position_among(value, ". ,") ? NULL : "takes a point or a comma";
    }
    if (position_among(name, "encoding")) {
        choice = position_among(value, "latin9 latin-9 internal utf8 utf-8");
        rules->encoding = choice <= 2 ? "LATIN9" : NULL;
        return choice ? NULL : "takes INTERNAL, UTF8 or LATIN9";
    }
    if (position_among(name, "format"))
        return position_among(value, "text") ? NULL : "takes only TEXT";
    if (position_among(name, "recorddelim"))
        return position_among(value, "\n \r\n \\n \\r\\n") ? NULL : "takes only a line end";
    return "is not supported";
}
