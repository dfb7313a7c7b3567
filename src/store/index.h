/*
 * index.h
 *    Feeds rows to indexes, and tells them which of their entries are dead.
 */
#pragma once

#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "commands/vacuum.h"
#include "nodes/execnodes.h"

#include "store/directory.h"

void index_set_callbacks(TableAmRoutine *routine);

/* Gives a move's new extent its entries in every index, with no check for uniqueness. */
void index_add_copies(Relation relation, const ExtentLink *extent);

bool table_has_exclusion_constraint(Relation relation);

/* Whether a constraint's check needs the values of a row that another backend is still inserting. */
bool table_checks_uncommitted_values(Relation relation);

/*
 * The attributes that an index's entries depend on, less FirstLowInvalidHeapAttributeNumber.  With
 * `keys_only`, not those that it merely includes.
 */
Bitmapset *index_columns(Relation relation, Relation index, bool keys_only);

/* Computes one index's entry for a row. */
typedef struct EntryMaker {
    IndexInfo *info;
    EState *estate;
    ExprState *predicate;
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];
} EntryMaker;

EntryMaker entries_begin(IndexInfo *info);

/* False if a partial index leaves the row out.  The values last until the next call. */
bool entry_make(EntryMaker *maker, TupleTableSlot *slot);
void entries_end(EntryMaker *maker);

/* Gives rows that are already stored their entries.  The table has no exclusion constraint. */
typedef struct IndexWriter IndexWriter;

/* NULL if the table has no index. */
IndexWriter *index_writer_begin(Relation relation);

/* For each attribute, whether the slot must have its value. */
const bool *index_writer_columns(const IndexWriter *writer);

/* UNIQUE_CHECK_NO is for a row's new version.  False if UNIQUE_CHECK_PARTIAL finds a possible conflict. */
bool index_writer_add(IndexWriter *writer, TupleTableSlot *slot, uint64 row, IndexUniqueCheck check);
void index_writer_end(IndexWriter *writer);

/* Returns whether the table has indexes. */
bool index_vacuum(Relation relation, const VacuumParams *params, BufferAccessStrategy strategy, double rows);
