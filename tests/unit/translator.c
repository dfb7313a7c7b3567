/*
 * translator.c
 *    What the translator leaves alone, what it refuses and where, and its limits.  What its output means is
 *    tested on a server, by tests/shell/dialects.sh.
 */
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "dialect/lexer.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static Translation translate(Dialect dialect, const char *text)
{
    return dialect_translate(text, strlen(text), (DialectOptions){dialect});
}

static void assert_unchanged(const char *text, size_t length)
{
    Translation result = dialect_translate(text, length, (DialectOptions){DIALECT_POSTGRES});

    if (result.verdict != VERDICT_UNCHANGED)
        fail_msg("changed: %.*s", (int)length, text);
}

static void postgres_that_looks_like_a_vendors_is_unchanged(void **state)
{
    static const char *const statements[] = {
        "CREATE TABLE x AS SELECT * FROM a JOIN b distribute ON (k)",
        "CREATE TABLE x AS SELECT * FROM a JOIN b JOIN organize ON (k) ON (j) CROSS JOIN c",
        "CREATE TABLE x AS SELECT t.primary index, 1 AS distribute FROM t WHERE a IN (1) WITH NO DATA",
        "CREATE TABLE fallback (a byteint, casespecific format DEFAULT format 'x', compress int)",
        "CREATE TABLE t (a int) PARTITION BY RANGE (a) -- DISTRIBUTE ON (a)",
        "CREATE GLOBAL TEMPORARY TABLE t (a int) ON COMMIT DELETE ROWS",
        "CREATE INDEX ON t (a) INCLUDE (b) NULLS NOT DISTINCT",
        "CREATE DATABASE partition",
        "CREATE TABLESPACE s LOCATION '/x'",
        "ALTER TABLE t ADD partition starting",
        "ALTER TABLE t ATTACH PARTITION starting FOR VALUES FROM (1) TO (2)",
        "ALTER TABLE t DETACH PARTITION p",
        "SET query_band = 'x'; SET integrity = 1; SHOW stats",
        "SELECT top, qualify, nvl(a), datasliceid FROM _v_table ORDER BY 1",
        "SELECT a IS DISTINCT FROM external 'x'",
        "SELECT ';GROOM TABLE t', $a$;SEL 1$a$, E'\\';SEL 1', \";SEL\" /* /* */ ;SEL 1 */",
        "SELECT E'a'\n'\\';SEL 1'",
        "CREATE TABLE broken (a int",
        "",
    };

    for (size_t i = 0; i < COUNT_OF(statements); i++)
        assert_unchanged(statements[i], strlen(statements[i]));
}

/* Each statement alone, and the whole file. */
static void assert_file_unchanged(const char *path)
{
    FILE *file = fopen(path, "r");
    char *text = NULL;
    size_t room = 0;

    assert_non_null(file);

    ssize_t length = getdelim(&text, &room, '\0', file);
    assert_true(length > 0);
    assert_unchanged(text, length);
    for (const char *start = text, *stop; (stop = strstr(start, ";\n")) != NULL; start = stop + 1)
        assert_unchanged(start, stop - start);
    free(text);
    assert_int_equal(fclose(file), 0);
}

/* NATIVE_SQL may name other files, such as those of PostgreSQL's src/test/regress/sql. */
static void native_scripts_are_unchanged(void **state)
{
    const char *pattern = getenv("NATIVE_SQL");
    glob_t found;

    assert_int_equal(glob(pattern ? pattern : "tests/sql/*.sql", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_file_unchanged(found.gl_pathv[i]);
    globfree(&found);
}

static void syntax_shows_its_vendor(void **state)
{
    static const struct {
        Dialect vendor;
        const char *text, *native;
    } cases[] = {
        {DIALECT_NETEZZA, "CREATE TABLE x AS SELECT * FROM a JOIN b ON (j) DISTRIBUTE ON (k)",
         "CREATE TABLE x USING aisle WITH (distribute_on = 'k') AS SELECT * FROM a JOIN b ON (j)"},
        {DIALECT_NETEZZA, "SELECT 1; groom table \"It's\"; SELECT 2",
         "SELECT 1; CALL aisle.groom('\"It''s\"'); SELECT 2"},
        {DIALECT_TERADATA, "CREATE JOIN INDEX j AS SELECT sku FROM crate PRIMARY INDEX (sku)",
         "CREATE MATERIALIZED VIEW j USING aisle WITH (join_index, distribute_on = 'sku', organize_on = "
         "'sku') "
         "AS SELECT sku FROM crate"},
        {DIALECT_TERADATA, "SEL TOP 1 a# FROM t WHERE b = $2", "SELECT \"a#\" FROM t WHERE b = $2 LIMIT 1"},
        {DIALECT_DB2, "RUNSTATS ON TABLE \"S  \".\"T\" AND INDEXES ALL", "ANALYZE s.t"},
        {DIALECT_DB2,
         "CREATE TABLE m AS (SELECT a FROM t) DATA INITIALLY DEFERRED REFRESH IMMEDIATE REPLICATED",
         "CREATE MATERIALIZED VIEW m USING aisle WITH (join_index, distribute_on = 'replicated') AS (SELECT "
         "a FROM t)"},
        {DIALECT_OMNIDEX, "CREATE TABLE t NODE a NODE b (k UNSIGNED SMALLINT,)",
         "CREATE TABLE t (\n    k integer CONSTRAINT type_limit_of_k CHECK (k BETWEEN 0 AND 65535)\n) "
         "USING aisle WITH (distribute_on = 'replicated')"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Translation result = translate(DIALECT_POSTGRES, cases[i].text);

        assert_int_equal(result.verdict, VERDICT_EXACT);
        assert_int_equal(result.vendor, cases[i].vendor);
        assert_string_equal(result.text, cases[i].native);
        translation_free(&result);
    }
}

static void refusals_name_the_cause_and_its_place(void **state)
{
    static const struct {
        Dialect dialect;
        const char *text, *message;
        size_t line, column;
    } cases[] = {
        {DIALECT_NETEZZA, "CREATE TABLE t (é INT,\n  å INT,)", "expected a name, but found \")\"", 2, 9},
        {DIALECT_NETEZZA, "CREATE TABLE t (a INT) DISTIBUTE ON (a)", "found \"DISTIBUTE\"", 1, 24},
        {DIALECT_POSTGRES, "SELECT 1;\nCREATE TABLE t (a INT) ORGANIZE ON (a, b, c, d, e)", "at most four", 2,
         50},
        {DIALECT_POSTGRES, "replace macro m AS (SEL 1;);", "REPLACE MACRO is not supported", 1, 1},
        {DIALECT_TERADATA, "SEL * FROM td_unpivot (ON t) AS u", "TD_UNPIVOT is not supported", 1, 12},
        {DIALECT_TERADATA, "SEL 'open", "is not closed", 1, 5},
        {DIALECT_TERADATA, "SEL CAST(CAST(d AS DATE FORMAT 'YYYYMM') AS CHAR(6))", "FORMAT", 1, 25},
        {DIALECT_TERADATA, "CREATE USER u AS PASSWORD = secret", "CREATE USER is not supported", 1, 1},
        {DIALECT_TERADATA, "CREATE TABLE t AS (SEL $1) WITH DATA", "cannot take parameters", 1, 1},
        {DIALECT_TERADATA, "SEL a FROM t\nCREATE TABLE u (a INT)", "a semicolon is missing", 2, 1},
        {DIALECT_DB2, "SELECT * FROM SYSCAT.TABLES", "catalog view SYSCAT.TABLES is not", 1, 15},
        {DIALECT_DB2, "CALL report(1, ?)", "CALL with ?", 1, 1},
        {DIALECT_DB2, "CREATE INDEX i ON t (a) SPECIFICATION ONLY", "SPECIFICATION ONLY is not", 1, 25},
        {DIALECT_DB2, "CALL ADMIN_CMD('REORG TABLE t PAUSE')", "PAUSE is not supported", 1, 31},
        {DIALECT_DB2, "DROP DATABASE sales", "DROP DATABASE is not supported", 1, 1},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Translation result = translate(cases[i].dialect, cases[i].text);

        assert_int_equal(result.verdict, VERDICT_REFUSED);
        if (!strstr(result.error.message, cases[i].message))
            fail_msg("%s: %s", cases[i].text, result.error.message);
        assert_int_equal(result.error.place.line, cases[i].line);
        assert_int_equal(result.error.place.column, cases[i].column);
        translation_free(&result);
    }
}

static void the_servers_positions_map_back(void **state)
{
    const char *text = "SELECT 'é', 1;\nSEL TOP 1 nvl(a, missing) FROM t";
    Translation result = translate(DIALECT_POSTGRES, text);
    size_t position = strstr(result.text, "missing") - result.text; /* from 1, as é has two bytes */
    Place place = translation_place(&result, text, strlen(text), position);

    assert_int_equal(place.line, 2);
    assert_int_equal(place.column, 18);
    assert_int_equal(translation_place(&result, text, strlen(text), 13).column, 13);
    translation_free(&result);
}

static void a_text_may_change_its_dialect(void **state)
{
    Translation result =
        translate(DIALECT_POSTGRES, "SELECT nvl(1); SET aisle.dialect TO 'Netezza'; SELECT nvl(2)");

    assert_string_equal(result.text, "SELECT nvl(1); SET aisle.dialect TO 'Netezza'; SELECT coalesce(2)");
    assert_int_equal(result.dialect_after, DIALECT_NETEZZA);
    translation_free(&result);
}

static void ansi_mode_changes_the_defaults(void **state)
{
    const char *text = "CT t (v CHAR)";
    Translation result =
        dialect_translate(text, strlen(text), (DialectOptions){DIALECT_TERADATA, .ansi_mode = true});

    assert_string_equal(result.text,
                        "CREATE TABLE t (\n    v char(1) COLLATE aisle.case_specific\n) USING aisle "
                        "WITH (distribute_on = 'v', organize_on = 'v')");
    translation_free(&result);
}

/* SELECT, then `opening` so many times, 1, and as many of `closing`. */
static Verdict translate_repeated(Dialect dialect, const char *opening, const char *closing, size_t count)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    assert_non_null(out);
    for (size_t i = 0; i < 2 * count + 2; i++)
        assert_true(fputs(i == 0           ? "SELECT "
                          : i <= count     ? opening
                          : i == count + 1 ? "1"
                                           : closing,
                          out) >= 0);
    assert_int_equal(fclose(out), 0);

    Translation result = dialect_translate(text, length, (DialectOptions){dialect});
    Verdict verdict = result.verdict;
    if (verdict == VERDICT_REFUSED)
        assert_string_equal(result.sqlstate, "54001");
    translation_free(&result);
    free(text);
    return verdict;
}

static void limits_bind_only_what_is_translated(void **state)
{
    assert_int_equal(translate_repeated(DIALECT_TERADATA, "(SEL ", ")", DIALECT_MAX_DEPTH), VERDICT_EXACT);
    assert_int_equal(translate_repeated(DIALECT_DB2, "nvl(", ")", DIALECT_MAX_DEPTH), VERDICT_EXACT);
    assert_int_equal(translate_repeated(DIALECT_DB2, "(", ")", DIALECT_MAX_DEPTH + 1), VERDICT_REFUSED);
    assert_int_equal(translate_repeated(DIALECT_POSTGRES, "(", ")", 100000), VERDICT_UNCHANGED);
    assert_int_equal(translate_repeated(DIALECT_NETEZZA, "1, 2, 3,", "", DIALECT_MAX_BYTES / 8),
                     VERDICT_REFUSED);
    assert_int_equal(translate_repeated(DIALECT_NETEZZA, "(1,2),", "", 20000), VERDICT_UNCHANGED);
    /* Each AVG doubles the text. */
    assert_int_equal(translate_repeated(DIALECT_DB2, "avg(", ")", 60), VERDICT_REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(postgres_that_looks_like_a_vendors_is_unchanged),
        cmocka_unit_test(native_scripts_are_unchanged),
        cmocka_unit_test(syntax_shows_its_vendor),
        cmocka_unit_test(refusals_name_the_cause_and_its_place),
        cmocka_unit_test(the_servers_positions_map_back),
        cmocka_unit_test(a_text_may_change_its_dialect),
        cmocka_unit_test(ansi_mode_changes_the_defaults),
        cmocka_unit_test(limits_bind_only_what_is_translated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
