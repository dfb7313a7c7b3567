/*
 * decimal.h
 *    NUMERIC as scaled integers, and the way to and from PostgreSQL's stored form (without the length
 *    header), which pg_upgrade keeps stable.  Any thread may call these.
 */
#pragma once

#include "engine/base.h"

#define DECIMAL_MAX_SCALE 18
#define DECIMAL_MAX_DIGITS 38

/*
 * 1.5 and 1.50 are equal but print differently.  Where a column mixes display scales, each value is
 * packed: digits * 2^DECIMAL_PACK_BITS + display scale, with the digits at one common scale.  Packing
 * keeps the order of unequal values.
 */
#define DECIMAL_PACK_BITS 6

/* The most bytes that decimal_to_numeric() writes. */
#define DECIMAL_NUMERIC_BYTES 32

/* 10^exponent, for an exponent from 0 to DECIMAL_MAX_DIGITS. */
Wide decimal_power(int exponent);

/* False for NaN, an infinity, a display scale above DECIMAL_MAX_DIGITS, or more digits than that. */
bool decimal_from_numeric(Bytes numeric, Wide *digits, int *scale);

/* The bytes that PostgreSQL makes for digits / 10^scale at that display scale.  Returns their length. */
size_t decimal_to_numeric(Wide digits, int scale, uint8_t *numeric);
