/*
 * partitioning.c
 *    Chooses where on a grid each large table should be.  A trial is a table with a key, and the family that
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
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "advisor/scheme.h"
#include "pg/catalog.h"
#include "store/options.h"

/* Of the time of a family's queries. */
#define LEAST_GAIN 0.1

/* Of the time of a table's queries: what those that count a column's values must take to keep it whole. */
#define LEAST_COUNTING 0.05

/* Against an even share. */
#define MOST_HASH_SKEW 1.5

/* In place of a key. */
#define AT_RANDOM 0
#define AS_IT_IS (-1)

typedef struct Trial {
    Advisor *advisor;
    Table *head;
    AttrNumber key;

    List *tables;  /* the head, and then each after the one that it goes with */
    List *schemes; /* of those */
    const KnownGroup *group;
    double milliseconds; /* of their queries */
    double saved;
} Trial;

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

/* The column with many values that the log spends the most time counting, or 0. */
static AttrNumber counted_column(const Advisor *advisor, Table *table)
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

static bool splits_counted_column(const Table *table)
{
    return table->counted != 0 && !is_kept_whole(table, table->counted, SUPPOSED);
}

static double rows_of(const List *tables)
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
                : group_for(trial->advisor, trial->head, rows_of(trial->tables));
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

static void forget_trial(const Trial *trial)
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

/* Leaves it supposed. */
static void weigh_trial(Trial *trial)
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

/* Leaves it supposed. */
static Trial try_key(Advisor *advisor, Table *head, AttrNumber key)
{
    Trial trial = with_member((Trial){advisor, head, key}, head, head->schemes[PRESENT]);
    ListCell *cell;

    for (int i = 0; i < list_length(trial.tables); i++)
        foreach (cell, advisor->tables)
            try_member(&trial, lfirst(cell), list_nth(trial.tables, i));
    return trial;
}

static bool is_worth_moving(const Trial *trial)
{
    return rows_of(trial->tables) >= ROWS_WORTH_ADVICE && trial->saved > trial->milliseconds * LEAST_GAIN;
}

static List *keys_to_try(const Advisor *advisor, Table *table)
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

/* Of two that gain alike, the one that is headed by the parent, which is smaller. */
static int compare_trials(const ListCell *a, const ListCell *b)
{
    const Trial *first = lfirst(a), *second = lfirst(b);

    if (fabs(first->saved - second->saved) > first->saved * 0.02)
        return first->saved < second->saved ? 1 : -1;
    return (first->head->rows > second->head->rows) - (first->head->rows < second->head->rows);
}

/* NULL if the table's values turn out not to suit the scheme. */
static char *statement_for(const Table *table, Scheme *scheme)
{
    const char *name = relation_sql(table->id);
    bool has_group = option_word(table->id, &node_group_option) != NULL;
    int nodes = bms_num_members(scheme->nodes);

    if (scheme->parent)
        return psprintf("ALTER TABLE %s %sSET (follows = %s)", name, has_group ? "RESET (node_group), " : "",
                        quote_literal_cstr(relation_sql(scheme->parent->id)));
    if (scheme->kind == PLACED_BY_CRITERIA)
        return criteria_statement(table, scheme);

    AttrNumber key = scheme->columns ? (AttrNumber)linitial_int(scheme->columns) : 0;
    const char *column = key ? get_attname(table->id, key, false) : NULL;

    if (key) {
        double heavy = Max(commonest_share(table, key), table_statistics(table, key)->null_fraction);

        if (Max(heavy, 1.0 / nodes) * nodes > MOST_HASH_SKEW)
            return NULL;
        scheme->fullest = Max(scheme->fullest, heavy + (1 - heavy) / nodes);
    }
    return psprintf("ALTER TABLE %s SET (distribute_on = %s%s)", name,
                    !key ? "'random'"
                    : strcmp(column, "random") == 0 || strcmp(column, "replicated") == 0
                        ? psprintf("'\"%s\"'", column)
                        : columns_option(list_make1(makeString(pstrdup(column)))),
                    has_group || strcmp(scheme->group, DEFAULT_GROUP) != 0
                        ? psprintf(", node_group = %s", quote_literal_cstr(scheme->group))
                        : "");
}

static char *node_count_in_words(const Advisor *advisor, double rows)
{
    double least = ceil(rows / advisor->node_rows),
           most = floor(rows / (advisor->node_rows * LEAST_NODE_SHARE));

    return most > least ? psprintf("%.0f to %.0f nodes", least, most)
                        : psprintf("%.0f node%s", least, least == 1 ? "" : "s");
}

static char *reason_for(const Trial *trial)
{
    const Table *head = trial->head;
    const Scheme *scheme = head->schemes[SUPPOSED];
    StringInfo reason = makeStringInfo();
    double rows = rows_of(trial->tables);
    int nodes = bms_num_members(scheme->nodes);
    ListCell *cell;

    if (scheme == head->schemes[PRESENT])
        appendStringInfoString(reason, "Its own rows stay");
    else if (trial->key == AT_RANDOM)
        appendStringInfoString(reason, "This spreads its rows evenly");
    else
        appendStringInfo(reason, "This places its rows by %s,",
                         quote_identifier(get_attname(head->id, trial->key, false)));
    appendStringInfo(reason, " on %d nodes", nodes);
    for_each_from (cell, trial->tables, 1)
        appendStringInfo(reason, "%s%s",
                         foreach_current_index(cell) == 1 ? ", beside those that they join in " : ", ",
                         relation_sql(((Table *)lfirst(cell))->id));
    appendStringInfo(reason, ". Each node gets about %s rows.", count_in_words(rows / nodes));
    if (rows / nodes < trial->advisor->node_rows * LEAST_NODE_SHARE)
        appendStringInfo(reason, " So few need only %s.", node_count_in_words(trial->advisor, rows));
    foreach (cell, trial->tables) {
        const Table *table = lfirst(cell);

        if (table->counted != 0 && is_supposed_to_move(table))
            appendStringInfo(reason, " No value of %s is then on two nodes.",
                             quote_identifier(get_attname(table->id, table->counted, false)));
    }
    return reason->data;
}

static char *redistribute_statement(const Table *table)
{
    return psprintf("CALL aisle.redistribute(table_name => %s)", quote_literal_cstr(relation_sql(table->id)));
}

void propose_move(Advisor *advisor, const List *tables, List *statements, const char *reason)
{
    double bytes = 0;
    ListCell *cell;

    foreach (cell, advisor->tables) {
        Table *table = lfirst(cell);

        if (!is_supposed_to_move(table) || (table->is_settled && !list_member_ptr(tables, table)))
            continue;
        table->is_settled = true;
        bytes += table->bytes;
        weigh_shapes_on(advisor, table);
    }

    char *name = relation_sql(((Table *)linitial(tables))->id);

    foreach (cell, tables) {
        Table *table = lfirst(cell);

        table->is_settled = true;
        if (table->schemes[SUPPOSED] != table->schemes[PRESENT])
            statements = lappend(statements, redistribute_statement(table));
    }
    propose(advisor, "partition", name, statements, reason)->rewritten_bytes = bytes;
}

/* The trial is supposed.  Its figures were hopes, and the data now have their say. */
static bool propose_trial(Trial *trial)
{
    const Table *head = trial->head;
    List *statements = NIL;
    ListCell *cell;

    if (!is_worth_moving(trial) || (is_supposed_to_move(head) && splits_counted_column(head) &&
                                    (trial->key <= 0 || !column_determines(head, head->counted, trial->key))))
        return false;
    foreach (cell, trial->tables) {
        Table *table = lfirst(cell);

        if (table->schemes[SUPPOSED] != table->schemes[PRESENT])
            statements = lappend(statements, statement_for(table, table->schemes[SUPPOSED]));
    }
    weigh_trial(trial);
    if (statements == NIL || list_member_ptr(statements, NULL) || !is_worth_moving(trial))
        return false;
    if (trial->group && trial->group->is_new && head->schemes[SUPPOSED]->group)
        statements = lcons(suppose_group(trial->advisor, trial->group), statements);
    propose_move(trial->advisor, trial->tables, statements, reason_for(trial));
    return true;
}

static void propose_more_nodes(Advisor *advisor, const Table *table)
{
    const Scheme *head = head_scheme(table, SUPPOSED);
    int nodes = bms_num_members(head->nodes);

    if (table->is_own && head->kind != PLACED_EVERYWHERE && nodes > 0 &&
        table->rows > nodes * advisor->node_rows)
        propose(advisor, "nodes", relation_sql(table->id), NIL,
                psprintf("Its %s rows suit %s, and it has %d. Add some with aisle.add_node.",
                         count_in_words(table->rows), node_count_in_words(advisor, table->rows), nodes));
}

static void propose_finishing(Advisor *advisor, const Table *table)
{
    if (table->schemes[PRESENT]->is_unfinished && table->is_own && !table->whole)
        propose(advisor, "partition", relation_sql(table->id), list_make1(redistribute_statement(table)),
                "A move of its rows has begun, and this finishes it.");
}

void propose_partitioning(Advisor *advisor)
{
    const KnownGroup *all = group_named(advisor, DEFAULT_GROUP);
    List *trials = NIL, *tables = all && bms_num_members(all->nodes) > 1 ? advisor->tables : NIL;
    ListCell *cell, *key;

    foreach (cell, advisor->tables)
        propose_finishing(advisor, lfirst(cell));
    foreach (cell, tables)
        ((Table *)lfirst(cell))->counted = counted_column(advisor, lfirst(cell));
    foreach (cell, tables) {
        foreach (key, keys_to_try(advisor, lfirst(cell))) {
            Trial trial = try_key(advisor, lfirst(cell), (AttrNumber)lfirst_int(key));

            forget_trial(&trial);
            if (is_worth_moving(&trial))
                trials = lappend(trials, memcpy(palloc(sizeof trial), &trial, sizeof trial));
        }
    }
    list_sort(trials, compare_trials);
    foreach (cell, trials) {
        const Trial *hope = lfirst(cell);

        if (hope->head->is_settled)
            continue;

        Trial trial = try_key(advisor, hope->head, hope->key);

        if (!propose_trial(&trial))
            forget_trial(&trial);
    }
    foreach (cell, advisor->tables)
        propose_more_nodes(advisor, lfirst(cell));
}
