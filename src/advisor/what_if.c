/*
 * what_if.c
 *    Supposes the caller's statements one after another, and refuses what running them would.
 */
#include "postgres.h"

#include <ctype.h>

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "advisor/sample.h"
#include "joinindex/catalog.h"
#include "pg/catalog.h"
#include "pg/routine.h"
#include "store/options.h"

void cannot_judge(const char *statement)
{
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot judge this statement: %s", statement),
            errhint("The advisor judges CREATE MATERIALIZED VIEW ... WITH (join_index), DROP MATERIALIZED "
                    "VIEW of a join index, ALTER TABLE ... SET or RESET of either organize_on or the "
                    "placement, and CALL of aisle.partition_by, aisle.replicate or aisle.create_group."));
}

static bool is_option(const DefElem *element, const Option *option)
{
    return !element->defnamespace && strcmp(element->defname, option->name) == 0;
}

static List *columns_named(const CreateTableAsStmt *create, const char *value)
{
    List *names, *attributes = NIL;
    ListCell *cell, *target;

    if (!SplitIdentifierString(pstrdup(value), ',', &names) || names == NIL ||
        list_length(names) > organize_on_option.most_columns)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("organize_on must be a list of at most %d column names", organize_on_option.most_columns));
    foreach (cell, names) {
        int attribute = 0;

        foreach (target, castNode(Query, create->query)->targetList) {
            const TargetEntry *entry = lfirst(target);
            const List *given = create->into->colNames;

            if (!entry->resjunk && strcmp(lfirst(cell), entry->resno <= list_length(given)
                                                            ? strVal(list_nth(given, entry->resno - 1))
                                                            : entry->resname) == 0)
                attribute = entry->resno;
        }
        if (attribute == 0)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("column \"%s\" named in organize_on does not exist", (char *)lfirst(cell)));
        attributes = list_append_unique_int(attributes, attribute);
    }
    return attributes;
}

/* The sample reads the tables past the executor's checks. */
static void check_may_sample(const Definition *definition)
{
    ListCell *cell;

    foreach (cell, definition->block.leaves) {
        Oid table = ((Leaf *)lfirst(cell))->rel->table;

        if (!caller_may_design(table))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("cannot judge a join index on table \"%s\"", get_rel_name(table)),
                    errdetail("You must be able to read it, and it must have no row security."));
    }
}

/* As SQL writes it. */
static char *new_name(const Advisor *advisor, const RangeVar *name)
{
    Oid schema = RangeVarGetCreationNamespace(name);
    char *sql = quote_qualified_identifier(get_namespace_name(schema), name->relname);
    bool is_taken = OidIsValid(get_relname_relid(name->relname, schema));
    ListCell *cell;

    foreach (cell, advisor->proposals) {
        const Proposal *earlier = lfirst(cell);

        if (strcmp(earlier->subject, sql) == 0)
            is_taken = strcmp(earlier->kind, "drop") != 0;
    }
    if (is_taken)
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
                errmsg("relation \"%s\" already exists", name->relname));
    return sql;
}

static void judge_index(Advisor *advisor, const CreateTableAsStmt *create, char *statement)
{
    const RangeVar *name = create->into->rel;
    List *keys = NIL, *columns = NIL;
    bool is_index = false;
    ListCell *cell;

    foreach (cell, create->into->options) {
        if (is_option(lfirst(cell), &join_index_option))
            is_index = defGetBoolean(lfirst(cell));
        else if (is_option(lfirst(cell), &organize_on_option))
            keys = columns_named(create, defGetString(lfirst(cell)));
        else
            cannot_judge(statement);
    }
    if (!is_index || create->objtype != OBJECT_MATVIEW || create->into->skipData ||
        (create->into->accessMethod && strcmp(create->into->accessMethod, "aisle") != 0))
        cannot_judge(statement);

    JoinIndex *index = index_imagine(castNode(Query, create->query));

    if (index->definition->refusal)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot keep join index \"%s\" exact: %s", name->relname, index->definition->refusal));
    check_may_sample(index->definition);

    const Sample *sample = sample_draw(index->definition);

    if (!sample)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("cannot judge join index \"%s\"", name->relname),
                errdetail("Its joins give many times more rows than its largest table has."));
    for (int i = 0; i < list_length(index->definition->keys); i++)
        columns = lappend_int(columns, i);
    sample_size_index(sample, columns, index);
    index->keys = keys;
    propose_index(advisor, index, new_name(advisor, name), statement);
}

static Oid own_relation(const RangeVar *name)
{
    return RangeVarGetRelidExtended(name, AccessShareLock, 0, RangeVarCallbackOwnsRelation, NULL);
}

Table *table_to_judge(const Advisor *advisor, Oid id)
{
    Table *table = table_known(advisor, id);

    if (get_rel_name(id) && !user_owns(id))
        aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(id)), get_rel_name(id));
    if (!table)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot judge a change to %s, since no logged query reads it as an Aisle table",
                       relation_shown(id)));
    return table;
}

static void judge_keys(Advisor *advisor, Table *table, DefElem *option, char *statement)
{
    Relation relation = table_open(table->id, NoLock);
    List *keys =
        option->arg ? option_check_columns(relation, &organize_on_option, defGetString(option)) : NIL;

    table_close(relation, NoLock);
    propose_these_keys(advisor, table, keys,
                       keys ? list_make2(statement, groom_statement(relation_sql(table->id)))
                            : list_make1(statement));
}

static void judge_options(Advisor *advisor, const AlterTableStmt *alter, char *statement)
{
    List *options = NIL;
    ListCell *cell, *option;

    foreach (cell, alter->cmds) {
        const AlterTableCmd *command = lfirst(cell);

        if (command->subtype != AT_SetRelOptions && command->subtype != AT_ResetRelOptions)
            cannot_judge(statement);
        foreach (option, (List *)command->def)
            if ((command->subtype == AT_SetRelOptions) != (((DefElem *)lfirst(option))->arg != NULL))
                cannot_judge(statement);
        options = list_concat(options, (List *)command->def);
    }

    Table *table = table_to_judge(advisor, own_relation(alter->relation));

    if (list_length(options) == 1 && is_option(linitial(options), &organize_on_option))
        judge_keys(advisor, table, linitial(options), statement);
    else
        judge_placement(advisor, table, options, statement);
}

static void judge_drop(Advisor *advisor, List *name, const char *statement)
{
    Oid dropped = own_relation(makeRangeVarFromNameList(name));
    JoinIndex *index = NULL;
    ListCell *cell;

    if (!is_join_index(dropped))
        cannot_judge(statement);
    foreach (cell, advisor->indexes)
        if (((JoinIndex *)lfirst(cell))->definition->index == dropped)
            index = lfirst(cell);
    if (!index)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot judge join index \"%s\", since it is not in use on a table that the log reads",
                       get_rel_name(dropped)));
    propose_drop(advisor, index, "Queries that use it go back to their tables, or to another index.");
}

static char *text_of(const RawStmt *raw, const char *text)
{
    const char *start = text + raw->stmt_location,
               *end = start + (raw->stmt_len > 0 ? (size_t)raw->stmt_len : strlen(start));

    while (start < end && isspace((unsigned char)*start))
        start++;
    return pnstrdup(start, end - start);
}

static void judge_each(Advisor *advisor, const char *text)
{
    const List *statements = pg_parse_query(text);
    ListCell *cell, *name;

    if (statements == NIL)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("there is no statement to judge"));
    foreach (cell, statements) {
        RawStmt *raw = lfirst(cell);
        char *statement = text_of(raw, text);

        if (IsA(raw->stmt, CreateTableAsStmt))
            judge_index(advisor,
                        (CreateTableAsStmt *)parse_analyze_fixedparams(raw, text, NULL, 0, NULL)->utilityStmt,
                        statement);
        else if (IsA(raw->stmt, AlterTableStmt))
            judge_options(advisor, (AlterTableStmt *)raw->stmt, statement);
        else if (IsA(raw->stmt, CallStmt))
            judge_call(advisor, (CallStmt *)parse_analyze_fixedparams(raw, text, NULL, 0, NULL)->utilityStmt,
                       statement);
        else if (IsA(raw->stmt, DropStmt) && ((DropStmt *)raw->stmt)->removeType == OBJECT_MATVIEW)
            foreach (name, ((DropStmt *)raw->stmt)->objects)
                judge_drop(advisor, lfirst(name), statement);
        else
            cannot_judge(statement);
    }
}

void judge_statements(Advisor *advisor, const char *text)
{
    ErrorContextCallback context = {error_context_stack, point_error_into, unconstify(char *, text)};

    error_context_stack = &context;
    judge_each(advisor, text);
    error_context_stack = context.previous;
}
