/*
 * writing.h
 *    What one command, in one subtransaction, has still to do for a placed table.
 *
 * Rows that nothing will ask for by TID are held, and sent in batches.  Families are gathered and node-unique
 * columns checked when the statement ends, since until then a family or a value may be half moved.
 */
#pragma once

#include "postgres.h"

#include "utils/hsearch.h"

#include "grid/table/new_rows.h"
#include "grid/table/router.h"

typedef struct Writing {
    Oid table;
    CommandId command;
    SubTransactionId subtransaction;
    MemoryContext context;
    const Placement *placement;
    Router *router;
    MemoryContext row_context;

    Bitmapset *placing_columns;

    Bitmapset *key_columns; /* that the unique indexes read */
    int key_count;
    bool has_exclusion;

    /* For ON CONFLICT DO NOTHING, whose duplicates are left out and taken off this count. */
    uint64 *rows_processed;
    Oid arbiter; /* InvalidOid if the table has just one key */

    bool is_latched; /* see upsert.h */

    HTAB *locked;                            /* the rows that were locked ahead */
    Snapshot snapshot;                       /* that found them */
    NewRows deletes, plain_updates, updates; /* see locked.h */
    NewRows held;                            /* inserts */
    uint32 batch_rows;
    size_t held_bytes;
    SubTransactionId sent_in; /* a deeper one, whose failure would take the held rows off the nodes again */

    bool has_removed;
    NewRows parents; /* the keys of rows that may not be where their children are */
    uint32 parents_gathered;
    NewRows orphans; /* the keys of rows whose parents were not found */
    HTAB *unique_values;

    uint64 rows_unsummed; /* sent as rows, so not in the controller's statistics of columns */
    Bitmapset *places_written;
} Writing;

void writing_init(void);

Writing *writing_for(Relation relation, CommandId command);

/* The same, for a row that the executor brings. */
Writing *writing_for_row(Relation relation, CommandId command, CmdType kind);

/* Whether a running statement has deleted or changed rows of the table. */
bool writing_has_removed(Oid table);

/* For a command that shows no new row's TID. */
void writing_allow_tickets(CommandId command);
bool writing_needs_no_tids(CommandId command);

/* Whether the running command has set rows_processed for the table. */
bool writing_skips_duplicates(Oid table);

/* Adds to one of its lists of rows. */
void writing_hold(Writing *writing, NewRows *rows, TupleTableSlot *slot, NewRow row);
void writing_flush(Writing *writing, Relation relation);
void writing_flush_if_full(Writing *writing, Relation relation);

/* Sends its held rows, forgets those locked ahead, and lets go of any latch from keys_find_stored(). */
void writing_unlatch(Writing *writing, Relation relation);

/* Sends all held rows. */
void writings_flush(void);

/* These end them too. */
void writings_finish_table(Oid table);
void writings_finish_commands(CommandId first);
