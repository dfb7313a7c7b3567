/*
 * planner.c
 *    Wraps PostgreSQL's planner: carves the query first, and adds to the plan what its feeds depend on.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"

#include "exec/attempt.h"
#include "exec/change/plan.h"
#include "exec/engine_path.h"
#include "exec/planner.h"
#include "exec/settings.h"
#include "exec/statement_note.h"
#include "plan/carve.h"
#include "plan/deferral.h"
#include "plan/feed.h"

int aisle_engine = ENGINE_ON;

/* They are checked as the statement starts, and so for the user who opens a cursor, and even if no row is
 * read. */
static void take_privilege_checks(PlannedStmt *statement, PlannedStmt *feed)
{
    ListCell *cell;

    foreach (cell, feed->rtable) {
        RangeTblEntry *entry = lfirst(cell), *moved = copyObject(entry);

#if PG_VERSION_NUM >= 160000
        if (entry->perminfoindex == 0)
            continue;
        statement->permInfos = lappend(statement->permInfos, getRTEPermissionInfo(feed->permInfos, entry));
        moved->perminfoindex = list_length(statement->permInfos);
        entry->perminfoindex = 0;
#else
        if (entry->requiredPerms == 0)
            continue;
        entry->requiredPerms = 0;
#endif
        statement->rtable = lappend(statement->rtable, moved);
    }
#if PG_VERSION_NUM >= 160000
    feed->permInfos = NIL;
#endif
}

/* A cached plan must lock, and be made again for, all that its feeds' plans would. */
static void add_dependencies(PlannedStmt *statement, const Carving *carving)
{
    ListCell *cell;

    statement->invalItems = list_concat(statement->invalItems, carving->root->glob->invalItems);
    foreach (cell, carving->feed_plans) {
        PlannedStmt *feed = lfirst(cell);

        take_privilege_checks(statement, feed);
        statement->invalItems = list_concat(statement->invalItems, feed->invalItems);
        statement->relationOids = list_concat(statement->relationOids, feed->relationOids);
        statement->rtable = list_concat(statement->rtable, locked_entries(feed->relationOids));
        statement->transientPlan |= feed->transientPlan;
        statement->dependsOnRole |= feed->dependsOnRole;
    }
}

static PlannedStmt *plan_carved(Carving *carving, Query *query, const char *text, int cursor_options,
                                ParamListInfo parameters, planner_hook_type plan_rest)
{
    Carving *outer = current_carving;
    PlannedStmt *statement;

    current_carving = carving;
    PG_TRY();
    {
        statement = plan_rest(query, text, cursor_options, parameters);
    }
    PG_FINALLY();
    {
        current_carving = outer;
    }
    PG_END_TRY();
    return statement;
}

typedef struct Planning {
    Query *query;
    const char *text;
    int cursor_options;
    ParamListInfo parameters;
    planner_hook_type plan_rest;
    Carving *carving;
    PlannedStmt *statement;
} Planning;

static bool is_refused(const Carving *carving)
{
    return carving->fell_back && aisle_engine == ENGINE_REQUIRED;
}

static void begin_carving(Planning *self)
{
    self->carving =
        carving_create(self->query, self->parameters, self->cursor_options, aisle_engine != ENGINE_REQUIRED);
}

static void plan_remainder(Planning *self)
{
    self->statement = plan_carved(self->carving, self->query, self->text, self->cursor_options,
                                  self->parameters, self->plan_rest);
}

static void carve_and_plan(void *argument)
{
    Planning *self = argument;
    bool is_required = aisle_engine == ENGINE_REQUIRED;
    Query *change = change_may_be_batched(self->query, is_required) ? copyObject(self->query) : NULL;
    ListCell *cell;

    begin_carving(self);
    carve_query(self->carving, self->query);

    /* No error can be kept in parallel mode. */
    foreach (cell, self->carving->fragments) {
        const Fragment *fragment = lfirst(cell);

        if (fragment->algebra.definitions || tree_defers_errors(fragment->rel))
            self->cursor_options &= ~CURSOR_OPT_PARALLEL_OK;
    }
    if (change || !is_refused(self->carving))
        plan_remainder(self);
    if (change && change_plan_batches(self->statement, change, self->carving, is_required))
        self->carving->fell_back = NULL;
}

static bool has_sublinks(Node *node, void *unused)
{
    if (node && IsA(node, Query))
        return ((Query *)node)->hasSubLinks ||
               query_tree_walker((Query *)node, has_sublinks, NULL, QTW_IGNORE_JOINALIASES);
    return expression_tree_walker(node, has_sublinks, NULL);
}

/* PostgreSQL drops a subquery that is sure not to run before it folds the constants in it, which may fail. */
static void carve_and_plan_subqueries(Planning *self)
{
    Query *original = self->query;

    self->query = copyObject(original);
    if (!attempt(carve_and_plan, self))
        return;
    self->query = original;
    begin_carving(self);
    self->carving->fell_back = "a constant in a subquery fails";
    plan_remainder(self);
}

PlannedStmt *plan_with_engine(Query *query, bool reads_aisle, const char *text, int cursor_options,
                              ParamListInfo parameters, planner_hook_type plan_rest)
{
    Planning self = {query, text, cursor_options, parameters, plan_rest};

    if (!reads_aisle || aisle_engine == ENGINE_OFF)
        plan_remainder(&self);
    else if (has_sublinks((Node *)query, NULL))
        carve_and_plan_subqueries(&self);
    else
        carve_and_plan(&self);

    if (self.carving && is_refused(self.carving))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot run this query in the engine alone: %s", self.carving->fell_back),
                errhint("Set aisle.engine to on, and PostgreSQL runs that part."));
    if (self.carving)
        add_dependencies(self.statement, self.carving);
    if (reads_aisle)
        statement_add_note(self.statement, self.carving ? self.carving->fell_back : "aisle.engine is off");
    return self.statement;
}
