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

/* In a range that is added or dropped later, only the server knows the column. */
static const char *later_key = "%1$I";
#define LATER_RANGES ((Ranges){.keys = {&later_key, 1}, .is_template = true})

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

static const char *range_condition(Parser *p, const Ranges *ranges, const Bound *low, const Bound *high)
{
    Text condition = {0};

    if (low->count > 0)
        add(p, &condition, "%s", bound_condition(p, ranges, low, ">"));
    if (high->count > 0)
        add_item(p, &condition, " AND ", "%s", bound_condition(p, ranges, high, "<"));
    return condition.data ? condition.data : "true";
}

static void close_range(Parser *p, Ranges *ranges)
{
    ranges->is_open_below |= ranges->low.count == 0;
    ranges->is_open_above |= ranges->high.count == 0;
    ranges->has_open_range |= ranges->low.count + ranges->high.count == 0;
    add_item(p, &ranges->conditions, " OR ", "%s", range_condition(p, ranges, &ranges->low, &ranges->high));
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
        const char *condition = rewrite_check(p, until(p, ","));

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

/* A row of a dropped range stays if a new range takes it. */
void change_teradata_ranges(Parser *p, TableName table)
{
    Text added = {0}, dropped = {0};

    while (take(p, "ADD|DROP RANGE")) {
        Text *conditions = token_is(p->tokens[p->at - 2], "ADD") ? &added : &dropped;
        Ranges ranges = LATER_RANGES;

        expect(p, "BETWEEN");
        add_item(p, conditions, " OR ", "%s", take_teradata_ranges(p, &ranges));
    }

    bool deletes = take(p, "WITH DELETE");
    const char *keeper = take(p, "WITH INSERT ?INTO") ? regclass(p, take_table_name(p)) : "NULL";

    if (dropped.data)
        step(p, "CALL aisle.drop_range(%s, %s, with_delete => %s, keeper => %s)", regclass(p, table),
             literal(p, added.data ? format(p, "(%s) AND NOT (%s)", dropped.data, added.data) : dropped.data),
             deletes ? "true" : "false", keeper);
    if (added.data)
        step(p, "CALL aisle.add_range(%s, %s)", regclass(p, table), literal(p, added.data));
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

typedef struct Partition {
    const char *name; /* or NULL */
    Bound low, high;
    const char *every; /* the width of each of the partitions that it stands for, or NULL */
} Partition;

static const char *take_width(Parser *p)
{
    bool is_enclosed = take(p, "(");
    long count = take_count(p, 100000000000000000);
    const char *width = format(p, "%ld", count);

    if (take(p, duration_units))
        width = format(p, "interval '%ld %s'", count, spelling(p, previous(p)));
    if (is_enclosed)
        expect(p, ")");
    return width;
}

static Partition take_partition(Parser *p, Ranges *ranges)
{
    Partition partition = {0};

    take(p, "PART|PARTITION");
    if (!sees(p, "STARTING|ENDING|VALUES")) {
        expect(p, "#v");
        partition.name = folded_name(p, previous(p));
    }
    if (take(p, "STARTING ?FROM"))
        partition.low = take_db2_bound(p, ranges, "MINVALUE");
    if (take(p, "ENDING|VALUES ?AT"))
        partition.high = take_db2_bound(p, ranges, "MAXVALUE");
    if (!partition.low.is_given && !partition.high.is_given)
        unexpected(p, "STARTING or ENDING");
    if (take(p, "EVERY"))
        partition.every = take_width(p);
    while (take(p, "?INDEX|LONG IN #w"))
        continue;
    add_range(p, ranges, partition.low, partition.high);
    return partition;
}

static Bound other_side(Bound bound)
{
    bound.is_exclusive = !bound.is_exclusive;
    return bound;
}

/* Calls that give the partitions their names, by which they are detached. */
typedef struct Records {
    TableName table;
    Steps steps;
    Text conditions, names; /* of the partitions that have no step yet */
} Records;

static Steps finish_records(Parser *p, Records *records)
{
    if (records->names.data)
        add_step(p, &records->steps, "CALL aisle.name_ranges(%s, ARRAY[%s], ARRAY[%s])",
                 regclass(p, records->table), records->conditions.data, records->names.data);
    records->conditions = records->names = (Text){0};
    return records->steps;
}

static void record_partition(Parser *p, Records *records, const Partition *partition)
{
    const char *condition = literal(p, range_condition(p, &LATER_RANGES, &partition->low, &partition->high));

    if (partition->every && partition->low.count == 1 && partition->high.count == 1) {
        finish_records(p, records);
        add_step(p, &records->steps, "CALL aisle.name_every_range(%s, %s, %s, %s, %s)",
                 regclass(p, records->table), condition, literal(p, partition->low.values[0]),
                 literal(p, partition->every), partition->low.is_exclusive ? "true" : "false");
    } else {
        add_item(p, &records->conditions, ", ", "%s", condition);
        add_item(p, &records->names, ", ", "%s", partition->name ? literal(p, partition->name) : "NULL");
    }
}

/* Nulls sort above all values, or below them, so they fit only a range that is open at that end. */
void take_db2_ranges(Parser *p, Table *table)
{
    Ranges ranges = {0};
    Records records = {table->name};
    bool nulls_first = false;

    expect(p, "?RANGE (");
    do {
        add_name(p, &ranges.keys, take_name(p));
        nulls_first |= ranges.keys.count == 1 && sees(p, "NULLS FIRST");
        take(p, "NULLS FIRST|LAST");
    } while (ranges.keys.count < MOST_BOUND_COLUMNS && take(p, ","));
    expect(p, ") (");
    for (Partition partition = take_partition(p, &ranges), next = {0};; partition = next) {
        bool is_last = !take(p, ",");

        if (!is_last) {
            next = take_partition(p, &ranges);
            partition.high = partition.high.is_given ? partition.high : other_side(next.low);
            next.low = next.low.is_given ? next.low : other_side(partition.high);
        }
        if (ranges.keys.count == 1)
            record_partition(p, &records, &partition);
        if (is_last)
            break;
    }

    const char *condition = finish_ranges(p, &ranges), *key = ranges.keys.items[0];
    expect(p, ")");
    add_names(p, &table->organization, ranges.keys);
    if (ranges.has_open_range)
        condition = format(p, "true OR %s IS NULL", key);
    else if (!(nulls_first ? ranges.is_open_below : ranges.is_open_above))
        condition = format(p, "%s IS NOT NULL AND (%s)", key, condition);
    add_check(p, table, ranges.keys.count == 1 ? "row_is_in_a_range" : "row_has_a_partition", condition);
    table->range_column = ranges.keys.count == 1 ? key : NULL;
    table->range_names = finish_records(p, &records);
}

void add_db2_range(Parser *p, TableName table, bool attaches)
{
    Ranges ranges = LATER_RANGES;
    Records records = {table};

    if (!sees(p, "?#v STARTING") && !sees(p, "STARTING"))
        refuse(p, "a new partition is supported only with both STARTING and ENDING");

    Partition partition = take_partition(p, &ranges);
    const char *condition = literal(p, finish_ranges(p, &ranges));
    step(p, "CALL aisle.add_range(%s, %s)", regclass(p, table), condition);
    record_partition(p, &records, &partition);
    add_steps(p, &p->steps, finish_records(p, &records));
    if (attaches) {
        expect(p, "FROM ?TABLE");
        step(p, "CALL aisle.attach_range(%s, %s, %s)", regclass(p, table), condition,
             regclass(p, take_table_name(p)));
        take(p, "BUILD|REQUIRE MISSING|MATCHING INDEXES");
    }
}
