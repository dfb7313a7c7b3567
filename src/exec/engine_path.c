/*
 * engine_path.c
 *    Turns fragments and single tables into custom scans.
 *
 * A fragment is optimized only when PostgreSQL asks for its path, since by then the conditions of outer
 * query levels have been pushed down to it.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "exec/engine_path.h"
#include "exec/engine_scan.h"
#include "exec/table_rows.h"
#include "plan/build.h"
#include "plan/carve.h"
#include "plan/feed.h"
#include "plan/join_keys.h"
#include "plan/lookup.h"
#include "plan/optimize.h"
#include "plan/remote.h"
#include "plan/translate.h"

/* Against PostgreSQL's cost of reading the same rows. */
#define ENGINE_COST_SHARE 0.05
#define ENGINE_STARTUP_COST 1.0

/* A statement that changes or locks rows of a smaller table is done before the engine would have started. */
#define ROWS_WORTH_THE_ENGINE 4096

Carving *current_carving;

/* PostgreSQL copies a CustomPath for a partition, so this hangs from one and does not extend it. */
typedef struct EnginePath {
    Rel *rel;
    List *vars;    /* of the relation, as the plan above wants them */
    List *outputs; /* the engine's column for each */
    List *taken;   /* the conditions that the engine tests */
    int column_count;
    bool gives_table_rows; /* see table_rows.h */
    bool is_filtered_by_join;
} EnginePath;

/* Puts the engine's expressions in place of one relation's Vars. */
typedef struct Mapping {
    Algebra *algebra;
    const Fragment *fragment;
    Rel *get; /* without a fragment */
    Index index;
    bool failed;
} Mapping;

static Node *over_engine_columns(Node *node, Mapping *mapping)
{
    const Var *var = (Var *)node;

    if (!node)
        return NULL;
    if (IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, PlaceHolderVar) ||
        IsA(node, CurrentOfExpr) ||
        (IsA(node, Var) && (var->varattno <= 0 || (Index)var->varno != mapping->index))) {
        mapping->failed = true;
        return node;
    }
    if (!IsA(node, Var))
        return expression_tree_mutator(node, over_engine_columns, mapping);
    if (mapping->fragment)
        return copyObject(list_nth(mapping->fragment->outputs, var->varattno - 1));
    return (Node *)copyObject(get_column(mapping->algebra, mapping->get, var));
}

static Expr *engine_expression(Mapping *mapping, void *expression)
{
    mapping->failed = false;

    Node *result = over_engine_columns(expression, mapping);
    return mapping->failed || contain_volatile_functions(result) ? NULL : (Expr *)result;
}

/* Takes conditions a security level at a time.  Once one is left behind, only leakproof ones may pass it. */
static void take_conditions(EnginePath *self, Mapping *mapping, List *restrictions)
{
    bool leakproof_only = false;

    for (Index level = 0; restrictions != NIL; level++) {
        List *conditions = NIL, *later = NIL;
        bool left_behind = false;
        ListCell *cell;

        foreach (cell, restrictions) {
            RestrictInfo *restriction = lfirst(cell);

            if (restriction->security_level > level) {
                later = lappend(later, restriction);
                continue;
            }

            Expr *condition = restriction->pseudoconstant || (leakproof_only && !restriction->leakproof)
                                  ? NULL
                                  : engine_expression(mapping, restriction->clause);
            left_behind |= !condition;
            if (condition) {
                conditions = lappend(conditions, condition);
                self->taken = lappend(self->taken, restriction->clause);
            }
        }
        self->rel = rel_filter(self->rel, conditions);
        if (later != NIL)
            self->rel = rel_barrier(self->rel);
        leakproof_only |= left_behind;
        restrictions = later;
    }
}

static List *restrictions_left(const EnginePath *self, List *restrictions)
{
    List *left = NIL;
    ListCell *cell;

    foreach (cell, restrictions)
        if (!list_member(self->taken, lfirst_node(RestrictInfo, cell)->clause))
            left = lappend(left, lfirst(cell));
    return left;
}

/* False if the plan above needs a whole row, or a system column that the scan does not have. */
static bool choose_outputs(EnginePath *self, Mapping *mapping, const RelOptInfo *rel, List *restrictions)
{
    List *wanted = list_copy(rel->reltarget->exprs);
    Bitmapset *chosen = NULL; /* attributes */
    ListCell *cell;

    foreach (cell, restrictions_left(self, restrictions))
        wanted = lappend(wanted, lfirst_node(RestrictInfo, cell)->clause);
    foreach (cell, pull_var_clause((Node *)wanted, PVC_RECURSE_PLACEHOLDERS)) {
        AttrNumber attribute = lfirst_node(Var, cell)->varattno;

        if ((Index)lfirst_node(Var, cell)->varno != rel->relid ||
            (attribute > 0 && bms_is_member(attribute, chosen) && list_member(self->vars, lfirst(cell))))
            continue;
        if (!mapping->fragment &&
            (attribute == SelfItemPointerAttributeNumber || attribute == TableOidAttributeNumber)) {
            self->gives_table_rows = true;
            continue;
        }

        Expr *output = engine_expression(mapping, lfirst(cell));
        if (!output)
            return false;
        chosen = bms_add_member(chosen, attribute);
        self->vars = lappend(self->vars, lfirst(cell));
        self->outputs = lappend(self->outputs, rel_compute(mapping->algebra, &self->rel, output));
    }
    if (self->gives_table_rows)
        self->outputs =
            lappend(self->outputs, get_column(mapping->algebra, mapping->get,
                                              makeVar(0, ROW_NUMBER_ATTRIBUTE, INT8OID, -1, InvalidOid, 0)));
    return true;
}

static Node *over_either_side(Node *node, Mapping **sides)
{
    if (node && IsA(node, Var))
        return over_engine_columns(node, sides[(Index)((Var *)node)->varno != sides[0]->index]);
    return expression_tree_mutator(node, over_either_side, sides);
}

/*
 * PostgreSQL runs the joins under a change, since it may have to run them again for one row.  A semi join
 * with their smallest input gives the scan its zone maps and threads all the same, and leaves PostgreSQL only
 * rows that match.
 */
static void filter_by_join(EnginePath *self, Mapping *mapping, PlannerInfo *root, RelOptInfo *rel)
{
    List *equalities = NIL, *conditions = NIL;
    const RelOptInfo *source = find_key_source(root, rel, &equalities);
    ListCell *cell;

    if (!source)
        return;

    const RangeTblEntry *entry = planner_rt_fetch(source->relid, root);
    Rel *get = entry->rtekind == RTE_RELATION && table_is_aisle(entry->relid)
                   ? get_create(entry)
                   : feed_create(root->parse, (int)source->relid);
    Mapping other = {mapping->algebra, NULL, get, source->relid};

    mapping->failed = false;
    equalities = (List *)over_either_side((Node *)equalities, (Mapping *[]){mapping, &other});
    if (mapping->failed || other.failed)
        return;
    foreach (cell, extract_actual_clauses(source->baserestrictinfo, false)) {
        Expr *condition = engine_expression(&other, lfirst(cell));

        if (condition)
            conditions = lappend(conditions, condition);
    }
    self->rel = join_make(JOIN_SEMI, self->rel, rel_filter(get, conditions), equalities);
    self->is_filtered_by_join = true;
}

static bool collect_parameters(Node *node, List **parameters)
{
    if (node && IsA(node, Param) && !is_scalar(node))
        *parameters = lappend(*parameters, node);
    return expression_tree_walker(node, collect_parameters, parameters);
}

/* PostgreSQL finds out from these when the scan must run again. */
static List *parameters_of(const Rel *rel)
{
    List *parameters = NIL;

    if (!rel)
        return NIL;
    collect_parameters((Node *)rel_expressions(rel), &parameters);
    return list_concat(list_concat(parameters, parameters_of(rel->left)), parameters_of(rel->right));
}

static bool has_triggers(const PlannerInfo *root, Index index)
{
    Relation relation = table_open(planner_rt_fetch(index, root)->relid, NoLock);
    bool found = relation->trigdesc != NULL;

    table_close(relation, NoLock);
    return found;
}

/* Whether the statement deletes each row that the scan gives, and does nothing else with it. */
static bool only_deletes(const PlannerInfo *root, const RelOptInfo *rel, const CustomScan *scan)
{
    const Query *query = root->parse;

    return query->commandType == CMD_DELETE && !root->parent_root && !query->returningList &&
           query->canSetTag && bms_membership(root->all_baserels) == BMS_SINGLETON &&
           bms_is_member((int)rel->relid, root->leaf_result_relids) && scan->scan.plan.qual == NIL &&
           !has_triggers(root, rel->relid) && !has_triggers(root, query->resultRelation);
}

/* Under a LIMIT, in a cursor or under EXISTS, with no stage of this level that reads all rows first. */
static bool is_read_in_part(const PlannerInfo *root)
{
    const Query *query = root->parse;

    return (root->tuple_fraction > 0 || query->limitCount) && query->commandType == CMD_SELECT &&
           !query->hasAggs && !query->groupClause && !query->sortClause;
}

static Plan *plan_engine_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
                              List *restrictions, List *children)
{
    const EnginePath *self = linitial(path->custom_private);
    CustomScan *scan =
        engine_scan_create(self->rel, self->outputs, self->column_count, is_read_in_part(root));
    ListCell *cell;

    scan->flags = path->flags;
    scan->scan.plan.targetlist = targets;
    scan->scan.plan.qual = extract_actual_clauses(restrictions_left(self, restrictions), false);
    scan->custom_exprs = parameters_of(self->rel);
    foreach (cell, self->vars)
        scan->custom_scan_tlist =
            lappend(scan->custom_scan_tlist,
                    makeTargetEntry(copyObject(lfirst(cell)), (AttrNumber)(foreach_current_index(cell) + 1),
                                    NULL, false));
    if (self->gives_table_rows)
        table_rows_plan(scan, rel->relid, self->vars, self->taken, only_deletes(root, rel, scan));
    return &scan->scan.plan;
}

static double rows_read(const Rel *rel)
{
    return !rel ? 0 : rel->kind == REL_GET ? rel->rows : rows_read(rel->left) + rows_read(rel->right);
}

/* postgres_fdw goes by this when it chooses whether to send ORDER BY and LIMIT. */
static double sorting_cost(const Rel *rel)
{
    while (rel->kind == REL_COMPUTE || rel->kind == REL_LIMIT)
        rel = rel->left;
    return rel->kind == REL_SORT ? 2 * cpu_operator_cost * ENGINE_COST_SHARE * rel->rows * log2(rel->rows + 1)
                                 : 0;
}

static List *paths_of_type(const RelOptInfo *rel, NodeTag type)
{
    List *paths = NIL;
    ListCell *cell;

    foreach (cell, rel->pathlist)
        if (nodeTag(lfirst(cell)) == type)
            paths = lappend(paths, lfirst(cell));
    return paths;
}

static void offer_path(EnginePath *self, PlannerInfo *root, RelOptInfo *rel, ParamPathInfo *parameterization)
{
    static const CustomPathMethods methods = {.CustomName = ENGINE_SCAN_NAME,
                                              .PlanCustomPath = plan_engine_path};
    CustomPath *custom = makeNode(CustomPath);
    Path *path = &custom->path;

    /* The join above would count its own selectivity a second time. */
    if (!self->is_filtered_by_join)
        rel->rows = clamp_row_est(self->rel->rows *
                                  clauselist_selectivity(root, restrictions_left(self, rel->baserestrictinfo),
                                                         0, JOIN_INNER, NULL));
    rel->tuples = Max(rel->tuples, rel->rows);
    *path = (Path){.type = T_CustomPath,
                   .pathtype = T_CustomScan,
                   .parent = rel,
                   .pathtarget = rel->reltarget,
                   .param_info = parameterization,
                   .rows = rel->rows};
    path->startup_cost = ENGINE_STARTUP_COST + sorting_cost(self->rel);
    path->total_cost =
        path->startup_cost + cpu_tuple_cost * (rows_read(self->rel) * ENGINE_COST_SHARE + self->rel->rows);
    custom->flags = CUSTOMPATH_SUPPORT_PROJECTION |
                    (engine_scan_scrolls(self->rel) ? CUSTOMPATH_SUPPORT_BACKWARD_SCAN : 0);
    custom->custom_private = list_make1(self);
    custom->methods = &methods;

    rel->pathlist = current_carving->uses_indexes ? paths_of_type(rel, T_IndexPath) : NIL;
    rel->partial_pathlist = NIL;
    rel->consider_parallel = false;
    add_path(rel, path);
}

static bool suits_engine(const PlannerInfo *root, const RelOptInfo *rel, const RangeTblEntry *entry)
{
    if (entry->rtekind != RTE_RELATION || entry->inh || entry->tablesample || !table_is_aisle(entry->relid) ||
        paths_of_type(rel, T_TidPath) != NIL)
        return false;
    if ((root->rowMarks || root->parse->resultRelation) && root->parse->commandType != CMD_INSERT &&
        rel->tuples < ROWS_WORTH_THE_ENGINE)
        return false;
    return !current_carving->uses_indexes || rel->indexlist == NIL ||
           !table_is_looked_up(entry->relid, rel->relid, extract_actual_clauses(rel->baserestrictinfo, false),
                               NULL);
}

void add_engine_path(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
    Fragment *fragment = current_carving ? fragment_for(current_carving, entry) : NULL;

    if (!current_carving || IS_DUMMY_REL(rel) || (!fragment && !suits_engine(root, rel, entry)))
        return;

    EnginePath *self = palloc0(sizeof(EnginePath));
    Algebra algebra = {current_carving->root, fragment ? fragment->algebra.column_count : 0,
                       fragment ? fragment->algebra.definitions : NIL};
    Mapping mapping = {&algebra, fragment, fragment ? NULL : get_create(entry), index};
    ParamPathInfo *parameterization = get_baserel_parampathinfo(root, rel, rel->lateral_relids);

    /* A subquery may be planned more than once. */
    self->rel = fragment ? copyObjectImpl(fragment->rel) : mapping.get;
    self->gives_table_rows = !fragment && root->parse == current_carving->cursor;
    take_conditions(self, &mapping, rel->baserestrictinfo);
    if (!choose_outputs(self, &mapping, rel,
                        list_concat_copy(rel->baserestrictinfo,
                                         parameterization ? parameterization->ppi_clauses : NIL))) {
        if (fragment)
            elog(ERROR, "the plan needs a whole row of an Aisle fragment");
        return;
    }
    if (self->gives_table_rows && table_is_remote(entry->relid))
        return; /* only the access method knows the TIDs */
    if (self->gives_table_rows && root->parse->resultRelation == (int)index)
        filter_by_join(self, &mapping, root, rel);
    self->rel = optimize(&algebra, self->rel, self->outputs);
    self->column_count = algebra.column_count;
    current_carving->feed_plans = list_concat(current_carving->feed_plans, feed_plans(self->rel));
    offer_path(self, root, rel, parameterization);
}
