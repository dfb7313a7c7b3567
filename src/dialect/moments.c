/*
 * moments.c
 *    Strings that may be dates or times which PostgreSQL would read in another way than the vendor.
 *
 * Only the server knows whether '03.04.2030' goes into a date or a string.  So where it is stored or
 * compared it becomes a row of both readings, which casts to either.  Teradata's date is left null, for
 * extension/vendor/formats.c to fill in from the column's FORMAT.
 */
#include <string.h>
#include <strings.h>

#include "dialect/file/spelling.h"
#include "dialect/grammar.h"

#define DB2_STAMP_BYTES (sizeof "2030-01-31-23.59.59.123456" - 1)

static const char comparisons[] = "=|<>|!=|^=|<|>|<=|>=|EQ|NE|LT|LE|GT|GE|BETWEEN";

typedef struct Moment {
    const char *type;  /* NULL if the string is no such thing */
    const char *value; /* in ISO's form, or NULL if it takes a FORMAT to tell */
} Moment;

/* In a layout, 9 is a digit, 0 one that may be missing, and _ any separator.  Returns the rest, or NULL. */
static const char *after_layout(const char *text, const char *layout)
{
    for (; *layout; layout++) {
        if (*layout == '0')
            text += is_digit(*text);
        else if (*layout == '9'   ? is_digit(*text)
                 : *layout == '_' ? *text && strchr("-/.", *text)
                                  : *text == *layout)
            text++;
        else
            return NULL;
    }
    return text;
}

static bool has_layout(const char *text, const char *layout)
{
    const char *rest = after_layout(text, layout);

    return rest && !rest[strspn(rest, " ")];
}

static Moment teradata_moment(const char *text)
{
    const char *rest = after_layout(text, "90_90_9900");

    if (!rest || (*rest && *rest != ' '))
        return (Moment){0};
    return (Moment){strchr(rest, ':') ? "timestamp" : "date"};
}

/* Db2's formats are USA, EUR, and its own for times. */
static Moment db2_moment(Parser *p, const char *text)
{
    Field field = without_blanks((Field){text, strlen(text)});
    char iso[RESPELLED_BYTES];
    const char *type = "date";
    Shape shape = {0};

    if (has_layout(text, "90/90/9999") || has_layout(text, "90.90.9999")) {
        respell_date(field, strchr(text, '/') ? ORDER_MDY : ORDER_DMY, 0, &shape, iso);
        shape.fits &= strchr(text, '/') ? ORDER_MDY : ORDER_DMY;
    } else if (has_layout(text, "90.99.99")) {
        type = "time";
        respell_time(field, &shape, iso);
    } else if (has_layout(text, "9999-90-90-90.99.99") ||
               has_layout(text, "9999-99-99_99.99.99.000000000000") ||
               has_layout(text, "9999-99-99 99:99:99.999999900000")) {
        type = "timestamp";
        if (field.length > DB2_STAMP_BYTES &&
            strspn(text + DB2_STAMP_BYTES, "0") < field.length - DB2_STAMP_BYTES)
            return (Moment){type};
        respell_date(field, ORDER_YMD, 0, &shape, iso);
    }
    if (!shape.fits || shape.is_code)
        return (Moment){0};
    return (Moment){type, format(p, "'%.*s'", (int)shape.length, iso)};
}

static Moment moment_at_cursor(Parser *p)
{
    Token token = peek(p, 0);

    if (!speaks(p, TERADATA | DB2) || token.length > RESPELLED_BYTES / 2 || *token.text != '\'' ||
        !is_digit(token.text[1]))
        return (Moment){0};
    return speaks(p, DB2) ? db2_moment(p, contents(p, token)) : teradata_moment(contents(p, token));
}

static bool is_stored_or_compared(const Parser *p)
{
    bool stands_alone = !token_is(peek(p, 1), "||") && !sees(p, "#s (|::|+|-|CONCAT|XB|XC|COLLATE");

    if (token_among(previous(p), "(|,|SELECT|SEL|DISTINCT") && p->depth == p->list_depth &&
        (peek(p, 1).kind == TOKEN_END || sees(p, "#s ,|AS")))
        return true;
    if (token_among(peek(p, 1), comparisons))
        return peek(p, 2).kind != TOKEN_STRING &&
               token_among(previous(p), "(|WHERE|AND|OR|NOT|ON|WHEN|HAVING");
    if (token_is(previous(p), "AND"))
        return stands_alone && ((p->at >= 3 && sees_at(p, p->at - 3, "BETWEEN")) ||
                                (p->at >= 4 && sees_at(p, p->at - 4, "BETWEEN")));
    return stands_alone && token_among(previous(p), comparisons) && p->at >= 2 &&
           p->tokens[p->at - 2].kind != TOKEN_STRING;
}

const char *take_moment(Parser *p)
{
    Moment moment = moment_at_cursor(p);
    const char *native;

    if (!moment.type)
        return NULL;
    if (p->reads_times || token_among(previous(p), "DATE|TIME|TIMESTAMP")) {
        if (!moment.value && speaks(p, DB2))
            refuse(p, "a time with more than six digits after the point is not supported");
        if (!moment.value)
            refuse(p, "this date needs a FORMAT; or write it as DATE 'YYYY-MM-DD'");
        native = moment.value;
    } else if (is_stored_or_compared(p)) {
        native = format(p, "ROW(%s, %s)::aisle.written_%s", spelling(p, peek(p, 0)),
                        moment.value ? moment.value : "NULL", moment.type);
    } else {
        return NULL;
    }
    p->at++;
    return native;
}

const char *rewrite_as_moment(Parser *p, Span value)
{
    bool outer = p->reads_times;

    p->reads_times = value.to == value.from + 1;

    const char *native = rewrite_nonempty(p, value, "a value");
    p->reads_times = outer;
    return native;
}

const char *rewrite_lists(Parser *p, Span span, int levels_down)
{
    int outer = p->list_depth;

    p->list_depth = p->depth + 1 + levels_down;

    const char *native = rewrite(p, span);
    p->list_depth = outer;
    return native;
}

const char *native_time_format(Parser *p, const char *vendors)
{
    static const char *const parts[][2] = {
        {"YYYY", "YYYY"}, {"Y4", "YYYY"},    {"YY", "YY"},    {"MMMM", "FMMonth"}, {"M4", "FMMonth"},
        {"MMM", "Mon"},   {"M3", "Mon"},     {"MM", "MM"},    {"DDD", "DDD"},      {"D3", "DDD"},
        {"DD", "DD"},     {"EEEE", "FMDay"}, {"E4", "FMDay"}, {"EEE", "Dy"},       {"E3", "Dy"},
        {"HH", "HH24"},   {"MI", "MI"},      {"SS", "SS"},    {"S(6)", "US"},      {"DS(6)", ".US"},
        {"B", " "},       {"-", "-"},        {"/", "/"},      {".", "."},          {",", ","},
        {":", ":"}};
    Text native = {0};

    while (*vendors) {
        size_t i = 0;

        while (i < COUNT_OF(parts) && strncasecmp(vendors, parts[i][0], strlen(parts[i][0])) != 0)
            i++;
        if (i == COUNT_OF(parts))
            return NULL;
        add(p, &native, "%s", parts[i][1]);
        vendors += strlen(parts[i][0]);
    }
    return native.data;
}
