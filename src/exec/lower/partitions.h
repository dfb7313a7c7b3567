/*
 * partitions.h
 *    Finds the partitions whose bounds admit a scan's conditions, in this execution.
 */
#pragma once

#include "exec/lower/lower.h"

/* Some of get->members, in their order.  The conditions are in the order that they are tested. */
List *members_to_read(Lowering *lowering, const Rel *get, List *conditions);
