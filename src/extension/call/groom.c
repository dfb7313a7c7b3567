/*
 * groom.c
 *    The procedure aisle.groom.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "grid/table/upkeep.h"
#include "pg/catalog.h"
#include "store/citus.h"
#include "store/groom/groom.h"
#include "store/table_view.h"

PG_FUNCTION_INFO_V1(aisle_groom);

/* The table, or all under it if it is partitioned. */
static List *tables_to_groom(Oid table)
{
    Relation relation = relation_open(table, AccessShareLock);
    bool is_partitioned = relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;

    if (!is_partitioned && !relation_is_aisle(relation))
        ereport(
            ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("cannot groom \"%s\", which is not an aisle table", RelationGetRelationName(relation)));
    if (table_is_citus_shell(table))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot groom \"%s\", whose rows are in Citus's shards",
                       RelationGetRelationName(relation)),
                errhint("Call aisle.groom on each shard, with run_command_on_placements()."));
    if (RELATION_IS_OTHER_TEMP(relation))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot groom temporary tables of other sessions"));
    relation_close(relation, NoLock);
    return is_partitioned ? find_all_inheritors(table, NoLock, NULL) : list_make1_oid(table);
}

Datum aisle_groom(PG_FUNCTION_ARGS)
{
    Oid table = PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0);
    GroomRequest request = {.only_where = PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)),
                            .alias = get_rel_name(table),
                            .commit = SPI_commit};
    ListCell *cell;

    PreventCommandIfReadOnly("aisle.groom");
    if (!request.alias)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("the table to groom is null or does not exist"));
    require_owner(table, request.alias);

    List *tables = tables_to_groom(table);

    if (castNode(CallContext, fcinfo->context)->atomic)
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("aisle.groom cannot run inside a transaction block or a function"),
                errdetail("It commits its work batch by batch."));
    SPI_connect_ext(SPI_OPT_NONATOMIC);
    SPI_commit();
    foreach (cell, tables) {
        request.table = lfirst_oid(cell);
        if (!placed_groom(&request))
            groom_table(&request);
    }
    SPI_finish();
    PG_RETURN_VOID();
}
