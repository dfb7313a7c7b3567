/*
 * omnidex.c
 *    Omnidex's environments, and its tables on nodes.
 */
#include <string.h>

#include "dialect/grammar.h"

typedef struct Nodes {
    size_t count, with_criteria;
    Text criteria;     /* arguments for aisle.partition_by() */
    bool reads_parent; /* a criterion has a subquery */
} Nodes;

static const char *take_node_name(Parser *p)
{
    expect(p, "#w");
    return literal(p, folded_name(p, previous(p)));
}

void omnidex_environment(Parser *p)
{
    Text names = {0};

    for (until(p, "NODE"); take(p, "NODE"); until(p, "NODE")) {
        const char *name = take_node_name(p);

        /* The controller holds what is not partitioned. */
        if (!sees(p, "UNPARTITIONED"))
            add_item(p, &names, ", ", "%s", name);
    }
    step(p, "CALL aisle.expect_nodes(ARRAY[%s]::text[])", text_of(names));
}

static void take_criterion(Parser *p, Nodes *nodes, const char *node)
{
    if (!node)
        mistake(p, "PARTITION_BY needs a NODE before it");
    if (peek(p, 0).kind != TOKEN_STRING && peek(p, 0).kind != TOKEN_QUOTED_NAME)
        unexpected(p, "criteria in quotes");

    const char *criterion = contents(p, peek(p, 0));
    Lexer lexer = {criterion, criterion + strlen(criterion), p->options};
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;)
        nodes->reads_parent |= token_is(token, "SELECT");
    add(p, &nodes->criteria, ", %s, %s", node, literal(p, criterion));
    nodes->with_criteria++;
    p->at++;
}

static Nodes take_nodes(Parser *p)
{
    Nodes nodes = {0};
    const char *node = NULL;

    for (;;) {
        if (take(p, "NODE")) {
            node = take_node_name(p);
            nodes.count++;
        } else if (take(p, "PARTITION_BY") || take(p, "PARTITION BY")) {
            take_criterion(p, &nodes, node);
        } else if (take(p, "PHYSICAL #v")) {
            remark(p, "PHYSICAL files are not read; fill the table with \"aisle load\"");
        } else if (!take(p, "OPTIONS|DATA_CACHING|INDEX_MAINTENANCE|CARDINALITY|TYPE #v")) {
            return nodes;
        }
    }
}

static void place_table(Parser *p, Table *table, const Nodes *nodes)
{
    const char *name = regclass(p, table->name);

    if (nodes->count == 0)
        return;
    if (nodes->with_criteria > 0 && !nodes->reads_parent)
        add_step(p, &table->before, "CALL aisle.partition_by(%s%s)", name, nodes->criteria.data);
    else if (nodes->count > 1 && table->first_parent)
        add(p, &table->options, "follows = %s", literal(p, table->first_parent));
    else if (nodes->reads_parent)
        refuse(p, "PARTITION_BY with a subquery is supported only in a table with a FOREIGN constraint");
    else if (nodes->count > 1)
        table->spread = "replicated";
}

void omnidex_table(Parser *p)
{
    Table table = {.name = take_table_name(p)};
    Nodes nodes = take_nodes(p);

    take_elements(p, &table);
    if (take(p, "AS"))
        refuse(p, "a rollup table (CREATE TABLE with AS) is not supported; make a join index");
    take(p, "IN #v");
    if (take(p, "WITH"))
        rest(p);
    place_table(p, &table, &nodes);
    create_table(p, &table);
}

void omnidex_statistics(Parser *p)
{
    analyze_table(p, take(p, "FOR ?TABLE") ? take_table_name(p) : (TableName){0}, (Names){0});
    rest(p);
}
