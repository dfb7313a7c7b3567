/*
 * family.h
 *    Whether a table has Aisle tables among its partitions or children.
 */
#pragma once

#include "postgres.h"

void family_init(void);

bool family_has_aisle(Oid parent);
