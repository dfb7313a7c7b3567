/*
 * shipping.c
 *    Asks the grid where a table's rows are.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "store/shipping.h"

const ShippingRoutine *shipping;

bool rows_are_elsewhere(Relation relation)
{
    return shipping->is_elsewhere(RelationGetRelid(relation));
}

void require_rows_here(Relation relation)
{
    if (rows_are_elsewhere(relation))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot do this to table \"%s\", whose rows are on nodes",
                       RelationGetRelationName(relation)));
}
