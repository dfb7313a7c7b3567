/*
 * place.c
 *    The walk, the exchanges and their costs, and the operators that need no file of their own.
 */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "exec/lower/lower.h"
#include "grid/query/node_set.h"
#include "grid/query/place.h"
#include "grid/query/portable.h"
#include "plan/build.h"
#include "plan/estimate.h"
#include "plan/remote.h"

#define NODE_COST 100000.0 /* of a request; too blunt to choose between plans that all make some */
#define EXCHANGE_COST 50.0
#define MOVED_ROW_COST 5.0
#define MOVED_NUMBER_COST 10.0
#define MOVED_STRING_COST 40.0
#define HASHED_ROW_COST 8.0

/* Encoding is most of a move, and a broadcast does that once. */
#define COPY_SHARE 0.3

static Oid changed_table;

int spread_servers(Spread spread)
{
    return spread.is_replicated ? 1 : placement_of(spread.site)->node_count;
}

Way way_over(const Rel *rel, Way left, Way right, int servers)
{
    Rel *copy = memcpy(palloc(sizeof(Rel)), rel, sizeof(Rel));
    double rows = (left.rel ? left.rel->rows : 0) + (right.rel ? right.rel->rows : 0);

    copy->left = left.rel;
    copy->right = right.rel;
    return (Way){copy, left.cost + right.cost + ROW_COST * rows / servers};
}

static double moving_cost(const Rel *exchange)
{
    double row = MOVED_ROW_COST;
    ListCell *cell;

    foreach (cell, exchange->keys)
        row += column_type_of(lfirst_node(Var, cell)->vartype, InvalidOid).kind == STORED_BYTES
                   ? MOVED_STRING_COST
                   : MOVED_NUMBER_COST;
    return EXCHANGE_COST + row * exchange->rows;
}

static Way exchange_over(Way input, const Bitmapset *needed)
{
    Rel *exchange = rel_make(REL_EXCHANGE, input.rel, NULL);
    const Bitmapset *outputs = rel_output_columns(input.rel);
    ListCell *cell;

    foreach (cell, rel_defined_columns(input.rel)) {
        int number = lfirst_node(Var, cell)->varno;

        if (bms_is_member(number, outputs) && bms_is_member(number, needed))
            exchange->keys = lappend(exchange->keys, lfirst(cell));
    }
    exchange->rows = input.rel->rows;
    return (Way){exchange, input.cost + moving_cost(exchange)};
}

Way gather(Way there, Spread spread, const Bitmapset *needed)
{
    Way here = exchange_over(there, needed);

    here.rel->source = spread.is_replicated ? FROM_ONE_NODE : FROM_NODES;
    here.rel->source_site = spread.site;
    return here;
}

/* Rows that a gather brings are passed on as they came, without being decoded. */
Way send_to(const Ways *ways, Oid site, List *hashed)
{
    Way way = ways->there.rel ? gather(ways->there, ways->spread, ways->needed) : (Way){0};
    Way from_here = ways->here.rel->kind == REL_EXCHANGE
                        ? (Way){memcpy(palloc(sizeof(Rel)), ways->here.rel, sizeof(Rel)), ways->here.cost}
                        : exchange_over(ways->here, ways->needed);

    if (!way.rel || from_here.cost < way.cost)
        way = from_here;

    double copies = hashed ? 1 : placement_of(site)->node_count;

    way.rel->exchange = hashed ? EXCHANGE_REPARTITION : EXCHANGE_BROADCAST;
    way.rel->target_site = site;
    way.rel->expressions = hashed;
    way.cost += copies * COPY_SHARE * moving_cost(way.rel) + (hashed ? HASHED_ROW_COST * way.rel->rows : 0);
    return way;
}

void offer_on_nodes(Ways *ways, Way there, Spread spread)
{
    Way gathered = gather(there, spread, ways->needed);

    ways->there = there;
    ways->spread = spread;
    if (!ways->here.rel || gathered.cost <= ways->here.cost)
        ways->here = gathered;
}

static bool gathers_whole(const Rel *rel)
{
    return rel->kind == REL_COMPUTE ? gathers_whole(rel->left) : rel->kind == REL_EXCHANGE;
}

void offer_shrunk(Ways *ways, const Ways *input, Way here)
{
    if (gathers_whole(input->here.rel) || here.cost <= ways->here.cost)
        ways->here = here;
}

static Way on_nodes(const Rel *rel, const Ways *input)
{
    return way_over(rel, input->there, (Way){0}, spread_servers(input->spread));
}

/* Conditions are tested in order, so only one that can neither fail nor leak may overtake another. */
static void place_filter(Ways *ways, const Rel *filter, const Ways *input)
{
    List *shipped = NIL, *kept = NIL;
    ListCell *cell;

    foreach (cell, filter->conditions) {
        bool ships = can_ship(lfirst(cell)) &&
                     (kept == NIL || (!contain_leaked_vars(lfirst(cell)) && !may_raise(lfirst(cell))));
        List **list = ships ? &shipped : &kept;

        *list = lappend(*list, lfirst(cell));
    }

    Way there = on_nodes(filter, input);
    there.rel->conditions = shipped;
    if (kept == NIL) {
        offer_on_nodes(ways, there, input->spread);
        offer_shrunk(ways, input, gather(there, input->spread, ways->needed));
        return;
    }
    if (shipped != NIL) {
        there.rel->rows = sqrt(filter->rows * filter->left->rows);

        Way here = way_over(filter, gather(there, input->spread, bms_union(ways->needed, columns_used(kept))),
                            (Way){0}, 1);
        here.rel->conditions = kept;
        offer_shrunk(ways, input, here);
    }
    ways->here.rel->placing = "on the controller";
    ways->here.rel->placing_reason = "nodes lack a function, type or collation that it uses";
}

bool can_ship_keys(const Rel *rel, int count, bool sorts)
{
    for (int i = 0; i < count; i++)
        if (!can_ship_key(list_nth(rel->keys, i), list_nth(rel->clauses, i), sorts))
            return false;
    return true;
}

/* A window over a replica could break its ties differently on each node, so one node gives all its rows. */
static void place_window(Ways *ways, const Rel *window, const Ways *input)
{
    const Anchor *anchor = anchor_among(
        input->spread, list_truncate(list_copy(window->keys), window->partition_keys), window->clauses, NULL);
    Way there = on_nodes(window, input);

    if (!anchor || !can_ship_keys(window, list_length(window->keys), true) ||
        !can_ship(list_make2(window->expressions, window->frames)))
        return;
    there.rel->placing = "finished on nodes";
    there.rel->placing_reason = psprintf("it is partitioned by %s", anchor->origin);
    offer_on_nodes(ways, there, input->spread);
    offer_shrunk(ways, input, gather(there, input->spread, ways->needed));
}

static Expr *extreme_of(MinMaxOp extreme, Expr *value, int64 bound)
{
    MinMaxExpr *choice = makeNode(MinMaxExpr);

    choice->minmaxtype = NUMERICOID;
    choice->op = extreme;
    choice->args = list_make2(value, build_call(F_NUMERIC_INT8, list_make1(build_int8(bound))));
    choice->location = -1;
    return (Expr *)choice;
}

/* count + offset, whatever their values turn out to be: the controller complains of a negative one. */
static Expr *rows_to_limit(Algebra *algebra, const Rel *rel)
{
    Expr *sum = build_call(F_NUMERIC_INT8, list_make1(rel->count));

    if (rel->offset)
        sum = build_call(F_NUMERIC_ADD,
                         list_make2(sum, build_call(F_NUMERIC_INT8,
                                                    list_make1(build_coalesce(rel->offset, build_int8(0))))));
    sum = extreme_of(IS_GREATEST, extreme_of(IS_LEAST, sum, PG_INT64_MAX), 0);
    return (Expr *)eval_const_expressions(algebra->root, (Node *)build_call(F_INT8_NUMERIC, list_make1(sum)));
}

/* For a top-N or a limit: each node gives no more rows than the controller could use. */
static void place_first_rows(Algebra *algebra, Ways *ways, const Rel *rel, const Ways *input)
{
    if (!rel->count || !can_ship_keys(rel, list_length(rel->keys), true))
        return;

    Way there = on_nodes(rel, input);
    there.rel->count = rows_to_limit(algebra, rel);
    there.rel->offset = NULL;
    if (rel->kind == REL_SORT) {
        there.rel = rel_make(REL_LIMIT, there.rel, NULL);
        there.rel->count = there.rel->left->count;
    }
    there.rel->rows = Min(rel->rows * spread_servers(input->spread), rel->left->rows);
    offer_shrunk(ways, input, way_over(rel, gather(there, input->spread, input->needed), (Way){0}, 1));
}

/* A few rows are sent to join the others, as a join index's pending ones are, so that those stay as they lie.
 */
static void unite_by_sending(Ways *ways, const Rel *all, const Ways *stays, const Ways *moves)
{
    const Anchor *anchor = stays->spread.anchors ? linitial(stays->spread.anchors) : NULL;
    List *hashed = anchor && anchor_is_hash_of(anchor, stays->spread.site) ? united_with(all, anchor) : NIL;

    if (all->right->rows > all->left->rows || (!stays->spread.is_replicated && hashed == NIL))
        return;
    offer_on_nodes(ways,
                   way_over(all, stays->there, send_to(moves, stays->spread.site, hashed),
                            spread_servers(stays->spread)),
                   spread_of_union(all, stays->spread,
                                   hashed ? spread_by_hash(stays->spread.site, hashed) : (Spread){0}));
}

static void place_union(Ways *ways, const Rel *all, const Ways *left, const Ways *right)
{
    if (right->there.rel && left->spread.is_replicated == right->spread.is_replicated &&
        site_is_within(left->spread.site, right->spread.site) &&
        site_is_within(right->spread.site, left->spread.site))
        offer_on_nodes(ways, way_over(all, left->there, right->there, spread_servers(left->spread)),
                       spread_of_union(all, left->spread, right->spread));
    else
        unite_by_sending(ways, all, left, right);
}

static Ways place(Algebra *algebra, Rel *rel, const Bitmapset *needed)
{
    Ways ways = {.needed = needed};

    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (!tree_reads_remote(rel))
        return (Ways){{rel}, .needed = needed};
    if (rel_is_scan(rel))
        rel = split_by_placement(algebra, rel);
    if (rel->kind == REL_GET) {
        ways.must_stay = rel->table == changed_table && scan_numbers_rows(rel);
        offer_on_nodes(&ways, (Way){rel}, spread_of_table(rel));
        return ways;
    }

    const Bitmapset *below = bms_union(needed, columns_used(rel_expressions(rel)));
    Ways left = place(algebra, rel->left, below), right = place(algebra, rel->right, below);

    ways.must_stay = left.must_stay || right.must_stay;
    ways.here = way_over(rel, left.here, right.here, 1);
    if (rel->kind == REL_JOIN)
        place_join(&ways, rel, &left, &right);
    if (!left.there.rel)
        return ways;
    if (rel->kind == REL_FILTER)
        place_filter(&ways, rel, &left);
    else if (rel->kind == REL_COMPUTE && can_ship(rel->expressions))
        offer_on_nodes(&ways, on_nodes(rel, &left), left.spread);
    else if (rel->kind == REL_GROUP)
        place_group(algebra, &ways, rel, &left);
    else if (rel->kind == REL_WINDOW)
        place_window(&ways, rel, &left);
    else if (rel->kind == REL_SORT || rel->kind == REL_LIMIT)
        place_first_rows(algebra, &ways, rel, &left);
    else if (rel->kind == REL_UNION)
        place_union(&ways, rel, &left, &right);
    return ways;
}

static List *add_placed_scans(List *gets, const Rel *rel)
{
    if (!rel || rel->kind != REL_GET)
        return rel ? add_placed_scans(add_placed_scans(gets, rel->left), rel->right) : gets;
    return tree_reads_remote(rel) ? lappend(gets, (void *)rel) : gets;
}

/* A node has the collations of its tables' columns. */
static List *common_collations(const Rel *rel)
{
    List *gets = add_placed_scans(NIL, rel), *sites = NIL, *collations = NIL;
    ListCell *cell, *other;

    foreach (cell, gets) {
        const Rel *get = lfirst(cell);

        foreach (other, get_members(get))
            if (table_is_placed(lfirst_oid(other)))
                sites = lappend_oid(sites, lfirst_oid(other));
    }
    foreach (cell, gets) {
        const Rel *get = lfirst(cell);
        List *own = NIL;

        foreach (other, get->columns)
            if (lfirst_node(Var, other)->varcollid >= FirstNormalObjectId)
                own = lappend_oid(own, lfirst_node(Var, other)->varcollid);
        foreach (other, own ? sites : NIL)
            if (!table_is_placed(get_site(get)) || !site_is_within(lfirst_oid(other), get_site(get)))
                own = NIL;
        collations = list_concat(collations, own);
    }
    return collations;
}

static void begin_placing(Algebra *algebra, Rel *rel, Oid changed)
{
    changed_table = changed;
    collations_on_nodes = common_collations(rel);
    reduce_groups(algebra, rel);
}

static Rel *gather_beneath_lets(Algebra *algebra, Rel *rel, const Bitmapset *needed)
{
    if (rel->kind == REL_LET) {
        rel->left = gather_beneath_lets(algebra, rel->left, needed);
        rel->right =
            place(algebra, rel->right, bms_union(needed, columns_used(rel_expressions(rel)))).here.rel;
        return rel->left ? rel : NULL;
    }

    Ways ways = place(algebra, rel, needed);

    return ways.there.rel ? gather(ways.there, ways.spread, needed).rel : NULL;
}

Rel *place_all_on_nodes(Algebra *algebra, Rel *rel, List *outputs, Oid changed)
{
    begin_placing(algebra, rel, changed);
    rel = gather_beneath_lets(algebra, rel, columns_used(outputs));
    collations_on_nodes = NIL;
    return rel;
}

Rel *place_operators(Algebra *algebra, Rel *rel, List *outputs)
{
    begin_placing(algebra, rel, InvalidOid);
    rel = place(algebra, rel, columns_used(outputs)).here.rel;
    collations_on_nodes = NIL;
    return rel;
}

static double rows_scanned(const Rel *rel)
{
    if (!rel || rel->kind == REL_EXCHANGE)
        return 0;
    return rel->kind == REL_GET ? rel->rows : rows_scanned(rel->left) + rows_scanned(rel->right);
}

/* Parameters prune by the values that they have now. */
static double time_of_exchanges(Algebra *algebra, Rel *rel)
{
    if (!rel)
        return 0;
    check_stack_depth();

    double time = time_of_exchanges(algebra, rel->left) + time_of_exchanges(algebra, rel->right);

    if (rel->kind == REL_FILTER)
        rel->conditions = (List *)estimate_expression_value(algebra->root, (Node *)rel->conditions);
    if (rel->kind != REL_EXCHANGE)
        return time;
    if (rel->exchange == EXCHANGE_BROADCAST && suppositions && suppositions->spares_broadcast(rel))
        return time;
    if (rel->source != FROM_CONTROLLER)
        time += NODE_COST * bms_num_members(nodes_with_rows(rel, NULL));
    if (rel->source == FROM_ONE_NODE)
        time += rows_scanned(rel->left); /* with no others to share the work */
    if (rel->exchange == EXCHANGE_BROADCAST)
        time += (NODE_COST + moving_cost(rel)) * COPY_SHARE * placement_of(rel->target_site)->node_count;
    return time + moving_cost(rel);
}

double moving_time(Algebra *algebra, Rel *rel)
{
    return time_of_exchanges(algebra, place_operators(algebra, rel, NIL));
}
