/*
 * extents.c
 *    Checks that nobody could tell this from one statement that deletes and inserts, and then does it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "extension/archive/extents.h"
#include "extension/vendor/vendor.h"
#include "grid/connection.h"
#include "grid/table/archive.h"
#include "store/index.h"
#include "store/meta.h"
#include "store/run_plan.h"
#include "store/shipping.h"
#include "store/table_view.h"

typedef struct Checker {
    EState *estate;
    ResultRelInfo *result; /* NULL if no constraint can fail */
    IndexWriter *indexes;
} Checker;

static const char *refuse_hooks(Relation relation, int event)
{
    for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers; i++)
        if (relation->trigdesc->triggers[i].tgtype & event)
            return psprintf("\"%s\" has a trigger or a foreign key", RelationGetRelationName(relation));
    return NULL;
}

/* For a table that the statement names.  With privileges on single columns, PostgreSQL decides. */
static const char *refuse_named(Relation relation, int event, AclMode privilege)
{
    const char *name = RelationGetRelationName(relation);

    if (relation->rd_rules)
        return psprintf("\"%s\" has rules", name);
    if (check_enable_rls(RelationGetRelid(relation), InvalidOid, true) == RLS_ENABLED)
        return psprintf("\"%s\" has row security", name);
    if (pg_class_aclcheck(RelationGetRelid(relation), GetUserId(), privilege) != ACLCHECK_OK)
        return psprintf("the role has no privilege on the whole of \"%s\"", name);
    return refuse_hooks(relation, event);
}

static const char *refuse_target(Relation target)
{
    if (!relation_is_aisle(target) || target->rd_rel->relkind != RELKIND_RELATION ||
        target->rd_rel->relispartition || RELATION_IS_OTHER_TEMP(target))
        return "the target is not a plain aisle table";
    if (table_has_exclusion_constraint(target) || is_set_table(RelationGetRelid(target)))
        return "the target has an exclusion constraint, or is a SET table";
    return refuse_named(target, TRIGGER_TYPE_INSERT, ACL_INSERT);
}

/* The part is the source, or a partition or child of it, whose further columns do not count. */
static const char *match_columns(Relation source, Relation part, Relation target, AttrNumber *columns)
{
    TupleDesc descriptor = RelationGetDescr(target);

    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute wanted = TupleDescAttr(descriptor, i);
        const char *name = NameStr(wanted->attname);

        if (wanted->attisdropped)
            continue;
        if (attnameAttNum(source, name, false) != InvalidAttrNumber)
            columns[i] = (AttrNumber)attnameAttNum(part, name, false);

        Form_pg_attribute had = columns[i] > 0 ? TupleDescAttr(RelationGetDescr(part), columns[i] - 1) : NULL;

        if (wanted->attgenerated ||
            (had ? had->attgenerated && had->attgenerated != ATTRIBUTE_GENERATED_STORED
                 : build_column_default(target, i + 1) || get_typtype(wanted->atttypid) == TYPTYPE_DOMAIN))
            return psprintf("column \"%s\" must be computed", name);
        if (had && (had->atttypid != wanted->atttypid ||
                    (wanted->atttypmod >= 0 && had->atttypmod != wanted->atttypmod)))
            return psprintf("column \"%s\" has another type in the target", name);
    }
    return NULL;
}

static const char *refuse_part(Relation source, const DeletedCopy *copy, AttrNumber *columns)
{
    const char *reason = refuse_hooks(copy->source, TRIGGER_TYPE_DELETE);

    if (reason)
        return reason;
    if (!relation_is_aisle(copy->source))
        return psprintf("\"%s\" is not an aisle table", RelationGetRelationName(copy->source));
    if (copy->source == copy->target)
        return "the target inherits from the table";
    reason = match_columns(source, copy->source, copy->target, columns);
    if (!reason && (rows_are_elsewhere(copy->source) || rows_are_elsewhere(copy->target)))
        reason = placed_copy_refuse(copy->source, copy->target, columns);
    return reason;
}

/* A DeletedCopy for each table that the plan deletes from.  Their sources are left open. */
static const char *list_copies(const PlannedStmt *plan, Relation source, Relation target, List **copies)
{
    const char *reason = NULL;
    ListCell *cell;

    foreach (cell, plan->resultRelations) {
        const RangeTblEntry *entry = rt_fetch(lfirst_int(cell), plan->rtable);

        if (entry->relkind == RELKIND_PARTITIONED_TABLE || reason)
            continue;

        AttrNumber *columns = palloc0(RelationGetNumberOfAttributes(target) * sizeof(AttrNumber));
        DeletedCopy *copy = palloc(sizeof *copy);

        *copy = (DeletedCopy){table_open(entry->relid, NoLock), target, columns};
        *copies = lappend(*copies, copy);
        reason = refuse_part(source, copy, columns);
    }
    return reason;
}

static void check_row(void *argument, TupleTableSlot *row)
{
    const Checker *checker = argument;

    slot_getallattrs(row);
    if (checker->result)
        ExecConstraints(checker->result, row, checker->estate);
    if (checker->indexes)
        index_writer_add(checker->indexes, row, tid_row(&row->tts_tid), UNIQUE_CHECK_YES);
    ResetPerTupleExprContext(checker->estate);
}

static uint64 copy_here(DeletedCopy copy)
{
    Checker checker = {CreateExecutorState(), NULL, index_writer_begin(copy.target)};

    if (rows_refused_by(copy.target, copy.source, copy.columns)) {
        checker.result = makeNode(ResultRelInfo);
        InitResultRelInfo(checker.result, copy.target, 0, NULL, 0);
    }
    copy.visit = checker.result || checker.indexes ? check_row : NULL;
    copy.argument = &checker;

    uint64 rows = copy_deleted_rows(&copy);

    if (checker.indexes)
        index_writer_end(checker.indexes);
    FreeExecutorState(checker.estate);
    return rows;
}

/* A later snapshot than the delete's sees the newer versions that it took in place of those that it found. */
static uint64 copy_all(const List *copies, CommandId deleting, uint64 requests_before)
{
    uint64 rows = 0;
    ListCell *cell;

    CommandCounterIncrement();
    PushCopiedSnapshot(GetLatestSnapshot());
    GetActiveSnapshot()->curcid = deleting;
    foreach (cell, copies) {
        DeletedCopy *copy = lfirst(cell);

        copy->snapshot = GetActiveSnapshot();
        copy->command = GetCurrentCommandId(true);
        rows += rows_are_elsewhere(copy->source) ? placed_copy_deleted_rows(copy, requests_before)
                                                 : copy_here(*copy);
    }
    PopActiveSnapshot();
    CommandCounterIncrement();
    return rows;
}

static void move_rows(PlannedStmt *plan, const char *deletion, const List *copies)
{
    uint64 requests_before = node_requests_sent;

    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();

    CommandId deleting = GetCurrentCommandId(true);
    uint64 deleted = run_plan(plan, deletion, None_Receiver);

    PopActiveSnapshot();

    uint64 copied = deleted > 0 ? copy_all(copies, deleting, requests_before) : 0;

    if (copied != deleted)
        elog(ERROR, "archive deleted " UINT64_FORMAT " rows, but found " UINT64_FORMAT " to copy", deleted,
             copied);
}

static PlannedStmt *plan_deletion(const char *deletion)
{
    PushActiveSnapshot(GetTransactionSnapshot());

    List *queries =
        pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(deletion)), deletion, NULL, 0, NULL);
    PlannedStmt *plan = pg_plan_query(linitial(queries), deletion, 0, NULL);

    PopActiveSnapshot();
    return plan;
}

const char *archive_by_extents(Relation source, Relation target, const char *deletion)
{
    const char *reason = refuse_named(source, TRIGGER_TYPE_DELETE, ACL_SELECT);
    List *copies = NIL;
    ListCell *cell;

    if (!reason)
        reason = refuse_target(target);
    if (reason)
        return reason;

    PlannedStmt *plan = plan_deletion(deletion);

    reason = list_copies(plan, source, target, &copies);
    if (!reason)
        move_rows(plan, deletion, copies);
    foreach (cell, copies)
        table_close(((DeletedCopy *)lfirst(cell))->source, NoLock);
    return reason;
}
