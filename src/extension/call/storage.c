/*
 * storage.c
 *    The access method's handler, and the functions behind aisle.tables and aisle.zone_maps.
 *
 * Anyone may call the functions, so they do the checking: a role learns only what its own SELECT could show.
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "grid/table/inspect.h"
#include "pg/constraints.h"
#include "pg/routine.h"
#include "store/groom/survey.h"
#include "store/inspect.h"
#include "store/store.h"
#include "store/table_view.h"

PG_FUNCTION_INFO_V1(aisle_handler);
PG_FUNCTION_INFO_V1(aisle_table_summary);
PG_FUNCTION_INFO_V1(aisle_table_skew);
PG_FUNCTION_INFO_V1(aisle_table_zone_maps);
PG_FUNCTION_INFO_V1(aisle_percent_organized);

Datum aisle_handler(PG_FUNCTION_ARGS)
{
    PG_RETURN_POINTER(store_access_method());
}

static bool may_select_table(Oid table)
{
    bool is_missing = false;

    return pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK;
}

static bool may_select_some_column(Oid table)
{
    /* From release 17 on, the second check fails for a table that has gone. */
    return may_select_table(table) ||
           (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)) &&
            pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK);
}

/* NULL for a table that is gone, is not aisle's, or is not this role's to read in full. */
static Relation open_if_readable(Oid table)
{
    /* Checked before locking, so that nobody waits for, or queues on, a table that is closed to them. */
    if (!may_select_some_column(table))
        return NULL;

    Relation relation = try_relation_open(table, AccessShareLock);

    if (relation && (!relation_is_aisle(relation) || RELATION_IS_OTHER_TEMP(relation) ||
                     (!RelationIsPermanent(relation) && RecoveryInProgress()) ||
                     check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)) {
        relation_close(relation, AccessShareLock);
        return NULL;
    }
    return relation;
}

Datum aisle_table_summary(PG_FUNCTION_ARGS)
{
    Relation relation = open_if_readable(PG_GETARG_OID(0));

    InitMaterializedSRF(fcinfo, 0);
    if (!relation)
        return 0;

    const Placement *placement = placement_of(RelationGetRelid(relation));
    TableSummary summary =
        placement ? placed_summary_if_up(placement) : inspect_table(relation, GetActiveSnapshot());
    Datum values[] = {Int64GetDatum(summary.rows), Int64GetDatum(summary.deleted_rows),
                      Int64GetDatum(summary.tail_rows), Int64GetDatum(summary.extents),
                      Int64GetDatum(summary.bytes)};
    bool nulls[] = {summary.rows < 0, summary.deleted_rows < 0, summary.tail_rows < 0, summary.extents < 0,
                    summary.bytes < 0};

    return_row(fcinfo, values, nulls);
    relation_close(relation, AccessShareLock);
    return 0;
}

Datum aisle_table_skew(PG_FUNCTION_ARGS)
{
    Relation relation = table_is_placed(PG_GETARG_OID(0)) ? open_if_readable(PG_GETARG_OID(0)) : NULL;
    const Placement *placement = relation ? placement_of(RelationGetRelid(relation)) : NULL;
    const TableSummary *parts = placement ? placed_summaries_if_up(placement) : NULL;
    int count = placement ? placement->node_count : 0;
    bool lacks_node = false;
    double mean = 0;

    InitMaterializedSRF(fcinfo, 0);
    for (int place = 0; place < count; place++) {
        mean += (double)parts[place].rows / count;
        lacks_node |= parts[place].rows < 0;
    }
    for (int place = 0; place < count; place++) {
        Datum values[] = {CStringGetTextDatum(NameStr(placement->nodes[place]->name)),
                          Int64GetDatum(parts[place].rows), Int64GetDatum(parts[place].bytes),
                          Float8GetDatum(percent_off_mean(parts[place].rows, mean))};

        return_row(fcinfo, values,
                   (bool[]){false, parts[place].rows < 0, parts[place].bytes < 0, lacks_node});
    }
    if (relation)
        relation_close(relation, AccessShareLock);
    return 0;
}

static void put_zone_map(void *fcinfo, const ZoneMap *zone)
{
    Datum values[] = {Int64GetDatum(zone->extent), NameGetDatum(zone->column), Int64GetDatum(zone->rows),
                      text_datum(zone->minimum),   text_datum(zone->maximum),  Int64GetDatum(zone->nulls),
                      text_datum(zone->encoding),  Int64GetDatum(zone->bytes)};
    bool nulls[lengthof(values)] = {[3] = !zone->minimum, [4] = !zone->maximum};

    return_row(fcinfo, values, nulls);
}

Datum aisle_table_zone_maps(PG_FUNCTION_ARGS)
{
    Oid table = PG_GETARG_OID(0);
    Relation relation = open_if_readable(table);
    Bitmapset *attributes = NULL;

    InitMaterializedSRF(fcinfo, 0);
    if (!relation)
        return 0;
    for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(relation); number++)
        if (!TupleDescAttr(RelationGetDescr(relation), number - 1)->attisdropped &&
            !attribute_is_virtual(TupleDescAttr(RelationGetDescr(relation), number - 1)) &&
            (may_select_table(table) ||
             pg_attribute_aclcheck(table, number, GetUserId(), ACL_SELECT) == ACLCHECK_OK))
            attributes = bms_add_member(attributes, number);
    if (table_is_placed(table))
        placed_zone_maps(relation, attributes, put_zone_map, fcinfo);
    else
        inspect_zone_maps(relation, GetActiveSnapshot(), attributes, put_zone_map, fcinfo);
    relation_close(relation, AccessShareLock);
    return 0;
}

/* Rounded down, so that 100 means all. */
Datum aisle_percent_organized(PG_FUNCTION_ARGS)
{
    Relation relation = open_if_readable(PG_GETARG_OID(0));
    const Placement *placement = relation ? placement_of(RelationGetRelid(relation)) : NULL;
    double percent = 0;

    fcinfo->isnull = !relation || !(placement ? placed_percent_organized(placement, &percent)
                                              : percent_organized(relation, &percent));
    if (relation)
        relation_close(relation, AccessShareLock);
    PG_RETURN_FLOAT8(floor(percent * 100) / 100);
}
