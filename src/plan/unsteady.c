/*
 * unsteady.c
 *    A zone is steady if its name cannot be an abbreviation, or is one that every set defines alike.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "plan/unsteady.h"

static bool takes_zone_name(Oid function)
{
    return function == F_TIMEZONE_TEXT_TIMESTAMP || function == F_TIMEZONE_TEXT_TIMESTAMPTZ ||
           function == F_TIMEZONE_TEXT_TIMETZ || function == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT;
}

static bool is_steady_zone(const Const *zone)
{
    if (!IsA(zone, Const) || zone->constisnull)
        return IsA(zone, Const);

    const char *name = TextDatumGetCString(zone->constvalue);

    return strpbrk(name, "/0123456789") || pg_strcasecmp(name, "UTC") == 0 || pg_strcasecmp(name, "GMT") == 0;
}

bool is_unsteady_call(const Node *node)
{
    const FuncExpr *call = (const FuncExpr *)node;

    if (!IsA(node, FuncExpr) || !takes_zone_name(call->funcid))
        return IsA(node, FuncExpr) && call->funcid == F_QUOTE_IDENT;
    return !is_steady_zone(call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT ? llast(call->args)
                                                                              : linitial(call->args));
}

List *composites_within(Oid type)
{
    check_stack_depth();
    type = getBaseType(type);
    if (OidIsValid(get_element_type(type)))
        return composites_within(get_element_type(type));
    if (type_is_multirange(type))
        return composites_within(get_multirange_range(type));
    if (type_is_range(type))
        return composites_within(get_range_subtype(type));
    if (!OidIsValid(get_typ_typrelid(type)))
        return NIL;

    TupleDesc descriptor = lookup_rowtype_tupdesc_copy(type, -1);
    List *composites = list_make1_oid(get_typ_typrelid(type));

    for (int i = 0; i < descriptor->natts; i++)
        if (!TupleDescAttr(descriptor, i)->attisdropped)
            composites =
                list_concat_unique_oid(composites, composites_within(TupleDescAttr(descriptor, i)->atttypid));
    return composites;
}
