/*
 * target.c
 *    A new archive has the source's columns, organizing keys and placement, and nothing that could refuse
 *    rows that come later or tie it to another table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "extension/archive/target.h"
#include "grid/placement.h"
#include "grid/table/ddl.h"
#include "pg/catalog.h"

static void copy_criteria(Relation source, Relation target, const char *criteria)
{
    option_set(target, &criteria_option, criteria);
    option_set_columns(target, &criteria_columns_option,
                       same_columns(RelationGetRelid(source),
                                    option_columns(RelationGetRelid(source), &criteria_columns_option),
                                    RelationGetRelid(target)));
    ddl_note_option(target, &criteria_option, true);
}

/* Without the foreign key, the archive of a follower has a placement that keeps the rows where they are. */
static void place_like_follower(Relation source, Relation target, const Placement *placement)
{
    if (placement->kind == PLACED_BY_HASH)
        option_set_columns(
            target, &distribute_on_option,
            same_columns(RelationGetRelid(source), placement->hash_columns, RelationGetRelid(target)));
    else
        option_set(target, &distribute_on_option, "random");
    if (placement->group)
        option_set(target, &node_group_option, NameStr(placement->group->name));
    ddl_note_option(target, &distribute_on_option, true);
}

static Oid create_like(Relation source, const RangeVar *name)
{
    Oid model = RelationGetRelid(source);

    SPI_execute(psprintf("CREATE TABLE %s (LIKE %s) USING aisle",
                         quote_qualified_identifier(name->schemaname, name->relname), relation_sql(model)),
                false, 0);

    Oid table = RangeVarGetRelid(name, NoLock, false);

    SPI_execute(psprintf("CALL aisle.copy_layout('%u', '%u')", table, model), false, 0);

    Relation target = relation_open(table, NoLock);
    const char *criteria = option_word(model, &criteria_option);

    if (criteria)
        copy_criteria(source, target, criteria);
    else if (option_word(model, &follows_option) && table_is_placed(model))
        place_like_follower(source, target, placement_of(model));
    relation_close(target, NoLock);
    ddl_finish();
    return table;
}

Relation archive_target_open(Relation source, text *name)
{
    const RangeVar *parsed = makeRangeVarFromNameList(textToQualifiedNameList(name));
    Oid table = RangeVarGetRelid(parsed, RowExclusiveLock, true);

    return relation_open(OidIsValid(table) ? table : create_like(source, parsed), RowExclusiveLock);
}
