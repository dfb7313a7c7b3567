/*
 * ddl.c
 *    Listens to the catalog rather than to statements, so cascades, partitions and rewrites need no cases of
 *    their own.  Drops and rewrites go to the nodes at once, and all else when the statement ends.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "grid/table/call.h"
#include "grid/table/ddl.h"
#include "grid/table/fetch.h"
#include "grid/table/home.h"
#include "grid/table/node_sql.h"
#include "grid/table/rehome.h"
#include "grid/table/shape.h"
#include "grid/table/wanted.h"
#include "grid/table/writing.h"
#include "store/table_view.h"

typedef struct Touch {
    TableChange change;
    int depth;
    SubTransactionId subtransaction;
    const Option *scheme; /* that the statement has set */
    bool is_shaped;
} Touch;

static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

static List *touches;
static const Node *running; /* the innermost utility statement */
static int depth;

static Touch *touch(Oid table)
{
    ListCell *cell;

    fetch_forget_rows();
    foreach (cell, touches) {
        Touch *found = lfirst(cell);

        if (found->change.table == table && found->depth == depth) {
            found->is_shaped = false;
            return found;
        }
    }

    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
    Touch *added = palloc(sizeof *added);

    *added = (Touch){{table}, depth, GetCurrentSubTransactionId()};
    touches = lappend(touches, added);
    MemoryContextSwitchTo(outer);
    return added;
}

void ddl_note_change(Oid table)
{
    if (table_is_placed(table))
        touch(table);
}

void ddl_note_option(Relation relation, const Option *option, bool is_set)
{
    bool is_scheme =
        option == &distribute_on_option || option == &follows_option || option == &criteria_option;

    if (!is_scheme && option != &node_group_option && option != &node_unique_option &&
        option != &organize_on_option)
        return;

    Touch *own = touch(RelationGetRelid(relation));
    ListCell *cell;

    if (is_scheme && is_set && own->scheme && own->scheme != option)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("cannot set both %s and %s", own->scheme->name, option->name));
    if (is_scheme && is_set)
        own->scheme = option;
    if (is_scheme)
        forget_other_schemes(relation, option, is_set);
    foreach (cell, relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
                       ? find_all_inheritors(RelationGetRelid(relation), ShareUpdateExclusiveLock, NULL)
                       : list_make1_oid(RelationGetRelid(relation)))
        touch(lfirst_oid(cell))->change.has_new_options |= option != &organize_on_option;
}

bool ddl_has_rewritten(Oid table)
{
    ListCell *cell;

    foreach (cell, touches)
        if (((Touch *)lfirst(cell))->change.table == table && ((Touch *)lfirst(cell))->change.was_rewritten)
            return true;
    return false;
}

static void catch_up(Touch *changed)
{
    if (changed->is_shaped || !table_is_placed(changed->change.table))
        return;

    Relation relation = relation_open(changed->change.table, NoLock);

    changed->is_shaped = true;
    shape_on_nodes(relation, &changed->change);
    relation_close(relation, NoLock);
}

void ddl_catch_up(Relation relation)
{
    ListCell *cell;

    foreach (cell, touches)
        if (((Touch *)lfirst(cell))->change.table == RelationGetRelid(relation))
            catch_up(lfirst(cell));
}

/* A column that has a new type may be about to be read, for its rewrite, in the old one. */
void ddl_catch_up_all(void)
{
    ListCell *cell;

    foreach (cell, touches)
        if (((Touch *)lfirst(cell))->change.retyped == NIL)
            catch_up(lfirst(cell));
}

/* One change may lead to others, in the tables that follow its own. */
static void finish_from(int first_depth)
{
    for (int i = 0; i < list_length(touches);) {
        Touch *changed = list_nth(touches, i);
        ListCell *cell;

        if (changed->depth < first_depth) {
            i++;
            continue;
        }
        touches = list_delete_nth_cell(touches, i);
        CommandCounterIncrement();

        MemoryContext outer = scratch_begin();

        foreach (cell, apply_table_change(&changed->change))
            touch(((TableChange *)lfirst(cell))->table)->change.has_new_options |=
                ((TableChange *)lfirst(cell))->has_new_options;
        scratch_end(outer);
    }
}

void ddl_finish(void)
{
    finish_from(depth);
}

/* They rewrite a table on each node by itself. */
static bool is_clustering(void)
{
    return running && (IsA(running, VacuumStmt) || IsA(running, ClusterStmt));
}

static void on_new_relation(Oid id)
{
    Relation relation = relation_open(id, NoLock);
    Oid original = relation->rd_rel->relrewrite;

    bool is_placeable =
        relation_is_aisle(relation) && relation->rd_rel->relpersistence != RELPERSISTENCE_TEMP;

    if (is_placeable && OidIsValid(original) && table_is_placed(original) && !is_clustering())
        rehome_rewrite(relation, original);
    else if (is_placeable && running && IsA(running, CreateStmt))
        touch(id)->change.has_new_options = true; /* a partition has its parent's */
    else if (is_placeable && !OidIsValid(original))
        ddl_finish(); /* CREATE TABLE AS fills the table before it ends */
    relation_close(relation, NoLock);
}

/* PostgreSQL has just swapped the two tables' files. */
static void on_swap(Oid transient, Oid original)
{
    if (!table_is_placed(original) || is_clustering())
        return;
    writings_finish_table(transient);

    Touch *changed = touch(original);

    changed->change.was_rewritten = true;
    changed->change.retyped = NIL;
    rehome_swap(original, transient);
}

static bool gives_new_values(const char *column)
{
    ListCell *cell;

    foreach (cell, running && IsA(running, AlterTableStmt) ? ((const AlterTableStmt *)running)->cmds : NIL) {
        const AlterTableCmd *command = lfirst(cell);
        bool changes_values = command->subtype == AT_AlterColumnType;

#if PG_VERSION_NUM >= 170000
        changes_values |= command->subtype == AT_SetExpression;
#endif
        if (changes_values && strcmp(command->name, column) == 0)
            return true;
    }
    return false;
}

/* The catalog still shows the old type. */
static void on_column_change(Oid table, AttrNumber attribute)
{
    const char *name = table_is_placed(table) ? get_attname(table, attribute, true) : NULL;

    if (!name || !gives_new_values(name))
        return;
    refuse_retyping_if_it_places(table, attribute);

    Touch *changed = touch(table);
    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
    OldType *old = palloc(sizeof *old);
    int32 typmod;

    old->attribute = attribute;
    get_atttypetypmodcoll(table, attribute, &old->type, &typmod, &old->collation);
    changed->change.retyped = lappend(changed->change.retyped, old);
    MemoryContextSwitchTo(outer);
}

static void on_drop(Oid id, AttrNumber attribute)
{
    char kind = get_rel_relkind(id);
    const Placement *placement = placement_of(kind == RELKIND_INDEX ? IndexGetRelation(id, true) : id);

    if (attribute > 0) {
        rehome_without_column(id, attribute);
        ddl_note_change(id);
    } else if (placement && kind == RELKIND_INDEX) {
        run_on_nodes(placement, psprintf("DROP INDEX IF EXISTS " NODE_SCHEMA ".%s, " NODE_SCHEMA ".%s",
                                         index_name_on_nodes(id, true), index_name_on_nodes(id, false)));
    } else if (placement) {
        rehome_drop(id);
    }
}

static void on_constraint_change(Oid constraint)
{
    Oid table = GetSysCacheOid1(CONSTROID, Anum_pg_constraint_conrelid, ObjectIdGetDatum(constraint));
    const Placement *placement = placement_of(table);

    if (placement && OidIsValid(placement->parent))
        touch(table);
}

static void on_relation_access(ObjectAccessType access, Oid id, AttrNumber attribute)
{
    if (attribute > 0 && access != OAT_POST_ALTER)
        rehome_for_composite(id);
    if (access == OAT_POST_CREATE && attribute == 0) {
        on_new_relation(id);
    } else if (access == OAT_POST_CREATE) {
        ddl_note_change(id);
    } else if (access == OAT_DROP) {
        on_drop(id, attribute);
    } else if (attribute != 0) {
        on_column_change(id, attribute);
    } else {
        Oid original = GetSysCacheOid1(RELOID, Anum_pg_class_relrewrite, ObjectIdGetDatum(id));

        if (OidIsValid(original))
            on_swap(id, original);
    }
}

static void on_object_access(ObjectAccessType access, Oid class, Oid object, int part, void *argument)
{
    if (next_object_access)
        next_object_access(access, class, object, part, argument);
    if ((access != OAT_POST_CREATE && access != OAT_POST_ALTER && access != OAT_DROP) ||
        object < FirstNormalObjectId)
        return;
    if (class == RelationRelationId)
        on_relation_access(access, object, (AttrNumber)part);
    else if (class == ConstraintRelationId && access != OAT_POST_CREATE)
        on_constraint_change(object);
    else if (class == IndexRelationId)
        ddl_note_change(IndexGetRelation(object, true));
}

void refuse_concurrent_build(Oid table)
{
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot build an index concurrently on table \"%s\", whose rows are on nodes",
                   get_rel_name(table)),
            errhint("Leave out CONCURRENTLY."));
}

static bool is_concurrent_reindex(const ReindexStmt *reindex)
{
    ListCell *cell;

    foreach (cell, reindex->params)
        if (strcmp(lfirst_node(DefElem, cell)->defname, "concurrently") == 0 && defGetBoolean(lfirst(cell)))
            return true;
    return false;
}

/* Its failure in the build would leave an invalid index behind. */
static void refuse_concurrent_statement(const Node *statement)
{
    const RangeVar *name = NULL;

    if (IsA(statement, IndexStmt) && ((const IndexStmt *)statement)->concurrent)
        name = ((const IndexStmt *)statement)->relation;
    else if (IsA(statement, ReindexStmt) && is_concurrent_reindex((const ReindexStmt *)statement))
        name = ((const ReindexStmt *)statement)->relation;

    Oid id = name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
    Oid table = name && get_rel_relkind(id) == RELKIND_INDEX ? IndexGetRelation(id, true) : id;

    if (name && table_is_placed(table))
        refuse_concurrent_build(table);
}

/* The catalog knows a node by its server's name. */
static void refuse_renaming_node(const Node *statement)
{
    const RenameStmt *rename = IsA(statement, RenameStmt) ? (const RenameStmt *)statement : NULL;

    if (rename && rename->renameType == OBJECT_FOREIGN_SERVER &&
        grid_node_named(strVal(rename->object), true))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot rename server \"%s\", which is a node", strVal(rename->object)));
}

static bool drops_extension(const Node *statement)
{
    const DropStmt *drop = IsA(statement, DropStmt) ? (const DropStmt *)statement : NULL;

    return drop && drop->removeType == OBJECT_EXTENSION && drop->behavior == DROP_CASCADE &&
           list_member(drop->objects, makeString("aisle")) && superuser();
}

/* PostgreSQL may drop the extension's record of nodes before the tables that are on them. */
static void drop_all_on_nodes(void)
{
    ListCell *cell;

    foreach (cell, tables_with_homes()) {
        LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
        if (table_is_placed(lfirst_oid(cell)))
            rehome_drop(lfirst_oid(cell));
    }
}

/* Left without options, it would be taken to the controller by the next redistribution. */
static void keep_detached_partition_placed(const Node *statement)
{
    const AlterTableStmt *alter = IsA(statement, AlterTableStmt) ? (const AlterTableStmt *)statement : NULL;
    const AlterTableCmd *command = alter && alter->cmds != NIL ? linitial(alter->cmds) : NULL;

    if (!command ||
        (command->subtype != AT_DetachPartition && command->subtype != AT_DetachPartitionFinalize))
        return;
    CommandCounterIncrement();

    Oid parent = RangeVarGetRelid(alter->relation, NoLock, true);

    if (!OidIsValid(parent))
        return;

    Relation partition = relation_openrv(castNode(PartitionCmd, command->def)->name, AccessExclusiveLock);

    /* Writing a catalog takes a snapshot, and CONCURRENTLY leaves none. */
    PushActiveSnapshot(GetTransactionSnapshot());
    if (relation_is_aisle(partition) || partition->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
        keep_parents_options(partition, parent);
    PopActiveSnapshot();
    relation_close(partition, NoLock);
}

/* PostgreSQL 15 makes a view of an empty table that is given a rule ON SELECT. */
static void forget_table_turned_view(const Node *statement)
{
    const RuleStmt *rule = IsA(statement, RuleStmt) ? (const RuleStmt *)statement : NULL;
    Oid table =
        rule && rule->event == CMD_SELECT ? RangeVarGetRelid(rule->relation, NoLock, true) : InvalidOid;

    if (OidIsValid(table) && home_read(table))
        rehome_drop(table);
}

static void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                            ProcessUtilityContext context, ParamListInfo parameters,
                            QueryEnvironment *environment, DestReceiver *destination,
                            QueryCompletion *completion)
{
    if (IsA(plan->utilityStmt, TransactionStmt)) {
        next_process_utility(plan, text, read_only_tree, context, parameters, environment, destination,
                             completion);
        return;
    }

    const Node *outer = running;
    bool is_part = context == PROCESS_UTILITY_SUBCOMMAND, is_copy = IsA(plan->utilityStmt, CopyStmt);
    CommandId command = GetCurrentCommandId(false);

    refuse_concurrent_statement(plan->utilityStmt);
    refuse_renaming_node(plan->utilityStmt);
    writings_flush();
    if (drops_extension(plan->utilityStmt) && !XactReadOnly)
        drop_all_on_nodes();
    running = plan->utilityStmt;
    depth += !is_part;
    PG_TRY();
    {
        next_process_utility(plan, text, read_only_tree, context, parameters, environment, destination,
                             completion);
        keep_detached_partition_placed(plan->utilityStmt);
        forget_table_turned_view(plan->utilityStmt);
        if (is_copy)
            writings_finish_commands(command);
        if (!is_part)
            ddl_finish();
    }
    PG_FINALLY();
    {
        running = outer;
        depth -= !is_part;
    }
    PG_END_TRY();
}

static void on_transaction_event(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        if (touches == NIL)
            return;
        PushActiveSnapshot(GetTransactionSnapshot());
        finish_from(0);
        PopActiveSnapshot();
    }
    touches = NIL;
}

static void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
                                    void *unused)
{
    ListCell *cell;

    if (event != SUBXACT_EVENT_ABORT_SUB)
        return;
    foreach (cell, touches) {
        ((Touch *)lfirst(cell))->is_shaped = false;
        if (((Touch *)lfirst(cell))->subtransaction >= own)
            touches = foreach_delete_current(touches, cell);
    }
}

void ddl_init(void)
{
    next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    next_object_access = object_access_hook;
    ProcessUtility_hook = process_utility;
    object_access_hook = on_object_access;
    RegisterXactCallback(on_transaction_event, NULL);
    RegisterSubXactCallback(on_subtransaction_event, NULL);
}
