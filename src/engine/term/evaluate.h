/*
 * evaluate.h
 *    Runs a term on one worker's batches.
 */
#pragma once

#include "engine/term/term.h"

typedef struct Evaluator Evaluator;

Evaluator *evaluator_create(Arena *arena, const Term *term);
Evaluator **evaluators_create(Arena *arena, Term *const *terms, int count);

/*
 * The term's values for `count` rows of the batch.  They last until the next call, or until the batch
 * changes.  A part of the term fails only on rows that reach it, as when rows are evaluated one by one.
 */
Vector evaluate(Evaluator *evaluator, Vector *batch, uint32_t count);
