/*
 * engine_path.h
 *    Offers PostgreSQL's planner a way through the engine.
 */
#pragma once

#include "postgres.h"

#include "plan/carve.h"

/* Of the statement being planned, or NULL. */
extern Carving *current_carving;

/* Gives a stand-in, or an Aisle table that PostgreSQL plans around, its path through the engine. */
void add_engine_path(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry);
