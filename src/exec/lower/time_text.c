/*
 * time_text.c
 *    to_char() of a time, and a time's own text.  PostgreSQL prints the parts that show the day, once for
 * each day, and a kernel prints those that show the clock.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "engine/term/time.h"
#include "exec/lower/datetime.h"
#include "exec/lower/text_form.h"
#include "plan/build.h"

#define LONGEST_FORMAT 128

typedef struct Keyword {
    const char *name;
    const char *clock; /* in the terms of term_clock_text(); NULL for a part of the day */
    int64 unit;        /* the text is the same throughout each of these */
} Keyword;

/* As in PostgreSQL, the longer of two that begin alike comes first. */
static const Keyword keywords[] = {
    {"YYYY"},
    {"IYYY"},
    {"YY"},
    {"MONTH"},
    {"MON"},
    {"MM"},
    {"DAY"},
    {"DY"},
    {"DDD"},
    {"DD"},
    {"IW"},
    {"WW"},
    {"Q"},
    {"HH24", "H", USECS_PER_HOUR},
    {"HH12", "h", USECS_PER_HOUR},
    {"HH", "h", USECS_PER_HOUR},
    {"AM", "P\\M", USECS_PER_HOUR},
    {"PM", "P\\M", USECS_PER_HOUR},
    {"MI", "M", USECS_PER_MINUTE},
    {"SS", "S", USECS_PER_SEC},
    {"MS", "L", 1},
    {"US", "U", 1},
};

/* A run of the format that is all of one kind. */
typedef struct Part {
    bool shows_clock;
    StringInfoData text;
} Part;

/* All in capitals or in small letters; a name of a month or a day may also have one capital. */
static bool begins_with(const char *format, const char *name)
{
    bool is_name = strncmp(name, "MON", 3) == 0 || strcmp(name, "DAY") == 0 || strcmp(name, "DY") == 0;
    bool is_small = format[0] != name[0] || (is_name && format[0] && format[1] != name[1]);

    for (size_t i = 0; name[i]; i++)
        if (format[i] != (is_small ? pg_ascii_tolower(name[i]) : name[i]) &&
            !(i == 0 && is_name && format[0] == name[0]))
            return false;
    return true;
}

static StringInfo part_for(List **parts, bool shows_clock)
{
    if (*parts == NIL || ((Part *)llast(*parts))->shows_clock != shows_clock) {
        Part *part = palloc(sizeof(Part));

        part->shows_clock = shows_clock;
        initStringInfo(&part->text);
        *parts = lappend(*parts, part);
    }
    return &((Part *)llast(*parts))->text;
}

/* How many bytes at the start of the format stand for themselves: punctuation, a zero or a quoted string. */
static size_t literal_length(const char *format)
{
    size_t quoted = *format == '"' ? strcspn(format + 1, "\"\\") : 0;

    return *format == '"' && format[1 + quoted] == '"' ? quoted + 2 : strchr("-/.,:_0 ", *format) != NULL;
}

static void add_literal(List **parts, const char *literal, size_t length)
{
    bool shows_clock = *parts && ((Part *)llast(*parts))->shows_clock;
    StringInfo text = part_for(parts, shows_clock);

    for (size_t i = 0; i < length; i++)
        if (!shows_clock || literal[i] != '"')
            appendStringInfo(text, shows_clock ? "\\%c" : "%c", literal[i]);
}

/* NIL if the format has anything else.  Lowers the unit to the least that it shows. */
static List *split_format(const char *format, int64 *unit)
{
    List *parts = NIL;

    while (*format) {
        size_t literal = literal_length(format), prefix = begins_with(format, "FM") ? strlen("FM") : 0;
        const Keyword *keyword = keywords;

        if (literal > 0) {
            add_literal(&parts, format, literal);
            format += literal;
            continue;
        }
        while (keyword < keywords + lengthof(keywords) && !begins_with(format + prefix, keyword->name))
            keyword++;
        if (keyword == keywords + lengthof(keywords) || (keyword->clock && prefix) ||
            begins_with(format, "SSSS"))
            return NIL;

        size_t length = prefix + strlen(keyword->name);
        if (keyword->clock) {
            appendStringInfoString(part_for(&parts, true),
                                   keyword->clock[0] == 'P' && format[1] == 'm' ? "pm" : keyword->clock);
            *unit = Min(*unit, keyword->unit);
        } else {
            appendBinaryStringInfo(part_for(&parts, false), format, (int)length);
        }
        format += length;
    }
    return parts;
}

static Term *clock_text(Job *job, Term *local, const char *pattern)
{
    return term_clock_text(job, term_floor_modulo(job, local, USECS_PER_DAY),
                           (Bytes){(const uint8 *)pattern, strlen(pattern)});
}

static Term *day_text(Lowering *lowering, Term *day, const char *format)
{
    Const *constant =
        makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(format), false, false);
    Expr *midnight = build_call(F_TIMESTAMP_DATE, list_make1(day_variable()));

    return for_each_day(lowering, day, build_call(F_TO_CHAR_TIMESTAMP_TEXT, list_make2(midnight, constant)),
                        any_shape(VALUE_BYTES));
}

Term *format_time(Lowering *lowering, Term *time, Oid type, const char *format)
{
    Job *job = lowering->job;
    int64 unit = USECS_PER_DAY;
    List *parts = format && strlen(format) <= LONGEST_FORMAT ? split_format(format, &unit) : NIL,
         *pieces = NIL;
    Term *local = parts ? local_time(lowering, time, type) : NULL;
    ListCell *cell;

    if (!local)
        return NULL;

    Term *units = term_floor_divide(job, local, unit);
    if (unit == USECS_PER_DAY)
        return day_text(lowering, units, format);

    Term *variable = term_column(job, column_create(job, units->shape));
    foreach (cell, parts) {
        const Part *part = lfirst(cell);

        pieces =
            lappend(pieces, part->shows_clock
                                ? clock_text(job, term_multiply(job, variable, term_integer(job, unit)),
                                             part->text.data)
                                : day_text(lowering, term_floor_divide(job, variable, USECS_PER_DAY / unit),
                                           part->text.data));
    }
    return term_memo(job, variable->column, units, concatenated(lowering, pieces));
}

Term *time_text(Lowering *lowering, Value time, Oid type)
{
    Job *job = lowering->job;
    Value shared = value_share(lowering, time);
    Term *local = DateStyle == USE_ISO_DATES ? local_time(lowering, shared.term, type) : NULL;

    if (!local)
        return NULL;

    List *pieces = list_make1(day_text(lowering, term_floor_divide(job, local, USECS_PER_DAY), "YYYY-MM-DD"));
    if (type != DATEOID)
        pieces = lappend(pieces, clock_text(job, local, " H:M:SF"));
    if (type == TIMESTAMPTZOID) {
        int64 east;

        /* A zone that a user spells out may be so far off that its hours have three digits. */
        next_offset_change((int64)shared.term->shape.low, &east);
        if (east <= -USECS_PER_DAY || east >= USECS_PER_DAY)
            return NULL;
        pieces = lappend(pieces, term_offset_text(job, term_subtract(job, local, shared.term)));
    }
    return term_sharing(lowering, shared, time, concatenated(lowering, pieces));
}
