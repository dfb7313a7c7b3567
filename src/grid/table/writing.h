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

#include "grid/table/router.h"
#include "store/row_list.h"

typedef struct NewRows {
    RowList list;
    int16 *places;
    uint32 capacity;
} NewRows;

/* They last as long as the context, or until they are cleared. */
NewRows new_rows_create(MemoryContext context);
void new_rows_add(NewRows *rows, TupleTableSlot *slot, int place);
void new_rows_clear(NewRows *rows);

/* Into a virtual slot.  The values stay in the list. */
TupleTableSlot *new_rows_load(const NewRows *rows, uint32 index, TupleTableSlot *slot);

typedef struct Writing {
    Oid table;
    CommandId command;
    SubTransactionId subtransaction;
    MemoryContext context;
    const Placement *placement;
    Router *router;

    Bitmapset *key_columns; /* that the unique indexes read */
    bool has_keys;
    bool has_exclusion;

    NewRows held;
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

/* Whether a running statement has deleted or changed rows of the table. */
bool writing_has_removed(Oid table);

/* Whether the command is an INSERT that returns nothing. */
bool writing_is_plain_insert(CommandId command);

void writing_flush(Writing *writing, Relation relation);

/* Sends all held rows if they take too much memory together. */
void writing_note_held(size_t bytes);

/* Sends all held rows. */
void writings_flush(void);

/* These end them too. */
void writings_finish_table(Oid table);
void writings_finish_commands(CommandId first);
