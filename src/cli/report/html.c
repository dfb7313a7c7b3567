/*
 * html.c
 *    Escaping, and the markup that sections share.
 */
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report/html.h"

static void write_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

void html(FILE *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%' || *++at == '%') {
            fputc(*at, out);
        } else if (*at == 's') {
            write_escaped(out, va_arg(arguments, const char *));
        } else if (*at == 'd') {
            fprintf(out, "%d", va_arg(arguments, int));
        } else if (at[0] == '.' && at[1] && at[2] == 'f') {
            fprintf(out, "%.*f", at[1] - '0', va_arg(arguments, double));
            at += 2;
        } else {
            abort();
        }
    }
    va_end(arguments);
}

void begin_table(FILE *out, const char *headings)
{
    char *copy = format_text("%s", headings), *rest = copy;

    html(out, "<div class=sheet><table><thead><tr>");
    for (const char *name; (name = strsep(&rest, "|"));)
        html(out, "<th class=%s>%s</th>", *name == '>' ? "number" : "words", name + (*name == '>'));
    html(out, "</tr></thead><tbody>\n");
    free(copy);
}

void end_table(FILE *out)
{
    html(out, "</tbody></table></div>\n");
}

void write_bar(FILE *out, const char *class, double share)
{
    html(out, "<span class=bar><i class=%s style='width:%.1f%%'></i></span>", class,
         100 * fmin(fmax(share, 0), 1));
}
