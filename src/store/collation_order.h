/*
 * collation_order.h
 *    Names the order that a collation gives today.
 */
#pragma once

#include "postgres.h"

/*
 * A hash of the provider, the locale, the rules and the library's present version.  The OID would not do:
 * pg_upgrade changes it, and a new library changes the order under it.
 */
uint64 collation_fingerprint(Oid collation);
