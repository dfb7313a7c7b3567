/*
 * organizing_keys.h
 *    A table's organize_on option, as the engine takes it.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "engine/organize/row_order.h"

/* Raises an error if the column's type has no order. */
void organizing_key_check(Relation relation, AttrNumber number);

/*
 * Each key's column is its attribute's number less one.  A key whose type has lost its order is left out.  A
 * rewrite's new table has the keys of the old.  They last as long as the current memory context.
 */
OrderKeys organizing_keys(Relation relation);

/* Tells one choice of keys from another. */
uint32 organizing_keys_fingerprint(const OrderKeys *keys);
