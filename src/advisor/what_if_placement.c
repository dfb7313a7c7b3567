/*
 * what_if_placement.c
 *    Supposes the caller's own placement, groups and replicas.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "advisor/scheme.h"
#include "grid/table/criteria.h"
#include "pg/own_table.h"
#include "pg/routine.h"
#include "store/options.h"

static const KnownGroup *group_to_judge(const Advisor *advisor, const char *name)
{
    if (grid_node_count() == 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot judge placement on a warehouse without nodes"));
    if (!group_named(advisor, name))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("group \"%s\" does not exist", name));
    return group_named(advisor, name);
}

static void judge_scheme(Advisor *advisor, Table *table, Scheme *scheme, char *statement)
{
    table->schemes[SUPPOSED] = scheme;
    propose_move(advisor, list_make1(table), list_make1(statement), "Its rows move to where this puts them.");
}

static Scheme *scheme_under(const Advisor *advisor, const Table *child, const char *name)
{
    Table *parent = table_to_judge(
        advisor, RangeVarGetRelid(makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name))),
                                  AccessShareLock, false));
    const ForeignKey *key = key_to_follow(child, parent);

    if (!key)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("cannot judge table \"%s\" following \"%s\"", get_rel_name(child->id),
                       get_rel_name(parent->id)),
                errdetail("It needs just one foreign key to that table, validated and not deferrable."));
    return scheme_following(parent, key->child_columns, key->parent_columns);
}

static Scheme *scheme_in_group(const Table *table, const char *value, const KnownGroup *group)
{
    Relation relation = table_open(table->id, NoLock);
    bool is_replicated = pg_strcasecmp(value, "replicated") == 0;
    List *columns = is_replicated || pg_strcasecmp(value, "random") == 0
                        ? NIL
                        : option_check_columns(relation, &distribute_on_option, value);
    Scheme *scheme = scheme_make(columns         ? PLACED_BY_HASH
                                 : is_replicated ? PLACED_EVERYWHERE
                                                 : PLACED_AT_RANDOM,
                                 columns, group->name, group->nodes);

    table_close(relation, NoLock);
    if (list_length(columns) == 1)
        scheme->fullest =
            Max(scheme->fullest, 1 / Max(distinct_values(table, (AttrNumber)linitial_int(columns)), 1));
    return scheme;
}

void judge_placement(Advisor *advisor, Table *table, const List *options, char *statement)
{
    const Scheme *before = table->schemes[SUPPOSED];
    const char *key = NULL, *parent = NULL, *group = before->group;
    ListCell *cell;

    foreach (cell, options) {
        DefElem *element = lfirst(cell);
        const Option *option = element->defnamespace ? NULL : option_named(element->defname);

        if (option == &node_group_option)
            group = element->arg ? defGetString(element) : NULL;
        else if (option == &distribute_on_option && element->arg && !parent)
            key = defGetString(element);
        else if (option == &follows_option && element->arg && !key)
            parent = defGetString(element);
        else
            cannot_judge(statement);
    }

    const KnownGroup *nodes = group_to_judge(advisor, group ? group : DEFAULT_GROUP);

    if (!key && !parent && !before->group && (before->kind != ON_CONTROLLER || !group))
        cannot_judge(statement);
    judge_scheme(advisor, table,
                 parent ? scheme_under(advisor, table, parent)
                 : key  ? scheme_in_group(table, key, nodes)
                        : scheme_make(before->group ? before->kind : PLACED_AT_RANDOM, before->columns,
                                     nodes->name, nodes->nodes),
                 statement);
}

static const Const *constant_at(const CallStmt *call, int place, const char *statement)
{
    const Node *value = eval_const_expressions(NULL, list_nth(call->funcexpr->args, place));

    if (!IsA(value, Const))
        cannot_judge(statement);
    return (const Const *)value;
}

static Datum value_of(const CallStmt *call, int place, const char *statement)
{
    if (constant_at(call, place, statement)->constisnull)
        cannot_judge(statement);
    return constant_at(call, place, statement)->constvalue;
}

/* The criteria are taken to share the rows out evenly. */
static void judge_criteria(Advisor *advisor, Table *table, const List *pairs, char *statement)
{
    Bitmapset *nodes = NULL;
    List *columns = NIL;

    if (pairs == NIL || list_length(pairs) % 2 != 0)
        cannot_judge(statement);

    Relation relation = table_open(table->id, NoLock);

    for (int i = 0; i < list_length(pairs); i += 2) {
        nodes = bms_add_member(nodes, grid_node_named(list_nth(pairs, i), false)->id);
        criterion_write(relation, list_nth(pairs, i + 1), &columns);
    }
    table_close(relation, NoLock);
    judge_scheme(advisor, table, scheme_make(PLACED_BY_CRITERIA, columns, NULL, nodes), statement);
}

static void judge_group(Advisor *advisor, const char *name, const List *nodes, char *statement)
{
    KnownGroup group = {name};
    ListCell *cell;

    if (group_named(advisor, name))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("group \"%s\" already exists", name));
    if (nodes == NIL)
        cannot_judge(statement);
    foreach (cell, nodes)
        group.nodes = bms_add_member(group.nodes, grid_node_named(lfirst(cell), false)->id);
    suppose_group(advisor, &group);
    propose(advisor, "group", name, list_make1(statement), "It changes nothing until a table is put in it.");
}

void judge_call(Advisor *advisor, const CallStmt *call, char *statement)
{
    Oid procedure = call->funcexpr->funcid;
    const char *name = is_aisle_schema(get_func_namespace(procedure)) ? get_func_name(procedure) : "";

    if (strcmp(name, "create_group") == 0) {
        judge_group(advisor, TextDatumGetCString(value_of(call, 0, statement)),
                    texts_of(value_of(call, 1, statement)), statement);
    } else if (strcmp(name, "partition_by") == 0) {
        judge_criteria(advisor, table_to_judge(advisor, DatumGetObjectId(value_of(call, 0, statement))),
                       texts_of(value_of(call, 1, statement)), statement);
    } else if (strcmp(name, "replicate") == 0 && constant_at(call, 2, statement)->constisnull &&
               constant_at(call, 3, statement)->constisnull) {
        propose_replica(advisor, table_to_judge(advisor, DatumGetObjectId(value_of(call, 0, statement))),
                        group_to_judge(advisor, TextDatumGetCString(value_of(call, 1, statement)))->name,
                        statement);
    } else {
        cannot_judge(statement);
    }
}
