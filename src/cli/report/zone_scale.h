/*
 * zone_scale.h
 *    Puts a column's zones on an axis from 0 to 1 that spreads its rows evenly.
 *
 * A zone's height is then the share of lookups that must read it, whatever the type and however skewed the
 * values.
 */
#pragma once

typedef struct Zone {
    double rows;
    int low, high;      /* the ranks of its bounds among all the column's, from 1; 0 for a zone of nulls */
    double bottom, top; /* the result */
} Zone;

void scale_zones(Zone *zones, int count);
