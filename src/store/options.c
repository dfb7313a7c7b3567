/*
 * options.c
 *    Parses, checks, reads and writes the labels.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "store/options.h"
#include "store/organizing_keys.h"

#define PROVIDER "aisle"
#define MOST_PLACES 9 /* a column's place is one digit */

const Option organize_on_option = {"organize_on", MOST_KEYS, organizing_key_check};
const Option access_method_option = {"access_method", .is_internal = true};

const Option distribute_on_option = {"distribute_on", 4, .words = {"random", "replicated"}};
const Option node_group_option = {"node_group"};
const Option follows_option = {"follows"};
const Option node_unique_option = {"node_unique", MOST_PLACES};
const Option follows_key_option = {"follows_key", MOST_PLACES, .is_internal = true};
const Option criteria_option = {"criteria", .is_internal = true};
const Option criteria_columns_option = {"criteria_columns", MOST_PLACES, .is_internal = true};

const Option join_index_option = {"join_index", .is_internal = true};

static const Option *const options[] = {&join_index_option,      &organize_on_option, &access_method_option,
                                        &distribute_on_option,   &node_group_option,  &follows_option,
                                        &node_unique_option,     &follows_key_option, &criteria_option,
                                        &criteria_columns_option};

/* One option in one label. */
typedef struct Entry {
    AttrNumber attribute; /* 0 for the table */
    const Option *option;
    char *value;
} Entry;

static const Option *find_option(const char *name)
{
    for (size_t i = 0; i < lengthof(options); i++)
        if (strcmp(options[i]->name, name) == 0)
            return options[i];
    return NULL;
}

const Option *option_named(const char *name)
{
    const Option *option = find_option(name);

    return option && !option->is_internal ? option : NULL;
}

static int place_of(const Entry *entry)
{
    return strlen(entry->value) == 1 ? entry->value[0] - '0' : 0;
}

/* The word that the value is, or NULL.  In double quotes it is a column's name. */
static const char *word_of(const Option *option, const char *value)
{
    for (size_t i = 0; i < lengthof(option->words); i++)
        if (option->words[i] && pg_strcasecmp(option->words[i], value) == 0)
            return option->words[i];
    return NULL;
}

static bool entry_is_valid(const Entry *entry)
{
    if (entry->option && entry->attribute == 0 && word_of(entry->option, entry->value))
        return true;
    if (!entry->option || (entry->option->most_columns > 0) != (entry->attribute != 0))
        return false;
    return entry->attribute == 0 || (place_of(entry) >= 1 && place_of(entry) <= entry->option->most_columns);
}

static List *parse_label(const char *label, AttrNumber attribute)
{
    List *items, *entries = NIL;
    ListCell *cell;
    bool is_valid = SplitGUCList(pstrdup(label), ',', &items);

    foreach (cell, items) {
        char *value = lfirst(cell);
        const char *name = strsep(&value, "=");
        Entry *entry = palloc(sizeof *entry);

        *entry = (Entry){attribute, find_option(name), value};
        is_valid &= value && entry_is_valid(entry);
        entries = lappend(entries, entry);
    }
    if (!is_valid)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("\"%s\" is not a valid aisle label", label),
                errhint("Set options with ALTER TABLE ... SET."));
    return entries;
}

static List *read_entries(Oid table)
{
    Relation labels = table_open(SecLabelRelationId, AccessShareLock);
    ScanKeyData keys[2];
    List *entries = NIL;

    ScanKeyInit(&keys[0], Anum_pg_seclabel_objoid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
    ScanKeyInit(&keys[1], Anum_pg_seclabel_classoid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(RelationRelationId));

    SysScanDesc scan = systable_beginscan(labels, SecLabelObjectIndexId, true, NULL, lengthof(keys), keys);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));) {
        Datum values[Natts_pg_seclabel];
        bool nulls[Natts_pg_seclabel];

        heap_deform_tuple(tuple, RelationGetDescr(labels), values, nulls);
        if (strcmp(TextDatumGetCString(values[Anum_pg_seclabel_provider - 1]), PROVIDER) == 0)
            entries = list_concat(
                entries, parse_label(TextDatumGetCString(values[Anum_pg_seclabel_label - 1]),
                                     (AttrNumber)DatumGetInt32(values[Anum_pg_seclabel_objsubid - 1])));
    }
    systable_endscan(scan);
    table_close(labels, AccessShareLock);
    return entries;
}

List *tables_with_options(void)
{
    Relation labels = table_open(SecLabelRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(labels, InvalidOid, false, NULL, 0, NULL);
    List *tables = NIL;

    for (HeapTuple tuple; (tuple = systable_getnext(scan));) {
        const FormData_pg_seclabel *label = (FormData_pg_seclabel *)GETSTRUCT(tuple);

        if (label->classoid == RelationRelationId && read_entries(label->objoid) != NIL)
            tables = lappend_oid(tables, label->objoid);
    }
    systable_endscan(scan);
    table_close(labels, AccessShareLock);
    list_sort(tables, list_oid_cmp);
    list_deduplicate_oid(tables);
    return tables;
}

/* For SECURITY LABEL, which is how a dump is restored.  So it checks no type: that may have changed. */
static void check_label(const ObjectAddress *object, const char *label)
{
    if (object->classId != RelationRelationId || object->objectSubId < 0)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("aisle labels only tables and their columns"));
    if (label)
        parse_label(label, (AttrNumber)object->objectSubId);
}

static void write_label(Oid table, AttrNumber attribute, const List *entries)
{
    ObjectAddress address = {RelationRelationId, table, attribute};
    StringInfoData label;
    ListCell *cell;

    initStringInfo(&label);
    foreach (cell, entries) {
        const Entry *entry = lfirst(cell);

        if (entry->attribute != attribute)
            continue;

        char *item = psprintf("%s=%s", entry->option->name, entry->value);

        appendStringInfo(&label, "%s%s", label.len > 0 ? ", " : "",
                         strpbrk(item, ", \t\n\r\f\v\"") ? quote_identifier(item) : item);
    }
    SetSecurityLabel(&address, PROVIDER, label.len > 0 ? label.data : NULL);
}

/* By the descriptor, since the catalog does not show a table that is being created. */
static AttrNumber column_named(Relation relation, const Option *option, const char *name)
{
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

        if (!attribute->attisdropped && strcmp(NameStr(attribute->attname), name) == 0)
            return (AttrNumber)(i + 1);
    }
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("column \"%s\" named in %s does not exist", name, option->name));
}

static List *add_entry(List *entries, AttrNumber attribute, const Option *option, const char *value)
{
    Entry *entry = palloc(sizeof *entry);

    *entry = (Entry){attribute, option, pstrdup(value)};
    return lappend(entries, entry);
}

static List *parse_columns(Relation relation, const Option *option, const char *value)
{
    List *names, *entries = NIL;
    Bitmapset *seen = NULL;
    ListCell *cell;

    if (!SplitIdentifierString(pstrdup(value), ',', &names) || names == NIL)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be a list of column names, separated by commas", option->name),
                errhint("To remove it, use RESET (%s).", option->name));
    if (list_length(names) > option->most_columns)
        ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
                errmsg("%s cannot name more than %d columns", option->name, option->most_columns));
    foreach (cell, names) {
        AttrNumber attribute = column_named(relation, option, lfirst(cell));

        if (bms_is_member(attribute, seen))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                    errmsg("column \"%s\" appears twice in %s", (const char *)lfirst(cell), option->name));
        if (option->check_column)
            option->check_column(relation, attribute);
        seen = bms_add_member(seen, attribute);
        entries = add_entry(entries, attribute, option, psprintf("%d", list_length(entries) + 1));
    }
    return entries;
}

static void replace_entries(Relation relation, const Option *option, List *entries)
{
    List *earlier = read_entries(RelationGetRelid(relation));
    Bitmapset *changed = NULL;
    ListCell *cell;

    foreach (cell, entries)
        changed = bms_add_member(changed, ((const Entry *)lfirst(cell))->attribute);
    foreach (cell, earlier) {
        Entry *entry = lfirst(cell);

        if (entry->option == option)
            changed = bms_add_member(changed, entry->attribute);
        else
            entries = lappend(entries, entry);
    }
    for (int attribute = -1; (attribute = bms_next_member(changed, attribute)) >= 0;)
        write_label(RelationGetRelid(relation), (AttrNumber)attribute, entries);
    CommandCounterIncrement();
}

void option_set(Relation relation, const Option *option, const char *value)
{
    const char *word = !value || option->most_columns == 0 ? value : word_of(option, value);

    replace_entries(relation, option,
                    word    ? add_entry(NIL, 0, option, word)
                    : value ? parse_columns(relation, option, value)
                            : NIL);
}

List *option_check_columns(Relation relation, const Option *option, const char *value)
{
    List *attributes = NIL;
    ListCell *cell;

    foreach (cell, parse_columns(relation, option, value))
        attributes = lappend_int(attributes, ((const Entry *)lfirst(cell))->attribute);
    return attributes;
}

void option_set_columns(Relation relation, const Option *option, const List *attributes)
{
    List *entries = NIL;
    ListCell *cell;

    if (list_length(attributes) > option->most_columns)
        ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
                errmsg("%s cannot name more than %d columns", option->name, option->most_columns));
    foreach (cell, attributes)
        entries = add_entry(entries, (AttrNumber)lfirst_int(cell), option,
                            psprintf("%d", list_length(entries) + 1));
    replace_entries(relation, option, entries);
}

static int compare_places(const ListCell *a, const ListCell *b)
{
    const Entry *first = lfirst(a), *second = lfirst(b);

    return place_of(first) != place_of(second) ? place_of(first) - place_of(second)
                                               : first->attribute - second->attribute;
}

/* The option's entries in the nearest table that has any, which becomes *table. */
static List *nearest_entries(Oid *table, const Option *option)
{
    List *tables = lcons_oid(*table, get_rel_relispartition(*table) ? get_partition_ancestors(*table) : NIL);
    List *found = NIL;
    ListCell *cell, *entry;

    foreach (cell, tables) {
        List *entries = read_entries(*table = lfirst_oid(cell));

        foreach (entry, entries)
            if (((const Entry *)lfirst(entry))->option == option)
                found = lappend(found, lfirst(entry));
        if (found)
            break;
    }
    return found;
}

char *option_word(Oid table, const Option *option)
{
    List *entries = nearest_entries(&table, option);

    const Entry *entry = entries ? linitial(entries) : NULL;

    return entry && entry->attribute == 0 ? entry->value : NULL;
}

List *option_columns(Oid table, const Option *option)
{
    Oid holder = table;
    List *entries = nearest_entries(&holder, option), *attributes = NIL;
    ListCell *cell;

    list_sort(entries, compare_places);
    foreach (cell, entries) {
        AttrNumber attribute = ((const Entry *)lfirst(cell))->attribute;

        if (attribute == 0)
            return NIL;
        if (holder != table)
            attribute = get_attnum(table, get_attname(holder, attribute, false));
        attributes = list_append_unique_int(attributes, attribute);
    }
    return list_truncate(attributes, option->most_columns);
}

void options_init(void)
{
    register_label_provider(PROVIDER, check_label);
}
