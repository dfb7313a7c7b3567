/*
 * figure.h
 *    Numbers as people read them.
 */
#pragma once

/* Short text that lives to the end of the statement that makes it. */
typedef struct Figure {
    char text[32];
} Figure;

Figure count_figure(double count);                /* 12,345 or 12.3 million */
Figure bytes_figure(double bytes);                /* 1.5 GB */
Figure time_figure(double milliseconds);          /* 3.2 ms, 14 s */
Figure percent_figure(double part, double whole); /* never 0% or 100% unless it is so; a dash for no whole */
