/*
 * carve.c
 *    At each level of a query, gives the engine as many stages as it takes, starting from FROM.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "plan/build.h"
#include "plan/carve.h"
#include "plan/deferral.h"
#include "plan/family.h"
#include "plan/feed.h"
#include "plan/lookup.h"
#include "plan/remote.h"
#include "plan/translate.h"

#define STAND_IN_PREFIX "aisle fragment "

typedef enum Stage {
    STAGE_ROWS,
    STAGE_GROUPS,
    STAGE_DISTINCT,
    STAGE_ORDER,
    STAGE_LIMIT
} Stage;

/* Rewrites what PostgreSQL keeps of one level in terms of the stand-in's columns. */
typedef struct Remainder {
    Scope scope;
    int stand_in; /* range table index */
    int depth;    /* of subqueries below the level */
    List *outputs;
    List *identities;   /* for each output, what tells it from the others */
    Bitmapset *columns; /* that are among them */
    List *target_list;
    Node *conditions;
    Node *having;
    List *group_expressions; /* of PostgreSQL 18's RTE_GROUP, if PostgreSQL does the grouping */
} Remainder;

static bool entry_is_aisle(const RangeTblEntry *entry)
{
    if (entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_VIEW)
        return false;
    return table_is_aisle(entry->relid) ||
           (entry->inh && has_subclass(entry->relid) && family_has_aisle(entry->relid));
}

static bool find_aisle_table(Node *node, void *unused)
{
    if (node && IsA(node, RangeTblEntry))
        return entry_is_aisle((RangeTblEntry *)node);
    if (node && IsA(node, Query))
        return query_tree_walker((Query *)node, find_aisle_table, NULL, QTW_EXAMINE_RTES_BEFORE);
    return expression_tree_walker(node, find_aisle_table, NULL);
}

bool query_reads_aisle(Query *query)
{
    return find_aisle_table((Node *)query, NULL);
}

static Node *identified_column(Remainder *remainder, Node *expression, Node *identity)
{
    bool is_new = IsA(identity, Var) && !bms_is_member(((Var *)identity)->varno, remainder->columns);
    int position =
        is_new ? list_length(remainder->outputs) : position_of_equal(remainder->identities, identity);

    if (is_new)
        remainder->columns = bms_add_member(remainder->columns, ((Var *)identity)->varno);

    if (position == list_length(remainder->outputs)) {
        remainder->outputs = lappend(remainder->outputs, expression);
        remainder->identities = lappend(remainder->identities, identity);
    }
    if (position >= MaxTupleAttributeNumber)
        refuse(remainder->scope.translator, "the query uses too many columns");
    return (Node *)makeVar(remainder->stand_in, (AttrNumber)(position + 1), exprType(expression),
                           exprTypmod(expression), exprCollation(expression), remainder->depth);
}

static Node *output_column(Remainder *remainder, Node *expression)
{
    return identified_column(remainder, expression, expression);
}

/* Before release 18, PostgreSQL flattens a plain subquery's column into the table's, whatever its name there.
 */
static bool is_flattened_to_table_column(const Query *query, const Node *node)
{
    const Var *var = (const Var *)node;

    if (PG_VERSION_NUM >= 180000 || !IsA(node, Var) || var->varlevelsup > 0 || var->varattno <= 0)
        return false;

    const RangeTblEntry *entry = rt_fetch(var->varno, query->rtable);
    const Query *below = entry->subquery;

    if (entry->rtekind != RTE_SUBQUERY)
        return entry->rtekind == RTE_RELATION;
    return !entry->security_barrier && !below->setOperations && !below->cteList && !below->hasAggs &&
           !below->hasWindowFuncs && !below->groupClause && !below->groupingSets && !below->havingQual &&
           !below->distinctClause && !below->sortClause && !below->limitCount && !below->limitOffset &&
           is_flattened_to_table_column(below,
                                        (Node *)get_tle_by_resno(below->targetList, var->varattno)->expr);
}

/* Two columns of a subquery stay two though they hold one value, since a grouping set may null just one. */
static Node *grouping_input(Remainder *remainder, Var *var)
{
    Node *value = (Node *)translate_operand(&remainder->scope, (Node *)var);
#if PG_VERSION_NUM >= 160000
    Node *source = flatten_join_alias_vars(NULL, remainder->scope.query, (Node *)var);
#else
    Node *source = flatten_join_alias_vars(remainder->scope.query, (Node *)var);
#endif

    if (is_flattened_to_table_column(remainder->scope.query, source))
        return output_column(remainder, value);
    return identified_column(remainder, value, (Node *)list_make1(source));
}

static bool a_definition_may_fail(const Remainder *remainder)
{
    ListCell *cell;

    foreach (cell, remainder->scope.translator->algebra.definitions)
        if (tree_may_fail(lfirst(cell)))
            return true;
    return false;
}

/* Every row carries the value or its error, and PostgreSQL raises that only where it uses the value. */
static Node *fallible_scalar(Remainder *remainder, Expr *scalar)
{
    Expr *error = build_error_of(scalar);
    Expr *value = build_if(build_null_test(error, IS_NULL), scalar, NULL);

    return (Node *)build_unless_failed((Expr *)output_column(remainder, (Node *)error),
                                       (Expr *)output_column(remainder, (Node *)value));
}

static Node *over_outputs(Node *node, Remainder *remainder)
{
    if (node && is_scalar(node) && a_definition_may_fail(remainder))
        return fallible_scalar(remainder, (Expr *)node);
    if (node && (IsA(node, Var) || is_scalar(node)))
        return output_column(remainder, node);
    return expression_tree_mutator(node, over_outputs, remainder);
}

/* The whole expression over grouped columns, or NULL if only its parts can be translated. */
static Node *try_whole(Remainder *remainder, Node *node)
{
    Translator *translator = remainder->scope.translator;

    if (translator->refusal || IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen))
        return NULL;

    Node *translated = (Node *)translate_expression(&remainder->scope, node);
    bool refused = translator->refusal != NULL;

    translator->refusal = NULL;
    return refused ? NULL : over_outputs(translated, remainder);
}

static Node *rewrite_remainder(Node *node, Remainder *remainder)
{
    Scope *scope = &remainder->scope;
    bool grouped = scope->groups || scope->windows || scope->distinct;

    if (!node)
        return NULL;
    if (IsA(node, Query)) {
        remainder->depth++;
        node = (Node *)query_tree_mutator((Query *)node, rewrite_remainder, remainder, 0);
        remainder->depth--;
        return node;
    }
    if (IsA(node, Var) && ((Var *)node)->varlevelsup == (Index)remainder->depth) {
        Var *var = copyObject((Var *)node);

#if PG_VERSION_NUM >= 180000
        if (!scope->groups && rt_fetch(var->varno, scope->query->rtable)->rtekind == RTE_GROUP)
            return (Node *)var;
#endif
        var->varlevelsup = 0;
        /* Grouping sets null whole columns; otherwise a subquery's expression keeps any guard around it. */
        if (scope->query->groupingSets && !scope->groups)
            return grouping_input(remainder, var);
        return over_outputs((Node *)translate_expression(scope, (Node *)var), remainder);
    }
    if (grouped && IsA(node, Aggref) && ((Aggref *)node)->agglevelsup == (Index)remainder->depth) {
        if (remainder->depth > 0)
            refuse(scope->translator, "the query uses an aggregate of an outer query");
        return over_outputs((Node *)translate_expression(scope, node), remainder);
    }
    if (grouped && IsA(node, GroupingFunc) && remainder->depth > 0)
        refuse(scope->translator, "the query uses GROUPING of an outer query");
    if (IsA(node, SubLink) && remainder->depth == 0 && !scope->distinct &&
        (scope->groups || !scope->query->groupingSets) && known_sublink(scope, (SubLink *)node))
        return over_outputs((Node *)translate_expression(scope, node), remainder);

    Node *whole = grouped && remainder->depth == 0 ? try_whole(remainder, node) : NULL;
    return whole ? whole : expression_tree_mutator(node, rewrite_remainder, remainder);
}

/* A key that the engine has computed is taken from it, not computed again. */
static List *rewrite_targets(Remainder *remainder, Stage stage)
{
    const Query *query = remainder->scope.query;
    List *targets = NIL;
    ListCell *cell;

    foreach (cell, query->targetList) {
        TargetEntry *target = flatCopyTargetEntry(lfirst(cell));
        SortGroupClause *clause =
            stage >= STAGE_ORDER ? get_sortgroupref_clause_noerr(target->ressortgroupref, query->sortClause)
                                 : NULL;
        const Rel *sort = remainder->scope.rel;

        if (target->resjunk && remainder->scope.distinct)
            continue; /* a key of GROUP BY that DISTINCT has left behind */
        if (clause) {
            int position = 0;

            sort = sort->kind == REL_LIMIT ? sort->left : sort;
            while (list_nth(query->sortClause, position) != clause)
                position++;
            target->expr = (Expr *)output_column(remainder, list_nth(sort->keys, position));
        } else {
            target->expr = (Expr *)rewrite_remainder((Node *)target->expr, remainder);
        }
        targets = lappend(targets, target);
    }
    return targets;
}

/* NULL if the part that the stages up to this one leave cannot be rewritten. */
static Remainder *remainder_after(Scope scope, Stage stage, List *left_over)
{
    Remainder *remainder = palloc0(sizeof(Remainder));
    const Query *query = scope.query;

    scope.is_closed = true;
    *remainder = (Remainder){scope, list_length(query->rtable) + 1};
    remainder->target_list = rewrite_targets(remainder, stage);
    if (left_over)
        remainder->conditions = rewrite_remainder((Node *)make_ands_explicit(left_over), remainder);
    if (stage < STAGE_GROUPS) {
        remainder->having = rewrite_remainder(query->havingQual, remainder);
#if PG_VERSION_NUM >= 180000
        ListCell *cell;

        foreach (cell, query->rtable)
            if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_GROUP)
                remainder->group_expressions = (List *)rewrite_remainder(
                    (Node *)lfirst_node(RangeTblEntry, cell)->groupexprs, remainder);
#endif
    }
    return scope.translator->refusal ? NULL : remainder;
}

/* For EXPLAIN: sets the name of each wanted column that is a table's or an aggregate's. */
static void name_columns(const Rel *rel, const Bitmapset *wanted, char **names)
{
    ListCell *cell;

    if (!rel)
        return;
    foreach (cell, rel->columns) {
        int position = foreach_current_index(cell), column = lfirst_node(Var, cell)->varno;

        if (rel->kind == REL_GET && bms_is_member(column, wanted))
            names[column] = get_column_name(rel, position);
        else if ((rel->kind == REL_GROUP || rel->kind == REL_WINDOW) && bms_is_member(column, wanted))
            names[column] = get_func_name(list_nth_node(Aggref, rel->expressions, position)->aggfnoid);
    }
    name_columns(rel->left, wanted, names);
    name_columns(rel->right, wanted, names);
}

static RangeTblEntry *stand_in_entry(const Fragment *fragment, int number)
{
    RangeTblEntry *entry = makeNode(RangeTblEntry);
    char **names = palloc0(sizeof(char *) * (fragment->algebra.column_count + 1));
    ListCell *cell;

    name_columns(fragment->rel, columns_used(fragment->outputs), names);
    entry->rtekind = RTE_NAMEDTUPLESTORE;
    entry->enrname = psprintf(STAND_IN_PREFIX "%d", number);
    entry->eref = makeAlias("aisle", NIL);
    entry->inFromCl = true;
    foreach (cell, fragment->outputs) {
        char *name = IsA(lfirst(cell), Var) ? names[lfirst_node(Var, cell)->varno] : NULL;

        entry->eref->colnames =
            lappend(entry->eref->colnames,
                    makeString(name ? name : psprintf("column%d", foreach_current_index(cell) + 1)));
        entry->coltypes = lappend_oid(entry->coltypes, exprType(lfirst(cell)));
        entry->coltypmods = lappend_int(entry->coltypmods, exprTypmod(lfirst(cell)));
        entry->colcollations = lappend_oid(entry->colcollations, exprCollation(lfirst(cell)));
    }
    return entry;
}

Fragment *fragment_for(const Carving *carving, const RangeTblEntry *entry)
{
    /* A trigger's transition table may have any name, but it also names its table. */
    if (entry->rtekind != RTE_NAMEDTUPLESTORE || OidIsValid(entry->relid) ||
        strncmp(entry->enrname, STAND_IN_PREFIX, strlen(STAND_IN_PREFIX)) != 0)
        return NULL;
    return list_nth(carving->fragments, (int)strtol(entry->enrname + strlen(STAND_IN_PREFIX), NULL, 10));
}

/*
 * Entries for the tables and views that the fragment reads.  Though nothing refers to them, PostgreSQL
 * checks their privileges, locks them for a cached plan, and replans when they change.
 */
static List *checked_entries(List *queries, List **permissions)
{
    List *entries = NIL;
    ListCell *query, *cell;

    foreach (query, queries) {
        foreach (cell, lfirst_node(Query, query)->rtable) {
            const RangeTblEntry *source = lfirst(cell);

            if (source->rtekind != RTE_RELATION &&
                !(source->rtekind == RTE_SUBQUERY && OidIsValid(source->relid)))
                continue;

            RangeTblEntry *entry = memcpy(palloc(sizeof(RangeTblEntry)), source, sizeof(RangeTblEntry));
            entry->rtekind = RTE_RELATION;
            entry->subquery = NULL;
            entry->securityQuals = NIL;
            entry->inh = entry->inFromCl = entry->lateral = entry->security_barrier = false;
#if PG_VERSION_NUM >= 160000
            if (entry->perminfoindex != 0) {
                *permissions = lappend(*permissions,
                                       getRTEPermissionInfo(lfirst_node(Query, query)->rteperminfos, entry));
                entry->perminfoindex = list_length(*permissions);
            }
#endif
            entries = lappend(entries, entry);
        }
    }
    return entries;
}

/* The old entries' places are kept, so that PostgreSQL 18's RTE_GROUP keeps its index. */
static List *emptied_range_table(const Query *query, const Remainder *remainder)
{
    List *entries = NIL;

    for (int index = 1; index <= list_length(query->rtable); index++) {
        RangeTblEntry *entry = makeNode(RangeTblEntry);

        entry->rtekind = RTE_RESULT;
        entry->eref = makeAlias("*RESULT*", NIL);
#if PG_VERSION_NUM >= 180000
        if (rt_fetch(index, query->rtable)->rtekind == RTE_GROUP && !remainder->scope.groups) {
            entry = rt_fetch(index, query->rtable);
            entry->groupexprs = remainder->group_expressions;
        }
#endif
        entries = lappend(entries, entry);
    }
    return entries;
}

static void drop_stages(Query *query, Stage stage)
{
    if (stage >= STAGE_GROUPS) {
        query->hasAggs = false;
        query->groupClause = query->groupingSets = query->constraintDeps = NIL;
#if PG_VERSION_NUM >= 180000
        query->hasGroupRTE = false;
#endif
    }
    if (stage >= STAGE_DISTINCT) {
        query->distinctClause = query->windowClause = NIL;
        query->hasDistinctOn = query->hasWindowFuncs = false;
    }
    if (stage >= STAGE_ORDER && query->limitOption == LIMIT_OPTION_WITH_TIES) {
        query->limitOption = LIMIT_OPTION_COUNT;
        query->limitCount = NULL;
    }
    if (stage >= STAGE_ORDER)
        query->sortClause = NIL;
    if (stage >= STAGE_LIMIT)
        query->limitCount = query->limitOffset = NULL;
}

List *locked_entries(List *tables)
{
    List *entries = NIL;
    ListCell *cell;

    foreach (cell, tables) {
        RangeTblEntry *entry = makeNode(RangeTblEntry);

        entry->rtekind = RTE_RELATION;
        entry->relid = lfirst_oid(cell);
        entry->relkind = get_rel_relkind(entry->relid);
        entry->rellockmode = AccessShareLock;
        entry->eref = makeAlias("member", NIL);
        entries = lappend(entries, entry);
    }
    return entries;
}

typedef struct NameSearch {
    const char *name;
    Index depth;
} NameSearch;

static bool reads_with_query(Node *node, NameSearch *search)
{
    if (node && IsA(node, RangeTblEntry)) {
        const RangeTblEntry *entry = (RangeTblEntry *)node;

        return entry->rtekind == RTE_CTE && !entry->self_reference && entry->ctelevelsup == search->depth &&
               strcmp(entry->ctename, search->name) == 0;
    }
    if (node && IsA(node, Query))
        return query_tree_walker((Query *)node, reads_with_query,
                                 (&(NameSearch){search->name, search->depth + 1}), QTW_EXAMINE_RTES_BEFORE);
    return expression_tree_walker(node, reads_with_query, search);
}

static void drop_unread_with_queries(Query *query)
{
    for (int i = list_length(query->cteList) - 1; i >= 0; i--) {
        const CommonTableExpr *with = list_nth(query->cteList, i);

        if (castNode(Query, with->ctequery)->commandType == CMD_SELECT &&
            !query_tree_walker(query, reads_with_query, (&(NameSearch){with->ctename, 0}),
                               QTW_EXAMINE_RTES_BEFORE))
            query->cteList = list_delete_nth_cell(query->cteList, i);
    }
}

static void replace_by_stand_in(Carving *carving, const Remainder *remainder, Stage stage)
{
    Query *query = remainder->scope.query;
    Fragment *fragment = palloc(sizeof(Fragment));
    RangeTblRef *reference = makeNode(RangeTblRef);
    List *permissions = NIL;
    List *checked = checked_entries(remainder->scope.translator->queries, &permissions);

    *fragment = (Fragment){remainder->scope.translator->algebra, remainder->scope.rel, remainder->outputs};
    query->rtable = lappend(emptied_range_table(query, remainder),
                            stand_in_entry(fragment, list_length(carving->fragments)));
    query->rtable = list_concat(list_concat(query->rtable, checked),
                                locked_entries(remainder->scope.translator->member_tables));
#if PG_VERSION_NUM >= 160000
    query->rteperminfos = permissions;
#endif
    carving->fragments = lappend(carving->fragments, fragment);

    reference->rtindex = remainder->stand_in;
    query->jointree = makeFromExpr(list_make1(reference), remainder->conditions);
    query->targetList = remainder->target_list;
    query->havingQual = remainder->having;
    query->setOperations = NULL;
    drop_stages(query, stage);
    drop_unread_with_queries(query);
}

/* PostgreSQL's own LIMIT costs nothing, and leaves the scan below it its threads.  But it cannot stop nodes.
 */
static bool limit_belongs_in_engine(const Query *query, const Rel *rows)
{
    return (query->sortClause || tree_reads_remote(rows)) && !query->hasTargetSRFs &&
           !contain_volatile_functions((Node *)query->targetList);
}

static bool reads_aisle_directly(Node *item, const Query *query)
{
    if (IsA(item, JoinExpr))
        return reads_aisle_directly(((JoinExpr *)item)->larg, query) ||
               reads_aisle_directly(((JoinExpr *)item)->rarg, query);
    if (IsA(item, FromExpr)) {
        ListCell *cell;

        foreach (cell, ((FromExpr *)item)->fromlist)
            if (reads_aisle_directly(lfirst(cell), query))
                return true;
        return false;
    }

    const RangeTblEntry *entry = rt_fetch(castNode(RangeTblRef, item)->rtindex, query->rtable);
    if (entry->rtekind == RTE_SUBQUERY)
        return query->commandType != CMD_INSERT &&
               query_reads_aisle(query->cteList ? (Query *)query : entry->subquery);
    return entry->rtekind == RTE_CTE || entry_is_aisle(entry);
}

/* Joins the target list's correlated subqueries to the rows while that cannot yet disturb their order. */
static bool join_target_subqueries(Node *node, Scope *scope)
{
    if (!node || IsA(node, Aggref))
        return false;
    if (!IsA(node, SubLink))
        return expression_tree_walker(node, join_target_subqueries, scope);

    /* PostgreSQL runs any other only if it needs the value.  With LIMIT it needs few of any kind. */
    if (scope->query->cteList || (contain_vars_of_level(node, 0) && !scope->query->limitCount) ||
        scope->translator->takes_all_inputs) {
        Scope attempt = *scope;

        attempt.guards++;
        translate_sublink(&attempt, (SubLink *)node);
        if (!scope->translator->refusal) {
            scope->rel = attempt.rel;
            scope->known_links = attempt.known_links;
        }
        scope->translator->refusal = NULL;
    }
    return false;
}

/* Returns why some stage stays with PostgreSQL, or NULL. */
static const char *carve_level(Carving *carving, Query *query)
{
    static void (*const translate_stage[])(Scope *) = {[STAGE_GROUPS] = translate_groups,
                                                       [STAGE_DISTINCT] = translate_distinct,
                                                       [STAGE_ORDER] = translate_order,
                                                       [STAGE_LIMIT] = translate_limit};
    Translator translator = {{carving->root}, .takes_all_inputs = !carving->uses_indexes};
    Scope after[STAGE_LIMIT + 1] = {scope_create(&translator, query)};
    int stage = STAGE_ROWS;
    List *left_over = NIL;

    translate_rows(&after[STAGE_ROWS], &left_over);
    if (translator.refusal && left_over == NIL)
        return translator.refusal;

    int last = limit_belongs_in_engine(query, after[STAGE_ROWS].rel) ? STAGE_LIMIT : STAGE_ORDER;
    while (!translator.refusal && stage < last) {
        after[stage + 1] = after[stage];
        translate_stage[stage + 1](&after[stage + 1]);
        if (stage + 1 == STAGE_GROUPS && !translator.refusal)
            join_target_subqueries((Node *)query->targetList, &after[STAGE_GROUPS]);
        stage += !translator.refusal;
    }

    const char *reason = translator.refusal;
    for (; stage >= STAGE_ROWS; stage--) {
        translator.refusal = NULL;

        Remainder *remainder = remainder_after(after[stage], stage, left_over);
        if (remainder) {
            replace_by_stand_in(carving, remainder, stage);
            break;
        }
        reason = reason ? reason : translator.refusal;
    }
    return reason;
}

static bool is_worth_carving(const Carving *carving, Query *query)
{
    if (query->setOperations)
        return query_reads_aisle(query);
    return reads_aisle_directly((Node *)query->jointree, query) ||
           (!carving->uses_indexes && query->commandType == CMD_SELECT && query->jointree->fromlist &&
            query->hasSubLinks && query_reads_aisle(query));
}

static bool is_plain_scan(const Query *query)
{
    const RangeTblRef *item = query->jointree && list_length(query->jointree->fromlist) == 1
                                  ? linitial(query->jointree->fromlist)
                                  : NULL;

    return item && IsA(item, RangeTblRef) &&
           rt_fetch(item->rtindex, query->rtable)->rtekind == RTE_RELATION && !query->hasAggs &&
           !query->hasWindowFuncs && !query->groupClause && !query->groupingSets && !query->distinctClause &&
           !query->sortClause;
}

typedef struct Descent {
    Carving *carving;
    bool rechecks_rows; /* an enclosing level may have to fetch a row of its inputs again */
    bool changes_aisle; /* the level just above does */
} Descent;

/* The planner gives its table an engine scan, with TIDs for a cursor, or with keys for the table being
 * changed. */
static bool is_left_whole(const Descent *descent, const Query *query)
{
    return query == descent->carving->cursor || query->querySource == FEED_SOURCE ||
           (descent->changes_aisle && !query->hasSubLinks && is_plain_scan(query));
}

static bool carve_subqueries(Node *node, Descent *descent)
{
    if (!node || !IsA(node, Query))
        return expression_tree_walker(node, carve_subqueries, descent);

    Query *query = (Query *)node;
    Carving *carving = descent->carving;
    int fragments_before = list_length(carving->fragments);

    if (query->commandType == CMD_UTILITY)
        return false;
    if (carving->uses_indexes && query_is_lookup(query)) {
        carving->fell_back = carving->fell_back ? carving->fell_back : "an index finds the rows";
    } else if (!is_left_whole(descent, query) && is_worth_carving(carving, query)) {
        /* The OFFSET below would keep PostgreSQL from making a join of it, and it would run for each row. */
        const char *reason = descent->rechecks_rows && contain_vars_of_level(node, 1)
                                 ? "the query uses a correlated subquery"
                                 : carve_level(carving, query);

        carving->fell_back = carving->fell_back ? carving->fell_back : reason;
    }

    /* PostgreSQL keeps a copy of each row of a subquery that it has not pulled up, but not of a stand-in. */
    if (descent->rechecks_rows && list_length(carving->fragments) > fragments_before && !query->limitOffset)
        query->limitOffset = (Node *)build_int8(0);

    Descent below = {carving, descent->rechecks_rows || query->rowMarks ||
                                  (query->commandType != CMD_SELECT && query->commandType != CMD_INSERT)};
    below.changes_aisle = query->resultRelation > 0 && query->commandType != CMD_INSERT &&
                          table_is_aisle(rt_fetch(query->resultRelation, query->rtable)->relid);
    return query_tree_walker(query, carve_subqueries, &below, QTW_IGNORE_JOINALIASES);
}

Carving *carving_create(Query *query, ParamListInfo parameters, int cursor_options, bool uses_indexes)
{
    Carving *carving = palloc0(sizeof(Carving));

    carving->uses_indexes = uses_indexes;
    carving->cursor = (cursor_options & CURSOR_OPT_FAST_PLAN) && is_plain_scan(query) ? query : NULL;
    carving->root = algebra_root(query, parameters);
    return carving;
}

void carve_query(Carving *carving, Query *query)
{
    carve_subqueries((Node *)query, &(Descent){carving});
}
