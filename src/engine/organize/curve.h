/*
 * curve.h
 *    Positions along a Hilbert curve.  Points that follow each other on it differ by one in one coordinate.
 */
#pragma once

#include "engine/organize/ranks.h"

#define MOST_KEYS 4

/* For points with from 2 to MOST_KEYS coordinates, each below RANK_COUNT. */
void curve_positions(uint16_t *const *coordinates, int dimensions, uint32_t count, int workers,
                     Arena *scratch, int64_t *positions);
