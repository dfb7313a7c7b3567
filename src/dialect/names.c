/*
 * names.c
 *    Gives each of a vendor's names one name in PostgreSQL, the same in every statement.
 */
#include <string.h>
#include <xxhash.h>

#include "dialect/parser.h"

#define NAME_BYTES 63
#define MOST_COLUMNS 1600
#define MOST_KEYS 4

/* The words that PostgreSQL does not take as the name of a table or column. */
static const char reserved_words[] =
    "ALL|ANALYSE|ANALYZE|AND|ANY|ARRAY|AS|ASC|ASYMMETRIC|AUTHORIZATION|BINARY|BOTH|CASE|CAST|CHECK|COLLATE|"
    "COLLATION|COLUMN|CONCURRENTLY|CONSTRAINT|CREATE|CROSS|CURRENT_CATALOG|CURRENT_DATE|CURRENT_ROLE|"
    "CURRENT_SCHEMA|CURRENT_TIME|CURRENT_TIMESTAMP|CURRENT_USER|DEFAULT|DEFERRABLE|DESC|DISTINCT|DO|ELSE|END|"
    "EXCEPT|FALSE|FETCH|FOR|FOREIGN|FREEZE|FROM|FULL|GRANT|GROUP|HAVING|ILIKE|IN|INITIALLY|INNER|INTERSECT|"
    "INTO|IS|ISNULL|JOIN|LATERAL|LEADING|LEFT|LIKE|LIMIT|LOCALTIME|LOCALTIMESTAMP|NATURAL|NOT|NOTNULL|NULL|"
    "OFFSET|ON|ONLY|OR|ORDER|OUTER|OVERLAPS|PLACING|PRIMARY|REFERENCES|RETURNING|RIGHT|SELECT|SESSION_USER|"
    "SIMILAR|SOME|SYMMETRIC|SYSTEM_USER|TABLE|TABLESAMPLE|THEN|TO|TRAILING|TRUE|UNION|UNIQUE|USER|USING|"
    "VARIADIC|VERBOSE|WHEN|WHERE|WINDOW|WITH";

const char *folded_name(Parser *p, Token token)
{
    char *name = format(p, "%s", contents(p, token));
    size_t length = strlen(name);

    while (speaks(p, DB2) && length > 0 && name[length - 1] == ' ')
        name[--length] = '\0';
    if (length == 0)
        mistake(p, "a name cannot be empty");
    /* A name that could have been written bare is the bare one.  Teradata and Omnidex have no other kind. */
    if (token.kind == TOKEN_WORD || speaks(p, TERADATA | OMNIDEX) ||
        !strpbrk(name, "abcdefghijklmnopqrstuvwxyz"))
        for (size_t i = 0; i < length; i++)
            if (name[i] >= 'A' && name[i] <= 'Z')
                name[i] += 'a' - 'A';
    return name;
}

/* PostgreSQL would cut a long name, and so could take two names for one. */
static const char *shortened(Parser *p, const char *name)
{
    size_t length = strlen(name), kept = NAME_BYTES - 9;

    if (length <= NAME_BYTES)
        return name;
    while (kept > 0 && ((name[kept] & 0xC0) == 0x80 || name[kept] == MARK_END))
        kept--;
    return format(p, "%.*s_%08x", (int)kept, name, XXH32(name, length, 0));
}

const char *quoted_name(Parser *p, const char *name)
{
    Text text = {0};

    add(p, &text, "\"");
    for (const char *c = shortened(p, name); *c; c++)
        add_bytes(p, &text, *c == '"' ? "\"\"" : c, 1 + (*c == '"'));
    add(p, &text, "\"");
    return text.data;
}

const char *native_name(Parser *p, const char *name)
{
    size_t length = strlen(name);
    bool is_bare = length <= NAME_BYTES && strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789") == length &&
                   *name > '9' && !token_among((Token){TOKEN_WORD, name, length}, reserved_words);

    return is_bare ? name : quoted_name(p, name);
}

bool is_plain_word(Token token)
{
    return token.kind == TOKEN_WORD && token.length <= NAME_BYTES && !memchr(token.text, '#', token.length);
}

static const char *take_folded(Parser *p)
{
    if (!is_name(peek(p, 0)))
        unexpected(p, "a name");

    const char *name = folded_name(p, peek(p, 0));
    p->at++;
    return name;
}

const char *take_name(Parser *p)
{
    return native_name(p, take_folded(p));
}

TableName take_table_name(Parser *p)
{
    TableName name = {.bare = take_folded(p)};
    const char *database = "";

    if (take(p, ". .")) {
        database = format(p, "%s.", native_name(p, name.bare));
        name = (TableName){.schema = "public", .bare = take_folded(p)};
    }
    while (!*database && take(p, ".")) {
        database = name.schema ? format(p, "%s.", name.schema) : "";
        name.schema =
            speaks(p, DB2) && strcmp(name.bare, "session") == 0 ? "pg_temp" : native_name(p, name.bare);
        name.bare = take_folded(p);
    }
    name.sql = native_name(p, name.bare);
    if (name.schema)
        name.sql = format(p, "%s%s.%s", database, name.schema, name.sql);
    return name;
}

Names take_names(Parser *p)
{
    Names names = {0};

    expect(p, "(");
    do {
        const char *name = native_name(p, take_table_name(p).bare);

        if (has_name(&names, name)) {
            p->at--;
            mistake(p, "column %s is listed twice", name);
        }
        add_name(p, &names, name);
    } while (take(p, ","));
    expect(p, ")");
    return names;
}

bool has_name(const Names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

void add_name(Parser *p, Names *names, const char *name)
{
    if (has_name(names, name))
        return;
    if (names->count == MOST_COLUMNS)
        refuse_limit(p, "a table or list can have at most %d columns", MOST_COLUMNS);
    if (names->count == names->room) {
        const char **items = allocate(p, (names->room = names->room * 2 + 4) * sizeof *items);

        for (size_t i = 0; i < names->count; i++)
            items[i] = names->items[i];
        names->items = items;
    }
    names->items[names->count++] = name;
}

void add_names(Parser *p, Names *names, Names more)
{
    for (size_t i = 0; i < more.count; i++)
        add_name(p, names, more.items[i]);
}

const char *name_list(Parser *p, Names names)
{
    Text list = {0};

    for (size_t i = 0; i < names.count; i++)
        add_item(p, &list, ", ", "%s", names.items[i]);
    return text_of(list);
}

const char *key_literal(Parser *p, Names names)
{
    if (names.count > MOST_KEYS) {
        names.count = MOST_KEYS;
        remark(p, "only the first four key columns place and organize the rows");
    }
    /* Bare, this one word means no key at all. */
    const char *list = name_list(p, names);
    return literal(p, strcmp(list, "random") == 0 || strcmp(list, "replicated") == 0 ? quoted_name(p, list)
                                                                                     : list);
}
