/*
 * html.h
 *    Writes the page.  Markup comes only from formats, and every string put into one is escaped.
 */
#pragma once

#include <stdio.h>

#include "cli/cli.h"

/* As fprintf(), for %s, %d, %% and %f with a precision. */
void html(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* Short text that lives to the end of the statement that makes it. */
typedef struct Figure {
    char text[32];
} Figure;

Figure count_figure(double count);                /* 12,345 or 12.3 million */
Figure bytes_figure(double bytes);                /* 1.5 GB */
Figure time_figure(double milliseconds);          /* 3.2 ms, 14 s */
Figure percent_figure(double part, double whole); /* never 0% or 100% unless it is so; a dash for no whole */

/* Names joined by "|".  One that starts with ">" is of a column of numbers. */
void begin_table(FILE *out, const char *headings);
void end_table(FILE *out);

/* A horizontal bar of the CSS class, filled to a share from 0 to 1. */
void write_bar(FILE *out, const char *class, double share);

/* style.c */
extern const char report_style[];
