/*
 * shape.c
 *    Describes the whole table, and aisle.shape_table on each node does what is not done yet.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "grid/table/call.h"
#include "grid/table/node_sql.h"
#include "grid/table/node_unique.h"
#include "grid/table/shape.h"
#include "pg/session.h"
#include "store/column_type.h"
#include "store/options.h"

/* The lists hold Strings, or NULL for a null. */
typedef struct Shape {
    const char *table;
    List *needs;
    List *columns;
    List *types;
    List *defaults;
    List *retyped;
    List *indexes;
    List *definitions;
} Shape;

static void add_column(Shape *shape, char *name, char *type, char *old_rows_value)
{
    shape->columns = lappend(shape->columns, makeString(name));
    shape->types = lappend(shape->types, type ? makeString(type) : NULL);
    shape->defaults = lappend(shape->defaults, old_rows_value ? makeString(old_rows_value) : NULL);
}

static void add_columns(Shape *shape, TupleDesc descriptor)
{
    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
        bool is_null;
        Datum missing = getmissingattr(descriptor, i + 1, &is_null);

        add_column(shape, column_name_on_nodes(attribute->attnum),
                   attribute_is_gone(attribute) ? NULL : column_type_on_nodes(attribute, &shape->needs),
                   attribute_is_gone(attribute) || is_null ? NULL : value_on_nodes(attribute, missing));
    }
}

/* Without a rewrite the stored values stay as they are, and so must their form on nodes. */
static void add_retyped(Shape *shape, Relation relation, const OldType *old)
{
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), old->attribute - 1);

    if (type_is_ordered_on_nodes(old->type) != type_is_ordered_on_nodes(attribute->atttypid))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot change column \"%s\" from %s to %s in place, since table \"%s\" is on nodes",
                       NameStr(attribute->attname), format_type_be(old->type),
                       format_type_be(attribute->atttypid), RelationGetRelationName(relation)),
                errhint("Change it with a USING clause that rewrites the table."));
    shape->retyped = lappend(shape->retyped, makeString(column_name_on_nodes(old->attribute)));
}

static void add_index(Shape *shape, char *name, bool is_unique, const char *definition)
{
    shape->indexes = lappend(shape->indexes, makeString(name));
    shape->definitions = lappend(shape->definitions,
                                 makeString(psprintf("CREATE %sINDEX %s ON %s %s", is_unique ? "UNIQUE " : "",
                                                     name, shape->table, definition)));
}

/* One that enforces nothing, and that nodes cannot have, is just never used. */
static void add_users_index(Shape *shape, Relation relation, Relation index)
{
    const char *definition = index_on_nodes(index, &shape->needs);
    bool is_unique = index_is_unique_at_once(index);

    if (definition)
        add_index(shape, index_name_on_nodes(RelationGetRelid(index), is_unique), is_unique, definition);
    else if (index->rd_index->indisunique || index->rd_index->indisexclusion)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot enforce \"%s\" on table \"%s\", whose rows are on nodes",
                       RelationGetRelationName(index), RelationGetRelationName(relation)),
                errdetail("It uses a type, function or operator class that nodes do not have."));
}

/* Reading an index's expressions computes their constant parts, which may call the owner's functions. */
static void add_indexes(Shape *shape, Relation relation, const Placement *placement)
{
    Caller caller = as_owner_begin(relation);
    ListCell *cell;

    foreach (cell, RelationGetIndexList(relation)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);

        if (index->rd_index->indisready)
            add_users_index(shape, relation, index);
        index_close(index, NoLock);
    }
    as_role_end(caller);
    if (placement->kind == PLACED_EVERYWHERE)
        add_index(shape, id_index_name(placement->table), false, "(" ID_COLUMN ")");
    if (placement_rule(placement)->kind == PLACED_WITH_PARENT)
        add_index(shape, follower_index_name(placement->table, placement->child_columns), false,
                  psprintf("(%s)", column_list_on_nodes(placement->child_columns)));
    foreach (cell, node_unique_checked_columns(placement))
        add_index(shape, node_unique_index_name(placement->table, (AttrNumber)lfirst_int(cell)), false,
                  psprintf("(%s)", column_name_on_nodes((AttrNumber)lfirst_int(cell))));
}

static char *array_of(const List *items)
{
    StringInfoData text;
    ListCell *cell;

    initStringInfo(&text);
    foreach (cell, items)
        appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "",
                         lfirst(cell) ? quote_literal_cstr(strVal(lfirst(cell))) : "NULL");
    return psprintf("ARRAY[%s]::text[]", text.data);
}

/* A crash of the controller would start the ids again. */
void refuse_unlogged_replicated(Relation relation, Oid shown_table)
{
    if (relation->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("replicated table \"%s\" cannot be unlogged", get_rel_name(shown_table)));
}

void shape_on_nodes(Relation relation, const TableChange *change)
{
    shape_for_placement(relation, placement_of(RelationGetRelid(relation)), change);
}

void shape_for_placement(Relation relation, const Placement *placement, const TableChange *change)
{
    Oid original = OidIsValid(relation->rd_rel->relrewrite) ? relation->rd_rel->relrewrite : placement->table;
    Shape shape = {table_name_on_nodes(placement->table)};
    ListCell *cell;

    if (placement->kind == PLACED_EVERYWHERE) {
        refuse_unlogged_replicated(relation, original);
        add_column(&shape, ID_COLUMN, "bigint", NULL);
    }
    add_columns(&shape, RelationGetDescr(relation));
    foreach (cell, change ? change->retyped : NIL)
        add_retyped(&shape, relation, lfirst(cell));
    if (original == placement->table)
        add_indexes(&shape, relation, placement);
    run_on_nodes(placement, psprintf("SELECT aisle.shape_table('%s', %s, %s, %s, %s, %s, %s, %s, '%s')",
                                     shape.table, array_of(shape.needs), array_of(shape.columns),
                                     array_of(shape.types), array_of(shape.defaults), array_of(shape.retyped),
                                     array_of(shape.indexes), array_of(shape.definitions),
                                     column_list_on_nodes(option_columns(original, &organize_on_option))));
}
