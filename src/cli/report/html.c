/*
 * html.c
 *    Escaping, figures for people, and the markup that sections share.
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
