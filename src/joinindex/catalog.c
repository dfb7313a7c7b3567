/*
 * catalog.c
 *    A join index is a materialized view with the option join_index.  Its rule's dependencies lead to it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_rewrite.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "joinindex/catalog.h"
#include "pg/relation_watch.h"
#include "pg/session.h"
#include "plan/translate.h"
#include "store/options.h"

/* What is known of one relation.  The two halves are filled when first wanted. */
typedef struct Known {
    Oid relation;
    bool has_dependents;
    List *dependents;

    MemoryContext context;
    const Definition *definition; /* NULL once it is out of date */
} Known;

static HTAB *known;
static List *definers; /* the Knowns that have had a definition */
static uint64 invalidations;

static Known *known_of(Oid relation)
{
    bool found;

    if (!known)
        known = hash_create("aisle join indexes", 64,
                            &(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Known)},
                            HASH_ELEM | HASH_BLOBS);

    Known *entry = hash_search(known, &relation, HASH_ENTER, &found);

    if (!found)
        *entry = (Known){relation};
    return entry;
}

static void forget_relation(Datum unused, Oid relation)
{
    HASH_SEQ_STATUS scan;
    ListCell *cell;

    invalidations++;
    foreach (cell, definers) {
        Known *entry = lfirst(cell);

        if (entry->definition &&
            (!OidIsValid(relation) || relation == entry->relation || entry->definition->refusal ||
             list_member_oid(entry->definition->relations, relation) ||
             list_member_oid(entry->definition->composites, relation)))
            entry->definition = NULL;
    }
    if (!known)
        return;
    if (OidIsValid(relation)) {
        Known *entry = hash_search(known, &relation, HASH_FIND, NULL);

        if (entry)
            entry->has_dependents = false;
        return;
    }
    hash_seq_init(&scan, known);
    for (Known *entry; (entry = hash_seq_search(&scan));)
        entry->has_dependents = false;
}

static void forget_definitions(Datum unused, int cache, uint32 hash)
{
    ListCell *cell;

    invalidations++;
    foreach (cell, definers)
        ((Known *)lfirst(cell))->definition = NULL;
}

void join_index_catalog_init(void)
{
    watch_relations(forget_relation);
    CacheRegisterSyscacheCallback(PROCOID, forget_definitions, 0);
    CacheRegisterSyscacheCallback(CONSTROID, forget_definitions, 0);
    CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, forget_definitions, 0);
    CacheRegisterSyscacheCallback(AUTHOID, forget_definitions, 0);
}

bool is_join_index(Oid relation)
{
    return get_rel_relkind(relation) == RELKIND_MATVIEW && option_word(relation, &join_index_option) &&
           table_is_aisle(relation);
}

/* The join indexes among the relations of all rules, or of one. */
static List *ruled_join_indexes(Oid rule)
{
    Relation rules = table_open(RewriteRelationId, AccessShareLock);
    ScanKeyData key;
    List *indexes = NIL;

    ScanKeyInit(&key, Anum_pg_rewrite_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(rule));

    SysScanDesc scan =
        systable_beginscan(rules, RewriteOidIndexId, OidIsValid(rule), NULL, OidIsValid(rule), &key);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));)
        if (is_join_index(((Form_pg_rewrite)GETSTRUCT(tuple))->ev_class))
            indexes = lappend_oid(indexes, ((Form_pg_rewrite)GETSTRUCT(tuple))->ev_class);
    systable_endscan(scan);
    table_close(rules, AccessShareLock);
    return indexes;
}

List *all_join_indexes(void)
{
    return ruled_join_indexes(InvalidOid);
}

static List *find_dependents(Oid table)
{
    Relation dependencies = table_open(DependRelationId, AccessShareLock);
    List *rules = NIL, *indexes = NIL;
    ScanKeyData keys[2];
    ListCell *cell;

    ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(RelationRelationId));
    ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));

    SysScanDesc scan =
        systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, lengthof(keys), keys);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));)
        if (((Form_pg_depend)GETSTRUCT(tuple))->classid == RewriteRelationId)
            rules = list_append_unique_oid(rules, ((Form_pg_depend)GETSTRUCT(tuple))->objid);
    systable_endscan(scan);
    table_close(dependencies, AccessShareLock);
    foreach (cell, rules)
        indexes = list_concat(indexes, ruled_join_indexes(lfirst_oid(cell)));
    indexes = list_delete_oid(indexes, table);
    list_sort(indexes, list_oid_cmp);
    return indexes;
}

List *join_indexes_on(Oid table)
{
    Known *entry = known_of(table);

    if (entry->has_dependents)
        return list_copy(entry->dependents);

    uint64 before = invalidations;
    List *indexes = find_dependents(table);
    MemoryContext outer = MemoryContextSwitchTo(CacheMemoryContext);

    list_free(entry->dependents);
    entry->dependents = list_copy(indexes);
    entry->has_dependents = invalidations == before;
    MemoryContextSwitchTo(outer);
    return indexes;
}

List *named_tables(Relation view)
{
    List *tables = NIL;
    ListCell *cell;

    foreach (cell, view_query(view)->rtable) {
        const RangeTblEntry *entry = lfirst(cell);

        if (entry->rtekind == RTE_RELATION && entry->relid != RelationGetRelid(view))
            tables = list_append_unique_oid(tables, entry->relid);
    }
    return tables;
}

void announce_join_index(Relation view)
{
    ListCell *cell;

    foreach (cell, named_tables(view))
        CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
}

void run_as_owner(Oid owner, void (*work)(void *argument), void *argument)
{
    Caller caller = as_role_begin(owner, SECURITY_RESTRICTED_OPERATION);

    set_for_now("search_path", "pg_catalog, pg_temp");
    set_for_now("client_encoding", GetDatabaseEncodingName());
    set_for_now("aisle.use_join_indexes", "off");
    work(argument);
    as_role_end(caller);
}

static bool lock_all(const List *relations, bool waits)
{
    ListCell *cell;

    foreach (cell, relations) {
        if (waits)
            LockRelationOid(lfirst_oid(cell), AccessShareLock);
        else if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
            return false;
    }
    return true;
}

static bool lock_tables(Relation view, bool waits)
{
    ListCell *cell;

    foreach (cell, named_tables(view))
        if (!lock_all(find_all_inheritors(lfirst_oid(cell), NoLock, NULL), waits))
            return false;
    return true;
}

typedef struct Reading {
    Relation view;
    Definition *definition;
} Reading;

static void read_definition(void *argument)
{
    Reading *reading = argument;

    reading->definition = definition_read(reading->view);
}

static const Definition *remember(Known *entry, const Definition *definition)
{
    MemoryContext outer = MemoryContextSwitchTo(CacheMemoryContext);

    definers = list_append_unique_ptr(definers, entry);
    if (!entry->context)
        entry->context = AllocSetContextCreate(CacheMemoryContext, "aisle join index", ALLOCSET_SMALL_SIZES);
    MemoryContextReset(entry->context);
    MemoryContextSwitchTo(entry->context);
    entry->definition = definition_copy(definition, &(Algebra){0});
    MemoryContextSwitchTo(outer);
    return entry->definition;
}

const Definition *definition_of(Oid index, bool waits)
{
    Known *entry = known_of(index);

    if (!lock_all(list_make1_oid(index), waits) ||
        (entry->definition && !lock_all(list_copy(entry->definition->relations), waits)))
        return NULL;
    if (entry->definition)
        return entry->definition;
    /* It was dropped, and may still be listed for its tables. */
    if (!is_join_index(index)) {
        forget_relation(0, InvalidOid);
        return NULL;
    }

    Reading reading = {relation_open(index, NoLock)};
    bool is_locked = lock_tables(reading.view, waits);
    uint64 before = invalidations;

    if (is_locked)
        run_as_owner(reading.view->rd_rel->relowner, read_definition, &reading);
    relation_close(reading.view, NoLock);
    return is_locked && invalidations == before ? remember(entry, reading.definition) : reading.definition;
}
