/*
 * scheme.c
 *    The optimizer plans only for rows where they are, so a placement that does not exist is judged here, by
 *    the columns that a shape filters, joins and counts.  The unit is a row that is scanned.
 */
#include "postgres.h"

#include <math.h>

#include "advisor/scheme.h"
#include "grid/table/home.h"
#include "grid/table/inspect.h"
#include "pg/catalog.h"

#define MOVED_ROW_COST 4.0

/* Of the rows that a node should have at least: as many as it scans in the time that it takes to start. */
#define START_SHARE 0.1

Scheme *scheme_make(PlacementKind kind, List *columns, const char *group, Bitmapset *nodes)
{
    Scheme *scheme = palloc(sizeof(Scheme));

    *scheme = (Scheme){kind, columns, group, nodes, 1.0 / Max(bms_num_members(nodes), 1)};
    return scheme;
}

Scheme *scheme_following(Table *parent, List *columns, List *parent_columns)
{
    Scheme *scheme = scheme_make(PLACED_WITH_PARENT, columns, NULL, NULL);

    scheme->parent = parent;
    scheme->parent_columns = parent_columns;
    return scheme;
}

static double fullest_share(const Placement *placement)
{
    const TableSummary *summaries = placed_summaries(placement);
    double rows = 1, most = 0;

    for (int place = 0; place < placement->node_count; place++) {
        rows += (double)summaries[place].rows;
        most = Max(most, (double)summaries[place].rows);
    }
    return most / rows;
}

/* A partitioned table goes by its first partition. */
static Scheme *present_scheme(const Advisor *advisor, const Table *table)
{
    Oid member = linitial_oid(table->members);
    const Placement *placement = placement_of(member);
    Bitmapset *nodes = NULL;

    if (!placement)
        return scheme_make(ON_CONTROLLER, NIL, NULL, NULL);

    placement = placement_rule(placement);

    Table *parent = table_known(advisor, placement->parent);
    bool follows = parent || placement->kind == PLACED_WITH_PARENT;
    List *columns =
        same_columns(member, follows ? placement->child_columns : home_read(member)->columns, table->id);

    if (parent)
        return scheme_following(parent, columns, list_copy(placement->parent_columns));
    for (int place = 0; place < placement->node_count; place++)
        nodes = bms_add_member(nodes, placement->node_ids[place]);

    Scheme *scheme = scheme_make(placement->kind, columns,
                                 placement->group ? pstrdup(NameStr(placement->group->name)) : NULL, nodes);

    if (table->is_own && member == table->id && !placement->is_moving)
        scheme->fullest = Max(scheme->fullest, fullest_share(placement));
    return scheme;
}

void find_present_schemes(Advisor *advisor)
{
    ListCell *cell, *member;

    foreach (cell, advisor->tables) {
        Table *table = lfirst(cell);
        Scheme *scheme = present_scheme(advisor, table);

        foreach (member, table->members)
            scheme->is_unfinished |=
                table_is_placed(lfirst_oid(member)) && placement_of(lfirst_oid(member))->is_moving;
        table->schemes[PRESENT] = table->schemes[SUPPOSED] = scheme;
    }
}

const Scheme *head_scheme(const Table *table, Tense tense)
{
    while (table->schemes[tense]->parent)
        table = table->schemes[tense]->parent;
    return table->schemes[tense];
}

bool is_supposed_to_move(const Table *table)
{
    const Scheme *scheme = table->schemes[SUPPOSED];

    return scheme != table->schemes[PRESENT] || (scheme->parent && is_supposed_to_move(scheme->parent));
}

List *hash_columns(const Table *table, Tense tense)
{
    const Scheme *scheme = table->schemes[tense];

    return scheme->kind == PLACED_BY_HASH ||
                   (scheme->parent && equal(hash_columns(scheme->parent, tense), scheme->parent_columns))
               ? scheme->columns
               : NIL;
}

bool is_kept_whole(const Table *table, AttrNumber attribute, Tense tense)
{
    const Scheme *scheme = table->schemes[tense];
    const Placement *placement = placement_of(table->id);

    return head_scheme(table, tense)->kind == ON_CONTROLLER || scheme->kind == PLACED_EVERYWHERE ||
           (list_length(scheme->columns) == 1 && linitial_int(scheme->columns) == attribute) ||
           (placement && list_member_int(placement->node_unique, attribute)) ||
           bms_is_member(attribute, table->unique_columns);
}

static bool has_use(const Shape *shape, ColumnUse wanted)
{
    ListCell *cell;

    foreach (cell, shape->logged->description.uses)
        if (memcmp(lfirst(cell), &wanted, sizeof wanted) == 0)
            return true;
    return false;
}

bool shape_joins(const Shape *shape, const Table *table, const List *columns, const Table *other,
                 const List *other_columns)
{
    ListCell *cell, *other_cell;

    forboth (cell, columns, other_cell, other_columns) {
        TableColumn first = {table->id, lfirst_int(cell)}, second = {other->id, lfirst_int(other_cell)};

        if (!has_use(shape, (ColumnUse){USE_JOIN, first, second}) &&
            !has_use(shape, (ColumnUse){USE_JOIN, second, first}))
            return false;
    }
    return columns != NIL && list_length(columns) == list_length(other_columns);
}

static bool joins_parent(const Shape *shape, const Table *table, Tense tense)
{
    const Scheme *scheme = table->schemes[tense];

    return scheme->parent &&
           shape_joins(shape, table, scheme->columns, scheme->parent, scheme->parent_columns);
}

static bool is_everywhere(const Table *table, Tense tense)
{
    return table->is_replicated || table->has_replica || table->schemes[tense]->kind == PLACED_EVERYWHERE;
}

bool join_moves_rows(const Shape *shape, const Table *first, const Table *second, Tense tense)
{
    const Scheme *one = head_scheme(first, tense), *other = head_scheme(second, tense);
    const Scheme *first_own = first->schemes[tense], *second_own = second->schemes[tense];

    if ((one->kind == ON_CONTROLLER && other->kind == ON_CONTROLLER) || is_everywhere(first, tense) ||
        is_everywhere(second, tense) || (first_own->parent == second && joins_parent(shape, first, tense)) ||
        (second_own->parent == first && joins_parent(shape, second, tense)))
        return false;
    if (first_own->kind == PLACED_BY_CRITERIA && second_own->kind == PLACED_BY_CRITERIA)
        return !shape_joins(shape, first, first_own->columns, second, second_own->columns);
    return !one->group || !other->group || strcmp(one->group, other->group) != 0 ||
           !shape_joins(shape, first, hash_columns(first, tense), second, hash_columns(second, tense));
}

/* That the shape's conditions name, going by their selectivity; at least 1. */
static double values_named(const Shape *shape, const Table *table, AttrNumber attribute)
{
    double values = 1;
    ListCell *piece, *cell;

    foreach (piece, shape->pieces) {
        foreach (cell, ((Piece *)lfirst(piece))->roles) {
            const Role *role = lfirst(cell);

            if (role->table == table && role->attribute == attribute)
                values = Max(values, round(role->selectivity * distinct_values(table, attribute)));
        }
    }
    return values;
}

/* The share of the table that is on the nodes which the shape cannot prune. */
static double share_reached(const Shape *shape, const Table *table, Tense tense)
{
    const Scheme *scheme = table->schemes[tense];
    const List *columns = scheme->kind == PLACED_BY_CRITERIA ? scheme->columns : hash_columns(table, tense);
    double share = columns ? head_scheme(table, tense)->fullest : 1;
    ListCell *cell;

    foreach (cell, columns)
        share *= has_use(shape, (ColumnUse){USE_EQUALITY, {table->id, lfirst_int(cell)}})
                     ? values_named(shape, table, (AttrNumber)lfirst_int(cell))
                     : MAX_NODES;
    return Min(share, joins_parent(shape, table, tense) ? share_reached(shape, scheme->parent, tense) : 1);
}

/*
 * A lone query waits for the fullest node, and a busy grid for the work of all, so this takes the geometric
 * mean of the two.  A table that is too small for two nodes is no quicker for leaving the controller.
 */
static double scan_cost(const Advisor *advisor, const Shape *shape, const Table *table, Tense tense)
{
    double least = advisor->node_rows * LEAST_NODE_SHARE;
    double waited_for =
        head_scheme(table, PRESENT)->kind == ON_CONTROLLER && table->rows < 2 * least
            ? table->rows
            : table->rows * head_scheme(table, tense)->fullest + Min(least * START_SHARE, table->rows);

    return sqrt(waited_for * table->rows * share_reached(shape, table, tense));
}

static double rows_moved(const Advisor *advisor, const Shape *shape, const ColumnUse *use, Tense tense)
{
    Table *table = table_known(advisor, use->column.table);
    const Table *other = table_known(advisor, use->other.table);
    AttrNumber attribute = (AttrNumber)use->column.attribute;

    if (table && other && use->kind == USE_JOIN)
        return join_moves_rows(shape, table, other, tense) ? Min(table->rows, other->rows) : 0;
    if (!table || (use->kind != USE_DISTINCT && use->kind != USE_GROUP) ||
        is_kept_whole(table, attribute, tense) || distinct_values(table, attribute) < MANY_VALUES)
        return 0;

    double share = share_reached(shape, table, tense),
           nodes = bms_num_members(head_scheme(table, tense)->nodes);

    return share * Min(table->rows, distinct_values(table, attribute) * Max(share * nodes, 1));
}

static double cost_under(const Advisor *advisor, const Shape *shape, Tense tense)
{
    double cost = 1;
    ListCell *cell;

    foreach (cell, shape->tables)
        cost += scan_cost(advisor, shape, lfirst(cell), tense);
    foreach (cell, shape->logged->description.uses)
        cost += rows_moved(advisor, shape, lfirst(cell), tense) * MOVED_ROW_COST;
    return cost;
}

double scheme_factor(const Advisor *advisor, const Shape *shape)
{
    ListCell *cell;

    foreach (cell, shape->tables)
        if (is_supposed_to_move(lfirst(cell)))
            return cost_under(advisor, shape, SUPPOSED) / cost_under(advisor, shape, PRESENT);
    return 1;
}
