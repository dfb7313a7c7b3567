/*
 * constraints.h
 *    What paths that test rows themselves must know of a table's constraints and generated columns.
 */
#pragma once

#include "postgres.h"

#include "nodes/nodes.h"
#include "nodes/pg_list.h"
#include "utils/rel.h"

/* The expressions of the checks that a new row must pass, in PostgreSQL's order. */
static inline List *enforced_checks(Relation relation)
{
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;
    List *checks = NIL;

    for (int i = 0; constraints && i < constraints->num_check; i++) {
#if PG_VERSION_NUM >= 180000
        if (!constraints->check[i].ccenforced)
            continue;
#endif
        checks = lappend(checks, stringToNode(constraints->check[i].ccbin));
    }
    return checks;
}

/* From PostgreSQL 18 a NOT NULL constraint may be not valid. */
static inline bool attribute_has_no_nulls(Relation relation, AttrNumber attribute)
{
#if PG_VERSION_NUM >= 180000
    return TupleDescCompactAttr(RelationGetDescr(relation), attribute - 1)->attnullability ==
           ATTNULLABLE_VALID;
#else
    return TupleDescAttr(RelationGetDescr(relation), attribute - 1)->attnotnull;
#endif
}

/* Such a column is stored as null. */
static inline bool attribute_is_virtual(const FormData_pg_attribute *attribute)
{
    return attribute->attgenerated && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED;
}
