/*
 * join_indexes.c
 *    PostgreSQL makes the view WITH NO DATA, and a fold fills it.  A dump restores it the same way, by
 *    REFRESH.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/typecmds.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "extension/hook/join_indexes.h"
#include "grid/connection.h"
#include "joinindex/catalog.h"
#include "joinindex/fold/fold.h"
#include "joinindex/fold/holds.h"
#include "joinindex/fold/wakeup.h"
#include "joinindex/match/choice.h"
#include "store/hold.h"
#include "store/options.h"

#define UTILITY_ARGUMENTS text, read_only_tree, context, parameters, environment, destination, completion

static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

static Oid join_index_named(const RangeVar *name)
{
    Oid relation = name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;

    return OidIsValid(relation) && is_join_index(relation) ? relation : InvalidOid;
}

static DefElem *join_index_element(const Node *statement)
{
    ListCell *cell;

    if (statement && IsA(statement, CreateTableAsStmt) &&
        ((const CreateTableAsStmt *)statement)->objtype == OBJECT_MATVIEW)
        foreach (cell, ((const CreateTableAsStmt *)statement)->into->options)
            if (!lfirst_node(DefElem, cell)->defnamespace &&
                strcmp(lfirst_node(DefElem, cell)->defname, join_index_option.name) == 0)
                return lfirst(cell);
    return NULL;
}

static void rebuild(Oid index)
{
    fold_join_index(index, FOLD_REBUILD);
    wake_on_commits();
}

static Oid relation_to_create(const RangeVar *name)
{
    return get_relname_relid(name->relname, RangeVarGetCreationNamespace(name));
}

static void mark_new_view(Oid index, bool wants_rows)
{
    Relation view = table_open(index, NoLock);

    if (!relation_is_aisle(view))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("a join index must be stored USING aisle"));
    option_set(view, &join_index_option, "on");
    table_close(view, NoLock);
    if (wants_rows)
        rebuild(index);
    else
        fold_check_definition(index);
}

static _Noreturn void refuse(const char *action, Oid index, const char *hint)
{
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot %s join index \"%s\"", action, get_rel_name(index)), errhint("%s", hint));
}

static void check_statement(Node *statement)
{
    const CopyStmt *copy = IsA(statement, CopyStmt) ? (CopyStmt *)statement : NULL;
    const IndexStmt *index = IsA(statement, IndexStmt) ? (IndexStmt *)statement : NULL;

    if (copy && !copy->is_from && OidIsValid(join_index_named(copy->relation)))
        refuse("copy from", join_index_named(copy->relation), "Try the COPY (SELECT ...) TO variant.");
    if (index && index->unique && OidIsValid(join_index_named(index->relation)))
        refuse("create a unique index on", join_index_named(index->relation),
               "Put the constraint on a table.");
    if (IsA(statement, ExplainStmt) &&
        join_index_element(castNode(Query, ((ExplainStmt *)statement)->query)->utilityStmt))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot explain the creation of a join index"), errhint("Explain its SELECT."));
}

/* The join index that the statement could turn into a plain view, whose stored rows would then show. */
static Oid endangered_index(const Node *statement)
{
    const SecLabelStmt *label = IsA(statement, SecLabelStmt) ? (const SecLabelStmt *)statement : NULL;

    if (label && label->objtype == OBJECT_MATVIEW)
        return join_index_named(makeRangeVarFromNameList(castNode(List, label->object)));
    return IsA(statement, AlterTableStmt) ? join_index_named(((const AlterTableStmt *)statement)->relation)
                                          : InvalidOid;
}

static bool stores_domain(Oid index, Oid domain)
{
    for (AttrNumber attribute = 1; OidIsValid(get_atttype(index, attribute)); attribute++)
        for (Oid type = get_atttype(index, attribute); OidIsValid(type);
             type = GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype, ObjectIdGetDatum(type)))
            if (type == domain)
                return true;
    return false;
}

/* PostgreSQL is about to test the stored rows, among which are values that have gone from the tables. */
static void renew_rows_of_domain(const AlterDomainStmt *alter)
{
    if (!strchr("COV", alter->subtype) || XactReadOnly)
        return;

    Oid domain = typenameTypeId(NULL, makeTypeNameFromNameList(alter->typeName));
    ListCell *cell;

    checkDomainOwner(SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(domain)));
    foreach (cell, all_join_indexes())
        if (stores_domain(lfirst_oid(cell), domain))
            renew_join_index(lfirst_oid(cell));
}

static void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                            ProcessUtilityContext context, ParamListInfo parameters,
                            QueryEnvironment *environment, DestReceiver *destination,
                            QueryCompletion *completion)
{
    const RefreshMatViewStmt *refresh =
        IsA(plan->utilityStmt, RefreshMatViewStmt) ? (RefreshMatViewStmt *)plan->utilityStmt : NULL;
    Oid refreshed = refresh ? join_index_named(refresh->relation) : InvalidOid;
    Oid endangered = endangered_index(plan->utilityStmt);

    check_statement(plan->utilityStmt);
    if (IsA(plan->utilityStmt, AlterDomainStmt))
        renew_rows_of_domain((AlterDomainStmt *)plan->utilityStmt);
    if (IsA(plan->utilityStmt, CreateTableAsStmt) &&
        IsA(((CreateTableAsStmt *)plan->utilityStmt)->query, Query))
        upgrade_without_hidden_columns((Query *)((CreateTableAsStmt *)plan->utilityStmt)->query);
    if (join_index_element(plan->utilityStmt)) {
        plan = copyObject(plan);

        DefElem *element = join_index_element(plan->utilityStmt);
        IntoClause *into = ((CreateTableAsStmt *)plan->utilityStmt)->into;
        bool is_wanted = defGetBoolean(element) && !OidIsValid(relation_to_create(into->rel)),
             wants_rows = !into->skipData;

        into->options = list_delete_ptr(into->options, element);
        into->skipData |= is_wanted;
        if (is_wanted && !into->accessMethod)
            into->accessMethod = "aisle";
        next_process_utility(plan, UTILITY_ARGUMENTS);
        CommandCounterIncrement();
        if (is_wanted)
            mark_new_view(relation_to_create(into->rel), wants_rows);

        /* SPI requires this tag of a statement that, as it knows it, is WITH DATA. */
        if (is_wanted && wants_rows && completion && context != PROCESS_UTILITY_TOPLEVEL)
            SetQueryCompletion(completion, CMDTAG_SELECT, 0);
    } else if (OidIsValid(refreshed) && !(refresh->skipData && refresh->concurrent)) {
        PreventCommandIfReadOnly("REFRESH MATERIALIZED VIEW");
        refreshed = RangeVarGetRelidExtended(refresh->relation,
                                             refresh->skipData ? AccessExclusiveLock : RowExclusiveLock, 0,
                                             RangeVarCallbackOwnsRelation, NULL);
        (refresh->skipData ? empty_join_index : rebuild)(refreshed);
    } else {
        next_process_utility(plan, UTILITY_ARGUMENTS);
        if (OidIsValid(endangered))
            CommandCounterIncrement();
        if (OidIsValid(endangered) && !is_join_index(endangered))
            refuse("change the kind of", endangered, "Drop it, and create a materialized view.");
    }
}

static void on_object_access(ObjectAccessType access, Oid class, Oid object, int part, void *argument)
{
    if (next_object_access)
        next_object_access(access, class, object, part, argument);
    if (access != OAT_DROP || class != RelationRelationId || part != 0 || !is_join_index(object))
        return;
    if (records_exist())
        record_write(object, NULL);
}

/* On a node, holds are the controller's to move. */
static void review_own_hold(Relation table)
{
    if (!is_node_database())
        review_hold(table);
}

void join_index_hooks_init(void)
{
    static const Substitutes join_indexes = {table_has_join_indexes, choose_join_indexes};

    join_index_catalog_init();
    wakeup_init();
    substitutes = &join_indexes;
    hold_review_hook = review_own_hold;
    next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
    next_object_access = object_access_hook;
    object_access_hook = on_object_access;
}
