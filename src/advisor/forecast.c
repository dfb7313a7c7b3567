/*
 * forecast.c
 *    Asks the optimizer what a shape would cost, and gives it the figures of the supposed design to go by.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "advisor/scheme.h"
#include "joinindex/match/choice.h"
#include "joinindex/match/cost.h"
#include "pg/catalog.h"
#include "plan/translate.h"
#include "store/clustering.h"

/* Joins and groups on a column with many values are quicker while its rows lie in order. */
#define DISORDER_COST 1.3
#define ORDERED_SPREAD 0.1

typedef struct Weighing {
    Advisor *advisor;
    MemoryContext memory;
    Shape *shape;
    const Piece *piece;
    double *shares; /* to fill in, or NULL */
    const JoinIndex *index;
    double cost;
} Weighing;

static Weighing *weighing;

static const JoinIndex *imagined_index(const Rel *get)
{
    return OidIsValid(get->table) ? NULL : (const JoinIndex *)get->row_source;
}

static Table *table_read(const Rel *get)
{
    return get->feed ? NULL : table_known(weighing->advisor, get->table);
}

static ColumnStatistics supposed_statistics(const Rel *get, AttrNumber attribute)
{
    const JoinIndex *index = imagined_index(get);
    Table *table = table_read(get);
    ListCell *cell;

    foreach (cell, index ? index->definition->attributes : NIL)
        if (lfirst_int(cell) == attribute)
            return index->statistics[foreach_current_index(cell)];
    return table && attribute > 0 ? *table_statistics(table, attribute)
                                  : get_column_statistics(get, attribute);
}

static double present_spread(Table *table, const Rel *get, AttrNumber attribute)
{
    if (table->spreads[attribute] == 0)
        table->spreads[attribute] = get_column_spread(get, attribute);
    return table->spreads[attribute];
}

static double spread_under(const List *keys, double rows, AttrNumber attribute)
{
    return list_member_int(keys, attribute) ? key_spread(rows, list_length(keys)) : 1;
}

static double supposed_spread(const Rel *get, AttrNumber attribute)
{
    const JoinIndex *index = imagined_index(get);
    Table *table = table_read(get);

    if (index)
        return spread_under(index->keys, index->source.rows, attribute);
    if (!table || attribute <= 0)
        return get_column_spread(get, attribute);
    return table->is_rekeyed ? spread_under(table->keys, table->rows / list_length(table->members), attribute)
                             : present_spread(table, get, attribute);
}

static void note_scan(const Rel *get, double share)
{
    ListCell *cell;

    foreach (cell, weighing->shares ? weighing->piece->part.block.leaves : NIL) {
        const Rel *own = ((Leaf *)lfirst(cell))->rel;

        if (own->table == get->table && equal(own->columns, get->columns))
            weighing->shares[foreach_current_index(cell)] = share;
    }
}

/* Notes the tables that are broadcast, and returns whether all have replicas. */
static bool is_replicated(const Rel *rel, Oid target)
{
    if (!rel)
        return true;
    if (rel->kind != REL_GET) {
        bool is_left_replicated = is_replicated(rel->left, target);

        return is_replicated(rel->right, target) && is_left_replicated && rel->kind != REL_READ;
    }

    Table *table = table_read(rel);

    if (table && !weighing->index)
        table->broadcast_to = target;
    return table && table->is_replicated;
}

static bool spares_broadcast(const Rel *exchange)
{
    return is_replicated(exchange->left, exchange->target_site);
}

static void weigh(Weighing *self, void (*work)(void *self))
{
    static const Suppositions design = {supposed_statistics, supposed_spread, note_scan, spares_broadcast};

    CHECK_FOR_INTERRUPTS();
    self->memory = MemoryContextSwitchTo(self->advisor->scratch);
    weighing = self;
    suppositions = &design;
    PG_TRY();
    {
        as_author(self->shape, work, self);
    }
    PG_FINALLY();
    {
        suppositions = NULL;
        weighing = NULL;
    }
    PG_END_TRY();
    MemoryContextSwitchTo(self->memory);
    MemoryContextReset(self->advisor->scratch);
}

static Select imagined_rows(const Backlog *backlog, List *values)
{
    Select rows = {rel_make(REL_GET, NULL, NULL)};
    ListCell *cell;

    rows.rel->row_source = &weighing->index->source;
    foreach (cell, values)
        rows.outputs = lappend(rows.outputs, stored_column(backlog, rows.rel, lfirst_int(cell)));
    return rows;
}

static bool index_holds(const JoinIndex *index, const Table *table)
{
    for (int i = 0; i < definition_leaves(index->definition); i++)
        if (definition_leaf(index->definition, i)->rel->table == table->id)
            return true;
    return false;
}

bool piece_scans(const Piece *piece, const Table *table)
{
    return !piece->served_by || !index_holds(piece->served_by, table);
}

const Table *largest_table(const Advisor *advisor, const Piece *piece)
{
    const Table *largest = NULL;
    ListCell *cell;

    foreach (cell, piece->part.block.leaves) {
        const Table *table = leaf_table(advisor, lfirst(cell));

        if (table && (!largest || table->rows > largest->rows))
            largest = table;
    }
    return largest;
}

static bool weigh_match(Match *match, void *argument)
{
    Weighing *self = argument;
    double cost = match_cost(match, OidIsValid(self->index->definition->index) ? plain_rows : imagined_rows);
    const Table *largest = largest_table(self->advisor, self->piece);

    /* As with a replica, the placement of the large table still counts. */
    if (largest && !index_holds(self->index, largest))
        cost *= self->shape->scheme_factor;
    if (cost >= 0 && cost <= match_budget(match, self->piece->tables_cost))
        self->cost = cost;
    return cost >= 0;
}

static void weigh_index(void *argument)
{
    Weighing *self = argument;
    Algebra algebra = self->piece->algebra;
    Backlog backlog = {&algebra, definition_copy(self->index->definition, &algebra), self->index->record,
                       GetActiveSnapshot(), .supposed_keys = self->index->keys};

    find_match(&backlog, &self->piece->part, weigh_match, self);
}

double cost_through(Advisor *advisor, const Piece *piece, const JoinIndex *index)
{
    Weighing self = {advisor, .shape = piece->shape, piece, .index = index, .cost = -1};

    if (!table_not_joined(index->definition, &piece->part))
        weigh(&self, weigh_index);
    return self.cost;
}

static void offer_index(Advisor *advisor, Piece *piece, const JoinIndex *index)
{
    double cost = cost_through(advisor, piece, index);

    if (cost >= 0 && (!piece->served_by || cost < piece->cost)) {
        piece->cost = cost;
        piece->served_by = index;
    }
}

static Bitmapset *matched_columns(const Piece *piece)
{
    const JoinBlock *block = &piece->part.block;
    Bitmapset *matched = piece->part.group ? columns_used(piece->part.group->keys) : NULL;
    List *conditions = list_copy(block->conditions);
    ListCell *cell;

    foreach (cell, block->leaves)
        conditions = list_concat(conditions, ((Leaf *)lfirst(cell))->on);
    foreach (cell, conditions)
        if (is_hashable_equality(lfirst(cell)) && bms_num_members(columns_used(lfirst(cell))) == 2)
            matched = bms_join(matched, columns_used(lfirst(cell)));
    return matched;
}

static void find_roles(Weighing *self, Piece *piece)
{
    Estimator *estimator = estimator_create(&piece->algebra);
    const Bitmapset *matched = matched_columns(piece);
    ListCell *cell, *column, *attribute;

    foreach (cell, piece->part.block.leaves) {
        Table *table = leaf_table(self->advisor, lfirst(cell));
        Rel *get = ((Leaf *)lfirst(cell))->rel;

        if (!table)
            continue;

        List **conditions = conditions_by_column(piece->part.block.conditions, get);

        estimate_rows(estimator, get);
        forboth (column, get->columns, attribute, get->attributes) {
            Role role = {table,
                         foreach_current_index(cell),
                         (AttrNumber)lfirst_int(attribute),
                         lfirst(column),
                         estimate_selectivity(estimator, conditions[lfirst_node(Var, column)->varno]),
                         bms_is_member(lfirst_node(Var, column)->varno, matched)};

            if (role.attribute <= 0 || (role.selectivity >= 1 && !role.is_matched))
                continue;
            present_spread(table, get, role.attribute);
            MemoryContextSwitchTo(self->memory);
            piece->roles = lappend(piece->roles, memcpy(palloc(sizeof(Role)), &role, sizeof(Role)));
            MemoryContextSwitchTo(self->advisor->scratch);
        }
    }
}

/* The log counts the blocks of all a shape's tables together.  1 if they tell nothing of this one's order. */
static double logged_share(const Shape *shape, const Table *table)
{
    const ShapeTotals *totals = &shape->logged->totals;
    double rows = 0;
    ListCell *cell;

    foreach (cell, shape->tables)
        rows += ((Table *)lfirst(cell))->rows;
    if (table->rows < rows / 2 || totals->work.blocks_read == 0 || OidIsValid(totals->join_indexes[0]))
        return 1;
    return (double)totals->work.blocks_read / (double)totals->work.blocks_total;
}

/*
 * The cost knows little of what a piece gains from the order of a column that it joins or groups on, as when
 * a calendar picks the days.  The log does.  Returns by how much the supposed keys would raise the cost.
 */
static double allow_for_order(Piece *piece)
{
    double factor = 1;
    ListCell *cell;

    foreach (cell, piece->roles) {
        const Role *role = lfirst(cell);
        const Table *table = role->table;
        double share = logged_share(piece->shape, table);
        bool has_many_values = distinct_values(table, role->attribute) > ROWS_WORTH_ADVICE;

        if (!role->is_matched || table->spreads[role->attribute] >= ORDERED_SPREAD)
            continue;
        if (!table->is_rekeyed || equal(table->keys, list_make1_int(role->attribute)))
            piece->shares[role->leaf] = Min(piece->shares[role->leaf], share);
        else
            factor = Max(factor, Max(has_many_values ? DISORDER_COST : 1,
                                     role->selectivity < 1 ? 1 : piece->shares[role->leaf] / share));
    }
    return factor;
}

static void weigh_tables(void *argument)
{
    Weighing *self = argument;
    Shape *shape = self->shape;
    ListCell *cell;

    shape->tables_cost = 0;
    foreach (cell, shape->trees) {
        Tree tree = *(Tree *)lfirst(cell);

        shape->tables_cost += tree_cost(&tree.algebra, copyObjectImpl(tree.rel));
    }
    foreach (cell, shape->pieces) {
        Piece *piece = lfirst(cell);
        Algebra algebra = piece->algebra;

        if (piece->roles == NIL)
            find_roles(self, piece);
        self->piece = piece;
        self->shares = piece->shares;
        piece->tables_cost = part_cost(&algebra, &piece->part, piece->block);

        double added = piece->tables_cost * (allow_for_order(piece) - 1);

        shape->tables_cost += added;
        piece->tables_cost += added;
    }
}

void weigh_shape(Advisor *advisor, Shape *shape)
{
    ListCell *cell, *index;

    weigh(&(Weighing){advisor, .shape = shape}, weigh_tables);
    shape->scheme_factor = scheme_factor(advisor, shape);
    shape->tables_cost *= shape->scheme_factor;
    foreach (cell, shape->pieces) {
        Piece *piece = lfirst(cell);

        piece->tables_cost *= shape->scheme_factor;
        piece->cost = piece->tables_cost;
        piece->served_by = NULL;
        foreach (index, advisor->indexes)
            offer_index(advisor, piece, lfirst(index));
    }
}

void weigh_shapes_on(Advisor *advisor, const Table *table)
{
    ListCell *cell;

    foreach (cell, advisor->shapes)
        if (shape_reads(lfirst(cell), table))
            weigh_shape(advisor, lfirst(cell));
}

double shape_cost_saving(const Shape *shape, double saving)
{
    return STATEMENT_COST + Max(shape->tables_cost - saving, 0);
}

double shape_cost(const Shape *shape)
{
    double saving = 0;
    ListCell *cell;

    foreach (cell, shape->pieces)
        saving += ((Piece *)lfirst(cell))->tables_cost - ((Piece *)lfirst(cell))->cost;
    return shape_cost_saving(shape, saving);
}

void suppose_index(Advisor *advisor, JoinIndex *index)
{
    ListCell *cell, *piece;

    advisor->indexes = lappend(advisor->indexes, index);
    advisor->room -= index->bytes;
    foreach (cell, advisor->shapes)
        foreach (piece, ((Shape *)lfirst(cell))->pieces)
            offer_index(advisor, lfirst(piece), index);
}

void suppose_dropped(Advisor *advisor, JoinIndex *index)
{
    ListCell *cell, *piece;

    advisor->indexes = list_delete_ptr(advisor->indexes, index);
    advisor->room += index->bytes;
    foreach (cell, advisor->shapes)
        foreach (piece, ((Shape *)lfirst(cell))->pieces)
            if (((Piece *)lfirst(piece))->served_by == index)
                weigh_shape(advisor, lfirst(cell));
}

void set_keys(Advisor *advisor, Table *table, List *keys, bool is_rekeyed)
{
    ListCell *cell;

    foreach (cell, advisor->tables) {
        Table *part = lfirst(cell);

        if (part == table || part->whole == table) {
            part->is_rekeyed = is_rekeyed;
            part->keys = same_columns(table->id, keys, part->id);
        }
    }
}

void suppose_keys(Advisor *advisor, Table *table, List *keys)
{
    set_keys(advisor, table, keys, table->is_rekeyed || !equal(keys, table->keys));
    weigh_shapes_on(advisor, table);
}

double share_read(const Advisor *advisor, const Table *table)
{
    double read = 0, calls = 0;
    ListCell *shape, *cell, *leaf;

    foreach (shape, advisor->shapes) {
        foreach (cell, ((Shape *)lfirst(shape))->pieces) {
            const Piece *piece = lfirst(cell);

            foreach (leaf, !piece_scans(piece, table) ? NIL : piece->part.block.leaves) {
                if (leaf_table(advisor, lfirst(leaf)) == table) {
                    calls += (double)piece->shape->logged->totals.calls;
                    read += (double)piece->shape->logged->totals.calls *
                            piece->shares[foreach_current_index(leaf)];
                }
            }
        }
    }
    return calls > 0 ? read / calls : 0;
}
