/*
 * load.h
 *    Splits a batch of rows by node, and sends each its share as encoded extents.
 */
#pragma once

#include "postgres.h"

#include "grid/table/writing.h"
#include "store/shipping.h"

/* The rows that a batch should have, for nodes to get full extents. */
uint32 load_batch_rows(const Placement *placement);

/* The store's ShippingRoutine. */
const char *load_refuse(Relation relation);
Shipper *load_begin(Relation relation, CommandId command);

/* Their places are known, and their keys checked. */
void load_rows(Relation relation, CommandId command, const NewRows *rows);
