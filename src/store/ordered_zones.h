/*
 * ordered_zones.h
 *    Zone maps for segments whose stored order is not their type's, kept by the type's B-tree comparator.
 */
#pragma once

#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_attribute.h"
#include "fmgr.h"

#include "engine/codec/segment_writer.h"
#include "store/column_type.h"

/* What to store after the segment: a multiple of 8 bytes, and none if it needs no zones or can have none. */
Bytes ordered_zones_build(Form_pg_attribute attribute, const EncodedSegment *encoded, Arena *output);

/* Zones are used only under the order that they were made in. */
typedef struct ZoneOrder {
    ColumnType type;
    uint64 fingerprint; /* of the type, the collation and the collation's version */
} ZoneOrder;

ZoneOrder zone_order(const ColumnType *type, Oid collation);

/* column <strategy> value */
typedef struct ZoneTest {
    StrategyNumber strategy;
    FmgrInfo *compare;
    Oid collation;
    Datum value;
} ZoneTest;

/* Those of `blocks` where a row may pass.  This and the next leave memory in the current context. */
uint64 ordered_zones_prune(const ZoneOrder *order, const Segment *segment, uint32 zone_bytes,
                           const ZoneTest *test, uint64 blocks);

/* The least and greatest value of the segment.  False if they are not known. */
bool ordered_zones_bounds(const ZoneOrder *order, const Segment *segment, uint32 zone_bytes, Datum *low,
                          Datum *high);
