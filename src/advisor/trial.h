/*
 * trial.h
 *    One way to place a table, with the family that goes with it.
 */
#pragma once

#include "advisor/scheme.h"

/* In place of a key. */
#define AT_RANDOM 0
#define AS_IT_IS (-1)

typedef struct Trial {
    Advisor *advisor;
    Table *head;
    AttrNumber key;

    List *tables;  /* the head, and then each after the one that it goes with */
    List *schemes; /* of those */
    const KnownGroup *group;
    double milliseconds; /* of their queries */
    double saved;
} Trial;

/* The column with many values that the log spends the most time counting, or 0. */
AttrNumber counted_column(const Advisor *advisor, Table *table);

bool splits_counted_column(const Table *table);
double family_rows(const List *tables);
List *keys_to_try(const Advisor *advisor, Table *table);

/* Leaves it supposed. */
Trial try_key(Advisor *advisor, Table *head, AttrNumber key);

/* Leaves it supposed. */
void weigh_trial(Trial *trial);

void forget_trial(const Trial *trial);
bool is_worth_moving(const Trial *trial);
