/*
 * place_group.c
 *    A group finishes on nodes when its keys keep it on one.  Otherwise each node groups its own rows, and
 *    the controller combines their results.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "grid/query/moments.h"
#include "grid/query/place.h"
#include "grid/query/portable.h"
#include "grid/query/ranges.h"
#include "plan/build.h"
#include "plan/optimize.h"
#include "plan/window.h"

typedef struct Split {
    Algebra *algebra;
    Rel *partial, *final;
    const Anchor *adds_up; /* keeps each DISTINCT value of a group on one node */
    Var *ranged;           /* may turn out to do so: see ranges.h */
    bool ships_distinct;
} Split;

/* The aggregate that is its own combiner, beyond those that the optimizer knows. */
static bool combines_itself(Oid function)
{
    static const Oid functions[] = {F_SUM_FLOAT4,   F_SUM_INTERVAL, F_SUM_MONEY,    F_BIT_AND_INT2,
                                    F_BIT_AND_INT4, F_BIT_AND_INT8, F_BIT_OR_INT2,  F_BIT_OR_INT4,
                                    F_BIT_OR_INT8,  F_BIT_XOR_INT2, F_BIT_XOR_INT4, F_BIT_XOR_INT8};

    for (size_t i = 0; i < lengthof(functions); i++)
        if (function == functions[i])
            return true;
    return false;
}

static Expr *combined(Split *self, Aggref *aggregate);

static Expr *combined_as(Split *self, const Aggref *model, Oid function, Oid cast)
{
    Aggref *aggregate = copyObjectImpl(model);

    aggregate->aggfnoid = function;
    aggregate->aggtype = get_func_rettype(function);
    if (OidIsValid(cast)) {
        linitial_node(TargetEntry, aggregate->args)->expr = build_call(cast, list_make1(argument_of(model)));
        aggregate->aggargtypes = list_make1_oid(get_func_rettype(cast));
    }
    return combined(self, aggregate);
}

/* The sum of no rows is null, and so is the quotient. */
static Expr *combined_mean(Split *self, const Aggref *mean, Oid sum, Oid cast, Oid divide)
{
    Expr *count = build_call(F_FLOAT8_INT8, list_make1(combined_as(self, mean, F_COUNT_ANY, InvalidOid)));

    return build_call(divide, list_make2(combined_as(self, mean, sum, cast), count));
}

/* The aggregate's value, from what each node gives for its own rows; NULL if there is no way. */
static Expr *combined(Split *self, Aggref *aggregate)
{
    Aggref plain = *aggregate;

    plain.aggdistinct = NIL;
    if (aggregate->aggfnoid == F_AVG_FLOAT8 || aggregate->aggfnoid == F_AVG_FLOAT4)
        return combined_mean(self, aggregate, F_SUM_FLOAT8,
                             aggregate->aggfnoid == F_AVG_FLOAT4 ? F_FLOAT8_FLOAT4 : InvalidOid, F_FLOAT8DIV);
    if (aggregate->aggfnoid == F_AVG_INTERVAL)
        return combined_mean(self, aggregate, F_SUM_INTERVAL, InvalidOid, F_INTERVAL_DIV);
    if (combines_itself(aggregate->aggfnoid))
        return (Expr *)group_aggregate(
            self->algebra, self->final,
            build_aggregate(aggregate->aggfnoid,
                            (Expr *)group_aggregate(self->algebra, self->partial, aggregate)));
    if (!aggregate_can_split(&plain))
        return combine_moments(self->algebra, self->partial, self->final, aggregate);
    return combined_value(self->algebra, self->final, &plain,
                          (Expr *)group_aggregate(self->algebra, self->partial, aggregate));
}

/* The nodes group by the argument as well, and so give each of its values once. */
static Expr *over_distinct_values(Split *self, const Aggref *original)
{
    Aggref *aggregate = copyObjectImpl(original);
    SortGroupClause *clause = linitial(aggregate->aggdistinct);
    Expr *argument = argument_of(aggregate);
    Rel *input = self->partial->left;

    if (!can_ship_key(argument, clause, false))
        return NULL;
    if (aggregate->aggfilter)
        argument = build_if(aggregate->aggfilter, argument, NULL);
    if (!IsA(argument, Var)) {
        self->partial->left = rel_make(REL_COMPUTE, input, NULL);
        self->partial->left->rows = input->rows;
    }

    Var *key = rel_compute(self->algebra, &self->partial->left, argument);
    if (!list_member(list_truncate(list_copy(self->partial->keys), list_length(self->partial->clauses)),
                     key)) {
        self->partial->keys = list_delete(list_copy(self->partial->keys), key);
        self->partial->keys = list_insert_nth(self->partial->keys, list_length(self->partial->clauses), key);
        self->partial->clauses = lappend(list_copy(self->partial->clauses), clause);
    }
    self->ships_distinct = true;
    aggregate->aggfilter = NULL;
    linitial_node(TargetEntry, aggregate->args)->expr = (Expr *)key;
    return (Expr *)group_aggregate(self->algebra, self->final, aggregate);
}

/* The argument of the group's only DISTINCT aggregate, if that is a count that its ranges might let add up.
 */
static Var *ranged_argument(const Rel *partial)
{
    const Aggref *only = NULL;
    ListCell *cell;

    foreach (cell, partial->expressions) {
        if (!lfirst_node(Aggref, cell)->aggdistinct)
            continue;
        if (only)
            return NULL;
        only = lfirst(cell);
    }
    return only && only->aggfnoid == F_COUNT_ANY && !only->aggfilter &&
                   ranges_may_be_apart(partial->left, (Var *)argument_of(only))
               ? (Var *)argument_of(only)
               : NULL;
}

static Expr *count_either_way(Split *self, Aggref *count)
{
    Aggref *of_carriers = copyObject(count);

    linitial_node(TargetEntry, of_carriers->args)->expr =
        (Expr *)makeNullConst(self->ranged->vartype, -1, InvalidOid);

    Expr *carried = over_distinct_values(self, of_carriers);
    return carried ? build_call(F_INT8PL, list_make2(carried, combined(self, count))) : NULL;
}

static const Anchor *anchor_of_distinct(const Rel *group, Spread spread, const Aggref *aggregate)
{
    Var *column = (Var *)argument_of(aggregate);
    Var *bare = (Var *)strip_relabels((Expr *)column);

    if (!IsA(bare, Var) || bare->varcollid != exprCollation((Node *)column))
        return NULL;
    return anchor_among(spread, lcons(bare, list_copy(group->keys)),
                        lcons(linitial(aggregate->aggdistinct), list_copy(group->clauses)), bare);
}

/* All or none: once nodes group by one argument, another's values recur among their groups. */
static const Anchor *anchor_of_all_distinct(const Rel *group, Spread spread)
{
    const Anchor *anchor = NULL;
    ListCell *cell;

    foreach (cell, group->expressions) {
        if (!lfirst_node(Aggref, cell)->aggdistinct)
            continue;
        anchor = anchor_of_distinct(group, spread, lfirst(cell));
        if (!anchor)
            break;
    }
    return anchor;
}

static Expr *split_aggregate(Split *self, Aggref *aggregate)
{
    if (aggregate_needs_order(aggregate))
        return NULL;
    if (!aggregate->aggdistinct || self->adds_up)
        return combined(self, aggregate);
    return self->ranged ? count_either_way(self, aggregate) : over_distinct_values(self, aggregate);
}

static void split_group(Algebra *algebra, Ways *ways, const Rel *group, const Ways *input)
{
    int servers = spread_servers(input->spread);
    Way partial = way_over(group, input->there, (Way){0}, servers);
    Split self = {algebra, partial.rel, rel_make(REL_GROUP, NULL, NULL),
                  anchor_of_all_distinct(group, input->spread)};
    Rel *results = rel_make(REL_COMPUTE, NULL, NULL);
    ListCell *cell;

    self.ranged = self.adds_up ? NULL : ranged_argument(self.partial);
    self.partial->columns = self.partial->expressions = NIL;
    self.final->keys = group->keys;
    self.final->clauses = group->clauses;
    results->columns = group->columns;
    results->rows = self.final->rows = group->rows;
    foreach (cell, group->expressions) {
        results->expressions = lappend(results->expressions, split_aggregate(&self, lfirst(cell)));
        if (!llast(results->expressions)) {
            ways->here.rel->placing_reason = psprintf("%s needs all of a group's rows",
                                                      get_func_name(lfirst_node(Aggref, cell)->aggfnoid));
            return;
        }
    }
    self.partial->rows = Min(group->rows * servers, group->left->rows);
    self.partial->placing = self.ships_distinct ? "partial, with distinct values" : "partial";
    if (self.ranged) {
        self.partial->placing_reason = "distinct counts add up instead, if the nodes' ranges are disjoint";
    } else if (self.ships_distinct) {
        self.partial->rows = (self.partial->rows + group->left->rows) / 2;
        self.partial->placing_reason = "a DISTINCT argument is not node-unique";
    } else if (self.adds_up) {
        self.partial->placing_reason = psprintf("distinct counts add up, by %s", self.adds_up->origin);
    }

    const Bitmapset *moved = columns_used(list_make2(self.partial->keys, self.partial->columns));
    Way final = way_over(self.final, gather(partial, input->spread, moved), (Way){0}, 1);

    if (self.ranged)
        ranges_await(final.rel->left, self.ranged);
    final.rel->placing = "final";
    offer_shrunk(ways, input, results->columns ? way_over(results, final, (Way){0}, 1) : final);
}

void place_group(Algebra *algebra, Ways *ways, const Rel *group, const Ways *input)
{
    const Anchor *anchor = anchor_among(input->spread, group->keys, group->clauses, NULL);
    Way whole = way_over(group, input->there, (Way){0}, spread_servers(input->spread));

    ways->here.rel->placing = "on the controller";
    if (!can_ship(group->expressions) || !can_ship_keys(group, list_length(group->clauses), false)) {
        ways->here.rel->placing_reason = "nodes lack a function, type or collation that it uses";
    } else if (anchor || input->spread.is_replicated) {
        whole.rel->placing = "finished on nodes";
        whole.rel->placing_reason =
            anchor ? psprintf("its keys are node-unique, by %s", anchor->origin) : "its input is replicated";
        /* Each node's copy might add up floats in its own order, so a replica's groups come from one. */
        if (anchor)
            offer_on_nodes(ways, whole, input->spread);
        offer_shrunk(ways, input, gather(whole, input->spread, ways->needed));
    } else if (group->clauses != NIL || group->keys == NIL) {
        /* With keys but no clauses, the nulls from a node with no rows could be taken for the keys' values.
         */
        split_group(algebra, ways, group, input);
    }
}
