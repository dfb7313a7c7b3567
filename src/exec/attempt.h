/*
 * attempt.h
 *    Runs work that PostgreSQL might never have done, and keeps its error for whoever asks for the result.
 */
#pragma once

#include "postgres.h"

#include "nodes/execnodes.h"

#include "plan/algebra.h"

/*
 * Calls body(argument) in a subtransaction, so it must keep no pin, and an error undoes what it wrote.
 * Returns NULL, or the error that it raised, as text in the current memory context.  An error that is not the
 * query's own, such as a cancel or a full disk, is raised at once; so is any in parallel mode, which has no
 * subtransactions.
 */
char *attempt(void (*body)(void *argument), void *argument);

/* Evaluating the expression would start a plan of PostgreSQL's, which cannot be done in an attempt. */
bool awaits_subplan(void *expression, EState *estate);
bool tree_awaits_subplan(const Rel *rel, EState *estate);

_Noreturn void raise_again(const char *error);
