/*
 * util.c
 *    Messages on standard error, and allocation that cannot fail.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/progress.h"

static void print_message(const char *format, va_list args)
{
    char *text;
    int length = vasprintf(&text, format, args);

    if (length < 0) {
        fputs("aisle: out of memory\n", stderr);
        return;
    }
    /* libpq's messages bring their own newline. */
    while (length > 0 && text[length - 1] == '\n')
        length--;
    progress_erase();
    fflush(stdout);
    fprintf(stderr, "aisle: %.*s\n", length, text);
    free(text);
}

void note(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_message(format, args);
    va_end(args);
}

void fatal(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_message(format, args);
    va_end(args);
    exit(1);
}

void usage_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_message(format, args);
    va_end(args);
    if (current_command)
        fprintf(stderr, "Try \"aisle %s --help\".\n", current_command->name);
    else
        fputs("Try \"aisle --help\".\n", stderr);
    exit(2);
}

void *xcalloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);

    if (!memory)
        fatal("out of memory");
    return memory;
}

void *xrealloc(void *old, size_t size)
{
    void *memory = realloc(old, size ? size : 1);

    if (!memory)
        fatal("out of memory");
    return memory;
}

char *format_text(const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        fatal("out of memory");
    return text;
}

FILE *open_text(char **text, size_t *length)
{
    FILE *stream = open_memstream(text, length);

    if (!stream)
        fatal("out of memory");
    return stream;
}

void close_text(FILE *stream)
{
    if (fclose(stream) != 0)
        fatal("out of memory");
}

FILE *open_temporary_file(void)
{
    const char *dir = getenv("TMPDIR");
    char *path = format_text("%s/aisle-XXXXXX", dir && *dir ? dir : "/tmp");
    int fd = mkstemp(path);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");

    if (!file)
        fatal("could not create \"%s\": %m", path);
    unlink(path);
    free(path);
    return file;
}
