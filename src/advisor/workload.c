/*
 * workload.c
 *    Plans each logged shape's sample, and keeps the trees that the optimizer is given.  It runs none.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "advisor/advisor.h"
#include "exec/attempt.h"
#include "grid/table/inspect.h"
#include "joinindex/match/choice.h"
#include "pg/catalog.h"
#include "pg/session.h"
#include "plan/optimize.h"
#include "store/options.h"

/* Tells a sample from the queries of functions that its planning calls.  To PostgreSQL it means unknown. */
#define SAMPLE_LENGTH (-2)

typedef struct Reading {
    Advisor *advisor;
    Shape *shape;
    MemoryContext memory;
    const Algebra *algebra; /* of the tree whose pieces are being found */
} Reading;

static Reading reading;

void as_author(const Shape *shape, void (*work)(void *argument), void *argument)
{
    bool was_read_only = XactReadOnly;
    Caller caller = as_role_begin(shape->role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);

    set_for_now("search_path", shape->logged->description.search_path);
    XactReadOnly = true;
    work(argument);
    XactReadOnly = was_read_only;
    as_role_end(caller);
}

bool caller_may_design(Oid table)
{
    return user_owns(table) && pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
           !DatumGetBool(GetSysCacheOid1(RELOID, Anum_pg_class_relrowsecurity, ObjectIdGetDatum(table)));
}

double relation_bytes(Oid relation)
{
    Relation table = table_open(relation, AccessShareLock);
    const Placement *placement = placement_of(relation);
    double bytes = placement ? (double)placed_summary(placement).bytes
                             : (double)RelationGetNumberOfBlocks(table) * BLCKSZ;

    table_close(table, NoLock);
    return bytes;
}

Table *table_known(const Advisor *advisor, Oid id)
{
    ListCell *cell;

    foreach (cell, advisor->tables)
        if (((Table *)lfirst(cell))->id == id)
            return lfirst(cell);
    return NULL;
}

Table *leaf_table(const Advisor *advisor, const Leaf *leaf)
{
    return leaf_is_table(leaf) ? table_known(advisor, leaf->rel->table) : NULL;
}

bool shape_reads(const Shape *shape, const Table *table)
{
    ListCell *cell;

    foreach (cell, shape->tables)
        if (lfirst(cell) == table || ((Table *)lfirst(cell))->whole == table)
            return true;
    return false;
}

const ColumnStatistics *table_statistics(const Table *table, AttrNumber attribute)
{
    if (!table->statistics[attribute]) {
        ColumnStatistics statistics = get_column_statistics(table->get, attribute);

        table->statistics[attribute] =
            MemoryContextAlloc(GetMemoryChunkContext(table->statistics), sizeof statistics);
        *table->statistics[attribute] = statistics;
    }
    return table->statistics[attribute];
}

static bool caller_may_index(Relation table)
{
    return table->rd_rel->relpersistence == RELPERSISTENCE_PERMANENT &&
           table->rd_rel->relkind != RELKIND_MATVIEW &&
           DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
                                            ObjectIdGetDatum(RelationGetNamespace(table)),
                                            CStringGetTextDatum("CREATE")));
}

static Bitmapset *unique_columns_of(Relation table)
{
    Oid constraint;
    const Bitmapset *key = get_primary_key_attnos(RelationGetRelid(table), false, &constraint);
    int column;

    return bms_get_singleton_member(key, &column)
               ? bms_make_singleton(column + FirstLowInvalidHeapAttributeNumber)
               : NULL;
}

static Table *table_for(Advisor *advisor, const Leaf *leaf)
{
    Table *table = leaf_table(advisor, leaf);
    ListCell *cell;

    if (table)
        return table;

    Relation relation = table_open(leaf->rel->table, NoLock);
    int attributes = RelationGetNumberOfAttributes(relation) + 1;

    table = palloc(sizeof(Table));
    *table = (Table){RelationGetRelid(relation),
                     leaf->rel,
                     (AttrNumber)(attributes - 1),
                     leaf_members(leaf),
                     .is_own = caller_may_design(leaf->rel->table),
                     .unique_columns = unique_columns_of(relation),
                     .keys = option_columns(leaf->rel->table, &organize_on_option),
                     .statistics = palloc0(sizeof(ColumnStatistics *) * attributes),
                     .spreads = palloc0(sizeof(double) * attributes)};
    table->may_be_indexed = table->is_own && caller_may_index(relation);
    table_close(relation, NoLock);
    foreach (cell, table->members) {
        relation = table_open(lfirst_oid(cell), NoLock);
        table->rows += table_row_estimate(relation);
        table->bytes += table->is_own ? relation_bytes(lfirst_oid(cell)) : 0;
        table_close(relation, NoLock);
    }
    advisor->tables = lappend(advisor->tables, table);
    return table;
}

static void keep_piece(const Part *part, const Rel *block)
{
    Piece *piece = palloc(sizeof(Piece));

    *piece = (Piece){reading.shape, *reading.algebra, *part, block,
                     .shares = palloc0(sizeof(double) * list_length(part->block.leaves))};
    reading.shape->pieces = lappend(reading.shape->pieces, piece);
}

static void keep_tree(const Algebra *algebra, const Rel *rel, List *outputs)
{
    if (!algebra->root->parse || algebra->root->parse->stmt_len != SAMPLE_LENGTH)
        return;

    MemoryContext outer = MemoryContextSwitchTo(reading.memory);
    Tree *tree = palloc(sizeof(Tree));

    *tree = (Tree){{algebra_root(NULL, NULL), algebra->column_count}, copyObjectImpl(rel)};
    reading.shape->trees = lappend(reading.shape->trees, tree);
    reading.algebra = &tree->algebra;
    choose_join_indexes(&(Substitution){tree->algebra, .visit_part = keep_piece}, tree->rel,
                        columns_used(outputs));
    MemoryContextSwitchTo(outer);
}

static void plan_sample(void *unused)
{
    const char *sample = reading.shape->logged->description.sample;
    ListCell *statement, *query;

    foreach (statement, pg_parse_query(sample)) {
        foreach (query, pg_analyze_and_rewrite_fixedparams(lfirst(statement), sample, NULL, 0, NULL)) {
            lfirst_node(Query, query)->stmt_len = SAMPLE_LENGTH;
            pg_plan_query(lfirst(query), sample, 0, NULL);
        }
    }
}

static void observe_planning(void *unused)
{
    tree_observer = keep_tree;
    PG_TRY();
    {
        as_author(reading.shape, plan_sample, NULL);
    }
    PG_FINALLY();
    {
        tree_observer = NULL;
    }
    PG_END_TRY();
}

/* Of the caller and the author, the one who can do nothing that the other cannot; or InvalidOid. */
static Oid lesser_role(Oid author)
{
    if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(author)))
        return InvalidOid;
    if (superuser_arg(author))
        return GetUserId();
    if (superuser())
        return author;
    if (has_privs_of_role(GetUserId(), author) &&
        (has_bypassrls_privilege(GetUserId()) || !has_bypassrls_privilege(author)))
        return author;
    return InvalidOid;
}

static void read_shape(Advisor *advisor, const LoggedShape *logged)
{
    Shape *shape = palloc(sizeof(Shape));
    ListCell *cell, *leaf;

    *shape = (Shape){logged, lesser_role(logged->key.role), logged->totals.work.milliseconds};
    if (!OidIsValid(shape->role)) {
        advisor->foreign_shapes++;
        return;
    }
    reading = (Reading){advisor, shape, MemoryContextSwitchTo(advisor->scratch)};

    bool has_failed = !logged->description.sample ||
                      (RecoveryInProgress() && logged->description.command != CMD_SELECT) ||
                      attempt(observe_planning, NULL);

    MemoryContextSwitchTo(reading.memory);
    MemoryContextReset(advisor->scratch);
    if (has_failed) {
        advisor->failed_shapes++;
        return;
    }
    foreach (cell, shape->pieces)
        foreach (leaf, ((Piece *)lfirst(cell))->part.block.leaves)
            if (leaf_is_table(lfirst(leaf)))
                shape->tables = list_append_unique_ptr(shape->tables, table_for(advisor, lfirst(leaf)));
    advisor->shapes = lappend(advisor->shapes, shape);
    advisor->milliseconds += shape->milliseconds;
}

static int compare_times(const ListCell *a, const ListCell *b)
{
    const Shape *first = lfirst(a), *second = lfirst(b);

    return (first->milliseconds < second->milliseconds) - (first->milliseconds > second->milliseconds);
}

/* A part has the topmost of its ancestors. */
static void find_wholes(const Advisor *advisor)
{
    ListCell *cell, *member;

    foreach (cell, advisor->tables) {
        Table *whole = lfirst(cell);
        const List *members = find_all_inheritors(whole->id, NoLock, NULL);

        for_each_from (member, members, 1) {
            Table *part = table_known(advisor, lfirst_oid(member));

            if (part && (!part->whole || list_member_oid(members, part->whole->id)))
                part->whole = whole;
        }
    }
}

void read_workload(Advisor *advisor)
{
    ListCell *cell;

    foreach (cell, logged_shapes())
        if (((LoggedShape *)lfirst(cell))->totals.calls > 0)
            read_shape(advisor, lfirst(cell));
    list_sort(advisor->shapes, compare_times);
    find_wholes(advisor);
}
