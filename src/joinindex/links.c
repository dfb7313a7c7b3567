/*
 * links.c
 *    Finds the tables of a definition that a query need not name: those that a foreign key refers to, and
 *    those that are left-joined on a unique key.
 *
 * A foreign key can be bypassed, as replication does, so it is only a reason to look: see lossless.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "joinindex/definition.h"

/* The other side, if the condition equates the attribute in its own collation. */
static Expr *equated_with(Expr *condition, const Rel *get, AttrNumber attribute)
{
    if (!is_hashable_equality(condition))
        return NULL;

    const OpExpr *equality = (OpExpr *)condition;

    for (int side = 0; side < 2; side++) {
        Expr *own = strip_relabels(list_nth(equality->args, side));

        if (attribute_of_column(get, own) == attribute && exprCollation((Node *)own) == equality->inputcollid)
            return list_nth(equality->args, !side);
    }
    return NULL;
}

/* The equalities that follow the foreign key, or NIL unless the definition has all. */
static List *link_of(const Definition *definition, const ForeignKeyCacheInfo *key, const Rel *child,
                     const Rel *parent)
{
    List *link = NIL;
    ListCell *cell;

    for (int i = 0; i < key->nkeys; i++) {
        foreach (cell, definition->block.conditions) {
            Expr *other = equated_with(lfirst(cell), parent, key->confkey[i]);

            if (other && attribute_of_column(child, strip_relabels(other)) == key->conkey[i] &&
                equality_ops_are_compatible(lfirst_node(OpExpr, cell)->opno, key->conpfeqop[i])) {
                link = lappend(link, lfirst(cell));
                break;
            }
        }
    }
    return list_length(link) == key->nkeys ? link : NIL;
}

static bool is_validated(Oid constraint)
{
    HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
    bool is_valid = tuple && ((Form_pg_constraint)GETSTRUCT(tuple))->convalidated;

    if (tuple)
        ReleaseSysCache(tuple);
    return is_valid;
}

static List *link_from(const Definition *definition, const Rel *child, const Rel *parent)
{
    Relation relation = table_open(child->table, NoLock);
    List *keys = copyObject(RelationGetFKeyList(relation)), *link = NIL;
    ListCell *cell;

    table_close(relation, NoLock);
    foreach (cell, keys) {
        const ForeignKeyCacheInfo *key = lfirst(cell);

        if (!link && key->confrelid == parent->table && is_validated(key->conoid))
            link = link_of(definition, key, child, parent);
    }
    return link;
}

static bool fixes_key(const Leaf *leaf, AttrNumber attribute, Oid class, Oid collation)
{
    ListCell *cell;

    foreach (cell, attribute != 0 ? leaf->on : NIL) {
        Expr *other = equated_with(lfirst(cell), leaf->rel, attribute);

        if (other && !bms_overlap(columns_used(other), columns_used(leaf->rel->columns)) &&
            op_in_opfamily(lfirst_node(OpExpr, cell)->opno, get_opclass_family(class)) &&
            lfirst_node(OpExpr, cell)->inputcollid == collation)
            return true;
    }
    return false;
}

static const Oid *oids_of(HeapTuple index, AttrNumber field)
{
    return ((oidvector *)DatumGetPointer(SysCacheGetAttr(INDEXRELID, index, field, &(bool){false})))->values;
}

/* From the catalog, since a query that does not read the table must not wait for a lock on its index. */
static bool joins_unique_key(const Leaf *leaf)
{
    Relation relation = table_open(leaf->rel->table, NoLock);
    bool found = false;
    ListCell *cell;

    foreach (cell, RelationGetIndexList(relation)) {
        HeapTuple index = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
        Form_pg_index form = index ? (Form_pg_index)GETSTRUCT(index) : NULL;
        bool is_fixed = form && form->indisunique && form->indimmediate && form->indisvalid &&
                        heap_attisnull(index, Anum_pg_index_indpred, NULL);

        for (int key = 0; is_fixed && key < form->indnkeyatts; key++)
            is_fixed = fixes_key(leaf, form->indkey.values[key], oids_of(index, Anum_pg_index_indclass)[key],
                                 oids_of(index, Anum_pg_index_indcollation)[key]);
        found |= is_fixed;
    }
    table_close(relation, NoLock);
    return found;
}

void find_removable_leaves(Definition *definition)
{
    for (int i = 0; i < definition_leaves(definition); i++) {
        const Leaf *leaf = definition_leaf(definition, i);

        /* A key does not reach a table's children by inheritance. */
        if (leaf->rel->members && get_rel_relkind(leaf->rel->table) != RELKIND_PARTITIONED_TABLE)
            continue;
        for (int j = 0; leaf->type == JOIN_INNER && j < definition_leaves(definition); j++)
            if (j != i && !definition->links[i] && definition_leaf(definition, j)->type == JOIN_INNER)
                definition->links[i] = link_from(definition, definition_leaf(definition, j)->rel, leaf->rel);
        if (leaf->type == JOIN_INNER ? definition->links[i] != NIL : joins_unique_key(leaf))
            definition->removable |= LEAF_BIT(i);
    }
}
