/*
 * fragments.c
 *    The functions by which the controller has a node run part of a query, and those behind aisle.replicate.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "grid/connection.h"
#include "grid/query/follow.h"
#include "grid/query/serve.h"
#include "grid/table/node_sql.h"

PG_FUNCTION_INFO_V1(aisle_run_fragment);
PG_FUNCTION_INFO_V1(aisle_follow_table);
PG_FUNCTION_INFO_V1(aisle_checked_condition);

Datum aisle_run_fragment(PG_FUNCTION_ARGS)
{
    return serve_fragment(fcinfo);
}

Datum aisle_follow_table(PG_FUNCTION_ARGS)
{
    return follow_serve(fcinfo);
}

Datum aisle_checked_condition(PG_FUNCTION_ARGS)
{
    Relation table = try_table_open(PG_GETARG_OID(0), AccessShareLock);

    if (!table)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", PG_GETARG_OID(0)));

    const char *name = RelationGetRelationName(table);
    Expr *condition = condition_on_table(table, name, text_to_cstring(PG_GETARG_TEXT_PP(1)), "only_where");
    int settings = node_pin_formats();
    char *text = deparse_expression((Node *)condition, deparse_context_for(name, RelationGetRelid(table)),
                                    false, false);

    AtEOXact_GUC(true, settings);
    table_close(table, NoLock);
    PG_RETURN_TEXT_P(cstring_to_text(text));
}
