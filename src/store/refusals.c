/*
 * refusals.c
 *    Refuses indexes that no scan could use, and publishing.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_publication.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "store/refusals.h"
#include "store/table_view.h"

void refuse_bitmap_index(Relation relation, Oid method)
{
    if (!GetIndexAmRoutineByAmId(method, false)->amgettuple)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot create a %s index on aisle table \"%s\"", get_am_name(method),
                       RelationGetRelationName(relation)),
                errdetail("Such an index is read only by bitmap scans, which aisle tables do not have."),
                errhint("Every column has zone maps already.  B-tree, hash, GiST and SP-GiST indexes work."));
}

/* Its failure in the build would leave an invalid index behind. */
void refuse_concurrent_index(const Node *statement)
{
    if (!IsA(statement, IndexStmt) || !((const IndexStmt *)statement)->concurrent)
        return;

    Relation relation =
        relation_openrv_extended(((const IndexStmt *)statement)->relation, AccessShareLock, true);

    if (!relation)
        return;

    Oid method = get_index_am_oid(((const IndexStmt *)statement)->accessMethod, true);

    if (relation_is_aisle(relation) && OidIsValid(method))
        refuse_bitmap_index(relation, method);
    relation_close(relation, AccessShareLock);
}

static void report_publication(int level, const char *action, Relation relation)
{
    ereport(level, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot %s aisle table \"%s\"", action, RelationGetRelationName(relation)),
            errdetail("Logical replication does not carry the rows of aisle tables."),
            errhint("Leave the table out of every publication, or make it a heap table."));
}

static List *published_tables(const Publication *publication)
{
    if (publication->alltables)
        return GetAllTablesPublicationRelations(false);
    return list_concat(GetPublicationRelations(publication->oid, PUBLICATION_PART_LEAF),
                       GetAllSchemaPublicationRelations(publication->oid, PUBLICATION_PART_LEAF));
}

/*
 * A dump may hold a publication that took in a table later, and must restore.  It turns check_function_bodies
 * off, as PostgreSQL's own validators know.  The table's changes are refused as they were before.
 */
void refuse_publishing(const Node *statement)
{
    const char *name;
    ListCell *cell;

    if (IsA(statement, CreatePublicationStmt))
        name = ((const CreatePublicationStmt *)statement)->pubname;
    else if (IsA(statement, AlterPublicationStmt) &&
             ((const AlterPublicationStmt *)statement)->action != AP_DropObjects)
        name = ((const AlterPublicationStmt *)statement)->pubname;
    else
        return;

    CommandCounterIncrement();
    foreach (cell, IsBinaryUpgrade ? NIL : published_tables(GetPublicationByName(name, false))) {
        Relation relation = try_relation_open(lfirst_oid(cell), AccessShareLock);

        if (!relation)
            continue;
        if (relation_is_aisle(relation))
            report_publication(check_function_bodies ? ERROR : WARNING, "publish", relation);
        relation_close(relation, AccessShareLock);
    }
}

/* Catches what a publication takes in later: new tables and new partitions. */
void refuse_if_published(Relation relation, CmdType command)
{
    PublicationDesc publication;

    if (!RelationIsLogicallyLogged(relation) || OidIsValid(relation->rd_rel->relrewrite))
        return;
    RelationBuildPublicationDesc(relation, &publication);
    if (command == CMD_INSERT && publication.pubactions.pubinsert)
        report_publication(ERROR, "insert into published", relation);
    if (command == CMD_UPDATE && publication.pubactions.pubupdate)
        report_publication(ERROR, "update published", relation);
    if (command == CMD_DELETE && publication.pubactions.pubdelete)
        report_publication(ERROR, "delete from published", relation);
}
