/*
 * types.c
 *    The vendors' types.  A name that is not listed here is left for the server to look up.
 */
#include "dialect/grammar.h"

#define MOST_CHARACTERS 10485760

/* What may follow the type's name. */
typedef enum Modifier {
    NO_MODIFIER,
    IGNORED_SIZE,
    LENGTH,
    PRECISION,
    OPEN_PRECISION, /* without one it has no limit */
    FLOAT_DIGITS,
    FRACTION,
    FIELDS,
} Modifier;

typedef struct Spelling {
    const char *pattern;
    int dialects;
    TypeKind kind;
    const char *native;
    Modifier modifier;
    const char *range;
} Spelling;

static const Spelling spellings[] = {
    {"UNSIGNED TINYINT", OMNIDEX, TYPE_INTEGER, "smallint", NO_MODIFIER, "0 AND 255"},
    {"UNSIGNED SMALLINT", OMNIDEX, TYPE_INTEGER, "integer", NO_MODIFIER, "0 AND 65535"},
    {"UNSIGNED INT|INTEGER", OMNIDEX, TYPE_INTEGER, "bigint", NO_MODIFIER, "0 AND 4294967295"},
    {"UNSIGNED BIGINT", OMNIDEX, TYPE_INTEGER, "numeric(20)", NO_MODIFIER, "0 AND 18446744073709551615"},
    {"?SIGNED BYTEINT|INT1|TINYINT", VENDORS, TYPE_INTEGER, "smallint", NO_MODIFIER, "-128 AND 127"},
    {"?SIGNED SMALLINT|INT2", VENDORS, TYPE_INTEGER, "smallint"},
    {"?SIGNED INT|INTEGER|INT4", VENDORS, TYPE_INTEGER, "integer"},
    {"?SIGNED BIGINT|INT8", VENDORS, TYPE_INTEGER, "bigint"},
    {"DECIMAL|DEC|NUMERIC|NUM", VENDORS, TYPE_DECIMAL, "numeric", PRECISION},
    {"NUMBER", VENDORS, TYPE_DECIMAL, "numeric", OPEN_PRECISION},
    {"DECFLOAT", DB2, TYPE_DECIMAL, "numeric", IGNORED_SIZE},
    {"FLOAT|REAL", TERADATA, TYPE_FLOAT, "double precision", IGNORED_SIZE},
    {"FLOAT", OMNIDEX, TYPE_FLOAT, "real"},
    {"FLOAT", VENDORS, TYPE_FLOAT, "double precision", FLOAT_DIGITS},
    {"REAL|FLOAT4", VENDORS, TYPE_FLOAT, "real"},
    {"DOUBLE|FLOAT8 ?PRECISION", VENDORS, TYPE_FLOAT, "double precision"},
    {"CLOB|DBCLOB|NCLOB", VENDORS, TYPE_CLOB, "text", IGNORED_SIZE},
    {"?NATIONAL CHAR|CHARACTER|NCHAR LARGE OBJECT", VENDORS, TYPE_CLOB, "text", IGNORED_SIZE},
    {"LONG VARCHAR|VARGRAPHIC", VENDORS, TYPE_CLOB, "text"},
    {"?NATIONAL CHAR|CHARACTER|NCHAR VARYING", VENDORS, TYPE_VARCHAR, "varchar", LENGTH},
    {"?NATIONAL VARCHAR|NVARCHAR|VARGRAPHIC|VARCHAR2|NVARCHAR2", VENDORS, TYPE_VARCHAR, "varchar", LENGTH},
    {"?NATIONAL ?C STRING", OMNIDEX, TYPE_VARCHAR, "varchar", LENGTH},
    {"?NATIONAL CHAR|CHARACTER|NCHAR|GRAPHIC", VENDORS, TYPE_CHAR, "char", LENGTH},
    {"BLOB", VENDORS, TYPE_BLOB, "bytea", IGNORED_SIZE},
    {"BINARY LARGE OBJECT", VENDORS, TYPE_BLOB, "bytea", IGNORED_SIZE},
    {"BYTE|VARBYTE|BINARY|VARBINARY ?VARYING", VENDORS, TYPE_BYTES, "bytea", LENGTH},
    {"ANSI|ASCII|ODBC|ORACLE|OMNIDEX|DB2 DATE", OMNIDEX, TYPE_DATE, "date", IGNORED_SIZE},
    {"ASCII|ODBC|ORACLE|OMNIDEX|DB2 TIME", OMNIDEX, TYPE_TIME, "time", IGNORED_SIZE},
    {"?ASCII|ODBC|ORACLE|OMNIDEX|DB2 DATETIME", OMNIDEX, TYPE_TIMESTAMP, "timestamp", IGNORED_SIZE},
    {"DATE", VENDORS, TYPE_DATE, "date"},
    {"TIME", VENDORS, TYPE_TIME, "time", FRACTION},
    {"TIMESTAMP|DATETIME", VENDORS, TYPE_TIMESTAMP, "timestamp", FRACTION},
    {"INTERVAL|TIMESPAN", VENDORS, TYPE_OTHER, "interval", FIELDS},
    {"PERIOD ( DATE )", TERADATA, TYPE_PERIOD, "daterange"},
    {"PERIOD ( TIMESTAMP ?#( WITH TIME ZONE )", TERADATA, TYPE_PERIOD, "tstzrange"},
    {"PERIOD ( TIMESTAMP ?#( )", TERADATA, TYPE_PERIOD, "tsrange"},
    {"JSON", TERADATA, TYPE_BLOB, "json", IGNORED_SIZE},
    {"XML", TERADATA | DB2, TYPE_BLOB, "xml", IGNORED_SIZE},
};

static const char *const missing_types[] = {
    "?SYSUDTLIB ?. ST_GEOMETRY", "PERIOD (", "DATASET", "DATALINK", "ROWID", "DB2SECURITYLABEL", NULL};

static const Spelling *find_spelling(const Parser *p)
{
    for (const Spelling *each = spellings; each < spellings + COUNT_OF(spellings); each++)
        if (speaks(p, each->dialects) && sees(p, each->pattern))
            return each;
    return NULL;
}

bool sees_vendor_type(const Parser *p)
{
    return find_spelling(p) != NULL;
}

bool is_string_type(Type type)
{
    return type.kind == TYPE_CHAR || type.kind == TYPE_VARCHAR || type.kind == TYPE_CLOB;
}

bool is_moment_type(Type type)
{
    return type.kind == TYPE_DATE || type.kind == TYPE_TIME || type.kind == TYPE_TIMESTAMP;
}

static void take_length(Parser *p, Type *type)
{
    type->length = type->kind == TYPE_CHAR;
    if (take(p, "(")) {
        type->length = take(p, "ANY") ? 0 : take_count(p, MOST_CHARACTERS);
        expect(p, "?OCTETS|CODEUNITS16|CODEUNITS32|BYTE|CHAR )");
    }
    if (type->kind != TYPE_BYTES && type->length > 0)
        type->sql = format(p, "%s(%ld)", type->sql, type->length);
}

static void take_precision(Parser *p, Type *type, bool is_open)
{
    type->length = is_open ? 0 : speaks(p, TERADATA | DB2) ? 5 : 18;
    if (take(p, "(")) {
        type->length = is_open && take(p, "*") ? 0 : take_count(p, 1000);
        if (take(p, ",")) {
            type->length = type->length ? type->length : 38;
            type->scale = take_count(p, 1000);
        }
        expect(p, ")");
    }
    if (type->length > 0)
        type->sql = format(p, "numeric(%ld, %ld)", type->length, type->scale);
}

static const char *take_fraction(Parser *p, Type *type)
{
    if (!take(p, "("))
        return "";

    type->scale = take_count(p, type->kind == TYPE_TIMESTAMP ? 12 : MOST_FRACTION_DIGITS);
    if (type->scale > MOST_FRACTION_DIGITS)
        remark(p, "TIMESTAMP(%ld) holds six digits after the point, and a value with more is refused",
               type->scale);
    expect(p, ")");
    return format(p, "(%ld)", type->scale < MOST_FRACTION_DIGITS ? type->scale : MOST_FRACTION_DIGITS);
}

static void take_time(Parser *p, Type *type)
{
    const char *fraction = speaks(p, DB2) && type->kind == TYPE_TIME ? "(0)" : take_fraction(p, type);

    type->sql = format(p, "%s%s%s", type->sql, fraction, take(p, "WITH TIME ZONE") ? " with time zone" : "");
    take(p, "WITHOUT TIME ZONE");
}

/* The digits of the leading field only limit it. */
static void take_fields(Parser *p, Type *type)
{
    static const char fields[] = "YEAR|MONTH|DAY|HOUR|MINUTE|SECOND";

    if (!take(p, fields))
        return;
    type->sql = format(p, "interval %s", spelling(p, previous(p)));
    take(p, "#(");
    if (take(p, "TO")) {
        expect(p, fields);
        type->sql = format(p, "%s TO %s", type->sql, spelling(p, previous(p)));
        type->sql = format(p, "%s%s", type->sql, take_fraction(p, type));
    }
}

static void take_modifier(Parser *p, Type *type, Modifier modifier)
{
    switch (modifier) {
    case NO_MODIFIER:
        break;
    case IGNORED_SIZE:
        take(p, "#(");
        break;
    case LENGTH:
        take_length(p, type);
        break;
    case PRECISION:
    case OPEN_PRECISION:
        take_precision(p, type, modifier == OPEN_PRECISION);
        break;
    case FLOAT_DIGITS:
        /* Netezza counts decimal digits, and Db2 binary ones. */
        if (take(p, "(")) {
            type->sql = take_count(p, 53) <= (speaks(p, NETEZZA) ? 6 : 24) ? "real" : type->sql;
            expect(p, ")");
        }
        break;
    case FRACTION:
        take_time(p, type);
        break;
    case FIELDS:
        take_fields(p, type);
        break;
    }
}

Type take_type(Parser *p)
{
    const Spelling *known = find_spelling(p);
    Text marked = {0};
    Type type = {TYPE_OTHER};

    add_mark(p, &marked, peek(p, 0));
    if (known) {
        take(p, known->pattern);
        type = (Type){known->kind, known->native, known->range};
        take_modifier(p, &type, known->modifier);
    } else {
        refuse_any(p, missing_types);
        if (!is_name(peek(p, 0)) || sees(p, "NOT|NULL|DEFAULT|PRIMARY|UNIQUE|CHECK|REFERENCES"))
            unexpected(p, "a type");
        type.sql = take_table_name(p).sql;
        if (sees(p, "("))
            type.sql = format(p, "%s(%s)", type.sql, rewrite(p, take_group(p)));
    }
    if (take(p, "FOR BIT DATA"))
        type = (Type){type.kind == TYPE_CLOB ? TYPE_BLOB : TYPE_BYTES, "bytea", NULL, type.length};
    while (take(p, "[ ]"))
        type = (Type){TYPE_OTHER, format(p, "%s[]", type.sql)};
    add(p, &marked, "%s", type.sql);
    type.sql = marked.data;
    return type;
}
