/*
 * call.c
 *    The procedure aisle.archive.  What it does is defined by one statement, which it runs unless two quicker
 *    ones have the same effect.
 */
#include "postgres.h"

#include "access/relation.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "extension/archive/extents.h"
#include "extension/archive/reread.h"
#include "extension/archive/target.h"
#include "pg/catalog.h"
#include "pg/routine.h"
#include "store/groom/only_where.h"

PG_FUNCTION_INFO_V1(aisle_archive);

static void require_table(Relation relation, const char *direction)
{
    char kind = relation->rd_rel->relkind;

    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot archive %s \"%s\", which is not a table", direction,
                       RelationGetRelationName(relation)));
}

/* By name, so that tables whose columns were added in another order still agree. */
static char *columns_to_insert(Relation source, Relation target)
{
    TupleDesc descriptor = RelationGetDescr(source);
    StringInfoData list;

    initStringInfo(&list);
    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
        const char *name = NameStr(attribute->attname);
        int number = attnameAttNum(target, name, false);

        if (attribute->attisdropped)
            continue;
        if (number == InvalidAttrNumber)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("cannot archive into \"%s\", which has no column \"%s\"",
                           RelationGetRelationName(target), name),
                    errhint("Add the column, or name another table."));
        if (!attribute->attgenerated || !TupleDescAttr(RelationGetDescr(target), number - 1)->attgenerated)
            appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", quote_identifier(name));
    }
    if (list.len == 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot archive from \"%s\", which has no columns", RelationGetRelationName(source)));
    return list.data;
}

static void archive(Relation source, const char *condition, text *target_name)
{
    ErrorContextCallback context = {error_context_stack, point_error_into, unconstify(char *, condition)};

    error_context_stack = &context;
    condition_parse(condition, "the second argument of aisle.archive");

    /* It is one expression, so only a comment at its end could reach the bracket. */
    Deletion deletion = {source,
                         psprintf("FROM %s WHERE (%s\n)", relation_sql(RelationGetRelid(source)), condition)};
    Relation target = archive_target_open(source, target_name);

    require_table(target, "into");
    if (source == target)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("cannot archive \"%s\" into itself", RelationGetRelationName(source)));

    const char *columns = columns_to_insert(source, target);
    const char *insertion = psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s",
                                     relation_sql(RelationGetRelid(target)), columns, columns);

    context.arg = psprintf("DELETE %s", deletion.rows_text);

    const char *reason = deletion_prepare(&deletion);
    const char *obstacle = reason ? NULL : archive_by_extents(&deletion, target);

    if (obstacle) {
        ereport(DEBUG1, errmsg_internal("archiving without whole extents: %s", obstacle));
        context.arg = psprintf("%s %s", insertion, deletion.rows_text);
        reason = archive_by_rereading(&deletion, target, insertion);
    }
    error_context_stack = context.previous;
    if (reason) {
        ereport(DEBUG1, errmsg_internal("archiving row by row: %s", reason));
        SPI_execute(
            psprintf("WITH moved AS (DELETE %s RETURNING *) %s FROM moved", deletion.rows_text, insertion),
            false, 0);
    }
    relation_close(target, NoLock);
}

Datum aisle_archive(PG_FUNCTION_ARGS)
{
    PreventCommandIfReadOnly("aisle.archive");
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("aisle.archive takes a table, a condition and a target, and none can be null"));

    Relation source = try_relation_open(PG_GETARG_OID(0), RowExclusiveLock);

    if (!source)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the table to archive does not exist"));
    require_table(source, "from");
    SPI_connect();
    archive(source, text_to_cstring(PG_GETARG_TEXT_PP(1)), PG_GETARG_TEXT_PP(2));
    SPI_finish();
    relation_close(source, NoLock);
    PG_RETURN_VOID();
}
