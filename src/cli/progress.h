/*
 * progress.h
 *    A one-line progress bar on standard error, drawn only when that is a terminal.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Progress {
    const char *label;
    const char *unit; /* "B", or " rows" */
    uint64_t done;
    uint64_t total; /* 0 if unknown */
    double started;
    double drawn;
    bool visible;
} Progress;

Progress progress_start(const char *label, const char *unit, uint64_t total);
void progress_advance(Progress *progress, uint64_t amount);

/* Erases the bar, so that a message can take its line.  The next advance draws it again. */
void progress_erase(void);

double monotonic_seconds(void);
