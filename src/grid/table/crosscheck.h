/*
 * crosscheck.h
 *    After a load, finds the keys and node-unique values that two nodes have.
 *
 * The rows are placed before they are looked for, so of two writers at least one finds the other.
 */
#pragma once

#include "postgres.h"

#include "engine/codec/segment_writer.h"
#include "grid/table/writing.h"

typedef struct Crosscheck Crosscheck;

/* NULL if each node can check the table's rows by itself.  It lasts as long as the current memory context. */
Crosscheck *crosscheck_begin(Relation relation, CommandId command);

/* For each extent that a node has written.  There is a segment for each attribute. */
void crosscheck_note(Crosscheck *check, int place, RowRange rows, const EncodedSegment *segments);

/* Raises the error, if there is one. */
void crosscheck_finish(Crosscheck *check);
