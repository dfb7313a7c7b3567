/*
 * ranges.c
 *    Teradata's RANGE_N and CASE_N, and Db2's ranges.
 *
 * Zone maps skip what partitions would, so the columns become organizing keys.  All that is left of the
 * ranges is which rows they refuse, and that is one check for each level.
 */
#include "dialect/grammar.h"

#define MOST_BOUND_COLUMNS 16

/* With no values it is open. */
typedef struct Bound {
    const char *values[MOST_BOUND_COLUMNS];
    size_t count;
    bool is_given, is_exclusive;
} Bound;

typedef struct Ranges {
    Names keys;      /* columns, or one expression */
    Text conditions; /* of the ranges before the latest */
    Bound low, high; /* of the latest */
    size_t count;
    bool is_open_below, is_open_above, has_open_range;
    bool is_template; /* the conditions go through the server's format() */
} Ranges;

static const char *bound_condition(Parser *p, const Ranges *ranges, const Bound *bound, const char *sign)
{
    Names keys = ranges->keys, values = {(const char **)bound->values, bound->count};
    Text list = {0};

    keys.count = bound->count;
    for (const char *c = name_list(p, values); *c; c++)
        add_bytes(p, &list, *c == '%' ? "%%" : c, 1 + (*c == '%' && ranges->is_template));
    return format(p, keys.count == 1 ? "%s %s%s %s" : "(%s) %s%s (%s)", name_list(p, keys), sign,
                  bound->is_exclusive ? "" : "=", list.data);
}

static void close_range(Parser *p, Ranges *ranges)
{
    Text condition = {0};

    if (ranges->low.count > 0)
        add(p, &condition, "%s", bound_condition(p, ranges, &ranges->low, ">"));
    if (ranges->high.count > 0)
        add_item(p, &condition, " AND ", "%s", bound_condition(p, ranges, &ranges->high, "<"));
    ranges->is_open_below |= ranges->low.count == 0;
    ranges->is_open_above |= ranges->high.count == 0;
    ranges->has_open_range |= !condition.data;
    add_item(p, &ranges->conditions, " OR ", "%s", condition.data ? condition.data : "true");
}

/* A range with no start or no end meets its neighbour, so the two are one. */
static void add_range(Parser *p, Ranges *ranges, Bound low, Bound high)
{
    if (ranges->count == 0 && !low.is_given)
        mistake(p, "the first range needs a start");
    if (ranges->count > 0 && low.is_given && ranges->high.is_given)
        close_range(p, ranges);
    if (ranges->count++ == 0 || (low.is_given && ranges->high.is_given))
        ranges->low = low;
    ranges->high = high;
}

static const char *finish_ranges(Parser *p, Ranges *ranges)
{
    if (!ranges->high.is_given)
        mistake(p, "the last range needs an end");
    close_range(p, ranges);
    return ranges->conditions.data;
}

static const char *take_bound_value(Parser *p, Span value)
{
    for (size_t i = value.from; i < value.to; i++) {
        if (token_among(p->tokens[i], "CURRENT_DATE|CURRENT_TIMESTAMP|CURRENT")) {
            p->at = i;
            refuse(p, "a range that moves with the current date is not supported");
        }
    }
    p->reads_times = true;

    const char *native = rewrite_nonempty(p, value, "a bound");
    p->reads_times = false;
    return value.to - value.from > 2 ? format(p, "(%s)", native) : native;
}

/* The name tells aisle.add_range() what it may do with the check. */
static void add_check(Parser *p, Table *table, const char *name, const char *condition)
{
    add_step(p, &table->before, "ALTER TABLE %s ADD CONSTRAINT %s CHECK (%s)", table->name.sql, name,
             condition);
}

/* Teradata */

static Bound take_teradata_bound(Parser *p)
{
    Bound bound = {.is_given = true};

    if (!take(p, "*"))
        bound.values[bound.count++] = take_bound_value(p, until(p, ",|AND|EACH|ADD|DROP|WITH"));
    return bound;
}

static const char *take_teradata_ranges(Parser *p, Ranges *ranges)
{
    do {
        Bound low = take_teradata_bound(p), high = take(p, "AND") ? take_teradata_bound(p) : (Bound){0};

        if (take(p, "EACH"))
            until(p, ",|ADD|DROP|WITH");
        add_range(p, ranges, low, high);
    } while (!sees(p, ", NO|UNKNOWN") && take(p, ","));
    return finish_ranges(p, ranges);
}

/* The rest of RANGE_N or CASE_N: which rows have a partition besides those that it lists. */
static void take_leftovers(Parser *p, bool *takes_others, bool *takes_unknown)
{
    *takes_others = take(p, ", NO RANGE|CASE");
    *takes_unknown = take(p, ",|OR UNKNOWN");
    expect(p, ")");
}

static const char *take_range_n(Parser *p, const char **check_name)
{
    Span tested = until(p, "BETWEEN");
    const char *key = rewrite_nonempty(p, tested, "a column");
    bool takes_others, takes_unknown;

    if (tested.to - tested.from > 1)
        key = format(p, "(%s)", key);
    expect(p, "BETWEEN");

    Ranges ranges = {.keys = {&key, 1}};
    const char *condition = take_teradata_ranges(p, &ranges);
    take_leftovers(p, &takes_others, &takes_unknown);
    if (ranges.has_open_range || (takes_others && takes_unknown))
        return NULL;
    if (takes_others || tested.to - tested.from == 1)
        *check_name = takes_others ? "row_has_a_range_key" : "row_is_in_a_range";
    if (takes_others)
        return format(p, "%s IS NOT NULL", key);
    return takes_unknown ? condition : format(p, "%s IS NOT NULL AND (%s)", key, condition);
}

/* The first condition that is not false decides. */
static const char *take_case_n(Parser *p)
{
    Text cases = {0};
    bool takes_others, takes_unknown;

    do {
        const char *condition = rewrite_nonempty(p, until(p, ","), "a condition");

        add(p, &cases, " WHEN (%s) IS NOT FALSE THEN (%s)", condition, condition);
    } while (!sees(p, ", NO|UNKNOWN") && take(p, ","));
    take_leftovers(p, &takes_others, &takes_unknown);
    if (takes_others && takes_unknown)
        return NULL;
    return format(p, "CASE%s ELSE %s END IS %s", cases.data, takes_others ? "true" : "false",
                  takes_unknown ? "NOT FALSE" : "TRUE");
}

/* Where the table's columns are not known, only a name that is tested alone can be told from a keyword. */
static void organize_on_mentions(Parser *p, Table *table, Span level)
{
    for (size_t i = level.from; i < level.to; i++) {
        if (!is_name(p->tokens[i]) || sees_at(p, i, "#w (|.") || sees_at(p, i, "#w #s"))
            continue;

        const char *name = native_name(p, folded_name(p, p->tokens[i]));
        if (has_name(&table->columns, name) || level.to - level.from == 1 ||
            (i == level.from + 2 && sees_at(p, i, "#w BETWEEN|=|<|>|<=|>=|IN")))
            add_name(p, &table->organization, name);
    }
}

static void take_level(Parser *p, Table *table, int level, bool checks)
{
    size_t from = p->at;
    const char *condition, *name = "row_has_a_partition";

    if (take(p, "COLUMN")) {
        until(p, ",|UNIQUE|INDEX|PRIMARY|ON", "NO PRIMARY");
        return;
    }
    if (take(p, "RANGE_N ("))
        condition = take_range_n(p, &name);
    else if (take(p, "CASE_N ("))
        condition = take_case_n(p);
    else
        condition = format(p, "(%s) IS NOT NULL",
                           rewrite_nonempty(p, until(p, ",|UNIQUE|INDEX|PRIMARY|ON|ADD", "NO PRIMARY"),
                                            "RANGE_N or CASE_N"));
    organize_on_mentions(p, table, (Span){from, p->at});
    take(p, "ADD #n");
    if (condition && checks)
        add_check(p, table, level > 1 ? format(p, "%s_%d", name, level) : name, condition);
}

void take_teradata_partitions(Parser *p, Table *table, bool checks)
{
    bool is_list = take(p, "(");
    int level = 1;

    do
        take_level(p, table, level++, checks);
    while (is_list && take(p, ","));
    if (is_list)
        expect(p, ")");
}

/* Db2 */

/* From MINVALUE or MAXVALUE on, the columns tell nothing but whether the ones before are in or out. */
static Bound take_db2_bound(Parser *p, const Ranges *ranges, const char *inclusive_extreme)
{
    Bound bound = {.is_given = true};
    bool is_tuple = take(p, "("), is_cut = false;

    do {
        if (sees(p, "MINVALUE|MAXVALUE")) {
            bound.is_exclusive = is_cut ? bound.is_exclusive : !sees(p, inclusive_extreme);
            is_cut = take(p, "#w");
            continue;
        }
        if (bound.count == ranges->keys.count || is_cut)
            unexpected(p, is_cut ? "MINVALUE or MAXVALUE" : "no more values than there are columns");
        bound.values[bound.count++] =
            take_bound_value(p, until(p, ",|INCLUSIVE|EXCLUSIVE|ENDING|EVERY|IN|INDEX|LONG|FROM"));
    } while (is_tuple && take(p, ","));
    if (is_tuple)
        expect(p, ")");
    if (take(p, "INCLUSIVE|EXCLUSIVE") && !is_cut)
        bound.is_exclusive = token_is(previous(p), "EXCLUSIVE");
    return bound;
}

static void take_db2_range(Parser *p, Ranges *ranges)
{
    take(p, "PART|PARTITION");
    if (!sees(p, "STARTING|ENDING|VALUES"))
        expect(p, "#v");

    Bound low = take(p, "STARTING ?FROM") ? take_db2_bound(p, ranges, "MINVALUE") : (Bound){0};
    Bound high = take(p, "ENDING|VALUES ?AT") ? take_db2_bound(p, ranges, "MAXVALUE") : (Bound){0};
    if (!low.is_given && !high.is_given)
        unexpected(p, "STARTING or ENDING");
    if (take(p, "EVERY"))
        until(p, ",");
    while (take(p, "?INDEX|LONG IN #w"))
        continue;
    add_range(p, ranges, low, high);
}

/* Nulls sort above all values, or below them, so they fit only a range that is open at that end. */
void take_db2_ranges(Parser *p, Table *table)
{
    Ranges ranges = {0};
    bool nulls_first = false;

    expect(p, "?RANGE (");
    do {
        add_name(p, &ranges.keys, take_name(p));
        nulls_first |= ranges.keys.count == 1 && sees(p, "NULLS FIRST");
        take(p, "NULLS FIRST|LAST");
    } while (ranges.keys.count < MOST_BOUND_COLUMNS && take(p, ","));
    expect(p, ") (");
    do
        take_db2_range(p, &ranges);
    while (take(p, ","));

    const char *condition = finish_ranges(p, &ranges);
    expect(p, ")");
    add_names(p, &table->organization, ranges.keys);
    if (!(nulls_first ? ranges.is_open_below : ranges.is_open_above))
        condition = format(p, "%s IS NOT NULL AND (%s)", ranges.keys.items[0], condition);
    if (!ranges.has_open_range)
        add_check(p, table, ranges.keys.count == 1 ? "row_is_in_a_range" : "row_has_a_partition", condition);
}

/* Later changes.  Only the server knows the column. */

static const char *later_key = "%1$I";

void change_teradata_range(Parser *p, TableName table, bool adds)
{
    Ranges ranges = {.keys = {&later_key, 1}, .is_template = true};

    expect(p, "BETWEEN");

    const char *condition = literal(p, take_teradata_ranges(p, &ranges));
    if (adds)
        step(p, "CALL aisle.add_range(%s, %s)", regclass(p, table), condition);
    else
        step(p, "CALL aisle.drop_range(%s, %s, with_delete => %s)", regclass(p, table), condition,
             token_is(p->tokens[p->end - 1], "DELETE") ? "true" : "false");
}

void add_db2_range(Parser *p, TableName table)
{
    Ranges ranges = {.keys = {&later_key, 1}, .is_template = true};

    take_db2_range(p, &ranges);
    step(p, "CALL aisle.add_range(%s, %s)", regclass(p, table), literal(p, finish_ranges(p, &ranges)));
}
