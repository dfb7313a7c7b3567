/*
 * options.c
 *    Takes Aisle's options out of a statement before PostgreSQL refuses them, and records them as labels.
 *
 * A new table gets them the moment that it exists, so the rows of CREATE TABLE AS already obey them, and
 * IF NOT EXISTS or a plain EXPLAIN records nothing.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "tcop/utility.h"
#include "utils/rel.h"

#include "extension/hook/options.h"
#include "grid/table/ddl.h"
#include "store/options.h"
#include "store/table_view.h"

#define ACCESS_METHOD "aisle"

typedef struct Setting {
    const Option *option;
    const char *value; /* NULL to remove it */
} Setting;

/* What the innermost running statement asks for. */
typedef struct Request {
    const RangeVar *table;
    bool creates;
    List *settings;
} Request;

static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;
static Request *running;

static const Option *option_of(const DefElem *element)
{
    return element->defnamespace ? NULL : option_named(element->defname);
}

static void add_setting(Request *request, const Option *option, const char *value)
{
    Setting *setting = palloc(sizeof *setting);

    *setting = (Setting){option, value};
    request->settings = lappend(request->settings, setting);
}

/* Returns the options that are PostgreSQL's. */
static List *take_options(Request *request, const List *elements, bool resets)
{
    List *others = NIL, *taken = NIL;
    ListCell *cell;

    foreach (cell, elements) {
        DefElem *element = lfirst(cell);
        const Option *option = option_of(element);

        if (!option) {
            others = lappend(others, element);
            continue;
        }
        if (resets && element->arg)
            ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                    errmsg("RESET must not include values for parameters"));
        if (list_member_ptr(taken, option))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("parameter \"%s\" specified more than once", option->name));
        taken = lappend(taken, unconstify(Option *, option));
        add_setting(request, option, resets ? NULL : defGetString(element));
    }
    return others;
}

static bool partitions_are_aisle(const RangeVar *parent)
{
    Oid table = RangeVarGetRelid(parent, NoLock, true);

    return OidIsValid(table) && option_word(table, &access_method_option);
}

static void take_from_create(Request *request, CreateStmt *create)
{
    *request = (Request){create->relation, true};
    create->options = take_options(request, create->options, false);
    if (create->partspec) {
        if (PG_VERSION_NUM < 170000 && create->accessMethod &&
            strcmp(create->accessMethod, ACCESS_METHOD) == 0) {
            create->accessMethod = NULL;
            add_setting(request, &access_method_option, ACCESS_METHOD);
        }
    } else if (create->partbound && !create->accessMethod &&
               partitions_are_aisle(linitial(create->inhRelations))) {
        create->accessMethod = ACCESS_METHOD;
    }
}

/* Resetting an option that it does not know makes PostgreSQL lock and check the table, and change nothing. */
static void take_from_alter(Request *request, AlterTableStmt *alter)
{
    ListCell *cell;

    *request = (Request){alter->relation, false};
    foreach (cell, alter->cmds) {
        AlterTableCmd *command = lfirst(cell);

        if (command->subtype == AT_SetAccessMethod)
            add_setting(request, &access_method_option, NULL);
        if (command->subtype != AT_SetRelOptions && command->subtype != AT_ResetRelOptions)
            continue;

        List *elements = (List *)command->def;

        command->def = (Node *)take_options(request, elements, command->subtype == AT_ResetRelOptions);
        if (!command->def && elements) {
            command->subtype = AT_ResetRelOptions;
            command->def =
                (Node *)list_make1(makeDefElem(linitial_node(DefElem, elements)->defname, NULL, -1));
        }
    }
}

static Node *under_explain(Node *statement)
{
    return IsA(statement, ExplainStmt) ? castNode(Query, ((ExplainStmt *)statement)->query)->utilityStmt
                                       : statement;
}

static bool may_have_options(const Node *statement)
{
    return statement && (IsA(statement, CreateStmt) || IsA(statement, CreateTableAsStmt) ||
                         IsA(statement, AlterTableStmt));
}

static Request take_from(Node *statement)
{
    Request request = {0};

    if (IsA(statement, CreateStmt)) {
        take_from_create(&request, (CreateStmt *)statement);
    } else if (IsA(statement, AlterTableStmt)) {
        take_from_alter(&request, (AlterTableStmt *)statement);
    } else {
        IntoClause *into = ((CreateTableAsStmt *)statement)->into;

        request = (Request){into->rel, true};
        into->options = take_options(&request, into->options, false);
    }
    return request;
}

static void apply(Request *request, Relation relation)
{
    ListCell *cell;

    foreach (cell, request->settings) {
        const Setting *setting = lfirst(cell);

        if (setting->value && relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE &&
            !relation_is_aisle(relation))
            ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                    errmsg("cannot set %s on \"%s\", which is not an aisle table", setting->option->name,
                           RelationGetRelationName(relation)),
                    errhint("Create it with USING aisle, or use ALTER TABLE ... SET ACCESS METHOD aisle."));
        option_set(relation, setting->option, setting->value);
        ddl_note_option(relation, setting->option, setting->value != NULL);
    }
    request->settings = NIL;
}

static void on_object_access(ObjectAccessType access, Oid class, Oid object, int part, void *argument)
{
    if (next_object_access)
        next_object_access(access, class, object, part, argument);
    if (access != OAT_POST_CREATE || class != RelationRelationId || part != 0 || !running ||
        !running->creates || !running->settings)
        return;

    Relation relation = relation_open(object, NoLock);

    if (strcmp(RelationGetRelationName(relation), running->table->relname) == 0)
        apply(running, relation);
    relation_close(relation, NoLock);
}

/* It checks the owner too.  Looked up afterwards, the name could have come to mean another role's table. */
static Oid lock_altered_table(const Request *request, Node *statement)
{
    if (request->creates || !request->settings || XactReadOnly)
        return InvalidOid;
    return AlterTableLookupRelation((AlterTableStmt *)statement,
                                    AlterTableGetLockLevel(((AlterTableStmt *)statement)->cmds));
}

static void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                            ProcessUtilityContext context, ParamListInfo parameters,
                            QueryEnvironment *environment, DestReceiver *destination,
                            QueryCompletion *completion)
{
    if (!may_have_options(under_explain(plan->utilityStmt))) {
        next_process_utility(plan, text, read_only_tree, context, parameters, environment, destination,
                             completion);
        return;
    }

    PlannedStmt *copy = copyObject(plan);
    Request request = take_from(under_explain(copy->utilityStmt));
    Request *outer = running;
    Oid altered = lock_altered_table(&request, copy->utilityStmt);

    running = &request;
    PG_TRY();
    next_process_utility(copy, text, false, context, parameters, environment, destination, completion);
    PG_FINALLY();
    running = outer;
    PG_END_TRY();
    if (!OidIsValid(altered))
        return;
    CommandCounterIncrement();

    Relation relation = relation_open(altered, NoLock);

    apply(&request, relation);
    relation_close(relation, NoLock);
}

void option_statements_init(void)
{
    options_init();
    next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
    next_object_access = object_access_hook;
    object_access_hook = on_object_access;
}
