/*
 * classify.h
 *    Numbers the classes of a key's equal values, which only the host can tell apart, within a share of
 *    memory.
 *
 * Once the host's table is full it takes no new class.  Rows of other classes go to disk, and are a later
 * phase's input.  With one worker, the rows of one class keep their order.
 */
#pragma once

#include "engine/step/step.h"
#include "engine/term/term.h"

typedef struct Classifier {
    /* A number that no other class ever has; or, for a class that found no room, -1 less a hash of it. */
    Term *number;
    void (*forget)(void *table); /* on the host */
    void *table;
} Classifier;

/* The step's last column is the number. */
Step *classify_create(Job *job, Step *input, Classifier classifier);
