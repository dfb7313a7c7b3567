/*
 * place_join.c
 *    A join runs on nodes when each row that it must account for is on one node, with all its matches.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "grid/catalog.h"
#include "grid/query/place.h"
#include "grid/query/portable.h"
#include "pg/catalog.h"

#define BUILT_ROW_COST 10.0

typedef struct Joining {
    const Rel *join;
    const Ways *sides[2];
    Way best;
    Spread spread;
} Joining;

/* A copy of one side's row on every node must not be given, or padded, once by each. */
static bool may_be_everywhere(const Rel *join, int side)
{
    return join->join_type == JOIN_INNER || (side == 1 && join->join_type != JOIN_FULL);
}

static double building_cost(const Rel *join)
{
    return BUILT_ROW_COST * (join->builds_left ? join->left : join->right)->rows;
}

static void consider(Joining *self, const Way *inputs, const Spread *spreads, char *placing, char *reason)
{
    Spread spread = spread_of_join(self->join, spreads[0], spreads[1]);
    int servers = spread_servers(spread);
    Way way = way_over(self->join, inputs[0], inputs[1], servers);

    way.cost += building_cost(self->join) / spread_servers(spreads[!self->join->builds_left]);
    way.rel->placing = placing;
    way.rel->placing_reason = reason;
    if (!self->best.rel || way.cost < self->best.cost) {
        self->best = way;
        self->spread = spread;
    }
}

/* Leaves one side where it is, and sends it the other: by these expressions, or with NIL whole. */
static void consider_sending(Joining *self, int side, List *hashed)
{
    const Ways *stays = self->sides[!side];
    Way inputs[2];
    Spread spreads[2];

    inputs[!side] = stays->there;
    spreads[!side] = stays->spread;
    inputs[side] = send_to(self->sides[side], stays->spread.site, hashed);
    spreads[side] = hashed ? spread_by_hash(stays->spread.site, hashed) : (Spread){stays->spread.site, true};
    consider(self, inputs, spreads, hashed ? "repartitioned" : "broadcast", NULL);
}

/* NIL unless a node would hash them as the controller does. */
static List *hashed_arguments(List *equalities, int side)
{
    List *arguments = NIL;
    ListCell *cell;

    foreach (cell, equalities) {
        const OpExpr *equality = lfirst(cell);
        Node *argument = list_nth(equality->args, side);

        if (!type_is_known_on_nodes(exprType(argument)) || !type_is_hashable(exprType(argument)) ||
            !types_hash_alike(exprType(argument), exprCollation(argument),
                              exprType(list_nth(equality->args, !side)), equality->inputcollid) ||
            !can_ship_key((Expr *)argument, &(SortGroupClause){0}, false))
            return NIL;
        arguments = lappend(arguments, argument);
    }
    return arguments;
}

static void consider_moving(Joining *self, int side)
{
    const Ways *stays = self->sides[!side];
    ListCell *cell;

    if (!stays->there.rel || self->sides[side]->must_stay)
        return;
    if (stays->spread.is_replicated || may_be_everywhere(self->join, side))
        consider_sending(self, side, NIL);
    foreach (cell, stays->spread.anchors) {
        const Anchor *anchor = lfirst(cell);
        List *hashed = anchor_is_hash_of(anchor, stays->spread.site)
                           ? hashed_arguments(equalities_on(anchor, self->join, !side), side)
                           : NIL;

        if (hashed != NIL)
            consider_sending(self, side, hashed);
    }
}

static void consider_moving_both(Joining *self, Oid site)
{
    List *equalities = NIL;
    Way inputs[2];
    Spread spreads[2];
    ListCell *cell;

    foreach (cell, self->join->keys)
        if (list_length(equalities) < MOST_HASH_COLUMNS && hashed_arguments(list_make1(lfirst(cell)), 0) &&
            hashed_arguments(list_make1(lfirst(cell)), 1))
            equalities = lappend(equalities, lfirst(cell));
    if (equalities == NIL)
        return;
    for (int side = 0; side < 2; side++) {
        inputs[side] = send_to(self->sides[side], site, hashed_arguments(equalities, side));
        spreads[side] = spread_by_hash(site, inputs[side].rel->expressions);
    }
    consider(self, inputs, spreads, "repartitioned", NULL);
}

/* NULL unless the two sides can be joined where they are. */
static char *why_together(const Joining *self)
{
    Spread spreads[] = {self->sides[0]->spread, self->sides[1]->spread};

    if (!self->sides[0]->there.rel || !self->sides[1]->there.rel)
        return NULL;
    for (int side = 1; side >= 0; side--)
        if (spreads[side].is_replicated &&
            (spreads[!side].is_replicated || may_be_everywhere(self->join, side)) &&
            site_is_within(spreads[!side].site, spreads[side].site))
            return psprintf("%s is replicated", get_rel_name(spreads[side].site));

    const Anchor *anchor = common_anchor(self->join, spreads[0], spreads[1]);
    return anchor ? psprintf("both inputs are placed by %s", anchor->origin) : NULL;
}

/* NULL if nothing is wrong with this side alone. */
static char *side_fault(const Joining *self, int side)
{
    const Ways *ways = self->sides[side];
    const Rel *rel = ways->here.rel;
    ListCell *cell;

    if (!ways->there.rel) {
        while (rel->kind == REL_FILTER || rel->kind == REL_COMPUTE)
            rel = rel->left;
        return psprintf("%s is on the controller", rel->kind == REL_GET ? rel->alias
                                                   : side == 0          ? "the first input"
                                                                        : "the second input");
    }

    const Placement *placement = placement_of(ways->spread.site);
    const char *name = get_rel_name(placement->table);

    if (ways->spread.is_replicated)
        return psprintf(may_be_everywhere(self->join, side)
                            ? "%s is not replicated on all the other input's nodes"
                            : "each node would give the rows of replicated %s",
                        name);
    foreach (cell, ways->spread.anchors)
        if (equalities_on(lfirst(cell), self->join, side) != NIL)
            return NULL;
    if (placement->kind == PLACED_BY_HASH)
        return psprintf("%s is hashed on (%s), which the join does not equate with compatible types", name,
                        columns_sql(placement->table, placement->hash_columns));
    return psprintf(placement->kind == PLACED_AT_RANDOM
                        ? "%s is spread at random"
                        : "the join does not equate the columns that place %s",
                    name);
}

static char *why_apart(const Joining *self)
{
    bool second_first = !self->sides[1]->there.rel || self->sides[1]->spread.is_replicated;
    char *fault = side_fault(self, second_first);

    if (fault || (fault = side_fault(self, !second_first)))
        return fault;

    const Placement *left = placement_of(self->sides[0]->spread.site);
    const Placement *right = placement_of(self->sides[1]->spread.site);
    const char *difference = left->kind != PLACED_BY_HASH || right->kind != PLACED_BY_HASH
                                 ? "are placed by different rules"
                             : left->group->id != right->group->id ? "are in different groups"
                             : list_length(left->hash_columns) != list_length(right->hash_columns)
                                 ? "are hashed on different numbers of columns"
                                 : "are hashed on columns that the join does not pair";

    return psprintf("%s and %s %s", get_rel_name(left->table), get_rel_name(right->table), difference);
}

void place_join(Ways *ways, const Rel *join, const Ways *left, const Ways *right)
{
    Joining self = {join, {left, right}};
    char *together = why_together(&self);

    ways->here.cost += building_cost(join);
    ways->here.rel->placing = "on the controller";
    if (!can_ship(list_make2(join->keys, join->conditions))) {
        ways->here.rel->placing_reason = "nodes lack a function, type or collation that it uses";
        return;
    }
    if (together) {
        consider(&self, (Way[]){left->there, right->there}, (Spread[]){left->spread, right->spread},
                 "co-located", together);
        ways->here.rel->placing_reason = "its inputs are smaller than its result";
    } else {
        consider_moving(&self, 1);
        consider_moving(&self, 0);
        if (left->there.rel && right->there.rel && !ways->must_stay)
            consider_moving_both(&self, (left->spread.is_replicated ? right : left)->spread.site);
        ways->here.rel->placing_reason = why_apart(&self);
    }
    if (!self.best.rel)
        return;
    if (!together)
        self.best.rel->placing_reason = ways->here.rel->placing_reason;
    offer_on_nodes(ways, self.best, self.spread);
    if (together && join->rows <= join->left->rows + join->right->rows &&
        left->here.rel->kind == REL_EXCHANGE && right->here.rel->kind == REL_EXCHANGE)
        ways->here = gather(self.best, self.spread, ways->needed);
}
