/*
 * advisor.h
 *    What the parts of the advisor share: the workload, and the design that is supposed for it.
 *
 * A logged query is its author's code.  It is planned and weighed only inside as_author(), and what a
 * proposal takes from it has none but PostgreSQL's own functions and types.
 */
#pragma once

#include "advisor/advice.h"
#include "advisor/log/query_log.h"
#include "grid/placement.h"
#include "joinindex/match/match.h"
#include "plan/estimate.h"
#include "plan/substitute.h"

/* A smaller table is read in about the time that a query takes to start. */
#define ROWS_WORTH_ADVICE 100000

typedef enum Tense {
    PRESENT,
    SUPPOSED
} Tense;

typedef struct Table {
    Oid id;
    const Rel *get; /* some scan of it */
    AttrNumber attribute_count;
    List *members;       /* those that have its rows */
    struct Table *whole; /* if the workload also reads a table of which this is a partition or a child */
    double rows;
    double bytes;
    bool is_own;         /* caller_may_design() */
    bool may_be_indexed; /* by the caller, in its schema */

    struct Scheme *schemes[2]; /* by tense; one and the same unless it is to move */
    bool is_settled;           /* a proposal has placed it */
    AttrNumber counted;        /* a column whose values must not be split across nodes, or 0 */
    Bitmapset *unique_columns;

    Oid broadcast_to; /* a placed table whose nodes some query sends it to */
    bool has_replica;
    bool is_replicated; /* by a proposal */
    bool is_rekeyed;
    List *keys; /* attribute numbers */

    ColumnStatistics **statistics; /* by attribute, once wanted */
    double *spreads;               /* as things are; 0 until wanted */
} Table;

typedef struct JoinIndex {
    RowSource source; /* of one that does not exist */
    Definition *definition;
    Record record;
    double bytes;
    List *keys;                   /* attribute numbers that organize it */
    ColumnStatistics *statistics; /* for each of the definition's values */
} JoinIndex;

/* What a piece does with a column of one of its tables. */
typedef struct Role {
    Table *table;
    int leaf;
    AttrNumber attribute;
    const Var *column;
    double selectivity; /* of the conditions on it alone */
    bool is_matched;    /* it is joined or grouped on */
} Role;

/* A part of a shape that a join index could answer. */
typedef struct Piece {
    struct Shape *shape;
    Algebra algebra;
    Part part;
    const Rel *block;
    List *roles;

    double tables_cost;
    double *shares; /* of each leaf's blocks, that are read without an index */
    double cost;
    const JoinIndex *served_by;
    double trial_cost; /* for a search */
} Piece;

typedef struct Tree {
    Algebra algebra;
    Rel *rel;
} Tree;

typedef struct Shape {
    const LoggedShape *logged;
    Oid role;
    double milliseconds; /* of all its calls */
    List *trees;
    List *pieces;
    List *tables;

    double tables_cost;
    double scheme_factor;
    double logged_cost;   /* in the design that exists */
    double proposed_cost; /* after the proposals so far */
} Shape;

typedef struct Advisor {
    List *shapes; /* the costliest first */
    List *tables;
    List *indexes; /* in the supposed design */
    List *groups;  /* the same */
    double milliseconds;
    double room;      /* bytes */
    double node_rows; /* the most that a node should have of a table and its family */
    int foreign_shapes;
    int failed_shapes;
    List *proposals;
    MemoryContext scratch;
} Advisor;

/* workload.c */

void read_workload(Advisor *advisor);

/* Read-only, with the privileges that the caller and the shape's author have in common. */
void as_author(const Shape *shape, void (*work)(void *argument), void *argument);

/* NULL unless the workload reads it. */
Table *table_known(const Advisor *advisor, Oid id);
Table *leaf_table(const Advisor *advisor, const Leaf *leaf);

/* It, or a part of it. */
bool shape_reads(const Shape *shape, const Table *table);

const ColumnStatistics *table_statistics(const Table *table, AttrNumber attribute);

static inline double distinct_values(const Table *table, AttrNumber attribute)
{
    return table_statistics(table, attribute)->distinct;
}

bool caller_may_design(Oid table); /* owns it, and may read all of it */
double relation_bytes(Oid relation);

/* forecast.c.  Costs are in the unit of joinindex/match/cost.h. */

/* Of parsing, planning and starting a statement, which no design spares. */
#define STATEMENT_COST 100000.0

/* Under the supposed design. */
void weigh_shape(Advisor *advisor, Shape *shape);
void weigh_shapes_on(Advisor *advisor, const Table *table);
double shape_cost(const Shape *shape);

/* The same if its pieces saved so much. */
double shape_cost_saving(const Shape *shape, double saving);

/* False if the join index that serves the piece stands in for the table. */
bool piece_scans(const Piece *piece, const Table *table);

/* The one with the most rows; NULL if it has none. */
const Table *largest_table(const Advisor *advisor, const Piece *piece);

/* Negative if the optimizer would not take the index. */
double cost_through(Advisor *advisor, const Piece *piece, const JoinIndex *index);

void suppose_index(Advisor *advisor, JoinIndex *index);
void suppose_dropped(Advisor *advisor, JoinIndex *index);
void suppose_keys(Advisor *advisor, Table *table, List *keys);

/* For the table and its parts, without weighing anything.  Those that are not rekeyed keep their order. */
void set_keys(Advisor *advisor, Table *table, List *keys, bool is_rekeyed);

/* Of the table's blocks, over the calls that no join index answers.  0 if there are none. */
double share_read(const Advisor *advisor, const Table *table);

/* proposal.c */

/* Records what the supposed design has changed since the last proposal. */
Proposal *propose(Advisor *advisor, const char *kind, const char *subject, List *statements,
                  const char *reason);
void propose_total(Advisor *advisor);
char *groom_statement(const char *relation);
char *count_in_words(double count); /* 950, 12 thousand, 3.4 million */

/* The literal that an option takes for these names. */
char *columns_option(const List *names);

/* indexes.c */

void find_existing_indexes(Advisor *advisor);
void propose_drops(Advisor *advisor);
void propose_drop(Advisor *advisor, JoinIndex *index, const char *reason);

/* From a parsed query, with no size yet.  Its definition may have a refusal. */
JoinIndex *index_imagine(Query *query);
void propose_index(Advisor *advisor, JoinIndex *index, const char *name, char *statement);

/* candidates.c and search.c */

typedef struct Candidate {
    JoinIndex *index;
    const struct Outline *outline;
    bool shrinks;    /* it has far fewer rows than its joins give */
    List *key_names; /* that organize it */
    List *uses;
} Candidate;

List *find_candidates(Advisor *advisor);

/* From among those that have groups, or those that have none. */
void propose_join_indexes(Advisor *advisor, const List *all, bool with_groups);

/* Only so many of the costliest shapes are designed for.  Forecasts take in all. */
#define LEADING_SHAPES 300

/* keys.c */

void propose_keys(Advisor *advisor);
void propose_these_keys(Advisor *advisor, Table *table, List *keys, List *statements);

/* partitioning.c and replicas.c */

void propose_replicas(Advisor *advisor);
void propose_replica(Advisor *advisor, Table *table, const char *group, char *statement);
void propose_partitioning(Advisor *advisor);

/* what_if.c and what_if_placement.c */

/* Under the caller's search_path. */
void judge_statements(Advisor *advisor, const char *text);

_Noreturn void cannot_judge(const char *statement);

/* Raises an error unless the caller owns it, and the workload reads it. */
Table *table_to_judge(const Advisor *advisor, Oid id);

/* The options are DefElems, and those that are reset have no value. */
void judge_placement(Advisor *advisor, Table *table, const List *options, char *statement);
void judge_call(Advisor *advisor, const CallStmt *call, char *statement);
