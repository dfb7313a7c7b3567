/*
 * html.h
 *    Writes the page.  Markup comes only from formats, and every string put into one is escaped.
 */
#pragma once

#include <stdio.h>

#include "cli/cli.h"
#include "cli/figure.h"

/* As fprintf(), for %s, %d, %% and %f with a precision. */
void html(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* Names joined by "|".  One that starts with ">" is of a column of numbers. */
void begin_table(FILE *out, const char *headings);
void end_table(FILE *out);

/* A horizontal bar of the CSS class, filled to a share from 0 to 1. */
void write_bar(FILE *out, const char *class, double share);

/* style.c */
extern const char report_style[];
