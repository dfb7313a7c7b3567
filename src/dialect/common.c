/*
 * common.c
 *    The statements that all vendors have, in the forms that PostgreSQL lacks.
 */
#include <string.h>

#include "dialect/grammar.h"

void pass_through(Parser *p)
{
    step(p, "%s", rewrite(p, rest(p)));
}

/* For what only tunes a vendor's own storage or optimizer. */
void do_nothing(Parser *p)
{
    rest(p);
    p->is_procedural = true;
}

void groom_table(Parser *p, TableName table)
{
    step(p, "CALL aisle.groom(%s)", regclass(p, table));
}

void analyze_table(Parser *p, TableName table, Names columns)
{
    if (columns.count > 0)
        step(p, "ANALYZE %s (%s)", table.sql, name_list(p, columns));
    else
        step(p, "ANALYZE%s%s", table.sql ? " " : "", table.sql ? table.sql : "");
}

static const char *take_target(Parser *p, TableName *table)
{
    Text text = {0};

    add_mark(p, &text, peek(p, 0));
    *table = take_table_name(p);
    add(p, &text, "%s", table->sql);
    return text.data;
}

/* Tells the server what becomes of a number's extra digits: see extension/vendor/assignment.c. */
static void name_assignment_rule(Parser *p)
{
    if (speaks(p, TERADATA | DB2))
        add(p, &p->steps.text, "WITH aisle_%s AS (SELECT) ",
            speaks(p, DB2) ? "cuts_fractions" : "rounds_to_even");
}

static bool sees_lone_select(Parser *p)
{
    size_t from = p->at;
    bool is_select = sees(p, "SELECT|SEL");

    until(p, "UNION|EXCEPT|INTERSECT|MINUS");
    is_select &= at_end(p);
    p->at = from;
    return is_select;
}

void insert_rows(Parser *p)
{
    TableName table;

    name_assignment_rule(p);

    take(p, "INTO");

    const char *target = take_target(p, &table), *columns = "";
    if (speaks(p, TERADATA) && sees(p, "(") && !sees_query(p, p->at) && p->partners[p->at] + 1 == p->end) {
        step(p, "INSERT INTO %s VALUES %s", target, rewrite_lists(p, rest(p), 1));
        return;
    }
    if (sees(p, "(") && !sees_query(p, p->at))
        columns = format(p, " (%s)", name_list(p, take_names(p)));
    /* Without columns of its own, a file has the table's. */
    if (speaks(p, NETEZZA) && take(p, "SELECT * FROM")) {
        const char *source = take_external_source(p, table.sql);

        if (source) {
            step(p, "INSERT INTO %s%s SELECT * FROM %s %s", target, columns, source, rewrite(p, rest(p)));
            return;
        }
        p->at -= 3;
    }
    if (sees(p, "VALUES") || sees_lone_select(p))
        step(p, "INSERT INTO %s%s %s", target, columns, rewrite_lists(p, rest(p), 1));
    else
        step(p, "INSERT INTO %s%s %s", target, columns, rewrite_nonempty(p, rest(p), "VALUES or a query"));
}

static const char *take_table_alias(Parser *p)
{
    if (!take(p, "AS") && (!is_name(peek(p, 0)) || sees(p, "SET|FROM|WHERE|ALL|USING|RETURNING|WITH")))
        return NULL;
    return take_name(p);
}

/* Teradata lists the target among the tables that come before SET. */
static const char *take_teradata_sources(Parser *p, const char **target, const char *name)
{
    Text others = {0};

    do {
        Span item = until(p, ",|SET"), outer = focus(p, item);
        const char *own_name = sees(p, "#q") ? native_name(p, take_table_name(p).bare) : "";
        const char *alias = *own_name ? take_table_alias(p) : NULL;
        bool is_target = at_end(p) && strcmp(alias ? alias : own_name, name) == 0;

        focus(p, outer);
        if (is_target)
            *target = rewrite(p, item);
        else
            add_item(p, &others, ", ", "%s", rewrite_nonempty(p, item, "a table"));
    } while (take(p, ","));
    return others.data ? format(p, " FROM %s", others.data) : "";
}

/* The value ends at the first of these words that is in no CASE, and not in IS DISTINCT FROM. */
static Span take_assigned_value(Parser *p)
{
    static const char stops[] = ",|FROM|WHERE|ALL|RETURNING|WHEN|ELSE|CASE|END";
    size_t from = p->at, open_cases = 0;

    for (until(p, stops); sees(p, stops); until(p, stops)) {
        if (sees(p, "CASE"))
            open_cases++;
        else if (open_cases > 0)
            open_cases -= sees(p, "END");
        else if (!token_is(previous(p), "DISTINCT") && !sees(p, "ALL ("))
            break;
        p->at++;
    }
    return (Span){from, p->at};
}

static const char *take_assignments(Parser *p)
{
    Text assignments = {0};

    do {
        const char *column = sees(p, "(") ? format(p, "(%s)", name_list(p, take_names(p)))
                                          : native_name(p, take_table_name(p).bare);

        expect(p, "=");
        add_item(p, &assignments, ", ", "%s = %s", column,
                 rewrite_nonempty(p, take_assigned_value(p), "a value"));
    } while (take(p, ","));
    return assignments.data;
}

void update_rows(Parser *p)
{
    TableName table;
    const char *target = take_target(p, &table), *alias = take_table_alias(p), *sources = "";

    name_assignment_rule(p);
    if (alias)
        target = format(p, "%s AS %s", target, alias);
    if (speaks(p, TERADATA) && take(p, "FROM"))
        sources = take_teradata_sources(p, &target, alias ? alias : native_name(p, table.bare));
    expect(p, "SET");

    const char *assignments = take_assignments(p);
    take(p, "ALL");

    Span tail = until(p, "ELSE INSERT|INS");
    if (!at_end(p))
        refuse(p, "UPDATE with ELSE INSERT is not supported; use MERGE");
    step(p, "UPDATE %s SET %s%s %s", target, assignments, sources, rewrite(p, tail));
}

static const char *take_merged_row(Parser *p)
{
    const char *keyword = sees(p, "(") && !sees(p, "#( VALUES|OVERRIDING") ? "VALUES " : "";

    return format(p, "%s%s", keyword, rewrite_lists(p, until(p, "WHEN"), 1));
}

void merge_rows(Parser *p)
{
    Text text = {0};

    name_assignment_rule(p);
    take(p, "INTO");
    do {
        add(p, &text, "%s", rewrite(p, until(p, "UPDATE|UPD SET", "INSERT|INS (|VALUES")));
        if (take(p, "UPDATE|UPD SET"))
            add(p, &text, " UPDATE SET %s ", take_assignments(p));
        else if (take(p, "INSERT|INS"))
            add(p, &text, " INSERT %s ", take_merged_row(p));
    } while (!at_end(p) && !sees(p, ")"));
    step(p, "MERGE INTO %s", text.data);
}

void delete_rows(Parser *p)
{
    TableName table;

    take(p, "FROM");

    const char *target = take_target(p, &table), *alias = take_table_alias(p);
    if (speaks(p, TERADATA) && sees(p, ",|FROM"))
        refuse(p, "DELETE with a join is not supported; use a subquery");
    take(p, "ALL");
    step(p, "DELETE FROM %s%s%s %s", target, alias ? " AS " : "", alias ? alias : "", rewrite(p, rest(p)));
}

void create_view(Parser *p)
{
    bool replaces = take(p, "?CREATE ?OR REPLACE");

    expect(p, "?CREATE VIEW");

    const char *name = take_table_name(p).sql;
    const char *columns = sees(p, "(") ? format(p, " (%s)", name_list(p, take_names(p))) : "";
    expect(p, "AS");
    while (speaks(p, TERADATA) && take_locking(p))
        continue;

    Span query = until(p, "WITH ?NO ROW MOVEMENT");
    take(p, "WITH NO ROW MOVEMENT");
    step(p, "CREATE %sVIEW %s%s AS %s", replaces ? "OR REPLACE " : "", name, columns,
         rewrite_nonempty(p, query, "a query"));
}

void create_sequence(Parser *p)
{
    const char *name = take_table_name(p).sql, *type = speaks(p, DB2) ? "integer" : "bigint";

    if (take(p, "AS")) {
        Type written = take_type(p);

        type = written.kind == TYPE_DECIMAL ? "bigint" : written.sql;
    }
    step(p, "CREATE SEQUENCE %s AS %s %s", name, type, take_sequence_options(p));
}

/* What a vendor calls a table or a view may be another kind of relation here. */
static void drop_relations(Parser *p, const char *kind)
{
    size_t start = p->at;
    Text names = {0};

    p->at += 2;

    bool if_exists = take(p, "IF EXISTS");
    do
        add_item(p, &names, ", ", "%s", regclass(p, take_table_name(p)));
    while (take(p, ","));
    if_exists |= take(p, "IF EXISTS");
    if (speaks(p, TERADATA))
        take(p, "ALL");
    if (sees(p, "CASCADE|RESTRICT")) {
        p->at = start;
        pass_through(p);
        return;
    }
    step(p, "CALL aisle.drop_%s(ARRAY[%s]%s%s)", kind, names.data, if_exists ? ", if_exists => true" : "",
         speaks(p, TERADATA) ? ", alone => true" : "");
}

void drop_table(Parser *p)
{
    drop_relations(p, "tables");
}

void drop_view(Parser *p)
{
    drop_relations(p, "views");
}

void rename_table(Parser *p)
{
    TableName old = take_table_name(p);

    expect(p, "TO|AS");

    TableName new = take_table_name(p);
    if (new.schema && old.schema &&strcmp(new.schema, old.schema) != 0)
        mistake(p, "RENAME cannot move a table to another schema");
    step(p, "ALTER TABLE %s RENAME TO %s", old.sql, native_name(p, new.bare));
}
