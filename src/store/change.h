/*
 * change.h
 *    The access method's callbacks that insert, delete, update and lock rows.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

void change_set_callbacks(TableAmRoutine *routine);
