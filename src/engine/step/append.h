/*
 * append.h
 *    UNION ALL: the rows of one input, and then those of another.
 */
#pragma once

#include "engine/step/step.h"

Step *append_create(Job *job, Step *first, Step *second);

/* A column that holds one of the first input's, and then one of the second's, which is of the same type. */
Column *append_add(Step *step, Column *first, Column *second);
