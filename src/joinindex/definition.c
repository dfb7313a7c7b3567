/*
 * definition.c
 *    Translates a view's query as any other is translated, so that equal expressions come out equal.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/prs2lock.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "joinindex/callees.h"
#include "joinindex/definition.h"
#include "joinindex/identity.h"
#include "joinindex/measure.h"
#include "plan/build.h"
#include "plan/optimize.h"
#include "plan/translate.h"
#include "plan/unsteady.h"
#include "store/column_type.h"

void (*adapt_view_query)(Query *query);

Query *view_query(Relation view)
{
    Query *query = copyObject(linitial_node(Query, view->rd_rules->rules[0]->actions));

    adapt_view_query(query);
    return query;
}

int position_in(const List *list, const void *node)
{
    for (int i = 0; i < list_length(list); i++)
        if (equal(list_nth(list, i), node))
            return i;
    return -1;
}

LeafSet leaves_used(const Definition *definition, void *expression)
{
    const Bitmapset *used = columns_used(expression);
    LeafSet leaves = 0;

    for (int leaf = 0; leaf < definition_leaves(definition); leaf++)
        if (bms_overlap(used, columns_used(definition_leaf(definition, leaf)->rel->columns)))
            leaves |= LEAF_BIT(leaf);
    return leaves;
}

/* Returns the measure that may lie in the aggregate's own column. */
static Aggref *add_measures(Definition *definition, Aggref *aggregate)
{
    List *measures = measures_for(aggregate);
    ListCell *cell;

    if (measures == NIL)
        definition->refusal =
            aggregate->aggdistinct || aggregate->aggorder
                ? "it has an aggregate with DISTINCT or ORDER BY"
                : psprintf("aggregate %s(%s) cannot be kept in parts", get_func_name(aggregate->aggfnoid),
                           aggregate->aggargtypes ? format_type_be(linitial_oid(aggregate->aggargtypes))
                                                  : "*");
    foreach (cell, measures) {
        definition->measures = list_append_unique(definition->measures, lfirst(cell));
        if (measure_companion(lfirst(cell)))
            definition->measures = list_append_unique(definition->measures, measure_companion(lfirst(cell)));
    }
    return measures ? linitial(measures) : NULL;
}

/* Returns what each visible column may hold, or NULL for one that is only computed from others. */
static List *take_group(Definition *definition, const Rel *group, List *outputs)
{
    const JoinBlock *block = &definition->block;
    Expr **own_measures = palloc(sizeof(Expr *) * list_length(group->expressions));
    List *visible = NIL;
    ListCell *cell;

    definition->keys = list_concat_unique(NIL, block_inline(block, group->keys));
    definition->measures = list_make1(build_aggregate(F_COUNT_, NULL));
    foreach (cell, group->expressions)
        own_measures[foreach_current_index(cell)] =
            (Expr *)add_measures(definition, block_inline(block, lfirst(cell)));
    foreach (cell, outputs) {
        int aggregate = position_in(group->columns, lfirst(cell));
        Expr *value = aggregate >= 0 ? own_measures[aggregate] : NULL;

        if (!bms_overlap(columns_used(lfirst(cell)), columns_used(group->columns))) {
            value = block_inline(block, lfirst(cell));
            definition->keys = list_append_unique(definition->keys, value);
        }
        visible = lappend(visible, value);
    }
    return visible;
}

static bool suits(const FormData_pg_attribute *attribute, const Node *value)
{
    return attribute->atttypid == exprType(value) && attribute->attcollation == exprCollation(value);
}

/* The hidden columns follow the visible ones, in order.  Unless all are there, none counts. */
static void lay_out(Definition *definition, TupleDesc descriptor, List *visible)
{
    List *hidden = NIL;
    ListCell *cell;
    bool is_whole = true;

    for (int i = list_length(visible); i < descriptor->natts; i++)
        if (!attribute_is_gone(TupleDescAttr(descriptor, i)))
            hidden = lappend_int(hidden, i + 1);
    foreach (cell, definition_values(definition)) {
        int attribute = position_in(visible, lfirst(cell)) + 1;

        if (attribute == 0 || !suits(TupleDescAttr(descriptor, attribute - 1), lfirst(cell))) {
            int place = list_length(definition->hidden);

            attribute = place < list_length(hidden) ? list_nth_int(hidden, place) : 0;
            is_whole &= attribute != 0 && suits(TupleDescAttr(descriptor, attribute - 1), lfirst(cell));
            definition->hidden = lappend(definition->hidden, lfirst(cell));
        }
        definition->attributes = lappend_int(definition->attributes, attribute);
    }
    foreach (cell, is_whole ? NIL : definition->attributes)
        if (lfirst_int(cell) > list_length(visible))
            lfirst_int(cell) = 0;
}

static bool note_composites(Node *node, Definition *definition)
{
    if (node && (IsA(node, Var) || IsA(node, Const) || IsA(node, RowExpr) || IsA(node, FuncExpr)))
        definition->composites =
            list_concat_unique_oid(definition->composites, composites_within(exprType(node)));
    return expression_tree_walker(node, note_composites, definition);
}

/* With another attribute, or one less, other values are equal and other rows are null. */
static uint32 shape_of(Oid composite)
{
    TupleDesc descriptor = lookup_rowtype_tupdesc_copy(get_rel_type_id(composite), -1);
    uint32 shape = 1;

    for (int i = 0; i < descriptor->natts; i++)
        shape = hash_combine(shape, TupleDescAttr(descriptor, i)->atttypid);
    return shape;
}

static void sign(Definition *definition)
{
    List *expressions = list_make3(definition->block.conditions, definition->keys, definition->measures);
    ListCell *cell;

    foreach (cell, definition->block.leaves)
        expressions = lappend(expressions, ((Leaf *)lfirst(cell))->on);

    const char *text = nodeToString(list_make2(expressions, definition->attributes));
    const List *functions = users_functions_in(expressions);

    definition->signature = hash_combine(hash_bytes((const unsigned char *)text, (int)strlen(text)),
                                         functions_version(functions));
    definition->is_harmless = functions == NIL && !may_raise(expressions);
    note_composites((Node *)expressions, definition);
    foreach (cell, definition->composites)
        definition->signature = hash_combine(definition->signature, shape_of(lfirst_oid(cell)));
}

static const char *refuse_algebra(const Definition *definition)
{
    ListCell *cell;

    foreach (cell, definition->block.leaves)
        if (((Leaf *)lfirst(cell))->rel->kind != REL_GET)
            return "the side of an outer join that may be null is itself a join";
    foreach (cell, definition->keys)
        if (!has_identity(lfirst(cell)))
            return psprintf("type %s has no binary output function", format_type_be(exprType(lfirst(cell))));
    return definition->refusal;
}

/* PostgreSQL's executor would feed the engine a table that has no partitions. */
static void note_dormancy(Definition *definition)
{
    ListCell *cell;

    foreach (cell, definition->block.leaves)
        definition->is_dormant |= ((Leaf *)lfirst(cell))->rel->feed != NULL;
    if (definition->is_dormant)
        definition->refusal = "one of its tables has no partitions yet";
}

Definition *definition_for(Query *query, Oid index, Oid owner, TupleDesc descriptor)
{
    Definition *definition = palloc(sizeof(Definition));

    *definition = (Definition){index, owner, refuse_definition(query, owner)};
    if (definition->refusal)
        return definition;
    AcquireRewriteLocks(query, false, false);
    query->sortClause = NIL;

    Translator translator = {{algebra_root(query, NULL)}, .takes_all_inputs = true};
    Scope scope = scope_create(&translator, query);
    Select select = translate_select(&scope, query, false);
    List *visible = translator.refusal ? NIL : (List *)fold_expression(&scope, (Expr *)select.outputs);
    ListCell *cell;

    definition->refusal = translator.refusal;
    if (definition->refusal)
        return definition;

    Rel *rel = push_conditions_down(&translator.algebra, select.rel);

    definition->block = block_of(rel->kind == REL_GROUP ? rel->left : rel);
    if (rel->kind == REL_GROUP)
        visible = take_group(definition, rel, visible);
    else
        definition->keys = list_concat_unique(NIL, visible);
    definition->refusal = refuse_algebra(definition);
    if (!definition->refusal)
        note_dormancy(definition);
    if (definition->refusal)
        return definition;
    definition->block.columns = definition->block.expressions = NIL;
    definition->column_count = translator.algebra.column_count;
    definition->relations = translator.member_tables;
    foreach (cell, definition->block.leaves)
        definition->relations = lappend_oid(definition->relations, ((Leaf *)lfirst(cell))->rel->table);
    lay_out(definition, descriptor, visible);
    find_removable_leaves(definition);
    sign(definition);
    return definition;
}

Definition *definition_read(Relation view)
{
    return definition_for(view_query(view), RelationGetRelid(view), view->rd_rel->relowner,
                          RelationGetDescr(view));
}

static Node *renumber(Node *node, const int *offset)
{
    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, renumber, (void *)offset);

    Var *var = copyObject((Var *)node);

    var->varno += *offset;
    var->varnosyn = var->varno;
    return (Node *)var;
}

static List *renumbered(const List *expressions, int offset)
{
    return copyObject((List *)renumber((Node *)expressions, &offset));
}

Definition *definition_copy(const Definition *definition, Algebra *algebra)
{
    Definition *copy = memcpy(palloc(sizeof(Definition)), definition, sizeof(Definition));
    int offset = algebra->column_count;

    algebra->column_count += definition->column_count;
    copy->column_count = algebra->column_count;
    copy->refusal = definition->refusal ? pstrdup(definition->refusal) : NULL;
    if (copy->refusal)
        return copy;
    copy->block = (JoinBlock){NIL, renumbered(definition->block.conditions, offset)};
    for (int i = 0; i < definition_leaves(definition); i++) {
        const Leaf *leaf = definition_leaf(definition, i);
        Rel *get = copyObjectImpl(leaf->rel);

        get->columns = renumbered(get->columns, offset);
        copy->block.leaves =
            lappend(copy->block.leaves, leaf_make(get, leaf->type, renumbered(leaf->on, offset)));
        copy->links[i] = renumbered(definition->links[i], offset);
    }
    copy->keys = renumbered(definition->keys, offset);
    copy->measures = renumbered(definition->measures, offset);
    copy->hidden = renumbered(definition->hidden, offset);
    copy->attributes = list_copy(definition->attributes);
    copy->relations = list_copy(definition->relations);
    copy->composites = list_copy(definition->composites);
    return copy;
}
