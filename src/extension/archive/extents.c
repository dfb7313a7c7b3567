/*
 * extents.c
 *    Checks that nobody could tell this from one statement that deletes and inserts, and then does it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "extension/archive/extents.h"
#include "extension/vendor/vendor.h"
#include "grid/connection.h"
#include "grid/table/archive.h"
#include "store/index.h"
#include "store/meta.h"
#include "store/shipping.h"
#include "store/table_view.h"

typedef struct Checker {
    EState *estate;
    ResultRelInfo *result; /* NULL if no constraint can fail */
    IndexWriter *indexes;
} Checker;

static const char *refuse_target(Relation target)
{
    if (!relation_is_aisle(target) || target->rd_rel->relkind != RELKIND_RELATION ||
        target->rd_rel->relispartition || RELATION_IS_OTHER_TEMP(target))
        return "the target is not a plain aisle table";
    if (table_has_exclusion_constraint(target) || is_set_table(RelationGetRelid(target)))
        return "the target has an exclusion constraint, or is a SET table";
    return refuse_table(target, TRIGGER_TYPE_INSERT, ACL_INSERT);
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
    if (!relation_is_aisle(copy->source))
        return psprintf("\"%s\" is not an aisle table", RelationGetRelationName(copy->source));
    if (copy->source == copy->target)
        return "the target inherits from the table";

    const char *reason = match_columns(source, copy->source, copy->target, columns);

    if (!reason && (rows_are_elsewhere(copy->source) || rows_are_elsewhere(copy->target)))
        reason = placed_copy_refuse(copy->source, copy->target, columns);
    return reason;
}

/* A DeletedCopy for each part.  Their sources are left open. */
static const char *list_copies(const Deletion *deletion, Relation target, List **copies)
{
    const char *reason = refuse_target(target);

    for (int i = 0; !reason && i < list_length(deletion->parts); i++) {
        AttrNumber *columns = palloc0(RelationGetNumberOfAttributes(target) * sizeof(AttrNumber));
        DeletedCopy *copy = palloc(sizeof *copy);

        *copy = (DeletedCopy){table_open(list_nth_oid(deletion->parts, i), NoLock), target, columns};
        *copies = lappend(*copies, copy);
        reason = refuse_part(deletion->source, copy, columns);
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

static void move_rows(Deletion *deletion, const List *copies)
{
    uint64 requests_before = node_requests_sent, rows = 0;
    ListCell *cell;

    deletion_run(deletion);
    if (deletion->rows == 0)
        return;
    push_snapshot_of_deleted(deletion);
    foreach (cell, copies) {
        DeletedCopy *copy = lfirst(cell);

        copy->snapshot = GetActiveSnapshot();
        copy->command = GetCurrentCommandId(true);
        rows += rows_are_elsewhere(copy->source) ? placed_copy_deleted_rows(copy, requests_before)
                                                 : copy_here(*copy);
    }
    PopActiveSnapshot();
    CommandCounterIncrement();
    if (rows != deletion->rows)
        elog(ERROR, "archive deleted " UINT64_FORMAT " rows, but found " UINT64_FORMAT " to copy",
             deletion->rows, rows);
}

const char *archive_by_extents(Deletion *deletion, Relation target)
{
    List *copies = NIL;
    const char *reason = list_copies(deletion, target, &copies);
    ListCell *cell;

    if (!reason)
        move_rows(deletion, copies);
    foreach (cell, copies)
        table_close(((DeletedCopy *)lfirst(cell))->source, NoLock);
    return reason;
}
