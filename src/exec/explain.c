/*
 * explain.c
 *    Shows a tree of algebra in EXPLAIN, in every format.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "exec/engine_scan.h"
#include "exec/exchange.h"
#include "exec/lower/lower.h"
#include "pg/explain.h"
#include "plan/feed.h"
#include "plan/substitute.h"

typedef struct Explainer {
    ExplainState *state;
    const RunCounts *counts;
    List *computed_columns; /* shown as the expressions that they come from */
    List *computed_expressions;
    List *range_table; /* an entry for each column number, to give it a name */
    List *table_names;
    List *deparse_context;
    int tables;
} Explainer;

/* What a column that is not a table's is shown as. */
static Node *column_source(const Rel *rel, int position)
{
    List *sources = rel->kind == REL_EXPAND ? rel->keys : rel->expressions;
    Node *source = position < list_length(sources) ? list_nth(sources, position) : NULL;

    return source && rel->kind == REL_UNION ? linitial((List *)source) : source;
}

static void name_columns(Explainer *self, const Rel *rel)
{
    ListCell *cell;

    if (!rel)
        return;
    name_columns(self, rel->right);
    name_columns(self, rel->left);
    self->tables += rel->kind == REL_GET;
    foreach (cell, rel->columns) {
        int position = foreach_current_index(cell), number = lfirst_node(Var, cell)->varno;

        if (rel->kind == REL_GET) {
            char *name = get_column_name(rel, position);

            list_nth_node(RangeTblEntry, self->range_table, number - 1)->eref->colnames =
                list_make1(makeString(name));
            lfirst(list_nth_cell(self->table_names, number - 1)) = rel->alias;
        } else if (!column_source(rel, position)) {
            char *name = rel->kind == REL_NUMBER     ? "row_number"
                         : lnext(rel->columns, cell) ? "grouping_set"
                                                     : "is_row";

            list_nth_node(RangeTblEntry, self->range_table, number - 1)->eref->colnames =
                list_make1(makeString(name));
        } else {
            Expr *source = replace_columns(column_source(rel, position), self->computed_columns,
                                           self->computed_expressions);

            self->computed_columns = lappend(self->computed_columns, lfirst(cell));
            self->computed_expressions = lappend(self->computed_expressions, source);
        }
    }
}

/* The columns' entries follow the statement's own, to which parameters refer. */
static void prepare_names(Explainer *self, const Rel *rel, int column_count, List *plans)
{
    PlannedStmt statement = *self->state->pstmt;

    for (int i = 0; i < column_count; i++) {
        RangeTblEntry *entry = makeNode(RangeTblEntry);

        entry->rtekind = RTE_RESULT;
        entry->eref = makeAlias("column", NIL);
        self->range_table = lappend(self->range_table, entry);
        self->table_names = lappend(self->table_names, NULL);
    }
    name_columns(self, rel);
    statement.rtable = list_concat_copy(statement.rtable, self->range_table);
    self->deparse_context = set_deparse_context_plan(
        deparse_context_for_plan_tree(&statement,
                                      list_concat_copy(self->state->rtable_names, self->table_names)),
        linitial(plans), list_copy_tail(plans, 1));
}

static Node *scalars_as_columns(Node *node, void *unused)
{
    const Param *scalar = (Param *)node;

    if (node && is_scalar(node))
        return (Node *)makeVar(scalar->paramid, 1, scalar->paramtype, scalar->paramtypmod,
                               scalar->paramcollid, 0);
    return expression_tree_mutator(node, scalars_as_columns, NULL);
}

static char *expression_text(const Explainer *self, void *expression)
{
    expression = scalars_as_columns(
        replace_columns(expression, self->computed_columns, self->computed_expressions), NULL);
    OffsetVarNodes(expression, list_length(self->state->pstmt->rtable), 0);
    return deparse_expression(expression, self->deparse_context, self->tables > 1 || self->state->verbose,
                              false);
}

static void show_conditions(const Explainer *self, const char *label, List *conditions)
{
    if (conditions != NIL)
        ExplainPropertyText(label, expression_text(self, make_ands_explicit(conditions)), self->state);
}

static void show_list(const Explainer *self, const char *label, List *expressions)
{
    List *texts = NIL;
    ListCell *cell;

    foreach (cell, expressions)
        texts = lappend(texts, expression_text(self, lfirst(cell)));
    if (texts != NIL)
        ExplainPropertyList(label, texts, self->state);
}

static void show_sort_keys(const Explainer *self, const Rel *sort)
{
    List *texts = NIL;
    ListCell *key, *cell;

    forboth (key, sort->keys, cell, sort->clauses) {
        const SortGroupClause *clause = lfirst(cell);
        bool descending = false;

        if (foreach_current_index(key) < sort->partition_keys)
            continue;

        get_equality_op_for_ordering_op(clause->sortop, &descending);
        texts =
            lappend(texts, psprintf("%s%s%s", expression_text(self, lfirst(key)), descending ? " DESC" : "",
                                    clause->nulls_first == descending ? ""
                                    : clause->nulls_first             ? " NULLS FIRST"
                                                                      : " NULLS LAST"));
    }
    if (texts != NIL)
        ExplainPropertyList("Sort Key", texts, self->state);
}

static const char *operator_name(const Rel *rel, const Rel *get)
{
    static const char *const joins[] = {[JOIN_INNER] = "Join",
                                        [JOIN_LEFT] = "Left Join",
                                        [JOIN_FULL] = "Full Join",
                                        [JOIN_SEMI] = "Semi Join",
                                        [JOIN_ANTI] = "Anti Join"};
    static const char *const names[] = {[REL_FILTER] = "Filter",        [REL_GROUP] = "Aggregate",
                                        [REL_WINDOW] = "Window",        [REL_SORT] = "Sort",
                                        [REL_LIMIT] = "Limit",          [REL_UNION] = "Append",
                                        [REL_EXPAND] = "Grouping Sets", [REL_NUMBER] = "Number Rows",
                                        [REL_READ] = "Shared Scan"};
    static const char *const exchanges[] = {[EXCHANGE_GATHER] = "Gather",
                                            [EXCHANGE_BROADCAST] = "Broadcast",
                                            [EXCHANGE_REPARTITION] = "Repartition"};

    if (rel->kind == REL_EXCHANGE)
        return exchanges[rel->exchange];
    if (get)
        return get->feed ? "PostgreSQL Scan" : "Scan";
    if (rel->kind == REL_LET)
        return rel->shared ? "With Shared Rows" : "With Scalar";
    if (rel->kind == REL_JOIN)
        return psprintf("%s %s", rel->keys ? "Hash" : "Loop", joins[rel->join_type]);
    return rel->kind == REL_SORT && rel->count ? "Top-N" : names[rel->kind];
}

static void show_heading(const Explainer *self, const Rel *rel, const Rel *get)
{
    ExplainState *state = self->state;
    double actual_rows = (double)self->counts->operators[rel->id].rows / Max(self->counts->runs, 1);
    char *table = !get ? NULL : OidIsValid(get->table) ? get_rel_name(get->table) : get->alias;

    if (state->format != EXPLAIN_FORMAT_TEXT) {
        ExplainPropertyText("Operator", operator_name(rel, get), state);
        if (get) {
            ExplainPropertyText("Relation Name", table, state);
            ExplainPropertyText("Alias", get->alias, state);
        }
        if (state->costs)
            ExplainPropertyFloat("Plan Rows", NULL, rel->rows, 0, state);
        if (state->analyze)
            ExplainPropertyFloat("Actual Rows", NULL, actual_rows, 0, state);
        return;
    }
    appendStringInfoSpaces(state->str, state->indent * 2);
    appendStringInfo(state->str, "->  %s", operator_name(rel, get));
    if (get)
        appendStringInfo(state->str, " on %s", quote_identifier(table));
    if (get && strcmp(table, get->alias) != 0)
        appendStringInfo(state->str, " %s", quote_identifier(get->alias));
    if (state->costs)
        appendStringInfo(state->str, "  (rows=%.0f)", rel->rows);
    if (state->analyze)
        appendStringInfo(state->str, " (actual rows=%.0f)", actual_rows);
    appendStringInfoChar(state->str, '\n');
    state->indent += 3;
}

static void show_scan(const Explainer *self, const Rel *rel)
{
    ScanCounts blocks = self->counts->operators[rel->id].blocks;
    List *conditions = NIL;

    for (; rel->kind != REL_GET; rel = rel->left)
        conditions = list_concat_copy(rel->conditions, conditions);
    conditions = list_concat_copy(rel->conditions, conditions);
    if (rel->row_source && rel->row_source->label)
        ExplainPropertyText("Rows", rel->row_source->label, self->state);
    if (rel->members)
        ExplainPropertyInteger("Partitions", NULL, list_length(rel->members), self->state);
    if (self->state->verbose)
        show_list(self, "Columns", rel->columns);
    show_conditions(self, "Filter", conditions);
    if (self->state->analyze && !rel->feed) {
        ExplainPropertyUInteger("Blocks Read", NULL, blocks.blocks_read, self->state);
        ExplainPropertyUInteger("Blocks Skipped", NULL, blocks.blocks_total - blocks.blocks_read,
                                self->state);
    }
}

static void show_details(const Explainer *self, const Rel *rel)
{
    if (rel->placing)
        ExplainPropertyText("Placement", rel->placing, self->state);
    if (rel->placing_reason)
        ExplainPropertyText("Reason", rel->placing_reason, self->state);
    switch (rel->kind) {
    case REL_JOIN:
        show_conditions(self, "Keys", rel->keys);
        if (rel->builds_left)
            ExplainPropertyText("Builds", "first input", self->state);
        if (self->counts->operators[rel->id].done_by_scan)
            ExplainPropertyBool("Done By Scan", true, self->state);
        break;
    case REL_GROUP:
        show_list(self, "Group Key", rel->keys);
        show_list(self, "Aggregates", rel->expressions);
        break;
    case REL_LET:
    case REL_READ:
        if (rel->shared)
            ExplainPropertyText("Name", rel->alias, self->state);
        break;
    case REL_WINDOW:
        show_list(self, "Partition Key", list_truncate(list_copy(rel->keys), rel->partition_keys));
        show_sort_keys(self, rel);
        show_list(self, "Functions", rel->expressions);
        break;
    case REL_SORT:
        show_sort_keys(self, rel);
        break;
    case REL_EXCHANGE:
        show_list(self, "Hash Key", rel->expressions);
        show_list(self, "Columns", self->state->verbose ? rel->keys : NIL);
        exchanging->explain(rel, &self->counts->operators[rel->id], self->state);
        break;
    case REL_LIMIT:
        show_list(self, "Count", rel->count ? list_make1(rel->count) : NIL);
        show_list(self, "Offset", rel->offset ? list_make1(rel->offset) : NIL);
        break;
    default:
        break;
    }
    show_conditions(self, "Filter", rel->conditions);
}

static void show_operator(const Explainer *self, const Rel *rel)
{
    const Rel *get = NULL;
    int indent = self->state->indent;

    check_stack_depth();
    while (rel->kind == REL_COMPUTE ||
           (rel->kind == REL_FILTER && rel->conditions == NIL && !rel_is_scan(rel)))
        rel = rel->left;
    for (get = rel_is_scan(rel) ? rel : NULL; get && get->kind != REL_GET;)
        get = get->left;

    ExplainOpenGroup("Operator", NULL, true, self->state);
    show_heading(self, rel, get);
    if (self->counts->operators[rel->id].spilled_bytes > 0)
        ExplainPropertyUInteger("Spilled", "kB",
                                (self->counts->operators[rel->id].spilled_bytes + 1023) / 1024, self->state);
    if (get) {
        show_scan(self, rel);
    } else {
        show_details(self, rel);
        ExplainOpenGroup("Inputs", "Inputs", false, self->state);
        if (rel->left)
            show_operator(self, rel->left);
        if (rel->right)
            show_operator(self, rel->right);
        ExplainCloseGroup("Inputs", "Inputs", false, self->state);
    }
    if (self->state->format == EXPLAIN_FORMAT_TEXT)
        self->state->indent = indent;
    ExplainCloseGroup("Operator", NULL, true, self->state);
}

void explain_algebra(const Rel *rel, int column_count, const RunCounts *counts, List *plans,
                     ExplainState *explain)
{
    Explainer self = {explain, counts};

    prepare_names(&self, rel, column_count, plans);
    if (explain->analyze && counts->runs > 0) {
        ExplainPropertyInteger("Threads", NULL, counts->threads, explain);
        ExplainPropertyUInteger("Peak Memory", "kB", counts->peak_memory / 1024, explain);
        if (counts->host_calls > 0 || explain->format != EXPLAIN_FORMAT_TEXT)
            ExplainPropertyUInteger("Calls To PostgreSQL", NULL, counts->host_calls, explain);
    }
    ExplainOpenGroup("Operators", "Operators", false, explain);
    show_operator(&self, rel);
    ExplainCloseGroup("Operators", "Operators", false, explain);
}

void explain_substitutes(List *notes, ExplainState *explain)
{
    List *used = NIL, *reasons = NIL;
    int64 pending = 0;
    ListCell *cell;

    foreach (cell, notes) {
        const SubstituteNote *note = lfirst(cell);
        const char *name = get_rel_name(note->relation);

        if (name && note->reason)
            reasons = lappend(reasons, psprintf("%s: %s", quote_identifier(name), note->reason));
        if (name && !note->reason) {
            used = lappend(used,
                           pstrdup(explain->format == EXPLAIN_FORMAT_TEXT ? quote_identifier(name) : name));
            pending += note->pending_changes;
        }
    }
    if (used)
        ExplainPropertyList("Join Indexes", used, explain);
    if (pending > 0)
        ExplainPropertyInteger("Pending Changes", NULL, pending, explain);
    if (explain->verbose && explain->format == EXPLAIN_FORMAT_TEXT)
        foreach (cell, reasons)
            ExplainPropertyText("Join Index Not Used", lfirst(cell), explain);
    else if (explain->verbose && reasons)
        ExplainPropertyList("Join Indexes Not Used", reasons, explain);
}
