/*
 * figure.c
 *    Rounds numbers, and gives them units.
 */
#include <math.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/figure.h"

static Figure figure(double value, int decimals, const char *unit)
{
    Figure result;

    snprintf(result.text, sizeof result.text, "%.*f%s", decimals, value, unit);
    return result;
}

static Figure rounded(double value, const char *unit)
{
    return figure(value, value < 99.95, unit);
}

Figure count_figure(double count)
{
    Figure result;

    if (count >= 1e6)
        return count >= 1e9 ? rounded(count / 1e9, " billion") : rounded(count / 1e6, " million");
    if (count < 1000)
        return figure(count, 0, "");
    snprintf(result.text, sizeof result.text, "%d,%03d", (int)count / 1000, (int)count % 1000);
    return result;
}

Figure bytes_figure(double bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB", " PB"};
    size_t unit = 0;

    while (bytes >= 1024 && unit + 1 < ARRAY_LENGTH(units)) {
        bytes /= 1024;
        unit++;
    }
    return unit == 0 ? figure(bytes, 0, bytes > 0 ? units[0] : "") : rounded(bytes, units[unit]);
}

Figure time_figure(double milliseconds)
{
    double seconds = milliseconds / 1000;

    return seconds < 1      ? rounded(milliseconds, " ms")
           : seconds < 120  ? rounded(seconds, " s")
           : seconds < 7200 ? rounded(seconds / 60, " min")
                            : rounded(seconds / 3600, " h");
}

Figure percent_figure(double part, double whole)
{
    if (whole <= 0)
        return (Figure){"–"};

    double percent = 100 * part / whole;

    return percent > 0 && percent < 1 ? (Figure){"<1%"}
                                      : figure(part < whole ? fmin(percent, 99) : percent, 0, "%");
}
