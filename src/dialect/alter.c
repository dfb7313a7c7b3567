/*
 * alter.c
 *    ALTER TABLE.  Each action is a step of its own.
 */
#include "dialect/grammar.h"

static const char *const harmless_actions[] = {"?NOT VOLATILE ?CARDINALITY",
                                               "APPEND ON|OFF",
                                               "LOCKSIZE #w",
                                               "ALTER ?COLUMN #w COMPRESS SYSTEM|OFF ?DEFAULT",
                                               "PCTFREE #n",
                                               "DEACTIVATE ROW|COLUMN ACCESS CONTROL",
                                               "ACTIVATE|DEACTIVATE VALUE COMPRESSION",
                                               "LOG INDEX BUILD #w",
                                               NULL};

static const char *const missing_actions[] = {"ADD SECURITY POLICY",
                                              "ADD|DROP VERSIONING|PERIOD|MATERIALIZED",
                                              "ACTIVATE ROW|COLUMN ACCESS CONTROL",
                                              "DROP DISTRIBUTION|PARTITIONING",
                                              "REVALIDATE",
                                              NULL};

static void alter(Parser *p, const Table *table, const char *action)
{
    step(p, "ALTER TABLE %s %s", table->name.sql, action);
}

static void add_element(Parser *p, Table *table)
{
    table->elements = (Text){0};
    if (!take_constraint(p, table))
        take_column(p, table);
    alter(p, table, table->elements.data);
}

static void take_addition(Parser *p, Table *table)
{
    if (speaks(p, DB2) && take(p, "PARTITION")) {
        add_db2_range(p, table->name, false);
    } else if (take(p, "DISTRIBUTE BY ?HASH") || take(p, "PARTITIONING KEY")) {
        alter(p, table, format(p, "SET (distribute_on = %s)", key_literal(p, take_names(p))));
        take(p, "USING HASHING");
    } else if (take(p, "?COLUMN (")) {
        do
            add_element(p, table);
        while (take(p, ","));
        expect(p, ")");
    } else {
        take(p, "COLUMN");
        add_element(p, table);
    }
}

static void take_removal(Parser *p, Table *table)
{
    if (take(p, "PRIMARY KEY")) {
        step(p, "CALL aisle.drop_primary_key(%s)", regclass(p, table->name));
        return;
    }

    bool is_constraint = take(p, "CONSTRAINT|CHECK|UNIQUE") || take(p, "FOREIGN KEY");
    take(p, "COLUMN");

    const char *condition = take(p, "IF EXISTS") ? "IF EXISTS " : "", *name = take_name(p);
    bool cascades = take(p, "CASCADE");
    take(p, "RESTRICT");
    alter(p, table,
          format(p, "DROP %s %s%s%s", is_constraint ? "CONSTRAINT" : "COLUMN", condition, name,
                 cascades ? " CASCADE" : ""));
}

static void take_netezza_organizing(Parser *p, Table *table)
{
    if (take(p, "NONE"))
        alter(p, table, "RESET (organize_on)");
    else
        alter(p, table, format(p, "SET (organize_on = %s)", key_literal(p, take_names(p))));
}

static void take_detachment(Parser *p, Table *table)
{
    expect(p, "#v");

    const char *name = literal(p, folded_name(p, previous(p)));
    expect(p, "INTO ?TABLE");
    step(p, "CALL aisle.detach_range(%s, %s, %s)", regclass(p, table->name), name,
         regclass(p, take_table_name(p)));
}

static void take_new_name(Parser *p, Table *table)
{
    expect(p, "RENAME");

    const char *old = take_name(p);
    expect(p, "AS|TO");
    alter(p, table, format(p, "RENAME %s TO %s", old, take_name(p)));
}

static void take_new_enforcement(Parser *p, Table *table)
{
    const char *name = literal(p, take_name(p));

    p->is_procedural = true;
    do {
        if (take(p, "ENABLE|DISABLE QUERY OPTIMIZATION"))
            continue;

        bool is_enforced = !sees(p, "NOT");
        expect(p, "?NOT ENFORCED");
        take(p, "?NOT TRUSTED");
        step(p, "CALL aisle.enforce(%s, %s, %s)", regclass(p, table->name), name,
             is_enforced ? "true" : "false");
    } while (sees(p, "?NOT ENFORCED") || sees(p, "ENABLE|DISABLE QUERY"));
}

static void take_action(Parser *p, Table *table)
{
    refuse_any(p, missing_actions);
    if (take(p, "ADD|DROP RESTRICT ON DROP")) {
        step(p, "CALL aisle.restrict_drop(%s, %s)", regclass(p, table->name),
             token_is(p->tokens[p->at - 4], "ADD") ? "true" : "false");
    } else if (take(p, "ALTER CHECK") || take(p, "ALTER FOREIGN KEY")) {
        take_new_enforcement(p, table);
    } else if (take(p, "ADD")) {
        take_addition(p, table);
    } else if (speaks(p, DB2) && take(p, "ACTIVATE NOT LOGGED INITIALLY")) {
        if (take(p, "WITH EMPTY TABLE"))
            step(p, "TRUNCATE %s", table->name.sql);
    } else if (speaks(p, DB2) && (take_any(p, harmless_actions) || take_db2_storage(p))) {
        return;
    } else if (speaks(p, DB2) && take(p, "ATTACH PARTITION")) {
        add_db2_range(p, table->name, true);
    } else if (speaks(p, DB2) && take(p, "DETACH PARTITION")) {
        take_detachment(p, table);
    } else if (take(p, "DROP")) {
        take_removal(p, table);
    } else if (take(p, "ORGANIZE ON")) {
        take_netezza_organizing(p, table);
    } else if (take(p, "MODIFY COLUMN")) {
        bool is_listed = take(p, "(");

        do
            change_column_type(p, table->name);
        while (is_listed && take(p, ","));
        if (is_listed)
            expect(p, ")");
    } else if (speaks(p, TERADATA) && take(p, "MODIFY")) {
        teradata_modify(p, table);
    } else if (sees(p, "ALTER ?COLUMN #w SET DATA TYPE")) {
        take(p, "ALTER ?COLUMN");
        change_column_type(p, table->name);
    } else if (speaks(p, TERADATA) && sees(p, "RENAME #w AS|TO")) {
        take_new_name(p, table);
    } else {
        size_t from = p->at;

        expect(p, "ALTER|RENAME|OWNER|SET|RESET|ENABLE|DISABLE|VALIDATE|CLUSTER");
        until(p, ",|ADD|ALTER", "ORGANIZE ON");
        alter(p, table, rewrite(p, (Span){from, p->at}));
    }
}

/* Db2 puts no commas between actions. */
void alter_table(Parser *p)
{
    Table table = {.name = take_table_name(p), .is_altered = true};

    if (speaks(p, TERADATA) && take_teradata_options(p, &table) && at_end(p))
        p->is_procedural = true;
    else
        do
            take_action(p, &table);
        while (take(p, ",") || !at_end(p));
    add_steps(p, &p->steps, table.before);
    add_steps(p, &p->steps, table.after);
}
