/*
 * upkeep.h
 *    Maintenance of a placed table, on all its nodes at once.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

#include "grid/placement.h"
#include "store/groom/groom.h"

/* Brings the controller's counts and sketches up to date, as after rows were written on the nodes alone. */
void placed_statistics_refresh(Relation relation);
void import_statistics(const Placement *placement, Relation relation); /* into another file */

void placed_truncate(Relation relation);

/* `local` vacuums the table's own file. */
void placed_vacuum(Relation relation, struct VacuumParams *params, BufferAccessStrategy strategy,
                   const TableAmRoutine *local);

/* For VACUUM FULL, and CLUSTER on an index.  Returns the number of rows. */
double placed_cluster(Relation old, Relation new, Relation index);

/* As groom_table().  False if the table is not placed. */
bool placed_groom(const GroomRequest *request);
