/*
 * spread.c
 *    Derives anchors from a table's placement and keys, and carries them through joins and unions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "grid/catalog.h"
#include "grid/query/spread.h"
#include "joinindex/identity.h"
#include "pg/constraints.h"

typedef struct TableSpread {
    const Rel *get;
    Relation relation;
    const Placement *placement;
    List *anchors;
} TableSpread;

Oid get_site(const Rel *get)
{
    return get->members ? linitial_oid(get->members) : get->table;
}

AttrNumber get_attribute_in(const Rel *get, int position, Oid table)
{
    return member_attribute(get, table, (AttrNumber)list_nth_int(get->attributes, position));
}

static List *node_ids(const Placement *placement)
{
    List *ids = NIL;

    for (int place = 0; place < placement->node_count; place++)
        ids = lappend_int(ids, placement->nodes[place]->id);
    return ids;
}

bool site_is_within(Oid site, Oid other)
{
    return list_difference_int(node_ids(placement_of(site)), node_ids(placement_of(other))) == NIL;
}

/* A site with no map of its own deals the slots to its nodes in turn. */
static List *hash_scheme(const Placement *placement)
{
    return placement->kind == PLACED_BY_HASH
               ? list_make2(makeString("hash"), makeInteger(placement->group->id))
               : list_make2(makeString("dealt"), node_ids(placement));
}

bool anchor_is_hash_of(const Anchor *anchor, Oid site)
{
    return equal(anchor->scheme, hash_scheme(placement_of(site)));
}

bool sites_are_alike(Oid site, Oid other)
{
    const Placement *a = placement_of(site), *b = placement_of(other);

    return a && b ? a->kind == b->kind && equal(node_ids(a), node_ids(b)) &&
                        equal(hash_scheme(a), hash_scheme(b)) && equal(a->hash_columns, b->hash_columns) &&
                        equal(a->criteria, b->criteria)
                  : a == b;
}

static AnchorKey *key_for(const Var *column)
{
    AnchorKey *key = palloc(sizeof(AnchorKey));

    *key = (AnchorKey){column->vartype, column->varcollid, bms_make_singleton(column->varno)};
    return key;
}

/* Adds nothing unless the scan has all the attributes. */
static void add_anchor(TableSpread *self, List *attributes, Anchor anchor, const char *origin)
{
    bool has_nulls = false;
    ListCell *attribute, *column;

    foreach (attribute, attributes) {
        foreach (column, self->get->columns)
            if (get_attribute_in(self->get, foreach_current_index(column), self->placement->table) ==
                lfirst_int(attribute))
                break;
        if (!column)
            return;
        anchor.keys = lappend(anchor.keys, key_for(lfirst(column)));
        has_nulls |= !attribute_has_no_nulls(self->relation, (AttrNumber)lfirst_int(attribute));
    }
    anchor.nulls_scatter &= has_nulls;
    anchor.origin = psprintf("%s of %s", origin, get_rel_name(self->get->table));
    self->anchors = lappend(self->anchors, memcpy(palloc(sizeof anchor), &anchor, sizeof anchor));
}

/* Rows are on the node of the row of `owner` whose `key` has the values of their `attributes`. */
static void add_key_anchor(TableSpread *self, List *attributes, Oid owner, List *key, const char *origin)
{
    List *sorted = list_copy(key), *in_order = NIL;
    ListCell *wanted, *attribute, *cell;

    list_sort(sorted, list_int_cmp);
    foreach (wanted, sorted)
        forboth (attribute, attributes, cell, key)
            if (lfirst_int(cell) == lfirst_int(wanted))
                in_order = lappend_int(in_order, lfirst_int(attribute));
    add_anchor(self, in_order,
               (Anchor){list_make3(makeString("key"), list_make1_oid(owner), sorted), .nulls_scatter = true},
               origin);
}

/* The attributes of an index that keeps them unique by their own equality, or NIL. */
static List *unique_attributes(Relation table, Relation index)
{
    List *attributes = NIL;

    if (!index->rd_index->indisunique || !index->rd_index->indimmediate || !index->rd_index->indisvalid ||
        RelationGetIndexPredicate(index) != NIL || RelationGetIndexExpressions(index) != NIL)
        return NIL;
    for (int i = 0; i < index->rd_index->indnkeyatts; i++) {
        Form_pg_attribute column = TupleDescAttr(table->rd_att, index->rd_index->indkey.values[i] - 1);

        if (index->rd_indcollation[i] != column->attcollation ||
            index->rd_opfamily[i] != lookup_type_cache(column->atttypid, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
            return NIL;
        attributes = list_append_unique_int(attributes, column->attnum);
    }
    return attributes;
}

static void add_key_anchors(TableSpread *self)
{
    const Placement *placement = self->placement;
    ListCell *cell;

    if (OidIsValid(placement->parent) && !placement->is_moving)
        add_key_anchor(self, placement->child_columns, placement->parent, placement->parent_columns,
                       "the foreign key");
    foreach (cell, placement->is_moving ? NIL : placement->node_unique)
        add_key_anchor(self, list_make1_int(lfirst_int(cell)), placement->table,
                       list_make1_int(lfirst_int(cell)), "a node-unique column");
    foreach (cell, RelationGetIndexList(self->relation)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        List *attributes = unique_attributes(self->relation, index);

        if (attributes != NIL)
            add_key_anchor(self, attributes, placement->table, attributes, "a unique key");
        index_close(index, NoLock);
    }
}

/* Criteria that read the same, but for the names of their columns, are one scheme.  They may look at a value
 * in any way, so equal values share a node only if they are identical. */
static void add_criteria_anchor(TableSpread *self)
{
    List *criteria = copyObject(self->placement->criteria), *attributes = NIL;
    ListCell *cell;

    foreach (cell, pull_var_clause((Node *)criteria, 0)) {
        Var *column = lfirst(cell);
        AttrNumber position = 0;

        if (!equal_means_identical((Expr *)column))
            return;
        attributes = list_append_unique_int(attributes, column->varattno);
        while (list_nth_int(attributes, position) != column->varattno)
            position++;
        column->varattno = position;
    }
    if (attributes != NIL)
        add_anchor(self, attributes,
                   (Anchor){list_make3(makeString("criteria"), node_ids(self->placement), criteria)},
                   "the criteria");
}

Spread spread_of_table(const Rel *get)
{
    TableSpread self = {get, table_open(get_site(get), NoLock), placement_of(get_site(get))};
    PlacementKind kind = self.placement->kind;

    if (kind == PLACED_BY_HASH)
        add_anchor(&self, self.placement->hash_columns, (Anchor){hash_scheme(self.placement)},
                   "the hash key");
    if (kind == PLACED_BY_CRITERIA)
        add_criteria_anchor(&self);
    /* Keys say nothing of where rows were before they changed. */
    if (kind != PLACED_EVERYWHERE && list_length(get->members) <= 1 && !get->row_source)
        add_key_anchors(&self);
    table_close(self.relation, NoLock);
    return (Spread){get_site(get), kind == PLACED_EVERYWHERE, self.anchors};
}

Spread spread_by_hash(Oid site, List *expressions)
{
    Anchor *anchor = palloc(sizeof(Anchor));
    ListCell *cell;

    *anchor = (Anchor){hash_scheme(placement_of(site)), .origin = "the key of a repartition"};
    foreach (cell, expressions) {
        const Var *column = (Var *)strip_relabels(lfirst(cell));

        if (!IsA(column, Var) || column->varcollid != exprCollation(lfirst(cell)) ||
            !types_hash_alike(column->vartype, column->varcollid, exprType(lfirst(cell)), column->varcollid))
            return (Spread){site};
        anchor->keys = lappend(anchor->keys, key_for(column));
    }
    return (Spread){site, false, list_make1(anchor)};
}

static bool is_key_column(const AnchorKey *key, Expr *expression)
{
    const Var *column = (Var *)strip_relabels(expression);

    return IsA(column, Var) && bms_is_member(column->varno, key->columns);
}

/* Whether the equality has the key on this side, and finds no values equal that the anchor tells apart. */
static bool equates_key(const AnchorKey *key, const OpExpr *equality, int side)
{
    return is_key_column(key, list_nth(equality->args, side)) &&
           types_hash_alike(key->type, key->collation, exprType(linitial(equality->args)),
                            equality->inputcollid) &&
           types_hash_alike(key->type, key->collation, exprType(lsecond(equality->args)),
                            equality->inputcollid);
}

List *equalities_on(const Anchor *anchor, const Rel *join, int side)
{
    List *equalities = NIL;
    ListCell *key, *cell;

    foreach (key, anchor->keys) {
        foreach (cell, join->keys)
            if (equates_key(lfirst(key), lfirst(cell), side))
                break;
        if (!cell)
            return NIL;
        equalities = lappend(equalities, lfirst(cell));
    }
    return equalities;
}

static bool share_scheme(const Anchor *a, const Anchor *b)
{
    return list_length(a->keys) == list_length(b->keys) && equal(a->scheme, b->scheme);
}

static bool anchors_meet(const Rel *join, const Anchor *left, const Anchor *right)
{
    ListCell *left_key, *right_key, *cell;

    forboth (left_key, left->keys, right_key, right->keys) {
        foreach (cell, join->keys)
            if (equates_key(lfirst(left_key), lfirst(cell), 0) &&
                equates_key(lfirst(right_key), lfirst(cell), 1))
                break;
        if (!cell)
            return false;
    }
    return true;
}

const Anchor *common_anchor(const Rel *join, Spread left, Spread right)
{
    ListCell *a, *b;

    foreach (a, left.anchors)
        foreach (b, right.anchors)
            if (share_scheme(lfirst(a), lfirst(b)) && anchors_meet(join, lfirst(a), lfirst(b)))
                return lfirst(a);
    return NULL;
}

static Anchor *copy_anchor(const Anchor *source)
{
    Anchor *anchor = memcpy(palloc(sizeof(Anchor)), source, sizeof(Anchor));
    ListCell *cell;

    anchor->keys = list_copy(anchor->keys);
    foreach (cell, anchor->keys) {
        AnchorKey *key = lfirst(cell) = memcpy(palloc(sizeof(AnchorKey)), lfirst(cell), sizeof(AnchorKey));

        key->columns = bms_copy(key->columns);
    }
    return anchor;
}

static void add_equal_columns(AnchorKey *key, const Rel *join, int side)
{
    ListCell *cell;

    foreach (cell, join->keys) {
        const Var *other = (Var *)strip_relabels(list_nth(lfirst_node(OpExpr, cell)->args, !side));

        if (IsA(other, Var) && equates_key(key, lfirst(cell), side) &&
            types_hash_alike(key->type, key->collation, other->vartype, other->varcollid))
            key->columns = bms_add_member(key->columns, other->varno);
    }
}

static List *anchors_after_join(const Rel *join, List *anchors, int side)
{
    List *kept = NIL;
    ListCell *cell, *key;

    foreach (cell, anchors) {
        Anchor *anchor = copy_anchor(lfirst(cell));

        anchor->nulls_scatter |= join->join_type == JOIN_FULL || (join->join_type == JOIN_LEFT && side == 1);
        foreach (key, join->join_type == JOIN_INNER ? anchor->keys : NIL)
            add_equal_columns(lfirst(key), join, side);
        kept = lappend(kept, anchor);
    }
    return kept;
}

Spread spread_of_join(const Rel *join, Spread left, Spread right)
{
    bool takes_right = left.is_replicated && (!right.is_replicated || site_is_within(right.site, left.site));

    return (Spread){takes_right ? right.site : left.site, left.is_replicated && right.is_replicated,
                    list_concat(anchors_after_join(join, left.anchors, 0),
                                join_gives_right_side(join->join_type)
                                    ? anchors_after_join(join, right.anchors, 1)
                                    : NIL)};
}

/* NULL unless, for each key, one of the union's columns takes it from both inputs. */
static Anchor *united_anchor(const Rel *all, const Anchor *left, const Anchor *right)
{
    Anchor *anchor = copy_anchor(left);
    ListCell *cell, *other, *column, *sources;

    anchor->nulls_scatter |= right->nulls_scatter;
    forboth (cell, anchor->keys, other, right->keys) {
        AnchorKey *key = lfirst(cell);
        const AnchorKey *right_key = lfirst(other);
        Bitmapset *columns = NULL;

        forboth (column, all->columns, sources, all->expressions)
            if (is_key_column(key, linitial(lfirst(sources))) &&
                is_key_column(right_key, lsecond(lfirst(sources))))
                columns = bms_add_member(columns, lfirst_node(Var, column)->varno);
        if (!columns || !types_hash_alike(key->type, key->collation, right_key->type, right_key->collation))
            return NULL;
        key->columns = columns;
    }
    return anchor;
}

Spread spread_of_union(const Rel *all, Spread left, Spread right)
{
    Spread spread = {left.site, left.is_replicated};
    ListCell *a, *b;

    foreach (a, left.anchors) {
        foreach (b, right.anchors) {
            Anchor *anchor =
                share_scheme(lfirst(a), lfirst(b)) ? united_anchor(all, lfirst(a), lfirst(b)) : NULL;

            if (anchor)
                spread.anchors = lappend(spread.anchors, anchor);
        }
    }
    return spread;
}

List *united_with(const Rel *all, const Anchor *anchor)
{
    List *columns = NIL;
    ListCell *key, *sources;

    foreach (key, anchor->keys) {
        foreach (sources, all->expressions)
            if (is_key_column(lfirst(key), linitial(lfirst(sources))))
                break;

        Var *column = sources ? lsecond(lfirst(sources)) : NULL;
        if (!column || !type_is_known_on_nodes(column->vartype) || column->varcollid >= FirstNormalObjectId)
            return NIL;
        columns = lappend(columns, column);
    }
    return columns;
}

Spread spread_of_tree(const Rel *rel)
{
    check_stack_depth();
    switch (rel->kind) {
    case REL_GET:
        return spread_of_table(rel);
    case REL_EXCHANGE:
        return rel->expressions ? spread_by_hash(rel->target_site, rel->expressions)
                                : (Spread){rel->target_site, true};
    case REL_JOIN:
        return spread_of_join(rel, spread_of_tree(rel->left), spread_of_tree(rel->right));
    case REL_UNION:
        return spread_of_union(rel, spread_of_tree(rel->left), spread_of_tree(rel->right));
    default:
        return spread_of_tree(rel->left);
    }
}

static bool anchor_implies(const Anchor *anchor, const Anchor *wanted)
{
    ListCell *cell, *other;

    if (anchor->nulls_scatter || !share_scheme(anchor, wanted))
        return false;
    forboth (cell, anchor->keys, other, wanted->keys) {
        const AnchorKey *key = lfirst(cell), *wanted_key = lfirst(other);

        if (!bms_overlap(key->columns, wanted_key->columns) ||
            !types_hash_alike(key->type, key->collation, wanted_key->type, wanted_key->collation))
            return false;
    }
    return true;
}

bool spread_implies(Spread rows, Spread table)
{
    ListCell *cell;

    /* The hash or the criteria come first, if the rows have their columns.  A key places no new row. */
    if (table.anchors == NIL ||
        equal(linitial(((Anchor *)linitial(table.anchors))->scheme), makeString("key")))
        return false;
    foreach (cell, rows.anchors)
        if (anchor_implies(lfirst(cell), linitial(table.anchors)))
            return true;
    return false;
}

Expr *same_value_in(Expr *expression)
{
    static const Oid widenings[] = {F_INT4_INT2,    F_INT8_INT2,    F_INT8_INT4,
                                    F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8};
    const FuncExpr *cast = (FuncExpr *)strip_relabels(expression);

    for (size_t i = 0; IsA(cast, FuncExpr) && i < lengthof(widenings); i++)
        if (cast->funcid == widenings[i])
            return strip_relabels(linitial(cast->args));
    return (Expr *)cast;
}

static bool groups_by_key(const AnchorKey *key, Var *var, const SortGroupClause *clause)
{
    return bms_is_member(var->varno, key->columns) &&
           clause->eqop == lookup_type_cache(var->vartype, TYPECACHE_EQ_OPR)->eq_opr &&
           types_hash_alike(key->type, key->collation, var->vartype, var->varcollid);
}

static bool is_among(const Anchor *anchor, List *vars, List *clauses, const Var *counted)
{
    ListCell *cell, *var, *clause;

    foreach (cell, anchor->keys) {
        const AnchorKey *key = lfirst(cell);
        bool found = false;

        forboth (var, vars, clause, clauses)
            found |= groups_by_key(key, lfirst(var), lfirst(clause));
        if (!found || (anchor->nulls_scatter && !(counted && bms_is_member(counted->varno, key->columns))))
            return false;
    }
    return true;
}

const Anchor *anchor_among(Spread spread, List *vars, List *clauses, const Var *counted)
{
    ListCell *cell;

    foreach (cell, spread.anchors)
        if (is_among(lfirst(cell), vars, clauses, counted))
            return lfirst(cell);
    return NULL;
}
