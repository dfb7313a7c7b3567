/*
 * partitions.c
 *    Has PostgreSQL's planner prune at execution, when parameters, stable functions and scalar subqueries
 *    can all be handed to it as constants.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "exec/lower/partitions.h"

/* The varno by which a table's key and constraint name it. */
#define TABLE_VARNO 1

typedef struct Level {
    Lowering *lowering;
    const Rel *get;
    Relation table;
    List **keys; /* each holds one expression; the last is NIL */
} Level;

static void describe_key(Level *level, RelOptInfo *rel)
{
    PartitionKey key = RelationGetPartitionKey(level->table);
    int expressions = 0;

    rel->part_scheme = palloc(sizeof(PartitionSchemeData));
    *rel->part_scheme = (PartitionSchemeData){.strategy = (char)key->strategy,
                                              .partnatts = key->partnatts,
                                              .partopfamily = key->partopfamily,
                                              .partopcintype = key->partopcintype,
                                              .partcollation = key->partcollation,
                                              .parttyplen = key->parttyplen,
                                              .parttypbyval = key->parttypbyval,
                                              .partsupfunc = key->partsupfunc};
    level->keys = rel->partexprs = palloc0(sizeof(List *) * (key->partnatts + 1));
    for (int i = 0; i < key->partnatts; i++)
        rel->partexprs[i] =
            list_make1(key->partattrs[i] == 0 ? list_nth(key->partexprs, expressions++)
                                              : makeVar(TABLE_VARNO, key->partattrs[i], key->parttypid[i],
                                                        key->parttypmod[i], key->parttypcoll[i], 0));
}

static List *table_vars(const Rel *get, Oid table)
{
    List *vars = NIL;
    ListCell *column, *attribute;

    forboth (column, get->columns, attribute, get->attributes) {
        const Var *var = lfirst(column);
        AttrNumber number =
            get_attnum(table, get_attname(get->table, (AttrNumber)lfirst_int(attribute), false));

        vars = lappend(vars, makeVar(TABLE_VARNO, number, var->vartype, var->vartypmod, var->varcollid, 0));
    }
    return vars;
}

static bool is_key(const Level *level, Expr *expression)
{
    for (List **key = level->keys; *key; key++)
        if (equal(strip_relabels(expression), strip_relabels(linitial(*key))))
            return true;
    return false;
}

/* Evaluates only what a key is compared with, as PostgreSQL does when it prunes at execution. */
static void settle_operands(const Level *level, Expr *condition)
{
    List *args = IsA(condition, OpExpr)              ? ((OpExpr *)condition)->args
                 : IsA(condition, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *)condition)->args
                                                     : NIL;
    ListCell *cell;

    check_stack_depth();
    foreach (cell, IsA(condition, BoolExpr) ? ((BoolExpr *)condition)->args : NIL)
        settle_operands(level, lfirst(cell));
    for (int side = 0; side < 2 && list_length(args) == 2; side++) {
        Node *operand = list_nth(args, side);
        Datum datum;
        bool is_null;

        if (is_key(level, list_nth(args, !side)) &&
            constant_datum(level->lowering, (Expr *)operand, &datum, &is_null))
            lfirst(list_nth_cell(args, side)) =
                makeConst(exprType(operand), exprTypmod(operand), exprCollation(operand),
                          get_typlen(exprType(operand)), datum, is_null, get_typbyval(exprType(operand)));
    }
}

static Bitmapset *possible_partitions(Level *level, PartitionDesc partitions, Expr *condition)
{
    RelOptInfo *rel = makeNode(RelOptInfo);

    rel->relid = TABLE_VARNO;
    rel->nparts = partitions->nparts;
    rel->boundinfo = partitions->boundinfo;
    describe_key(level, rel);
    condition = copyObject(replace_columns(condition, level->get->columns,
                                           table_vars(level->get, RelationGetRelid(level->table))));
    settle_operands(level, condition);
    rel->baserestrictinfo = make_ands_implicit(condition);
    return prune_append_rel_partitions(rel);
}

static List *add_leaves(Lowering *lowering, const Rel *get, Expr *condition, Oid table, List *leaves)
{
    Level level = {lowering, get, table_open(table, AccessShareLock)};
    PartitionDirectory directory = CreatePartitionDirectory(CurrentMemoryContext, false);
    PartitionDesc partitions = PartitionDirectoryLookup(directory, level.table);
    Bitmapset *possible = possible_partitions(&level, partitions, condition);

    check_stack_depth();
    for (int i = -1; (i = bms_next_member(possible, i)) >= 0;)
        leaves = partitions->is_leaf[i] ? lappend_oid(leaves, partitions->oids[i])
                                        : add_leaves(lowering, get, condition, partitions->oids[i], leaves);
    DestroyPartitionDirectory(directory);
    table_close(level.table, NoLock);
    return leaves;
}

List *members_to_read(Lowering *lowering, const Rel *get, List *conditions)
{
    List *members = NIL;
    ListCell *cell;

    if (conditions == NIL || get_rel_relkind(get->table) != RELKIND_PARTITIONED_TABLE)
        return get->members;

    List *leaves = add_leaves(lowering, get, settle_constant_arms(lowering, make_ands_explicit(conditions)),
                              get->table, NIL);
    if (leaves == NIL)
        return NIL;

    /* A partition that was attached after planning is no member. */
    list_sort(leaves, list_oid_cmp);
    foreach (cell, get->members)
        if (bsearch(cell, leaves->elements, list_length(leaves), sizeof(ListCell),
                    (int (*)(const void *, const void *))list_oid_cmp))
            members = lappend_oid(members, lfirst_oid(cell));
    return members;
}
