/*
 * family.h
 *    Keeps the rows of a table that is PLACED_WITH_PARENT on their parents' nodes.
 *
 * Whoever places a child holds a key-share lock on its parent, and moving a row conflicts with that lock.  So
 * a parent that has been moved has no child that others are still inserting.
 */
#pragma once

#include "postgres.h"

#include "grid/table/references.h"
#include "grid/table/writing.h"

/* Adds a row that has these columns of the slot's, and nulls in the others. */
void family_note_key(NewRows *noted, TupleTableSlot *slot, const List *columns);

/* As find_parents(), with the places that the child has for their nodes. */
const Parent *family_find_parents(const Placement *child, const Keys *keys, CommandId command);

/* Replaces each ANY_PLACE.  A row whose parent is not found goes anywhere, until family_adopt(). */
void family_find_places(Writing *writing, Relation relation, NewRows *rows);

/* The row's children may be on another node. */
void family_note_parent(Writing *writing, TupleTableSlot *slot);

/* Brings those children over, in commands of their own. */
void family_gather(Writing *writing, Relation relation);

/* Takes rows to the parents that came later in their statement. */
void family_adopt(Writing *writing, Relation relation);
