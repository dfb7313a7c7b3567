/*
 * load_screen.c
 *    The loader's screen against its record splitter, on seeded rows with and without a damaged byte.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "cli/load_syntax.h"

static unsigned seed = 1;

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

static size_t write_clean_rows(char *text, Syntax syntax, bool crlf)
{
    static const char *const fields[] = {
        "", "", "a", "bc\\", "a longer value", "\"\"", "\"a,b\"", "\"\"\"a\"\",\""};
    char *at = text;

    for (int rows = 1 + below(12); rows > 0; rows--) {
        int count = below(8);
        int filled = count > 0 ? below(count) : 0;

        for (int i = 0; i < count; i++) {
            at = stpcpy(at, i > 0 ? "," : "");
            at = stpcpy(at, i == filled ? "x" : fields[below(syntax.quotes ? 8 : 5)]);
        }
        at = stpcpy(at, crlf ? "\r\n" : "\n");
    }
    return at - text;
}

/* What "clean" promises, checked one record at a time. */
static void assert_as_screened(Syntax syntax, bool crlf, const char *text, size_t size, Screening found)
{
    static Record record;
    Screening wanted = {0};

    for (const char *at = text; at < text + size; at += record.size) {
        size_t length = strcspn(at, "\r\n");

        assert_int_equal(split_record(syntax, at, text + size, &record), SPLIT_DONE);
        assert_int_equal(record.size, length + 1 + crlf);
        assert_true(record.values > 0 || length == 0);
        assert_int_not_equal(*at, '\\');
        for (const Field *field = record.fields; field < record.fields + record.count; field++)
            assert_true(field->quoted || !memchr(field->text, '"', field->length));
        wanted.lines++;
        wanted.blank_lines += length == 0;
        wanted.delimiters += record.count - 1;
    }
    assert_int_equal(found.lines, wanted.lines);
    assert_int_equal(found.blank_lines, wanted.blank_lines);
    assert_int_equal(found.delimiters, wanted.delimiters);
}

static void screen_agrees_with_splitter(void **state)
{
    int refused = 0;

    for (int round = 0; round < 100000; round++) {
        Syntax syntax = {.delimiter = ',', .newline = '\n', .quotes = below(4) > 0};
        bool crlf = below(2);
        char text[2048];
        size_t size = write_clean_rows(text, syntax, crlf);
        bool damaged = size > 1 && below(4) > 0;

        if (damaged)
            text[below((int)size - 1)] = ",,\"\"\r\n\\x"[below(8)];
        for (Screen *const *screen = usable_screens(); *screen; screen++) {
            Screening found = (*screen)(syntax, crlf, text, size);

            assert_true(found.clean || damaged);
            refused += !found.clean;
            if (found.clean)
                assert_as_screened(syntax, crlf, text, size, found);
        }
    }
    assert_true(refused > 10000);
}

static void empty_rows_are_found_across_blocks(void **state)
{
    Syntax syntax = {.delimiter = ',', .newline = '\n'};
    char text[512];

    for (size_t start = 2; start < 140; start++) {
        for (size_t end = start + 1; end < start + 140; end++) {
            memset(text, 'x', start);
            memset(text + start, ',', end - start);
            text[start - 1] = text[end] = '\n';
            for (Screen *const *screen = usable_screens(); *screen; screen++)
                assert_false((*screen)(syntax, false, text, end + 1).clean);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(screen_agrees_with_splitter),
        cmocka_unit_test(empty_rows_are_found_across_blocks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
