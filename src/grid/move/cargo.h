/*
 * cargo.h
 *    What a redistribution asks of a server that has a table's rows, or is to get them: a node, or the
 *    controller.
 *
 * Rows are read in stretches, in the order of their numbers.  The asker keeps grooms out, so the same stretch
 * in the same snapshot has the same rows, and a row can be named by its position there.  They travel in
 * parcels, each of which becomes one extent.  Nobody decodes a parcel on its way.
 *
 * A parcel names the transaction that wrote its rows, if some snapshot may not see that one.  They arrive
 * hidden from the same snapshots, so showing an older snapshot the move shows it nothing new.
 */
#pragma once

#include "postgres.h"

#include "engine/codec/segment_writer.h"
#include "grid/table/serve.h"

/* Replies are RowHeads, each before its segments. */
typedef enum CargoAction {
    CARGO_SURVEY,   /* takes attribute numbers; gives runs of their values, with `probe` rows, and the end as
                       `row` */
    CARGO_DISPATCH, /* takes a place for each row; gives parcels of `row` rows, for place `probe`, by writer
                       `id` */
    CARGO_RECEIVE,  /* takes ParcelHeads, each before its segments; gives each one's first `row` */
    CARGO_NEXT_ROUND, /* of a copy: gives the rows removed since the last, with their writers as `id` */
    CARGO_ERASE,      /* takes Removals, in the order of their writers */
} CargoAction;

/* In place of a place. */
#define ROW_STAYS UINT8_MAX

/* In place of a writer, for rows that every snapshot sees. */
#define NO_WRITER 0

typedef struct CargoRequest {
    CargoAction action;
    uint64 from; /* the stretch */
    uint32 most_rows;
    int64 first_writer; /* every snapshot that matters sees the controller's transactions before this one */

    /*
     * A copy leaves the rows where they are, and its parcels begin with a segment of their numbers.  After
     * its first round, a stretch has only the rows that are new.
     */
    bool is_copy;
    bool drops_ids; /* of a replicated table */
} CargoRequest;

#define NO_WRITERS_MATTER PG_INT64_MAX

/* As the end of a stretch. */
#define TABLE_END PG_UINT64_MAX

typedef struct ParcelHead {
    int64 writer;
    uint32 rows;
} ParcelHead;

typedef struct Removal {
    int64 writer;
    uint64 row;
} Removal;

void segment_put(StringInfo message, const EncodedSegment *segment);
EncodedSegment segment_get(StringInfo message, Arena *arena);

/* All its values. */
ColumnValues segment_values(const EncodedSegment *segment, StoredKind kind, Arena *arena);

/* On the controller, for a table's own file. */
void cargo_serve_here(Relation relation, StringInfo request, StringInfo reply);

/* OP_CARGO. */
void cargo_serve(Serving *serving);

/* For the files that serve. */

typedef struct Cargo {
    CargoRequest request;
    Relation relation;
    bool is_on_node;
    StringInfo items;
    StringInfo reply;
    Arena *arena;
} Cargo;

/* Call the first before appending its segments, and the second with what it returned. */
int cargo_begin_reply(const Cargo *cargo, RowHead head);
void cargo_end_reply(const Cargo *cargo, int start);

void cargo_survey(const Cargo *cargo);
void cargo_dispatch(const Cargo *cargo);
void cargo_next_round(const Cargo *cargo);
void cargo_receive(const Cargo *cargo);
void cargo_erase(const Cargo *cargo);
