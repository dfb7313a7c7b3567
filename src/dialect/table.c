/*
 * table.c
 *    Writes the steps that make a table, whichever vendor described it.
 */
#include "dialect/grammar.h"

const char *regclass(Parser *p, TableName name)
{
    return literal(p, name.sql);
}

bool take_on_commit(Parser *p, Table *table)
{
    if (!take(p, "ON COMMIT"))
        return false;
    table->empties_at_commit = sees(p, "DELETE");
    expect(p, "DELETE|PRESERVE ROWS");
    return true;
}

static const char *options_of(Parser *p, const Table *table)
{
    Text options = {0};

    if (table->options.data)
        add(p, &options, "%s", table->options.data);
    /* Temporary rows stay on the controller. */
    if (table->is_global)
        return text_of(options);
    if (table->spread)
        add_item(p, &options, ", ", "distribute_on = '%s'", table->spread);
    else if (table->distribution.count > 0)
        add_item(p, &options, ", ", "distribute_on = %s", key_literal(p, table->distribution));
    if (table->organization.count > 0)
        add_item(p, &options, ", ", "organize_on = %s", key_literal(p, table->organization));
    return text_of(options);
}

/* `kind` is what follows CREATE, and `body` what follows the options. */
static void add_creation(Parser *p, Steps *steps, const Table *table, const char *kind, const char *body)
{
    const char *options = options_of(p, table);

    if (!table->tablespace) {
        add_step(p, steps, "CREATE %s USING aisle%s%s%s%s", kind, *options ? " WITH (" : "", options,
                 *options ? ")" : "", body);
        return;
    }
    /* Only the server knows the tablespace's group. */
    const char *start =
        format(p, "CREATE %s USING aisle WITH (%s%snode_group = ", kind, options, *options ? ", " : "");
    add_step(p, steps, "EXECUTE %s\n    || quote_literal(aisle.tablespace_group(%s)) || %s",
             literal(p, start), literal(p, table->tablespace), literal(p, format(p, ")%s", body)));
    p->is_procedural = true;
}

static const char *definition_of(Parser *p, const Table *table)
{
    if (table->like)
        return format(p, " (LIKE %s)", table->like);
    if (!table->query)
        return format(p, " (\n%s\n)", text_of(table->elements));
    return table->columns.count > 0 ? format(p, " (%s)", name_list(p, table->columns)) : "";
}

void create_table(Parser *p, Table *table)
{
    const char *name = table->name.sql, *rows = table->rows;
    bool fills_itself = table->query && rows && table->before.count == 0;
    bool copies_limits = table->query && speaks(p, TERADATA | DB2);
    bool is_alone = !copies_limits && table->before.count + table->after.count == 0 && !table->is_set &&
                    !table->is_global && (fills_itself || !rows);
    Text body = {0};

    if (rows && table->is_set && !p->options.ansi_mode)
        rows = format(p, "SELECT DISTINCT * FROM (%s) AS source", rows);
    if (table->is_global && rows)
        refuse(p, "a GLOBAL TEMPORARY table cannot be made WITH DATA");
    if (table->is_temporary && table->empties_at_commit)
        add(p, &body, " ON COMMIT DELETE ROWS");
    if (table->query)
        add(p, &body, " AS %s%s", fills_itself ? rows : table->query, fills_itself ? "" : " WITH NO DATA");
    if (table->if_not_exists && !is_alone) {
        add(p, &p->steps.text, "IF to_regclass(%s) IS NOT NULL THEN RETURN; END IF;\n",
            regclass(p, table->name));
        p->is_procedural = true;
    }
    add_creation(p, &p->steps, table,
                 format(p, "%sTABLE %s%s%s",
                        table->is_temporary ? "TEMPORARY "
                        : table->is_global  ? "UNLOGGED "
                                            : "",
                        table->if_not_exists ? "IF NOT EXISTS " : "", name, definition_of(p, table)),
                 text_of(body));
    add_steps(p, &p->steps, table->before);
    if (rows && !fills_itself)
        step(p, "INSERT INTO %s OVERRIDING SYSTEM VALUE %s", name, rows);
    if (table->is_set)
        step(p, "CALL aisle.set_table(%s)", regclass(p, table->name));
    if (copies_limits)
        step(p, "CALL aisle.copy_type_limits_of(%s, %s)", regclass(p, table->name), literal(p, table->query));
    add_steps(p, &p->steps, table->after);
    if (table->is_global)
        step(p, "CALL aisle.make_global_temporary(%s, until_commit => %s)", regclass(p, table->name),
             table->empties_at_commit ? "true" : "false");
}

void create_join_index(Parser *p, Steps *steps, const Table *index, const char *query)
{
    Table view = *index;

    view.options = (Text){0};
    add(p, &view.options, "join_index");
    create_materialized_view(p, steps, &view, query);
}

void create_materialized_view(Parser *p, Steps *steps, const Table *view, const char *query)
{
    const char *columns = view->columns.count > 0 ? format(p, " (%s)", name_list(p, view->columns)) : "";

    add_creation(p, steps, view, format(p, "MATERIALIZED VIEW %s%s", view->name.sql, columns),
                 format(p, " AS %s", query));
}
