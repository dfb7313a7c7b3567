/*
 * trial.c
 *    Weighs places on a grid for a large table.  A trial is a table with a key, and the family that
 *    gains by going with it: children that follow, and tables that are joined on its hash.
 *
 * No table loses nodes to a group, leaves a group of the user's, or has its criteria changed, since those may
 * say where its rows are allowed to be.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "advisor/trial.h"
#include "store/options.h"

/* Of the time of a family's queries. */
#define LEAST_GAIN 0.1

/* Of the time of a table's queries: what those that count a column's values must take to keep it whole. */
#define LEAST_COUNTING 0.05

static bool has_own_group(const Table *table)
{
    const char *group = head_scheme(table, PRESENT)->group;

    return group && strcmp(group, DEFAULT_GROUP) != 0;
}

static bool may_move(const Table *table)
{
    const Scheme *head = head_scheme(table, PRESENT);
    char kind = get_rel_relkind(table->id);

    return table->is_own && !table->is_settled && !table->schemes[PRESENT]->is_unfinished &&
           ((kind == RELKIND_RELATION && list_length(table->members) == 1) ||
            kind == RELKIND_PARTITIONED_TABLE) &&
           !get_rel_relispartition(table->id) && get_rel_persistence(table->id) != RELPERSISTENCE_TEMP &&
           head->kind != PLACED_EVERYWHERE && (head->kind == ON_CONTROLLER || head->group) &&
           option_columns(table->id, &node_unique_option) == NIL;
}

static Oid base_type(const Table *table, AttrNumber attribute)
{
    Oid type = get_atttype(table->id, attribute);

    return OidIsValid(type) ? getBaseType(type) : InvalidOid;
}

/* Its operators are PostgreSQL's own. */
static bool is_plain(Oid type)
{
    return OidIsValid(type) && (type < FirstGenbkiObjectId || type_is_enum(type)) && type_is_hashable(type);
}

/* A time would send all new rows, and all queries on them, to one node. */
static bool may_be_key(Table *table, AttrNumber attribute)
{
    Oid type = base_type(table, attribute);

    return is_plain(type) && TypeCategory(type) != TYPCATEGORY_DATETIME &&
           distinct_values(table, attribute) > 1.5;
}

static List *leading_shapes(const Advisor *advisor)
{
    return list_truncate(list_copy(advisor->shapes), LEADING_SHAPES);
}

static double time_counting(const Shape *shape, const Table *table, AttrNumber attribute)
{
    ListCell *cell;

    foreach (cell, shape->logged->description.uses) {
        const ColumnUse *use = lfirst(cell);

        if (use->kind == USE_DISTINCT && use->column.table == table->id && use->column.attribute == attribute)
            return shape->milliseconds;
    }
    return 0;
}

AttrNumber counted_column(const Advisor *advisor, Table *table)
{
    AttrNumber best = 0;
    double most = 0;
    ListCell *cell;

    foreach (cell, advisor->shapes)
        if (list_member_ptr(((Shape *)lfirst(cell))->tables, table))
            most += ((Shape *)lfirst(cell))->milliseconds * LEAST_COUNTING;
    for (AttrNumber attribute = 1; attribute <= table->attribute_count; attribute++) {
        double milliseconds = 0;

        foreach (cell, advisor->shapes)
            milliseconds += time_counting(lfirst(cell), table, attribute);
        if (milliseconds > most && is_plain(base_type(table, attribute)) &&
            distinct_values(table, attribute) >= MANY_VALUES) {
            best = attribute;
            most = milliseconds;
        }
    }
    return best;
}

bool splits_counted_column(const Table *table)
{
    return table->counted != 0 && !is_kept_whole(table, table->counted, SUPPOSED);
}

double family_rows(const List *tables)
{
    double rows = 0;
    ListCell *cell;

    foreach (cell, tables)
        rows += ((Table *)lfirst(cell))->rows;
    return rows;
}

static const KnownGroup *group_of(const Trial *trial)
{
    const char *name = NULL;
    ListCell *cell;

    foreach (cell, trial->tables)
        if (!name || has_own_group(lfirst(cell)))
            name = head_scheme(lfirst(cell), PRESENT)->group;
    return name ? group_named(trial->advisor, name)
                : group_for(trial->advisor, trial->head, family_rows(trial->tables));
}

static Scheme *scheme_for_head(const Trial *trial)
{
    const KnownGroup *group = trial->group;

    if (trial->key == AT_RANDOM)
        return scheme_make(PLACED_AT_RANDOM, NIL, group->name, group->nodes);

    double values = round(distinct_values(trial->head, trial->key)), nodes = bms_num_members(group->nodes);
    bool is_hashed = values >= VALUES_TO_HASH * nodes || type_is_enum(base_type(trial->head, trial->key));
    Scheme *scheme = is_hashed
                         ? scheme_make(PLACED_BY_HASH, list_make1_int(trial->key), group->name, group->nodes)
                         : scheme_make(PLACED_BY_CRITERIA, list_make1_int(trial->key), NULL,
                                       emptiest_nodes(trial->advisor, group->nodes, (int)values));

    scheme->fullest = is_hashed ? Min((1 + sqrt(nodes / values)) / nodes, 1) : ceil(values / nodes) / values;
    return scheme;
}

static bool schemes_agree(const Scheme *first, const Scheme *second)
{
    return first->kind == second->kind && equal(first->columns, second->columns) &&
           first->parent == second->parent &&
           strcmp(first->group ? first->group : "", second->group ? second->group : "") == 0;
}

static void suppose_trial(const Trial *trial)
{
    ListCell *cell, *scheme;

    forboth (cell, trial->tables, scheme, trial->schemes) {
        Table *table = lfirst(cell);

        table->schemes[SUPPOSED] =
            schemes_agree(lfirst(scheme), table->schemes[PRESENT]) ? table->schemes[PRESENT] : lfirst(scheme);
    }
}

void forget_trial(const Trial *trial)
{
    ListCell *cell;

    foreach (cell, trial->tables)
        ((Table *)lfirst(cell))->schemes[SUPPOSED] = ((Table *)lfirst(cell))->schemes[PRESENT];
}

static bool is_answered_by_indexes(const Advisor *advisor, const Shape *shape)
{
    ListCell *cell;

    foreach (cell, shape->pieces) {
        const Table *largest = largest_table(advisor, lfirst(cell));

        if (largest && piece_scans(lfirst(cell), largest))
            return false;
    }
    return true;
}

void weigh_trial(Trial *trial)
{
    ListCell *cell, *table;

    CHECK_FOR_INTERRUPTS();
    suppose_trial(trial);
    trial->milliseconds = trial->saved = 0;
    for (int i = 0; i < Min(list_length(trial->advisor->shapes), LEADING_SHAPES); i++) {
        const Shape *shape = list_nth(trial->advisor->shapes, i);
        bool reads_family = false;

        foreach (cell, shape->tables)
            foreach (table, trial->tables)
                reads_family |= lfirst(cell) == lfirst(table) ||
                                ((Table *)lfirst(cell))->schemes[SUPPOSED]->parent == lfirst(table);
        if (!reads_family || is_answered_by_indexes(trial->advisor, shape))
            continue;

        double gain = shape->scheme_factor - scheme_factor(trial->advisor, shape);

        /* Nothing speeds up a query that zone maps leave next to no work. */
        trial->saved +=
            shape->milliseconds * (shape_cost(shape) < STATEMENT_COST * 1.5 ? Min(gain, 0) : gain);
        trial->milliseconds += shape->milliseconds;
    }
}

/* The nodes depend on the family's rows, so its schemes are made anew as it grows. */
static Trial with_member(Trial trial, Table *member, Scheme *scheme)
{
    ListCell *cell;

    forget_trial(&trial);
    trial.tables = lappend(list_copy(trial.tables), member);
    trial.schemes = lappend(list_copy(trial.schemes), scheme);
    if (trial.key != AS_IT_IS) {
        trial.group = group_of(&trial);
        linitial(trial.schemes) = scheme_for_head(&trial);
    }

    const Scheme *head = linitial(trial.schemes);

    for_each_from (cell, trial.schemes, 1)
        if (!((Scheme *)lfirst(cell))->parent)
            lfirst(cell) =
                scheme_make(PLACED_BY_HASH, ((Scheme *)lfirst(cell))->columns, head->group, head->nodes);
    weigh_trial(&trial);
    return trial;
}

static bool log_joins(const Advisor *advisor, const Table *child, const ForeignKey *key, const Table *parent)
{
    ListCell *cell;

    foreach (cell, advisor->shapes)
        if (shape_joins(lfirst(cell), child, key->child_columns, parent, key->parent_columns))
            return true;
    return false;
}

const ForeignKey *key_to_follow(const Table *child, const Table *parent)
{
    Relation relation = table_open(child->id, NoLock);
    const ForeignKey *key = NULL;
    int keys = 0;
    ListCell *cell;

    foreach (cell, foreign_keys_of(relation)) {
        if (((ForeignKey *)lfirst(cell))->parent == parent->id) {
            key = lfirst(cell);
            keys++;
        }
    }
    table_close(relation, NoLock);
    for (const Table *above = parent; above; above = above->schemes[SUPPOSED]->parent)
        if (above == child)
            return NULL;
    return keys == 1 && key->is_valid && !key->is_deferrable &&
                   get_rel_relkind(parent->id) == RELKIND_RELATION && foreign_key_is_probed(child->id, key)
               ? key
               : NULL;
}

static Scheme *as_child(const Advisor *advisor, const Table *child, Table *parent)
{
    const ForeignKey *key = key_to_follow(child, parent);

    return key && log_joins(advisor, child, key, parent)
               ? scheme_following(parent, key->child_columns, key->parent_columns)
               : NULL;
}

/* NULL unless the log joins one of its columns to the one that hashes the member. */
static Scheme *as_peer(const Advisor *advisor, Table *table, const Table *member)
{
    const List *hashed = hash_columns(member, SUPPOSED);
    ListCell *shape, *cell;

    foreach (shape, list_length(hashed) == 1 ? leading_shapes(advisor) : NIL) {
        foreach (cell, ((Shape *)lfirst(shape))->logged->description.uses) {
            const ColumnUse *use = lfirst(cell);
            TableColumn own = use->column.table == table->id ? use->column : use->other;

            if (use->kind == USE_JOIN && own.table == table->id &&
                shape_joins(lfirst(shape), table, list_make1_int(own.attribute), member, hashed) &&
                may_be_key(table, (AttrNumber)own.attribute) &&
                columns_hash_alike(table->id, own.attribute, member->id, linitial_int(hashed)))
                return scheme_make(PLACED_BY_HASH, list_make1_int(own.attribute), NULL, NULL);
        }
    }
    return NULL;
}

static void try_member(Trial *trial, Table *table, Table *member)
{
    if (table->rows < ROWS_WORTH_ADVICE || list_member_ptr(trial->tables, table) || !may_move(table))
        return;

    Scheme *scheme = as_child(trial->advisor, table, member);

    if (!scheme && !(scheme = as_peer(trial->advisor, table, member)))
        return;

    Trial larger = with_member(*trial, table, scheme);
    const char *group = larger.group ? larger.group->name : head_scheme(trial->head, PRESENT)->group;
    bool keeps_groups = true;
    ListCell *cell;

    foreach (cell, larger.tables)
        keeps_groups &= !has_own_group(lfirst(cell)) ||
                        (group && strcmp(head_scheme(lfirst(cell), PRESENT)->group, group) == 0);
    if (keeps_groups && larger.saved > trial->saved && !splits_counted_column(table)) {
        *trial = larger;
    } else {
        forget_trial(&larger);
        suppose_trial(trial);
    }
}

Trial try_key(Advisor *advisor, Table *head, AttrNumber key)
{
    Trial trial = with_member((Trial){advisor, head, key}, head, head->schemes[PRESENT]);
    ListCell *cell;

    for (int i = 0; i < list_length(trial.tables); i++)
        foreach (cell, advisor->tables)
            try_member(&trial, lfirst(cell), list_nth(trial.tables, i));
    return trial;
}

bool is_worth_moving(const Trial *trial)
{
    return family_rows(trial->tables) >= ROWS_WORTH_ADVICE && trial->saved > trial->milliseconds * LEAST_GAIN;
}

List *keys_to_try(const Advisor *advisor, Table *table)
{
    const Scheme *present = table->schemes[PRESENT];
    List *keys = !table->is_settled && present->kind != ON_CONTROLLER && present->kind != PLACED_EVERYWHERE &&
                         !present->parent
                     ? list_make1_int(AS_IT_IS)
                     : NIL;
    ListCell *shape, *cell;

    if (!may_move(table))
        return keys;
    foreach (shape, leading_shapes(advisor)) {
        foreach (cell, ((Shape *)lfirst(shape))->logged->description.uses) {
            const ColumnUse *use = lfirst(cell);
            TableColumn column = use->column.table == table->id ? use->column : use->other;

            if (use->kind != USE_RANGE && use->kind != USE_OTHER && column.table == table->id &&
                !list_member_int(keys, column.attribute) && may_be_key(table, (AttrNumber)column.attribute))
                keys = lappend_int(keys, column.attribute);
        }
    }
    return lappend_int(keys, AT_RANDOM);
}
