/*
 * lookup.c
 *    Matches equalities with the leading keys of indexes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "plan/algebra.h"
#include "plan/lookup.h"
#include "plan/translate.h"
#include "store/statistics.h"
#include "store/table_view.h"

#define FEW_ROWS 64

typedef struct Lookup {
    Index index;
    List *conditions;
    const Bitmapset *known;
    Oid family; /* if valid, any of its operators will do, and not only equality */
} Lookup;

static bool is_unknown(Node *node, const Lookup *lookup)
{
    if (node && IsA(node, Var))
        return ((Var *)node)->varlevelsup == 0 && !bms_is_member((int)((Var *)node)->varno, lookup->known);
    return expression_tree_walker(node, is_unknown, (void *)lookup);
}

static bool is_key(const Lookup *lookup, Expr *operand, const Expr *key)
{
    const Var *var = (Var *)strip_relabels(operand);

    if (!IsA(key, Var))
        return equal(var, key);
    return IsA(var, Var) && (Index)var->varno == lookup->index && var->varlevelsup == 0 &&
           var->varattno == ((const Var *)key)->varattno;
}

static bool fixes_key(const Lookup *lookup, const Expr *condition, const Expr *key)
{
    const ScalarArrayOpExpr *list =
        IsA(condition, ScalarArrayOpExpr) ? (const ScalarArrayOpExpr *)condition : NULL;
    const OpExpr *single = IsA(condition, OpExpr) ? (const OpExpr *)condition : NULL;
    List *operands = single ? single->args : list && list->useOr ? list->args : NIL;

    if (list_length(operands) != 2)
        return false;

    Oid operator_id = single ? single->opno : list->opno;

    if (OidIsValid(lookup->family) ? !op_in_opfamily(operator_id, lookup->family)
                                   : get_oprrest(operator_id) != F_EQSEL)
        return false;
    if (list && IsA(lsecond(operands), ArrayExpr) &&
        list_length(((ArrayExpr *)lsecond(operands))->elements) > FEW_ROWS)
        return false;
    return (is_key(lookup, linitial(operands), key) && !is_unknown(lsecond(operands), lookup)) ||
           (single && is_key(lookup, lsecond(operands), key) && !is_unknown(linitial(operands), lookup));
}

static bool is_fixed(const Lookup *lookup, const Expr *key)
{
    ListCell *cell;

    foreach (cell, lookup->conditions)
        if (fixes_key(lookup, lfirst(cell), key))
            return true;
    return false;
}

static bool finds_few_rows(const Lookup *lookup, Relation table, Relation index)
{
    List *expressions = RelationGetIndexExpressions(index), *attributes = NIL;
    int fixed = 0;
    ListCell *cell;

    if (!index->rd_index->indisvalid || RelationGetIndexPredicate(index) != NIL)
        return false;
    ChangeVarNodes((Node *)expressions, 1, (int)lookup->index, 0);
    for (int computed = 0; fixed < index->rd_index->indnkeyatts; fixed++) {
        AttrNumber attribute = index->rd_index->indkey.values[fixed];

        if (!is_fixed(lookup, attribute != 0 ? (Expr *)makeVar((int)lookup->index, attribute, InvalidOid, -1,
                                                               InvalidOid, 0)
                                             : strip_relabels(list_nth(expressions, computed++))))
            break;
        attributes = lappend_int(attributes, attribute);
    }
    if (fixed == 0)
        return false;
    /* GiST and indexes on expressions are made for conditions that zone maps could not serve. */
    if ((fixed == index->rd_index->indnkeyatts && index->rd_index->indisunique) ||
        list_member_int(attributes, 0) || OidIsValid(lookup->family))
        return true;

    double rows = table_row_estimate(table);

    foreach (cell, attributes)
        rows /= Max(column_statistics(table, (AttrNumber)lfirst_int(cell)).distinct, 1);
    return rows <= FEW_ROWS;
}

bool table_is_looked_up(Oid table, Index index, List *conditions, const Bitmapset *known)
{
    Relation relation = table_open(table, NoLock);
    bool is_looked_up = false;
    ListCell *cell;

    foreach (cell, relation_is_aisle(relation) && relation->rd_rel->relhasindex
                       ? RelationGetIndexList(relation)
                       : NIL) {
        Relation candidate = index_open(lfirst_oid(cell), AccessShareLock);
        bool is_plain = candidate->rd_rel->relam == BTREE_AM_OID || candidate->rd_rel->relam == HASH_AM_OID;
        Lookup lookup = {index, conditions, known, is_plain ? InvalidOid : candidate->rd_opfamily[0]};

        is_looked_up = is_looked_up || finds_few_rows(&lookup, relation, candidate);
        index_close(candidate, NoLock);
    }
    table_close(relation, NoLock);
    return is_looked_up;
}

static void take_apart(Node *item, Bitmapset **tables, List **conditions)
{
    ListCell *cell;

    if (IsA(item, RangeTblRef)) {
        *tables = bms_add_member(*tables, ((RangeTblRef *)item)->rtindex);
    } else if (IsA(item, JoinExpr)) {
        take_apart(((JoinExpr *)item)->larg, tables, conditions);
        take_apart(((JoinExpr *)item)->rarg, tables, conditions);
        *conditions = list_concat(*conditions, conjuncts_of(((JoinExpr *)item)->quals));
    } else {
        foreach (cell, castNode(FromExpr, item)->fromlist)
            take_apart(lfirst(cell), tables, conditions);
        *conditions = list_concat(*conditions, conjuncts_of(((FromExpr *)item)->quals));
    }
}

bool query_is_lookup(const Query *query)
{
    Bitmapset *tables = NULL, *known = NULL;
    List *conditions = NIL;

    take_apart((Node *)query->jointree, &tables, &conditions);
    for (int index = -1; conditions != NIL && (index = bms_next_member(tables, index)) >= 0;) {
        const RangeTblEntry *entry = rt_fetch(index, query->rtable);

        if (entry->rtekind != RTE_RELATION)
            return false;
        if (!bms_is_member(index, known) && table_is_looked_up(entry->relid, index, conditions, known)) {
            known = bms_add_member(known, index);
            index = -1;
        }
    }
    return known && bms_equal(known, tables);
}
