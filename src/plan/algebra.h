/*
 * algebra.h
 *    Relational operators over PostgreSQL's expression nodes.
 *
 * Every column is defined by exactly one operator, and has a number that is unique in its tree.  An
 * expression names it by a Var whose varno is that number, so moving an expression never renumbers it.
 * Expressions are never volatile, and hold no subquery.  A tree is a Node: plans keep and copy it.
 */
#pragma once

#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/* As the last of a REL_GET's attributes: the row's number, a bigint.  No condition may use it. */
#define ROW_NUMBER_ATTRIBUTE SelfItemPointerAttributeNumber

typedef enum RelKind {
    REL_GET,    /* the rows of an Aisle table or its `members`, or those of a `feed` that meet `conditions` */
    REL_FILTER, /* the rows where all of `conditions` hold, tested in order */
    REL_COMPUTE,  /* its input's columns, and `columns` from `expressions` */
    REL_JOIN,     /* `keys` are equalities of a left and a right expression; `conditions` must hold too */
    REL_GROUP,    /* `keys` are Vars; `columns` come from the Aggrefs in `expressions` */
    REL_WINDOW,   /* its input's columns, and `columns` from the Aggrefs in `expressions`, over `frames` */
    REL_SORT,     /* `keys` are Vars; with `count`, only so many rows past `offset` need be right */
    REL_LIMIT,    /* `count` rows past `offset`; either may be NULL */
    REL_UNION,    /* the rows of both inputs; each of `expressions` lists a left and a right Var */
    REL_EXPAND,   /* each row for each of `sets`; `columns` are those of expand_create() for `keys` */
    REL_NUMBER,   /* its input's columns, and one that is different in every row */
    REL_LET,      /* its left input, after keeping the right's `keys`: as `shared` rows, or else as scalars */
    REL_READ,     /* `shared` rows, whose columns are in `expressions` */
    REL_EXCHANGE, /* its input's `keys`, moved between servers; a repartition hashes `expressions` */
} RelKind;

typedef enum ExchangeKind {
    EXCHANGE_GATHER,     /* to the controller */
    EXCHANGE_BROADCAST,  /* each row to every node */
    EXCHANGE_REPARTITION /* each row to one node */
} ExchangeKind;

typedef enum ExchangeSource {
    FROM_CONTROLLER,
    FROM_NODES,
    FROM_ONE_NODE /* any will do, since each has all the rows */
} ExchangeSource;

typedef struct Rel {
    ExtensibleNode node;
    RelKind kind;
    int id;           /* unique in an optimized tree, from 0 */
    double rows;      /* estimated */
    struct Rel *left; /* the only input, but for a join */
    struct Rel *right;

    List *columns; /* Vars that it defines */
    List *expressions;
    List *conditions;
    List *keys;
    List *clauses; /* a SortGroupClause for each key.  Further keys of a group depend on those. */
    Expr *offset;
    Expr *count;

    int partition_keys; /* so many of a window's `keys` come before those that order it */
    List *frames;       /* a WindowClause for each of its columns */

    Oid table;
    char *alias;
    List *attributes;                   /* an attribute number for each column */
    List *members;                      /* Oids of partitions or child tables */
    Node *feed;                         /* a Query, and once optimized its PlannedStmt */
    const struct RowSource *row_source; /* see substitute.h.  No plan has one. */
    bool has_substitute;                /* one already narrows it */
    struct Rel *unordered;              /* at the top of a plan for which there are substitutes */

    int shared;   /* a number taken from those of columns */
    List *sets;   /* for each grouping set, the positions of its keys */
    int regroups; /* a group's key, if that is a REL_NUMBER's column: it keeps all of the numbered row */

    JoinType join_type; /* inner, left, full, semi or anti */
    bool builds_left;
    List *probe_distinct; /* for each key, an estimate; a List of int */

    ExchangeKind exchange;
    ExchangeSource source;
    Oid source_site, target_site;   /* each a table that is on the same nodes */
    char *placing, *placing_reason; /* for EXPLAIN: how the operator is spread over nodes, and why */

    bool is_barrier; /* only leakproof expressions may pass below this filter */
    bool is_fence;   /* a barrier that keeps no secret: it stops a condition only if that could then fail */
} Rel;

/* What is shared while one tree is made and optimized. */
typedef struct Algebra {
    PlannerInfo *root; /* for folding constants */
    int column_count;
    List *definitions; /* REL_LETs with no left input yet, each after those that it uses */
} Algebra;

void algebra_init(void);

/* What PostgreSQL needs to fold constants and make estimates.  Either argument may be NULL. */
PlannerInfo *algebra_root(Query *query, ParamListInfo parameters);

Rel *rel_make(RelKind kind, Rel *left, Rel *right);

/* The input itself if there are no conditions. */
Rel *rel_filter(Rel *input, List *conditions);
Rel *rel_barrier(Rel *input);
Rel *rel_fence(Rel *input);

/* A REL_GET, or a stack of filters on one. */
bool rel_is_scan(const Rel *rel);

/* A new column of the expression's type. */
Var *algebra_column(Algebra *algebra, Oid type, int32 typmod, Oid collation);
Var *algebra_column_for(Algebra *algebra, Expr *expression);

/* A column of *rel that holds the expression; puts a REL_COMPUTE on top if need be. */
Var *rel_compute(Algebra *algebra, Rel **rel, Expr *expression);

/* The numbers of the columns that an operator gives, and of those that an expression or List uses. */
Bitmapset *rel_output_columns(const Rel *rel);
Bitmapset *columns_used(void *expression);

/* The Vars that a whole tree defines. */
List *rel_defined_columns(const Rel *rel);

/* The operators of a whole tree. */
int rel_count(const Rel *rel);

/* Each Relation that a whole tree reads, but not those of feeds.  The caller holds their locks. */
List *rel_open_tables(const Rel *rel);
void close_tables(const List *relations);

/* The tables that have a REL_GET's rows. */
static inline List *get_members(const Rel *get)
{
    return get->members ? get->members : list_make1_oid(get->table);
}

/* One of a REL_GET's attributes, as its table or one of its members numbers it. */
AttrNumber member_attribute(const Rel *get, Oid member, AttrNumber attribute);

/* A Param that stands for a column of the one row that a REL_LET keeps. */
Param *scalar_for(const Var *column);

/* Parse analysis uses this kind only in UPDATE's target list, which the algebra never holds. */
static inline bool is_scalar(const void *node)
{
    return IsA(node, Param) && ((const Param *)node)->paramkind == PARAM_MULTIEXPR;
}

bool uses_scalar(void *expression);

/* A strict equality that a hash join can test. */
bool is_hashable_equality(const Expr *condition);

/* The operator's own expressions, as one List. */
List *rel_expressions(const Rel *rel);

/* Replaces each of `columns`, or the scalar for it, by the expression at the same place. */
void *replace_columns(void *expression, List *columns, List *expressions);

/* Its first; NULL for count(*). */
static inline Expr *argument_of(const Aggref *aggregate)
{
    return aggregate->args ? linitial_node(TargetEntry, aggregate->args)->expr : NULL;
}

/* Looks through casts that change no bytes. */
Expr *strip_relabels(Expr *expression);

bool user_may_execute(Oid function);

static inline bool join_gives_right_side(JoinType type)
{
    return type != JOIN_SEMI && type != JOIN_ANTI;
}

/* Of the first that equals the expression, or else the list's length.  Quick over hundreds of columns. */
int position_of_equal(const List *expressions, const void *expression);
