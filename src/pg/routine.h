/*
 * routine.h
 *    What SQL-callable routines do with their arguments and results.
 */
#pragma once

#include "postgres.h"

#include "funcapi.h"

/* The elements of a text array, as C strings.  A null one is an error. */
List *texts_of(Datum array);

/* 0 for NULL. */
Datum text_datum(const char *text);

/* After InitMaterializedSRF().  `nulls` may be NULL. */
void return_row(FunctionCallInfo call, Datum *values, bool *nulls);

/* For an error context: a position is in this text, and not in the statement that passed it. */
void point_error_into(void *text);
