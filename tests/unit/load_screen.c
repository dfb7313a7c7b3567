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

#include "cli/load/screen.h"

static unsigned seed = 1;

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

static size_t write_clean_rows(char *text, Syntax syntax, bool crlf)
{
    static const char *const fields[] = {
        "", "", "a", "bc\\", "a longer value", "\"\"", "\"a,b\"", "\"\"\"a\"\",\"", "\"a\r\n\n,\""};
    char *at = text;

    for (int rows = 1 + below(12); rows > 0; rows--) {
        int count = below(8);
        int filled = count > 0 ? below(count) : 0;

        for (int i = 0; i < count; i++) {
            at = stpcpy(at, i > 0 ? "," : "");
            at = stpcpy(at, i == filled ? "x" : fields[below(syntax.quote ? 9 : 5)]);
        }
        at = stpcpy(at, crlf ? "\r\n" : "\n");
    }
    return at - text;
}

/* What "clean" promises, checked one record at a time. */
static void assert_as_screened(Syntax syntax, bool crlf, const char *text, size_t size, Screening found,
                               const uint32_t *marks)
{
    static Record record;
    Screening wanted = {0};
    const uint32_t *mark = marks;

    for (const char *at = text; at < text + found.size; at += record.size) {
        assert_int_equal(split_record(syntax, at, text + size, &record), SPLIT_DONE);
        assert_true(record.values > 0 || record.size == 1U + crlf);
        assert_int_not_equal(*at, '\\');
        for (const Field *field = record.fields; field < record.fields + record.count; field++) {
            const char *end = field->text + field->length;
            bool is_last = field == record.fields + record.count - 1;

            for (const char *byte = field->text; byte < end; byte++) {
                assert_true(field->quoted || !strchr("\"\r\n", *byte));
                if (*byte == '\r' || *byte == '\n')
                    assert_int_equal(*mark++, (byte - text) | MARK_QUOTED);
            }
            assert_int_equal(*mark++, end + field->quoted + (is_last && crlf) - text);
        }
        wanted.rows++;
        wanted.blank_rows += record.values == 0;
        wanted.delimiters += record.count - 1;
    }
    assert_int_equal(split_record(syntax, text + found.size, text + size, &record), SPLIT_INCOMPLETE);
    assert_int_equal(found.mark_count, mark - marks);
    assert_int_equal(found.rows, wanted.rows);
    assert_int_equal(found.blank_rows, wanted.blank_rows);
    assert_int_equal(found.delimiters, wanted.delimiters);
}

static void screen_agrees_with_splitter(void **state)
{
    int refused = 0;

    for (int round = 0; round < 100000; round++) {
        Syntax syntax = {.delimiter = ',', .newline = '\n', .quote = below(4) > 0 ? '"' : 0};
        bool crlf = below(2);
        char text[2048] = "";
        static uint32_t marks[2048];
        size_t size = write_clean_rows(text, syntax, crlf);
        bool damaged = size > 1 && below(4) > 0;

        if (damaged)
            text[below((int)size - 1)] = ",,\"\"\r\n\\x"[below(8)];
        for (Screen *const *screen = usable_screens(); *screen; screen++) {
            Screening found = (*screen)(syntax, crlf, text, size, marks);

            assert_true(found.clean || damaged);
            refused += !found.clean;
            if (found.clean)
                assert_as_screened(syntax, crlf, text, size, found, marks);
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
                assert_false((*screen)(syntax, false, text, end + 1, NULL).clean);
        }
    }
}

static void short_dates_are_found_across_blocks(void **state)
{
    static const char *const values[] = {"3/4/24", "\"03.04.24\"", "2024-03-04,1.50,-1.5,25-989-741"};
    Syntax syntax = {.delimiter = ',', .newline = '\n', .quote = '"'};
    char text[256];

    for (size_t start = 2; start < 140; start++) {
        for (int i = 0; i < 3; i++) {
            memset(text, 'x', start);

            char *end = stpcpy(stpcpy(stpcpy(text + start, ","), values[i]), "\n");

            for (Screen *const *screen = usable_screens(); *screen; screen++)
                assert_int_equal((*screen)(syntax, false, text, end - text, NULL).may_have_short_dates,
                                 i < 2);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(screen_agrees_with_splitter),
        cmocka_unit_test(empty_rows_are_found_across_blocks),
        cmocka_unit_test(short_dates_are_found_across_blocks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
