/*
 * fragment.c
 *    A fragment is a List in PostgreSQL's own text form for nodes.  Tables, columns and collations go by
 *    name.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/readfuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "exec/lower/partitions.h"
#include "exec/settings.h"
#include "grid/query/fragment.h"
#include "grid/query/node_types.h"
#include "grid/query/portable.h"
#include "grid/query/spread.h"
#include "grid/table/node_sql.h"
#include "store/host.h"

/* Raise it when a fragment, a parcel or an operator changes its meaning. */
#define FRAGMENT_VERSION 1
#define SERVER_VERSION (PG_VERSION_NUM / 10000 * 1000 + FRAGMENT_VERSION)

typedef struct Writing {
    Needs needs;
    int column_count, operator_count;
} Writing;

/* Takes a List's items in the order in which they were put there. */
typedef struct Items {
    List *list;
    int next;
} Items;

typedef struct Reading {
    NodeFragment *fragment;
    Needs needs;
    List *collations; /* the node's own for those */
} Reading;

static Rel *settle_below(Lowering *lowering, const Rel *rel, List *conditions, List **inputs);

static Rel *settle_operator(Lowering *lowering, const Rel *rel, List *above, List **inputs)
{
    Rel *copy = memcpy(palloc(sizeof(Rel)), rel, sizeof(Rel));

    check_stack_depth();
    copy->conditions = settle_conditions(lowering, rel->conditions);
    copy->expressions = settle_constants(lowering, rel->expressions);
    copy->keys = settle_constants(lowering, rel->keys);
    copy->frames = settle_constants(lowering, rel->frames);
    copy->count = settle_constants(lowering, rel->count);
    if (rel->members) {
        List *members = members_to_read(lowering, rel, above);

        /* The conditions then reject all of this one's rows. */
        copy->members = members ? members : list_make1_oid(linitial_oid(rel->members));
    }
    copy->left =
        settle_below(lowering, rel->left,
                     rel->kind == REL_FILTER ? list_concat_copy(copy->conditions, above) : NIL, inputs);
    copy->right = settle_below(lowering, rel->right, NIL, inputs);
    return copy;
}

/* `conditions` are those of the filters just above. */
static Rel *settle_below(Lowering *lowering, const Rel *rel, List *conditions, List **inputs)
{
    if (!rel)
        return NULL;
    if (rel->kind != REL_EXCHANGE)
        return settle_operator(lowering, rel, conditions, inputs);

    Rel *leaf = memcpy(palloc(sizeof(Rel)), rel, sizeof(Rel));
    leaf->left = NULL;
    leaf->expressions = NIL;
    *inputs = lappend(*inputs, (void *)rel);
    return leaf;
}

Rel *fragment_settle(Lowering *lowering, const Rel *exchange, List **inputs)
{
    return settle_operator(lowering, exchange, NIL, inputs);
}

static List *tables_and_columns(const Rel *get)
{
    List *tables = NIL, *columns = NIL;
    ListCell *cell;

    foreach (cell, get_members(get))
        tables = lappend(tables, makeString(table_name_on_nodes(lfirst_oid(cell))));
    for (int i = 0; i < list_length(get->attributes) - scan_numbers_rows(get); i++)
        columns = lappend(columns, makeString(column_name_on_nodes(get_attribute_in(get, i, get_site(get)))));
    if (scan_numbers_rows(get) && placement_of(get_site(get))->kind == PLACED_EVERYWHERE)
        columns = lappend(columns, makeString(ID_COLUMN)); /* which is the same in every copy */
    return list_make2(tables, columns);
}

static List *write_operator(Writing *self, const Rel *rel)
{
    if (!rel)
        return NIL;
    check_stack_depth();

    const Bitmapset *defined = columns_used(rel->kind == REL_EXCHANGE ? rel->keys : rel->columns);
    List *numbers = list_make5_int(rel->kind, rel->id, rel->join_type, rel->builds_left, rel->partition_keys);
    List *parts = list_concat(list_make4(rel->columns, rel->expressions, rel->conditions, rel->keys),
                              list_make3(rel->clauses, rel->count, rel->frames));

    self->operator_count = Max(self->operator_count, rel->id + 1);
    self->column_count = Max(self->column_count, bms_prev_member(defined, -1));
    return list_make5(list_concat(lappend_int(numbers, rel->exchange), rel->probe_distinct),
                      in_node_types(parts, &self->needs),
                      rel->kind == REL_GET ? tables_and_columns(rel) : NIL, write_operator(self, rel->left),
                      write_operator(self, rel->right));
}

static List *add_settings(List *settings, const char *const *names)
{
    for (; *names; names++)
        settings = lappend(lappend(settings, makeString(pstrdup(*names))),
                           makeString(pstrdup(GetConfigOption(*names, false, false))));
    return settings;
}

char *fragment_write(const Rel *exchange, const Insertion *insertion, const Job *job)
{
    static const char *const formats[] = {"TimeZone",           "DateStyle",    "IntervalStyle",
                                          "extra_float_digits", "bytea_output", NULL};
    static const char *const locale[] = {"lc_monetary", "lc_numeric", "lc_time", NULL};
    Writing self = {0};
    List *tree = write_operator(&self, exchange), *settings = NIL, *collations = NIL;
    List *inserted = insertion
                         ? list_make4(insertion->names, in_node_types(insertion->expressions, &self.needs),
                                      insertion->not_null, insertion->rules)
                         : NIL;
    ListCell *cell;

    if (self.needs.formats)
        settings = add_settings(settings, formats);
    if (self.needs.abbreviations)
        settings = add_settings(settings, (const char *const[]){"timezone_abbreviations", NULL});
    if (self.needs.locale)
        settings = add_settings(settings, locale);
    foreach (cell, self.needs.collations)
        collations = lappend(collations, makeString(collation_name_on_nodes(lfirst_oid(cell))));

    List *numbers =
        list_concat(list_make4_int(SERVER_VERSION, self.column_count, self.operator_count, job->counts_rows),
                    list_make2_int(aisle_threads, aisle_batch_rows));
    return nodeToString(
        lappend(list_make5(numbers, settings, lcons_oid(self.needs.raise_again, self.needs.collations),
                           collations, tree),
                inserted));
}

static void *next_item(Items *items)
{
    return list_nth(items->list, items->next++);
}

static int next_number(Items *items)
{
    return list_nth_int(items->list, items->next++);
}

static List *name_parts(String *name)
{
    return textToQualifiedNameList(cstring_to_text(strVal(name)));
}

/* One that the node lacks only labels values that pass through, so comparing by it is to fail. */
static Oid collation_named(String *name)
{
    return get_collation_oid(name_parts(name), true);
}

static Relation open_table(Reading *self, String *name, LOCKMODE lock)
{
    Relation relation = table_openrv(makeRangeVarFromNameList(name_parts(name)), lock);

    self->fragment->relations = lappend(self->fragment->relations, relation);
    return relation;
}

static void open_tables(Reading *self, Rel *get, List *tables, List *columns)
{
    ListCell *cell;

    foreach (cell, tables)
        get->members =
            lappend_oid(get->members, RelationGetRelid(open_table(self, lfirst(cell), AccessShareLock)));
    get->table = linitial_oid(get->members);
    if (list_length(tables) == 1)
        get->members = NIL;
    foreach (cell, columns) {
        get->attributes = lappend_int(get->attributes, get_attnum(get->table, strVal(lfirst(cell))));
        if (llast_int(get->attributes) <= 0)
            elog(ERROR, "table \"%s\" has no column \"%s\"", get_rel_name(get->table), strVal(lfirst(cell)));
    }
    if (list_length(get->columns) > list_length(columns))
        get->attributes = lappend_int(get->attributes, ROW_NUMBER_ATTRIBUTE);
}

static Rel *read_operator(Reading *self, List *written)
{
    if (written == NIL)
        return NULL;
    check_stack_depth();

    Items numbers = {linitial(written)}, parts = {lsecond(written)};
    List *names = lthird(written);
    Rel *rel = rel_make(next_number(&numbers), read_operator(self, lfourth(written)),
                        read_operator(self, llast(written)));

    rel->id = next_number(&numbers);
    rel->join_type = next_number(&numbers);
    rel->builds_left = next_number(&numbers);
    rel->partition_keys = next_number(&numbers);
    rel->exchange = next_number(&numbers);
    rel->probe_distinct = list_copy_tail(numbers.list, numbers.next);
    use_own_objects(parts.list, &self->needs, self->collations);
    rel->columns = next_item(&parts);
    rel->expressions = next_item(&parts);
    rel->conditions = next_item(&parts);
    rel->keys = next_item(&parts);
    rel->clauses = next_item(&parts);
    rel->count = next_item(&parts);
    rel->frames = next_item(&parts);
    if (names != NIL)
        open_tables(self, rel, linitial(names), lsecond(names));
    return rel;
}

static Insertion *read_insertion(Reading *self, List *written)
{
    if (written == NIL)
        return NULL;

    Insertion *insertion = palloc(sizeof(Insertion));
    *insertion = (Insertion){.names = linitial(written), lsecond(written), lthird(written), lfourth(written)};
    insertion->target.relation = open_table(self, linitial(insertion->names), RowExclusiveLock);
    use_own_objects(insertion->expressions, &self->needs, self->collations);
    return insertion;
}

NodeFragment *fragment_read(const char *text)
{
    NodeFragment *fragment = palloc0(sizeof(NodeFragment));
    Items parts = {stringToNode(text)}, numbers = {next_item(&parts)};
    Reading self = {fragment};
    ListCell *cell;

    if (next_number(&numbers) != SERVER_VERSION)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the node's version of PostgreSQL or of Aisle is not the controller's"));
    fragment->column_count = next_number(&numbers);
    fragment->operator_count = next_number(&numbers);
    fragment->counts_rows = next_number(&numbers);
    fragment->threads = next_number(&numbers);
    fragment->batch_rows = next_number(&numbers);
    fragment->settings = next_item(&parts);
    self.needs.collations = next_item(&parts);
    self.needs.raise_again = linitial_oid(self.needs.collations);
    self.needs.collations = list_delete_first(self.needs.collations);
    fragment->keeps_errors = OidIsValid(self.needs.raise_again);
    foreach (cell, next_item(&parts))
        self.collations = lappend_oid(self.collations, collation_named(lfirst(cell)));
    fragment->exchange = read_operator(&self, next_item(&parts));
    fragment->insertion = read_insertion(&self, next_item(&parts));
    return fragment;
}
