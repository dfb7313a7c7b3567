/*
 * groups.h
 *    Changes groups and their maps.  Call groups_lock_to_change() first, and look the group up after that.
 */
#pragma once

#include "postgres.h"

#include "grid/catalog.h"

void groups_lock_to_change(void);

/* After a change of the nodes or groups. */
void grid_note_change(void);

void group_create(const char *name, const Bitmapset *members);
void group_drop(const NodeGroup *group);

/* In its map, or in an old one. */
bool group_has_tables(const NodeGroup *group);

/* The nodes that the group's map has. */
Bitmapset *group_nodes(const NodeGroup *group);

/* A group without tables gets a map over them at once.  Returns whether the map has just those nodes. */
bool group_set_members(const NodeGroup *group, const Bitmapset *members);

/* The map is over the group's members. */
void group_set_map(const NodeGroup *group, const NodeId *slots);

/* Those that no table has.  No running transaction may remember one that had. */
void groups_forget_old_maps(void);
