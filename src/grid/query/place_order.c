/*
 * place_order.c
 *    Tells the search for a join order where its inputs lie, before any operator has been placed.
 *
 * These are estimates: a wrong one costs time, and placing decides afresh.
 */
#include "postgres.h"

#include "grid/query/place.h"

/* Beneath the operators that leave rows where they were.  A join's are taken to stay with its larger input.
 */
static const Rel *underlying_get(const Rel *rel)
{
    while (rel && rel->kind != REL_GET)
        rel = rel->kind == REL_SORT || rel->kind == REL_LIMIT || rel->kind == REL_LET ? NULL : rel->left;
    return rel && !rel->feed && table_is_placed(get_site(rel)) ? rel : NULL;
}

Whereabouts whereabouts_of(const Rel *input)
{
    const Rel *get = underlying_get(input);

    if (!get)
        return (Whereabouts){0};

    Spread spread = spread_of_table(get);
    return (Whereabouts){placement_of(spread.site)->node_count, spread.is_replicated,
                         memcpy(palloc(sizeof spread), &spread, sizeof spread)};
}

bool lie_together(Whereabouts left, Whereabouts right, List *equalities)
{
    return common_anchor(&(Rel){.keys = equalities}, *left.spread, *right.spread) != NULL;
}
