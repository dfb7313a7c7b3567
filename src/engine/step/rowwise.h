/*
 * rowwise.h
 *    Steps that keep no rows: filter, compute and limit.
 */
#pragma once

#include "engine/step/step.h"
#include "engine/term/term.h"

/* Keeps the rows where the condition is true. */
Step *filter_create(Job *job, Step *input, Term *condition);

/* Adds columns to its input's.  Only those that are wanted are computed. */
Step *compute_create(Job *job, Step *input);

/* The term may use the input's columns.  For a term that is just a column, returns that column. */
Column *compute_add(Step *compute, Term *term);

/* NULL if the column is not one that the step computes. */
Term *compute_term_of(const Step *compute, const Column *column);

/* UINT64_MAX is no limit. */
Step *limit_create(Job *job, Step *input, uint64_t offset, uint64_t limit);
