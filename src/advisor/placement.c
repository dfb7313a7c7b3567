/*
 * placement.c
 *    Advice for a grid: replicas of the tables that queries broadcast, and the column that should place each
 *    large table.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "access/transam.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "advisor/advisor.h"
#include "grid/placement.h"
#include "store/options.h"

#define MOST_NODE_ROWS 50e6

/* Fewer values than this for each node would hash unevenly, so they are dealt out by name. */
#define VALUES_TO_HASH 50

/* Of the time of a table's queries: what must bear on its key. */
#define LEAST_CLAIM 0.3

/* Against a condition that prunes nodes, an exchange that is spared. */
#define EXCHANGE_WEIGHT 0.5

static bool has_replica(const Advisor *advisor, const Table *table)
{
    ListCell *cell;

    foreach (cell, advisor->indexes) {
        const Definition *definition = ((JoinIndex *)lfirst(cell))->definition;

        if (OidIsValid(definition->index) && table_is_placed(definition->index) &&
            definition_leaves(definition) == 1 && definition_leaf(definition, 0)->rel->table == table->id)
            return true;
    }
    return false;
}

void propose_replicas(Advisor *advisor)
{
    ListCell *cell;

    foreach (cell, advisor->tables) {
        Table *table = lfirst(cell);
        const Placement *target = table->broadcast_to ? placement_of(table->broadcast_to) : NULL;

        if (!target || !table->is_own || has_replica(advisor, table))
            continue;

        double bytes = table->bytes * (target->group ? target->node_count : grid_node_count());
        char *name = relation_sql(table->id);

        if (bytes > advisor->room)
            continue;
        advisor->room -= bytes;
        table->is_replicated = true;
        weigh_shapes_on(advisor, table);
        propose(advisor, "replica", name,
                list_make1(psprintf(
                    "CALL aisle.replicate(%s, %s)", quote_literal_cstr(name),
                    quote_literal_cstr(target->group ? NameStr(target->group->name) : DEFAULT_GROUP))),
                "Queries broadcast it to the nodes.")
            ->added_bytes = bytes;
    }
}

typedef struct Claim {
    AttrNumber attribute;
    double filtering_milliseconds;
    double weight;
} Claim;

static double distinct_values(const Table *table, AttrNumber attribute)
{
    return attribute > 0 && table->statistics[attribute] ? table->statistics[attribute]->distinct : 0;
}

/* How much a shape gains if the column places its table. */
static double claim_of(const Advisor *advisor, const Shape *shape, TableColumn column)
{
    double claim = 0;
    ListCell *cell;

    foreach (cell, shape->logged->description.uses) {
        const ColumnUse *use = lfirst(cell);
        bool is_other = use->kind == USE_JOIN && use->other.table == column.table &&
                        use->other.attribute == column.attribute;

        if (!is_other && (use->column.table != column.table || use->column.attribute != column.attribute))
            continue;

        const Table *partner = use->kind == USE_JOIN
                                   ? table_known(advisor, is_other ? use->column.table : use->other.table)
                                   : NULL;

        if (use->kind == USE_EQUALITY)
            return 1;
        if (use->kind == USE_DISTINCT || (partner && partner->rows >= ROWS_WORTH_ADVICE))
            claim = EXCHANGE_WEIGHT;
    }
    return claim;
}

static Claim best_claim(const Advisor *advisor, const Table *table)
{
    Relation relation = table_open(table->id, NoLock);
    Claim best = {0};
    double all = 0;
    ListCell *cell;

    foreach (cell, advisor->shapes)
        all += list_member_ptr(((Shape *)lfirst(cell))->tables, table) ? ((Shape *)lfirst(cell))->milliseconds
                                                                       : 0;
    for (int attribute = 1; attribute <= RelationGetNumberOfAttributes(relation); attribute++) {
        Claim claim = {(AttrNumber)attribute};
        Oid type = TupleDescAttr(RelationGetDescr(relation), attribute - 1)->atttypid;
        double distinct = distinct_values(table, claim.attribute);

        if (distinct < grid_node_count() - 0.5 || type >= FirstGenbkiObjectId || !type_is_hashable(type))
            continue;
        foreach (cell, advisor->shapes) {
            const Shape *shape = lfirst(cell);
            double share = claim_of(advisor, shape, (TableColumn){table->id, attribute});

            claim.filtering_milliseconds += share == 1 ? shape->milliseconds : 0;
            claim.weight += share == 1 || distinct >= VALUES_TO_HASH * grid_node_count()
                                ? share * shape->milliseconds
                                : 0;
        }
        if (claim.weight > Max(best.weight, all * LEAST_CLAIM))
            best = claim;
    }
    table_close(relation, NoLock);
    return best;
}

/* Gives each value, the commonest first, to the node with the fewest rows.  The last node takes any other. */
static char *criteria_statement(const char *table, const char *column)
{
    int nodes = grid_node_count();
    StringInfo values = palloc(sizeof(StringInfoData) * nodes), named = makeStringInfo(),
               sql = makeStringInfo();
    double *rows = palloc0(sizeof(double) * nodes);

    for (int node = 0; node < nodes; node++)
        initStringInfo(&values[node]);
    SPI_connect();
    SPI_execute(
        psprintf(
            "SELECT quote_literal(%s), count(*) FROM %s WHERE %s IS NOT NULL GROUP BY %s ORDER BY 2 DESC, 1",
            column, table, column, column),
        true, 0);
    for (uint64 row = 0; row < SPI_processed; row++) {
        const char *value = SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1);
        int least = 0;

        for (int node = 1; node < nodes; node++)
            least = rows[node] < rows[least] ? node : least;
        rows[least] += strtod(SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 2), NULL);
        appendStringInfo(&values[least], "%s%s", values[least].len ? ", " : "", value);
        if (least < nodes - 1)
            appendStringInfo(named, "%s%s", named->len ? ", " : "", value);
    }
    SPI_finish();
    if (values[nodes - 1].len == 0)
        return NULL;
    appendStringInfo(sql, "CALL aisle.partition_by(%s", quote_literal_cstr(table));
    for (int node = 0; node < nodes; node++)
        appendStringInfo(
            sql, ",\n    %s, %s", quote_literal_cstr(NameStr(grid_node_at(node)->name)),
            quote_literal_cstr(node < nodes - 1
                                   ? psprintf("%s IN (%s)", column, values[node].data)
                                   : psprintf("%s NOT IN (%s) OR %s IS NULL", column, named->data, column)));
    appendStringInfoChar(sql, ')');
    return sql->data;
}

static bool is_placed_by(const Table *table, AttrNumber attribute)
{
    return equal(option_columns(table->id, &distribute_on_option), list_make1_int(attribute)) ||
           equal(option_columns(table->id, &criteria_columns_option), list_make1_int(attribute));
}

static bool log_joins(const Advisor *advisor, const ForeignKeyCacheInfo *key)
{
    ListCell *shape, *cell;

    foreach (shape, advisor->shapes) {
        foreach (cell, ((Shape *)lfirst(shape))->logged->description.uses) {
            const ColumnUse *use = lfirst(cell);
            const TableColumn *child = use->column.table == key->conrelid ? &use->column : &use->other;
            const TableColumn *parent = child == &use->column ? &use->other : &use->column;

            if (use->kind == USE_JOIN && child->table == key->conrelid &&
                child->attribute == key->conkey[0] && parent->table == key->confrelid)
                return true;
        }
    }
    return false;
}

/* The large tables that the log joins to this one along their one foreign key to it. */
static List *children_of(const Advisor *advisor, const Table *parent, const List *settled)
{
    List *children = NIL;
    ListCell *cell, *key;

    foreach (cell, advisor->tables) {
        Table *child = lfirst(cell);
        int keys = 0, joined = 0;

        if (child == parent || !child->is_own || child->rows < ROWS_WORTH_ADVICE ||
            list_member_ptr(settled, child))
            continue;

        Relation relation = table_open(child->id, NoLock);

        foreach (key, RelationGetFKeyList(relation)) {
            keys += ((ForeignKeyCacheInfo *)lfirst(key))->confrelid == parent->id;
            joined += ((ForeignKeyCacheInfo *)lfirst(key))->confrelid == parent->id &&
                      log_joins(advisor, lfirst(key));
        }
        table_close(relation, NoLock);
        if (keys == 1 && joined == 1)
            children = lappend(children, child);
    }
    return children;
}

static void propose_key(Advisor *advisor, const Table *table, Claim claim, const List *children)
{
    char *name = relation_sql(table->id), *column = get_attname(table->id, claim.attribute, false);
    int nodes = grid_node_count();
    char *statement = distinct_values(table, claim.attribute) < VALUES_TO_HASH * nodes
                          ? criteria_statement(name, quote_identifier(column))
                          : psprintf("ALTER TABLE %s SET (distribute_on = %s)", name,
                                     columns_option(list_make1(makeString(column))));
    List *statements = list_make1(statement);
    double rows = table->rows, bytes = table->bytes;
    ListCell *cell;

    if (!statement)
        return;
    foreach (cell, children) {
        const Table *child = lfirst(cell);

        statements = lappend(statements, psprintf("ALTER TABLE %s SET (follows = %s)",
                                                  relation_sql(child->id), quote_literal_cstr(name)));
        rows += child->rows;
        bytes += child->bytes;
    }

    Proposal *proposal = propose(
        advisor, "partition", name, statements,
        psprintf("The log %s %s. Its rows need %.0f node(s), at up to 50 million on each. Rows that are "
                 "loaded do not move, so this takes effect only on empty tables.",
                 claim.filtering_milliseconds > 0 ? "could skip nodes by"
                                                  : "joins on, or counts the values of,",
                 quote_identifier(column), ceil(rows / MOST_NODE_ROWS)));

    /* It is work that the other nodes are spared, and only once the rows have moved. */
    proposal->saved_milliseconds = claim.filtering_milliseconds * (nodes - 1) / nodes;
    proposal->rewritten_bytes = bytes;
    proposal->needs_reload = true;
}

static int compare_rows(const ListCell *a, const ListCell *b)
{
    const Table *first = lfirst(a), *second = lfirst(b);

    return (first->rows > second->rows) - (first->rows < second->rows);
}

/* Parents, being smaller, come before their children. */
void propose_partitioning(Advisor *advisor)
{
    List *tables = grid_node_count() > 1 ? list_copy(advisor->tables) : NIL, *settled = NIL;
    ListCell *cell;

    list_sort(tables, compare_rows);
    foreach (cell, tables) {
        const Table *table = lfirst(cell);
        Claim claim =
            table->is_own && !list_member_ptr(settled, table) ? best_claim(advisor, table) : (Claim){0};
        List *children = claim.filtering_milliseconds > 0 ? children_of(advisor, table, settled) : NIL;

        if (claim.attribute == 0 || (table->rows < ROWS_WORTH_ADVICE && children == NIL))
            continue;
        settled = list_concat(settled, children);
        if (!is_placed_by(table, claim.attribute))
            propose_key(advisor, table, claim, children);
    }
}
