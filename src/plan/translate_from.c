/*
 * translate_from.c
 *    The items of FROM: tables, subqueries, WITH queries and joins.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plan/deferral.h"
#include "plan/feed.h"
#include "plan/unnest.h"
#include "store/table_view.h"

/* Past this many rows, a table with indexes may be quicker to look into than to read. */
#define MOST_ROWS_TO_READ_PAST_INDEXES 100000

typedef struct SharedQuery {
    const Query *source;
    Rel *definition;
} SharedQuery;

/* Asks the catalogs alone: a partition that the planner will prune is neither locked nor worth opening. */
bool table_is_aisle(Oid table)
{
    char kind = get_rel_relkind(table);

    if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW)
        return false;

    Oid method = GetSysCacheOid1(RELOID, Anum_pg_class_relam, ObjectIdGetDatum(table));
    if (!OidIsValid(method) || method == HEAP_TABLE_AM_OID)
        return false;
    return handler_is_aisle(GetSysCacheOid1(AMOID, Anum_pg_am_amhandler, ObjectIdGetDatum(method)));
}

Rel *get_create(const RangeTblEntry *entry)
{
    Rel *get = rel_make(REL_GET, NULL, NULL);

    get->table = entry->relid;
    get->alias = entry->eref->aliasname;
    return get;
}

static bool is_better_looked_into(Oid table)
{
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for relation %u", table);

    Form_pg_class form = (Form_pg_class)GETSTRUCT(tuple);
    bool better = form->relkind == RELKIND_FOREIGN_TABLE ||
                  (form->relhasindex && form->reltuples > MOST_ROWS_TO_READ_PAST_INDEXES);

    ReleaseSysCache(tuple);
    return better;
}

static Rel *translate_fed_item(Scope *scope, int index, const RangeTblEntry *entry)
{
    Translator *translator = scope->translator;
    Node *expressions = (Node *)fed_expressions(entry);

    if (!stands_alone(expressions))
        refuse(translator, "a function or VALUES in FROM uses columns or a WITH query");
    else if (contain_volatile_functions(expressions) ||
             contain_volatile_functions((Node *)entry->securityQuals))
        refuse(translator, "the query uses a volatile function");
    else if (entry->rtekind == RTE_RELATION && !translator->takes_all_inputs &&
             is_better_looked_into(entry->relid))
        refuse(translator, "\"%s\" is not an Aisle table, and may be quicker to look into than to read",
               get_rel_name(entry->relid));
    return scope->bindings[index].get = feed_create(scope->query, index);
}

/* The tables with rows under a parent, locked as the parent is; NIL unless all are Aisle tables. */
static List *aisle_members(Translator *translator, const RangeTblEntry *entry)
{
    List *family = find_all_inheritors(entry->relid, entry->rellockmode, NULL), *members = NIL;
    ListCell *cell;

    foreach (cell, family) {
        if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
            continue;
        if (!table_is_aisle(lfirst_oid(cell)) || isOtherTempNamespace(get_rel_namespace(lfirst_oid(cell))))
            return NIL;
        members = lappend_oid(members, lfirst_oid(cell));
    }
    translator->member_tables = list_concat(translator->member_tables, family);
    return members;
}

Rel *translate_table(Scope *scope, int index, const RangeTblEntry *entry)
{
    bool has_members = entry->inh && has_subclass(entry->relid);
    List *members = has_members ? aisle_members(scope->translator, entry) : NIL;
    ListCell *cell;

    if (entry->tablesample)
        refuse(scope->translator, "the query uses TABLESAMPLE");
    foreach (cell, !RecoveryInProgress() ? NIL : members ? members : list_make1_oid(entry->relid))
        if (get_rel_persistence(lfirst_oid(cell)) != RELPERSISTENCE_PERMANENT)
            refuse(scope->translator, "a standby cannot read an unlogged table");
    if (has_members ? members == NIL : !table_is_aisle(entry->relid))
        return translate_fed_item(scope, index, entry);

    Scope policies = *scope;
    policies.rel = scope->bindings[index].get = get_create(entry);
    policies.rel->members = members;
    policies.known_links = NIL;
    foreach (cell, entry->securityQuals) {
        translate_filter(&policies, lfirst(cell), NULL);
        policies.rel = rel_barrier(policies.rel);
    }
    return policies.rel;
}

static Rel *bind_select(Scope *scope, int index, Select select)
{
    scope->bindings[index].outputs = scope->translator->refusal ? NIL : select.outputs;
    return select.rel;
}

static Select with_outputs_computed(Scope *scope, Select select)
{
    ListCell *cell;

    foreach (cell, scope->translator->refusal ? NIL : select.outputs)
        lfirst(cell) =
            rel_compute(&scope->translator->algebra, &select.rel, fold_expression(scope, lfirst(cell)));
    return select;
}

/* Outputs are computed beneath the barrier, or a condition on a constant one would be tested with no row. */
static Rel *bind_behind_barrier(Scope *scope, int index, Select select)
{
    return rel_barrier(bind_select(scope, index, with_outputs_computed(scope, select)));
}

static const SharedQuery *shared_query(Scope *owner, Query *source, const char *name)
{
    Translator *translator = owner->translator;
    ListCell *cell;

    foreach (cell, translator->shared_queries)
        if (((SharedQuery *)lfirst(cell))->source == source)
            return lfirst(cell);

    Select select = with_outputs_computed(owner, translate_select(owner, source, false));
    if (!translator->refusal &&
        (free_columns(select.rel) ||
         !bms_is_subset(columns_used(select.outputs), columns_used(rel_defined_columns(select.rel)))))
        refuse(translator, "a subquery that is read twice uses an outer query's columns");
    if (translator->refusal)
        return NULL;

    SharedQuery *shared = palloc(sizeof(SharedQuery));
    *shared = (SharedQuery){source, rel_make(REL_LET, NULL, select.rel)};
    shared->definition->alias = pstrdup(name);
    shared->definition->shared = ++translator->algebra.column_count;
    shared->definition->keys = select.outputs;
    translator->algebra.definitions = lappend(translator->algebra.definitions, shared->definition);
    translator->shared_queries = lappend(translator->shared_queries, shared);
    return shared;
}

/* Whether CASE or the like may keep a reader of the owner's WITH query from running. */
static bool is_guarded(const Scope *reader, const Scope *owner)
{
    return reader->guards > 0 || (reader != owner && is_guarded(reader->outer, owner));
}

static Select read_shared_query(Scope *scope, const SharedQuery *shared, const char *alias)
{
    Rel *read = rel_make(REL_READ, NULL, NULL);
    ListCell *cell;

    if (!shared)
        return (Select){0};
    read->alias = pstrdup(alias);
    read->shared = shared->definition->shared;
    read->expressions = list_copy(shared->definition->keys);
    foreach (cell, read->expressions)
        read->columns = lappend(read->columns, algebra_column_for(&scope->translator->algebra, lfirst(cell)));
    return (Select){read, list_copy(read->columns)};
}

Select translate_select_once(Scope *outer, Query *query)
{
    const SharedQuery *shared = shared_query(outer, query, "subquery");

    if (shared && !may_run_unasked(shared->definition))
        refuse(outer->translator, "a subquery could raise an error on rows that it does not need");
    return read_shared_query(outer, shared, "subquery");
}

/* A recursion may never end, so it is fed only to a query that would read all of it anyway. */
static bool can_feed_recursion(const Scope *scope, const CommonTableExpr *source)
{
    const Query *query = scope->query;

    return !scope->outer && (query->hasAggs || query->groupClause) && source->cterefcount == 1 &&
           stands_alone(source->ctequery) && !contain_volatile_functions(source->ctequery);
}

static Rel *translate_with_query(Scope *scope, int index, const RangeTblEntry *entry, bool nullable)
{
    Scope *owner = scope_above(scope, entry->ctelevelsup);
    const CommonTableExpr *source = NULL;
    ListCell *cell;

    foreach (cell, owner ? owner->query->cteList : NIL)
        if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, entry->ctename) == 0)
            source = lfirst(cell);
    if (source && source->cterecursive && can_feed_recursion(scope, source))
        return scope->bindings[index].get = feed_create_recursive(scope->query, index, source);
    if (!source || source->cterecursive) {
        refuse(scope->translator, source ? "the query uses WITH RECURSIVE"
                                         : "the query reads a WITH query that PostgreSQL runs");
        return NULL;
    }
    if (source->cterefcount > 1 && source->ctematerialized != CTEMaterializeNever) {
        const SharedQuery *shared = shared_query(owner, castNode(Query, source->ctequery), source->ctename);

        if (shared && is_guarded(scope, owner) && !may_run_unasked(shared->definition))
            refuse(scope->translator, "a WITH query could raise an error where no row asks for it");
        return bind_select(scope, index, read_shared_query(scope, shared, entry->eref->aliasname));
    }

    Rel *rel =
        bind_select(scope, index, translate_select(owner, castNode(Query, source->ctequery), nullable));
    return source->ctematerialized == CTEMaterializeAlways ? rel_fence(rel) : rel;
}

static const RangeTblEntry *entry_of(const Scope *scope, const Node *item)
{
    return IsA(item, RangeTblRef) ? rt_fetch(((const RangeTblRef *)item)->rtindex, scope->query->rtable)
                                  : NULL;
}

static Rel *translate_item(Scope *scope, Node *item, bool nullable);

/* Joins the condition's subqueries to one side of an outer join.  False if they use the other side too. */
static bool translate_beside(Scope *scope, Node *condition, Rel **side, const Rel *other, List **conditions)
{
    Scope beside = *scope;

    beside.rel = *side;
    beside.known_links = NIL;

    List *translated = translate_conditions(&beside, condition);
    if (scope->translator->refusal)
        return true;
    if (beside.rel != *side &&
        bms_overlap(free_columns(beside.rel), columns_used(rel_defined_columns(other))))
        return false;
    *side = beside.rel;
    *conditions = list_concat(*conditions, translated);
    return true;
}

static void translate_on(Scope *scope, Rel *join, Node *condition)
{
    ListCell *cell;

    foreach (cell, checkExprHasSubLink(condition) ? conjuncts_of(condition) : list_make1(condition))
        if (!scope->translator->refusal &&
            !translate_beside(scope, lfirst(cell), &join->left, join->right, &join->conditions) &&
            !translate_beside(scope, lfirst(cell), &join->right, join->left, &join->conditions))
            refuse(scope->translator, "a subquery in the condition of an outer join uses both of its sides");
}

/* A LATERAL subquery that aggregates all its rows.  Its count of none is 0, but null once a join pads it. */
static Rel *join_aggregates(Scope *scope, Rel *left, int index, Rel *group, bool nullable)
{
    if (!defer_group_errors(&scope->translator->algebra, group, &scope->bindings[index].outputs))
        refuse(scope->translator, "a subquery could raise an error on rows that it does not need");

    List *outputs = unnest_aggregates(scope->translator, &left, group, scope->bindings[index].outputs);
    Select select = {left, outputs};

    return bind_select(scope, index, nullable ? with_outputs_computed(scope, select) : select);
}

/* Joins the next item to those before it, whose columns it may use if it is or holds a LATERAL subquery. */
static Rel *join_item(Scope *scope, Rel *left, Node *item, JoinType type, bool nullable)
{
    Translator *translator = scope->translator;
    const RangeTblEntry *entry = entry_of(scope, item);
    Rel *right = translator->refusal
                     ? NULL
                     : translate_item(scope, item, nullable || type == JOIN_LEFT || type == JOIN_FULL);

    if (translator->refusal)
        return NULL;
    if ((!entry || entry->lateral) &&
        bms_overlap(free_columns(right), columns_used(rel_defined_columns(left)))) {
        if (entry && gives_one_row(right) && type == JOIN_INNER)
            return join_aggregates(scope, left, ((RangeTblRef *)item)->rtindex, right, nullable);
        unnest_join(translator, &left, right, type, NIL);
        return left;
    }

    Rel *join = type == JOIN_RIGHT ? rel_make(REL_JOIN, right, left) : rel_make(REL_JOIN, left, right);
    join->join_type = type == JOIN_RIGHT ? JOIN_LEFT : type;
    return join;
}

static bool is_always_true(const Node *condition)
{
    return !condition || (IsA(condition, Const) && !((const Const *)condition)->constisnull &&
                          DatumGetBool(((const Const *)condition)->constvalue));
}

static Rel *translate_join(Scope *scope, const JoinExpr *join, bool nullable)
{
    JoinType type = join->jointype;
    const RangeTblEntry *right = entry_of(scope, join->rarg);
    Rel *left = translate_item(scope, join->larg, nullable || type == JOIN_RIGHT || type == JOIN_FULL);

    /* A subquery that aggregates all its rows always has one to join. */
    if (type == JOIN_LEFT && is_always_true(join->quals) && right && right->rtekind == RTE_SUBQUERY &&
        right->subquery->hasAggs && !right->subquery->groupClause && !right->subquery->groupingSets &&
        !right->subquery->havingQual && !right->subquery->limitCount && !right->subquery->limitOffset)
        type = JOIN_INNER;

    Scope joined = *scope;
    joined.rel = join_item(scope, left, join->rarg, type, nullable);
    joined.known_links = NIL;
    if (scope->translator->refusal)
        return NULL;
    if (type == JOIN_INNER)
        translate_filter(&joined, join->quals, NULL);
    else if (joined.rel->kind == REL_JOIN)
        translate_on(scope, joined.rel, join->quals);
    else if (!is_always_true(join->quals))
        refuse(scope->translator, "an outer join has a condition on a correlated subquery with LIMIT");
    return joined.rel;
}

static Rel *translate_item(Scope *scope, Node *item, bool nullable)
{
    check_stack_depth();
    if (IsA(item, JoinExpr))
        return translate_join(scope, (JoinExpr *)item, nullable);

    int index = castNode(RangeTblRef, item)->rtindex;
    const RangeTblEntry *entry = entry_of(scope, item);

    switch (entry->rtekind) {
    case RTE_RELATION:
        return translate_table(scope, index, entry);
    case RTE_SUBQUERY:
        return (entry->security_barrier ? bind_behind_barrier : bind_select)(
            scope, index, translate_select(scope, entry->subquery, nullable));
    case RTE_CTE:
        return translate_with_query(scope, index, entry, nullable);
    default:
        return translate_fed_item(scope, index, entry);
    }
}

Rel *translate_from(Scope *scope)
{
    List *items = scope->query->jointree->fromlist;
    Rel *rel = items ? translate_item(scope, linitial(items), false) : feed_create(scope->query, 0);

    for (int i = 1; i < list_length(items); i++)
        rel = join_item(scope, rel, list_nth(items, i), JOIN_INNER, false);
    return rel;
}
