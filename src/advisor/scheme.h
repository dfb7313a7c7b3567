/*
 * scheme.h
 *    Where the rows of the workload's tables are, where they are supposed to be, and what that costs a shape.
 */
#pragma once

#include "advisor/advisor.h"
#include "grid/table/references.h"

#define ON_CONTROLLER ((PlacementKind)0)

/* A node should have from this share of the advisor's node_rows to all of them. */
#define LEAST_NODE_SHARE 0.2

/* A column with this many values is costly to count or group on when they are split across nodes. */
#define MANY_VALUES 10000

typedef struct Scheme {
    PlacementKind kind;
    List *columns; /* that are hashed, that the criteria read, or that refer to the parent */

    /* A table that follows another has that one's. */
    const char *group; /* NULL for criteria */
    Bitmapset *nodes;
    double fullest; /* the share of the rows on the fullest node */

    Table *parent;
    List *parent_columns;

    bool is_unfinished; /* a redistribution is still taking its rows there */
} Scheme;

/* scheme.c */

void find_present_schemes(Advisor *advisor);
Scheme *scheme_make(PlacementKind kind, List *columns, const char *group, Bitmapset *nodes);
Scheme *scheme_following(Table *parent, List *columns, List *parent_columns);

/* Of the table at the head of its family. */
const Scheme *head_scheme(const Table *table, Tense tense);
bool is_supposed_to_move(const Table *table);

/* The columns that hash it, its own or its parent's; or NIL. */
List *hash_columns(const Table *table, Tense tense);

/* Whether equal values of the column are known to be on one node. */
bool is_kept_whole(const Table *table, AttrNumber attribute, Tense tense);

bool shape_joins(const Shape *shape, const Table *table, const List *columns, const Table *other,
                 const List *other_columns);
bool join_moves_rows(const Shape *shape, const Table *first, const Table *second, Tense tense);

/* By how much the supposed schemes multiply its cost. */
double scheme_factor(const Advisor *advisor, const Shape *shape);

/* groups.c */

typedef struct KnownGroup {
    const char *name;
    Bitmapset *nodes;
    bool is_new; /* no proposal has created it yet */
} KnownGroup;

void find_groups(Advisor *advisor);

/* NULL if none exists or is proposed. */
const KnownGroup *group_named(const Advisor *advisor, const char *name);

/* For tables with so many rows that come from the controller.  A new one is named after the table. */
const KnownGroup *group_for(const Advisor *advisor, const Table *table, double rows);

/* Those among the nodes that are supposed to have the fewest rows. */
Bitmapset *emptiest_nodes(const Advisor *advisor, const Bitmapset *among, int count);

/* Supposes that it exists, and returns the statement that creates it. */
char *suppose_group(Advisor *advisor, const KnownGroup *group);

/* values.c: these read the table. */

/* The share of the rows that have the column's commonest value. */
double commonest_share(const Table *table, AttrNumber attribute);

/* Whether rows that are equal in `counted` are equal in `key`, going by a sample of its values. */
bool column_determines(const Table *table, AttrNumber counted, AttrNumber key);

/* Deals the values out to the scheme's nodes, and sets its `fullest`.  NULL if they are too few or many. */
char *criteria_statement(const Table *table, Scheme *scheme);

/* Fewer values than this for each node would hash unevenly, so they are dealt out by name. */
#define VALUES_TO_HASH 50

/* trial.c */

/* The foreign key by which the child could follow the parent, or NULL. */
const ForeignKey *key_to_follow(const Table *child, const Table *parent);

/* partitioning.c */

/* Records that the tables have their supposed schemes.  The statements set the options. */
void propose_move(Advisor *advisor, const List *tables, List *statements, const char *reason);
