/*
 * zone_scale.c
 *    Estimates where the rows are from the zones' bounds alone, by Turnbull's method for values that are
 *    known only to lie in intervals.
 *
 * The axis is cut into cells: each bound, and each gap between two.  A zone of several values covers the
 * cells strictly between its bounds, so that neighbours in a sorted table do not overlap.
 */
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/report/zone_scale.h"

#define ROUNDS 40

static int first_cell(const Zone *zone)
{
    return 2 * zone->low + (zone->low < zone->high);
}

static int end_cell(const Zone *zone)
{
    return 2 * zone->high + (zone->low >= zone->high);
}

/* The likeliest answer has rows only where a zone's start is directly followed by a zone's end. */
static void weigh_innermost_cells(const Zone *zones, int count, double *weights, int cells)
{
    bool *starts = xcalloc(cells, sizeof *starts), *ends = xcalloc(cells, sizeof *ends), is_open = false;

    for (const Zone *zone = zones; zone < zones + count; zone++)
        if (zone->low > 0)
            starts[first_cell(zone)] = ends[end_cell(zone) - 1] = true;
    for (int cell = 0; cell < cells; cell++) {
        is_open |= starts[cell];
        weights[cell] = is_open && ends[cell];
        is_open &= !ends[cell];
    }
    free(starts);
    free(ends);
}

static void place_zones(Zone *zones, int count, const double *weights, int cells)
{
    double *below = xcalloc(cells + 1, sizeof *below);

    for (int cell = 0; cell < cells; cell++)
        below[cell + 1] = below[cell] + weights[cell];
    for (Zone *zone = zones; zone < zones + count; zone++) {
        zone->bottom = zone->low > 0 ? below[first_cell(zone)] / below[cells] : 0;
        zone->top = zone->low > 0 ? below[end_cell(zone)] / below[cells] : 0;
    }
    free(below);
}

/* Each zone deals its rows out to its cells, in proportion to what they have. */
static void deal_rows(const Zone *zones, int count, double *weights, int cells)
{
    double *steps = xcalloc(cells + 1, sizeof *steps), factor = 0, total = 0;

    for (const Zone *zone = zones; zone < zones + count; zone++) {
        if (zone->top > zone->bottom) {
            steps[first_cell(zone)] += zone->rows / (zone->top - zone->bottom);
            steps[end_cell(zone)] -= zone->rows / (zone->top - zone->bottom);
        }
    }
    for (int cell = 0; cell < cells; cell++) {
        factor += steps[cell];
        total += weights[cell] *= factor;
    }
    for (int cell = 0; total > 0 && cell < cells; cell++)
        weights[cell] /= total;
    free(steps);
}

void scale_zones(Zone *zones, int count)
{
    int cells = 1;

    for (const Zone *zone = zones; zone < zones + count; zone++)
        cells = end_cell(zone) > cells ? end_cell(zone) : cells;

    double *weights = xcalloc(cells, sizeof *weights);

    weigh_innermost_cells(zones, count, weights, cells);
    for (int round = 0; round < ROUNDS; round++) {
        place_zones(zones, count, weights, cells);
        deal_rows(zones, count, weights, cells);
    }
    place_zones(zones, count, weights, cells);
    free(weights);
}
