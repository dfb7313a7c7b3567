/*
 * progress.c
 *    Draws the progress bar, at most ten times a second.
 */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cli/progress.h"

#define ERASE_LINE "\r\033[K"

static const char filled_bar[] = "========================";
static bool on_screen;

double monotonic_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

Progress progress_start(const char *label, const char *unit, uint64_t total)
{
    return (Progress){.label = label,
                      .unit = unit,
                      .total = total,
                      .started = monotonic_seconds(),
                      .visible = isatty(STDERR_FILENO)};
}

void progress_advance(Progress *progress, uint64_t amount)
{
    progress->done += amount;
    if (!progress->visible)
        return;

    double now = monotonic_seconds();
    double millions = (double)progress->done / 1e6;

    if (now - progress->drawn < 0.1)
        return;
    progress->drawn = now;
    on_screen = true;
    fprintf(stderr, ERASE_LINE "%.20s ", progress->label);
    if (progress->total >= progress->done && progress->total > 0) {
        int width = sizeof filled_bar - 1;
        double share = (double)progress->done / (double)progress->total;

        fprintf(stderr, "[%-*.*s] %3.0f%% ", width, (int)(share * width), filled_bar, share * 100);
    }
    fprintf(stderr, "%.1fM%s, %.1fM/s", millions, progress->unit, millions / (now - progress->started));
}

void progress_erase(void)
{
    if (on_screen)
        fputs(ERASE_LINE, stderr);
    on_screen = false;
}
