/*
 * sql.c
 *    Just enough SQL reading to split a script, and to tell which columns an answer is sorted on.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

typedef struct Token {
    const char *text;
    size_t length; /* 0 at the end */
    int depth;     /* of parentheses */
} Token;

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static const char *past(const char *text, const char *closer)
{
    const char *found = strstr(text, closer);

    return found ? found + strlen(closer) : text + strlen(text);
}

static Token token_after(Token previous)
{
    const char *start = previous.text + previous.length;
    int depth = previous.depth + (previous.length == 1 && *previous.text == '(');

    for (;;) {
        start += strspn(start, " \t\r\n");
        if (strncmp(start, "--", 2) != 0 && strncmp(start, "/*", 2) != 0)
            break;
        start = past(start + 2, *start == '-' ? "\n" : "*/");
    }

    const char *end = start + (*start != '\0');

    if (*start == '\'' || *start == '"')
        end = past(end, *start == '"' ? "\"" : "'");
    while (is_word_byte(*start) && is_word_byte(*end))
        end++;
    return (Token){start, end - start, depth - (*start == ')')};
}

static Token first_token(const char *sql)
{
    return token_after((Token){.text = sql});
}

static bool spells(Token token, const char *word)
{
    size_t quotes = *token.text == '"' && token.length > 1;

    return token.length - 2 * quotes == strlen(word) &&
           strncasecmp(token.text + quotes, word, strlen(word)) == 0;
}

static bool is_keyword(Token token, const char *word)
{
    return token.depth == 0 && *token.text != '"' && spells(token, word);
}

char *next_statement(const char **script)
{
    Token token = first_token(*script);

    while (is_keyword(token, ";"))
        token = token_after(token);

    const char *start = token.text;

    for (*script = start; token.length > 0 && !is_keyword(token, ";"); token = token_after(token))
        *script = token.text + token.length;
    return *script > start ? format_text("%.*s", (int)(*script - start), start) : NULL;
}

static bool ends_expression(Token token)
{
    static const char *const words[] = {",",     "as",    "from",   "asc",  "desc",
                                        "nulls", "limit", "offset", "fetch"};

    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (is_keyword(token, words[i]))
            return true;
    return token.length == 0;
}

static bool same_expression(Token a, Token b)
{
    for (; !ends_expression(a) && !ends_expression(b); a = token_after(a), b = token_after(b))
        if (a.length != b.length || strncasecmp(a.text, b.text, a.length) != 0)
            return false;
    return ends_expression(a) && ends_expression(b);
}

/* The first token of a list's next item, or a token of no length after the last. */
static Token next_item(Token token)
{
    for (; token.length > 0 && !is_keyword(token, "from"); token = token_after(token))
        if (is_keyword(token, ","))
            return token_after(token);
    return first_token("");
}

/* The output column that a sort key stands for: by number, by name or by its text.  Else -1. */
static int column_of_key(Token key, Token select_list, char *const *names, int count)
{
    if (ends_expression(token_after(key))) {
        long number = strtol(key.text, NULL, 10);

        if (number >= 1 && number <= count)
            return (int)number - 1;
        for (int column = 0; column < count; column++)
            if (spells(key, names[column]))
                return column;
    }

    int found = -1;
    int items = 0;

    for (Token item = select_list; item.length > 0; item = next_item(item), items++)
        if (found < 0 && same_expression(key, item))
            found = items;
    return items == count ? found : -1; /* a * shifts the positions */
}

Ordering find_ordering(const char *sql, char *const *column_names, int column_count)
{
    Ordering ordering = {.unlimited_size = strlen(sql)};
    Token select_list = first_token("");
    Token key = select_list;

    for (Token token = first_token(sql); token.length > 0; token = token_after(token)) {
        Token next = token_after(token);

        if (is_keyword(token, "select") && select_list.length == 0)
            select_list = is_keyword(next, "distinct") ? token_after(next) : next;
        if (is_keyword(token, "order") && is_keyword(next, "by"))
            key = token_after(next);
        if (is_keyword(token, "limit") || is_keyword(token, "fetch") || is_keyword(token, "offset")) {
            if (!ordering.is_cut)
                ordering.unlimited_size = token.text - sql;
            ordering.is_cut = true;
        }
    }
    for (; key.length > 0 && !ordering.hidden_keys; key = next_item(key)) {
        int column = column_of_key(key, select_list, column_names, column_count);

        ordering.hidden_keys = column < 0 || ordering.key_count == MAX_SORT_KEYS;
        if (!ordering.hidden_keys)
            ordering.keys[ordering.key_count++] = column;
    }
    return ordering;
}
