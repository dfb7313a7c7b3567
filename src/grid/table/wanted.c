/*
 * wanted.c
 *    Reads and checks the options.  Without nodes, the names of nodes and groups are only recorded.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "grid/table/criteria.h"
#include "grid/table/node_sql.h"
#include "grid/table/references.h"
#include "grid/table/shape.h"
#include "grid/table/wanted.h"
#include "pg/catalog.h"
#include "pg/routine.h"

void forget_other_schemes(Relation relation, const Option *option, bool is_set)
{
    if (option == &follows_option || is_set)
        option_set(relation, &follows_key_option, NULL);
    if (option != &follows_option && is_set)
        option_set(relation, &follows_option, NULL);
    if (option != &distribute_on_option && is_set)
        option_set(relation, &distribute_on_option, NULL);
    if (option == &distribute_on_option || (option == &follows_option && is_set)) {
        option_set(relation, &criteria_option, NULL);
        option_set(relation, &criteria_columns_option, NULL);
    }
}

static void keep_parents_option(Relation relation, Oid parent, const Option *option)
{
    Oid table = RelationGetRelid(relation);
    const char *word = option_word(parent, option);
    List *columns = NIL;
    ListCell *cell;

    if (option_word(table, option) || option_columns(table, option) != NIL)
        return;
    foreach (cell, option_columns(parent, option))
        columns =
            lappend_int(columns, get_attnum(table, get_attname(parent, (AttrNumber)lfirst_int(cell), false)));
    if (word)
        option_set(relation, option, word);
    else if (columns != NIL)
        option_set_columns(relation, option, columns);
}

void keep_parents_options(Relation relation, Oid parent)
{
    const Option *const options[] = {&distribute_on_option,   &node_group_option,  &node_unique_option,
                                     &follows_option,         &follows_key_option, &criteria_option,
                                     &criteria_columns_option};

    for (size_t i = 0; i < lengthof(options); i++)
        keep_parents_option(relation, parent, options[i]);
}

void set_criteria(Relation relation, const List *arguments)
{
    ArrayBuildState *items = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    List *columns = NIL, *names = NIL;
    ListCell *cell;

    if (arguments == NIL || list_length(arguments) % 2 != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("aisle.partition_by takes a table, and then pairs of a node and its condition"));
    foreach (cell, arguments) {
        char *item = lfirst(cell);

        if (foreach_current_index(cell) % 2 == 1)
            item = criterion_write(relation, item, &columns);
        else if (list_member(names, makeString(item)))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("node \"%s\" has two conditions", item),
                    errhint("Join them with OR."));
        else
            names = lappend(names, makeString(item));
        accumArrayResult(items, CStringGetTextDatum(item), false, TEXTOID, CurrentMemoryContext);
    }
    option_set(relation, &criteria_option,
               OidOutputFunctionCall(F_ARRAY_OUT, makeArrayResult(items, CurrentMemoryContext)));
    option_set_columns(relation, &criteria_columns_option, columns);
}

static Home *home_by_criteria(Relation relation, char *stored)
{
    Home *home = palloc(sizeof *home);
    const List *items = texts_of(OidInputFunctionCall(F_ARRAY_IN, stored, TEXTOID, -1));

    *home = (Home){PLACED_BY_CRITERIA,
                   .columns = option_columns(RelationGetRelid(relation), &criteria_columns_option)};
    grid_lock_groups();
    for (int i = 0; i + 1 < list_length(items); i += 2) {
        char *criterion =
            criterion_from_label(RelationGetRelid(relation), list_nth(items, i + 1), home->columns);
        int node = grid_node_count() > 0 ? grid_node_named(list_nth(items, i), false)->id : i;

        if (!criterion || list_member_int(home->nodes, node))
            ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                    errmsg("the criteria of table \"%s\" are not valid", RelationGetRelationName(relation)),
                    errhint("Set them with aisle.partition_by."));
        home->nodes = lappend_int(home->nodes, node);
        home->criteria = lappend(home->criteria, makeString(criterion));
    }
    return home;
}

/* The parent may have been renamed since, so its name only decides between keys on the same columns. */
static const ForeignKey *recorded_key(Relation relation)
{
    const char *name = option_word(RelationGetRelid(relation), &follows_option);
    const List *columns = name ? option_columns(RelationGetRelid(relation), &follows_key_option) : NIL;
    const ForeignKey *found = NULL;
    ListCell *cell;

    foreach (cell, columns ? foreign_keys_of(relation) : NIL) {
        const ForeignKey *key = lfirst(cell);

        if (equal(key->child_columns, columns) && (!found || key->parent == relation_named(name, true)))
            found = key;
    }
    return found;
}

Oid followed_table(Relation relation)
{
    const ForeignKey *key = recorded_key(relation);

    return key ? key->parent : InvalidOid;
}

static _Noreturn void refuse_following(Relation relation, Oid parent, const char *reason)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
            errmsg("table \"%s\" cannot follow \"%s\": %s", RelationGetRelationName(relation),
                   get_rel_name(parent), reason));
}

static const ForeignKey *record_key(Relation relation, const char *name)
{
    Oid parent = relation_named(name, false);
    const ForeignKey *found = NULL;
    ListCell *cell;

    foreach (cell, foreign_keys_of(relation)) {
        if (((const ForeignKey *)lfirst(cell))->parent != parent)
            continue;
        if (found)
            refuse_following(relation, parent, "it has more than one foreign key to that table");
        found = lfirst(cell);
    }
    if (!found)
        refuse_following(relation, parent, "it has no foreign key to that table");
    option_set_columns(relation, &follows_key_option, found->child_columns);
    return found;
}

/* The child's columns for those that hash the parent, or NIL. */
static List *inherited_hash_columns(Oid child, const ForeignKey *key, const Home *parent)
{
    List *columns = NIL;
    ListCell *hashed, *own, *referenced;

    foreach (hashed, parent->kind == PLACED_BY_HASH ? parent->columns : NIL) {
        forboth (own, key->child_columns, referenced, key->parent_columns) {
            if (lfirst_int(referenced) == lfirst_int(hashed) &&
                columns_hash_alike(child, lfirst_int(own), key->parent, lfirst_int(referenced)))
                columns = lappend_int(columns, lfirst_int(own));
        }
    }
    return list_length(columns) == list_length(parent->columns) ? columns : NIL;
}

static const char *refuse_lookups(Oid child, const ForeignKey *key)
{
    if (!foreign_key_is_probed(child, key))
        return "the two sides of the foreign key differ too much in type, collation or operator class";
    return key->is_deferrable ? "the foreign key is deferrable" : NULL;
}

/* NULL, and perhaps a refusal, if the child's rows cannot go to the parent's nodes. */
static Home *home_under(Oid child, const ForeignKey *key, const char **refusal)
{
    const Home *parent = home_read(key->parent);

    *refusal = key->parent == child                                        ? "that is the table itself"
               : get_rel_relkind(key->parent) == RELKIND_PARTITIONED_TABLE ? "that table is partitioned"
               : !key->is_valid                              ? "the foreign key is not validated"
               : parent && parent->kind == PLACED_EVERYWHERE ? "that table is replicated"
                                                             : NULL;
    for (const Home *above = parent; above && OidIsValid(above->parent) && !*refusal;
         above = home_read(above->parent))
        if (above->parent == child)
            *refusal = "that table follows this one";
    if (*refusal || !parent)
        return NULL;

    Home *home = palloc(sizeof *home);
    List *hashed = inherited_hash_columns(child, key, parent);

    *home = (Home){hashed ? PLACED_BY_HASH : PLACED_WITH_PARENT,
                   parent->group,
                   parent->nodes,
                   hashed,
                   NIL,
                   key->parent,
                   key->child_columns,
                   key->parent_columns,
                   .is_moving = parent->is_moving,
                   .other_nodes = parent->is_moving ? parent->other_nodes : NIL};
    *refusal = hashed ? NULL : refuse_lookups(child, key);
    return *refusal ? NULL : home;
}

bool home_still_follows(Relation relation, const Home *home)
{
    const char *refusal;
    ListCell *cell;

    foreach (cell, foreign_keys_of(relation)) {
        const ForeignKey *key = lfirst(cell);

        if (key->parent == home->parent && equal(key->child_columns, home->child_columns) &&
            equal(key->parent_columns, home->parent_columns) &&
            homes_place_alike(home, home_under(RelationGetRelid(relation), key, &refusal)))
            return true;
    }
    return false;
}

static Home *home_with_parent(Relation relation, const char *name, const char *group, LOCKMODE parent_lock)
{
    const ForeignKey *key = recorded_key(relation);
    const char *refusal;

    if (!key)
        key = record_key(relation, name);

    /* Whoever moves the parent's rows must know of its followers. */
    LockRelationOid(key->parent, parent_lock);

    Home *home = home_under(RelationGetRelid(relation), key, &refusal);

    if (home && group &&
        (!home->group ||
         strcmp(NameStr(grid_group_named(group, false)->name), NameStr(grid_group(home->group)->name)) != 0))
        refusal = "that table is not in the group that node_group names";
    if (refusal)
        refuse_following(relation, key->parent, refusal);
    return home;
}

static void check_column(Relation relation, int number, const Option *option, bool is_suitable,
                         const char *need)
{
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);
    bool is_virtual = attribute->attgenerated && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED;

    if (!is_suitable || is_virtual)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("cannot name column \"%s\" in %s", NameStr(attribute->attname), option->name),
                is_virtual ? errdetail("It is a virtual generated column.")
                           : errdetail("Type %s has no %s.", format_type_be(attribute->atttypid), need));
}

static Home *home_in_group(Relation relation, const char *group_name)
{
    const char *word = option_word(RelationGetRelid(relation), &distribute_on_option);
    List *columns = option_columns(RelationGetRelid(relation), &distribute_on_option);
    Home *home = palloc(sizeof *home);
    ListCell *cell;

    if (!word && columns == NIL && !group_name)
        return NULL;
    foreach (cell, columns)
        check_column(relation, lfirst_int(cell), &distribute_on_option,
                     type_is_hashable(get_atttype(RelationGetRelid(relation), (AttrNumber)lfirst_int(cell))),
                     "hash function");
    *home = (Home){columns                                   ? PLACED_BY_HASH
                   : word && strcmp(word, "replicated") == 0 ? PLACED_EVERYWHERE
                                                             : PLACED_AT_RANDOM,
                   .columns = columns};
    if (grid_node_count() == 0)
        return home;
    grid_lock_groups();

    const NodeGroup *group = grid_group_named(group_name ? group_name : DEFAULT_GROUP, false);

    home->group = group->id;
    for (int i = 0; i < group->node_count; i++)
        home->nodes = lappend_int(home->nodes, group->nodes[i]);
    return home;
}

static List *node_unique_columns(Relation relation, const Home *home)
{
    List *columns = option_columns(RelationGetRelid(relation), &node_unique_option);
    ListCell *cell;

    if (columns != NIL && home && home->kind == PLACED_EVERYWHERE)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("replicated table \"%s\" cannot have node_unique", RelationGetRelationName(relation)));
    foreach (cell, columns) {
        Oid type = get_atttype(RelationGetRelid(relation), (AttrNumber)lfirst_int(cell));

        check_column(relation, lfirst_int(cell), &node_unique_option,
                     type_is_matched_on_nodes(type) &&
                         OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr),
                     "B-tree order that nodes know");
    }
    return columns;
}

static Home *find_home(Relation relation, LOCKMODE parent_lock)
{
    Oid table = RelationGetRelid(relation);
    char *criteria = option_word(table, &criteria_option), *parent = option_word(table, &follows_option);
    const char *group = option_word(table, &node_group_option);
    Home *home = criteria ? home_by_criteria(relation, criteria)
                 : parent ? home_with_parent(relation, parent, group, parent_lock)
                          : home_in_group(relation, group);
    List *node_unique = node_unique_columns(relation, home);

    /* Nobody could tell nodes to drop a temporary table after a crash. */
    if (!home || grid_node_count() == 0 || home->nodes == NIL ||
        relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
        return NULL;
    if (list_length(home->nodes) > MOST_TABLE_NODES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a table cannot be on more than %d nodes", MOST_TABLE_NODES));
    if (home->kind == PLACED_EVERYWHERE)
        refuse_unlogged_replicated(relation, table);
    home->node_unique = node_unique;
    return home;
}

Home *home_wanted(Relation relation)
{
    return find_home(relation, ShareRowExclusiveLock);
}

Home *home_to_move_to(Relation relation)
{
    return find_home(relation, AccessShareLock);
}
