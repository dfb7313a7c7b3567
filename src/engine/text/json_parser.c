/*
 * json_parser.c
 *    Turns JSON into the very bytes that jsonb_in() makes.  It first lists the document's values in the order
 *    of the text, and then writes them in jsonb's order.
 */
#include <stdlib.h>

#include "engine/text/jsonb_format.h"
#include "engine/text/value.h"
#include "engine/text/varlena.h"

/* Far below what PostgreSQL's least max_stack_depth allows. */
#define MOST_DEPTH 64

#define NODES_ON_STACK 256
#define FEW_KEYS 24
#define SMALL_DOCUMENT_BYTES 64

/* Short strings and numbers are copied with what follows them, which is quicker. */
#define SPILLED_BYTES DECIMAL_NUMERIC_BYTES

typedef struct Node {
    Bytes bytes; /* a string; for a number, just the length of `numeric` */
    uint32_t kind;
    uint32_t header; /* a container's */
    uint32_t span;   /* how many nodes it and its descendants are */
    uint8_t numeric[DECIMAL_NUMERIC_BYTES];
} Node;

typedef struct Document {
    const uint8_t *at, *end;
    bool utf8;
    Node *nodes;
    int count, capacity;
    size_t most_bytes;
    Arena *parent;
    Arena *scratch; /* made when it is first needed */
} Document;

static Arena *scratch_of(Document *self)
{
    return self->scratch ? self->scratch : (self->scratch = arena_create_child(self->parent));
}

static ALWAYS_INLINE Node *add_node(Document *self, JsonKind kind)
{
    if (UNLIKELY(self->count == self->capacity))
        self->nodes = ARENA_GROW(scratch_of(self), Node, self->nodes, self->count, &self->capacity);

    Node *node = &self->nodes[self->count++];
    node->bytes = EMPTY_BYTES;
    node->kind = kind;
    node->span = 1;
    self->most_bytes += sizeof(Word);
    return node;
}

/* The next byte that is not white space, or 0 at the end. */
static ALWAYS_INLINE uint8_t peek(Document *self)
{
    for (; self->at < self->end; self->at++)
        if (LIKELY(*self->at > ' ') ||
            !(1ULL << *self->at & (1ULL << ' ' | 1 << '\t' | 1 << '\n' | 1 << '\r')))
            return *self->at;
    return 0;
}

static ALWAYS_INLINE bool take(Document *self, uint8_t byte)
{
    if (peek(self) != byte)
        return false;
    self->at++;
    return true;
}

/* The first quote, backslash or control character; at or past the end if there is none. */
static ALWAYS_INLINE const uint8_t *find_special(const uint8_t *at, const uint8_t *end)
{
    for (; at < end; at += sizeof(uint64_t)) {
        uint64_t word = text_word(at), quotes = word ^ EACH_BYTE('"'), escapes = word ^ EACH_BYTE('\\');
        uint64_t found = ((quotes - EACH_BYTE(1)) | (escapes - EACH_BYTE(1)) | (word - EACH_BYTE(' '))) &
                         ~word & EACH_BYTE(0x80);

        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    return at;
}

/* The number of a \u escape at this place, or a negative. */
static int32_t read_code_unit(const uint8_t **at, const uint8_t *end)
{
    int32_t unit = 0;

    if (end - *at < 6 || memcmp(*at, "\\u", 2) != 0)
        return -1;
    for (int i = 2; i < 6 && unit >= 0; i++)
        unit = hex_digit((*at)[i]) < 0 ? -1 : unit * 16 + hex_digit((*at)[i]);
    *at += 6;
    return unit;
}

/* Writes the character of one \u escape, or of a pair of them.  Returns its end, or NULL. */
static uint8_t *unescape_unicode(const Document *self, const uint8_t **at, uint8_t *next)
{
    int32_t code = read_code_unit(at, self->end);

    if (code >= 0xd800 && code < 0xe000) {
        int32_t second = read_code_unit(at, self->end);

        if (code >= 0xdc00 || second < 0xdc00 || second >= 0xe000)
            return NULL;
        code = 0x10000 + ((code & 0x3ff) << 10) + (second & 0x3ff);
    }
    if (code <= 0 || (code >= 0x80 && !self->utf8))
        return NULL;

    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *next++ = (uint8_t)((following > 0 ? 0xff80 >> following : 0) | code >> 6 * following);
    while (following-- > 0)
        *next++ = 0x80 | (code >> 6 * following & 0x3f);
    return next;
}

static bool read_escaped_string(Document *self, Bytes *string)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const uint8_t *at = self->at, *close = at;

    while ((close = find_special(close, self->end)) < self->end && *close == '\\')
        close += 2;
    if (close >= self->end || *close != '"')
        return false;

    uint8_t *start = arena_alloc(scratch_of(self), (size_t)(close - at)), *next = start;
    while (next && at < close) {
        const uint8_t *special = find_special(at, self->end);
        const char *letter = memchr(letters, special[1], sizeof letters - 1);

        next = mempcpy(next, at, (size_t)(special - at));
        at = special;
        if (at < close && letter) {
            *next++ = (uint8_t)meanings[letter - letters];
            at += 2;
        } else if (at < close) {
            next = unescape_unicode(self, &at, next);
        }
    }
    self->at = close + 1;
    *string = (Bytes){start, next ? (size_t)(next - start) : 0};
    return next != NULL;
}

/* From just after the opening quote. */
static ALWAYS_INLINE bool read_string(Document *self)
{
    Node *node = add_node(self, JSON_STRING);
    const uint8_t *special = find_special(self->at, self->end);

    if (LIKELY(special < self->end && *special == '"')) {
        node->bytes = (Bytes){self->at, (size_t)(special - self->at)};
        self->at = special + 1;
    } else if (!read_escaped_string(self, &node->bytes)) {
        return false;
    }
    self->most_bytes += node->bytes.length;
    return true;
}

static bool is_digit_at(const Document *self, const uint8_t *at)
{
    return at < self->end && (uint8_t)(*at - '0') < 10;
}

/* JSON wants a digit on both sides of a point, and no leading zero. */
static bool read_number(Document *self)
{
    const uint8_t *first = self->at + (*self->at == '-'), *after = first;
    Node *node = add_node(self, JSON_NUMBER);
    Wide digits;
    int scale;

    while (is_digit_at(self, after))
        after++;
    if (after == first || (*first == '0' && after > first + 1) ||
        (after < self->end && *after == '.' && !is_digit_at(self, after + 1)) ||
        !(self->at = read_wide_decimal(self->at, self->end, &digits, &scale)))
        return false;
    node->bytes.length = decimal_to_numeric(digits, scale, node->numeric);
    self->most_bytes += sizeof(Word) + whole_words(node->bytes.length) + sizeof(Word) - 1;
    return true;
}

static ALWAYS_INLINE bool read_word(Document *self, const char *word, JsonKind kind)
{
    if ((size_t)(self->end - self->at) < strlen(word) || memcmp(self->at, word, strlen(word)) != 0)
        return false;
    self->at += strlen(word);
    add_node(self, kind);
    return true;
}

static bool read_container(Document *self, bool is_object, int depth);

static ALWAYS_INLINE bool read_value(Document *self, int depth)
{
    switch (peek(self)) {
    case 0:
        return false;
    case '"':
        self->at++;
        return read_string(self);
    case '{':
    case '[':
        return depth < MOST_DEPTH && read_container(self, *self->at++ == '{', depth + 1);
    case 't':
        return read_word(self, "true", JSON_TRUE);
    case 'f':
        return read_word(self, "false", JSON_FALSE);
    case 'n':
        return read_word(self, "null", JSON_NULL);
    default:
        return read_number(self);
    }
}

static bool read_container(Document *self, bool is_object, int depth)
{
    const uint8_t close = is_object ? '}' : ']';
    int index = self->count;
    uint32_t count = 0;

    add_node(self, JSON_CONTAINER);
    for (; !take(self, close); count++) {
        if ((count > 0 && !take(self, ',')) ||
            (is_object && !(take(self, '"') && read_string(self) && take(self, ':'))) ||
            !read_value(self, depth))
            return false;
    }
    self->nodes[index].header = count | (is_object ? IS_OBJECT : IS_ARRAY);
    self->nodes[index].span = (uint32_t)(self->count - index);
    self->most_bytes += 2 * sizeof(Word) - 1;
    return true;
}

/* Equal keys keep the order of the text. */
static int compare_keys(const void *left, const void *right)
{
    const Node *a = *(const Node *const *)left, *b = *(const Node *const *)right;
    int order = compare_json_keys(a->bytes, b->bytes);

    return order != 0 ? order : (a > b) - (a < b);
}

/* Lists an object's keys in jsonb's order, and returns how many.  Of equal keys the last stays. */
static uint32_t sort_keys(const Node *object, const Node **keys)
{
    uint32_t count = object->header & COUNT_MASK, kept = 0;
    const Node *key = object + 1;

    for (uint32_t i = 0; i < count; i++, key += 1 + key[1].span) {
        uint32_t place = i;

        for (; count <= FEW_KEYS && place > 0 && compare_json_keys(keys[place - 1]->bytes, key->bytes) > 0;
             place--)
            keys[place] = keys[place - 1];
        keys[place] = key;
    }
    if (count > FEW_KEYS)
        qsort(keys, count, sizeof(const Node *), compare_keys);
    for (uint32_t i = 0; i < count; i++)
        if (i + 1 == count || !bytes_equal(keys[i]->bytes, keys[i + 1]->bytes))
            keys[kept++] = keys[i];
    return kept;
}

static uint8_t *write_container(Document *self, const Node *node, uint8_t *out);

/* The output begins at a whole word, so its addresses show where the next one is. */
static ALWAYS_INLINE uint8_t *write_child(Document *self, const Node *node, uint8_t *out)
{
    if (node->kind == JSON_STRING && node->bytes.length > SPILLED_BYTES)
        return mempcpy(out, node->bytes.data, node->bytes.length);
    if (node->kind == JSON_STRING)
        return (uint8_t *)memcpy(out, node->bytes.data, SPILLED_BYTES) + node->bytes.length;
    if (node->kind != JSON_NUMBER && node->kind != JSON_CONTAINER)
        return out;
    *(Word *)out = 0;
    out += -(uintptr_t)out % sizeof(Word);
    if (node->kind == JSON_CONTAINER)
        return write_container(self, node, out);
    varlena_set_length(out, node->bytes.length);
    return (uint8_t *)memcpy(out + sizeof(Word), node->numeric, sizeof node->numeric) + node->bytes.length;
}

static uint8_t *write_container(Document *self, const Node *node, uint8_t *out)
{
    bool is_object = node->header & IS_OBJECT;
    uint32_t count = node->header & COUNT_MASK;
    const Node *few_keys[FEW_KEYS], **keys = few_keys, *element = node + 1;

    if (is_object) {
        keys = count > FEW_KEYS ? ARENA_ARRAY(scratch_of(self), const Node *, count) : few_keys;
        count = sort_keys(node, keys);
    }

    Word *entries = (Word *)out + 1;
    uint32_t children = count << is_object;
    uint8_t *first = (uint8_t *)(entries + children), *next = first;

    entries[-1] = (node->header & ~COUNT_MASK) | count;
    for (uint32_t i = 0; i < children; i++) {
        const Node *child = !is_object ? element : i < count ? keys[i] : keys[i - count] + 1;
        const uint8_t *start = next;

        next = write_child(self, child, next);
        entries[i] = child->kind << KIND_SHIFT |
                     (i % END_STRIDE == 0 ? HOLDS_END | (uint32_t)(next - first) : (uint32_t)(next - start));
        element += child->span * !is_object;
    }
    return next;
}

static bool convert(Document *self, Bytes text, bool as_jsonb, Bytes *value)
{
    add_node(self, JSON_CONTAINER)->header = IS_SCALAR | IS_ARRAY | 1;
    if (!read_value(self, 0) || peek(self) != 0 || self->at != self->end)
        return false;
    *value = text;
    if (!as_jsonb)
        return true;
    if (self->most_bytes > MOST_GROWTH * text.length + SMALL_DOCUMENT_BYTES)
        return false;

    uint8_t *start = arena_alloc(self->parent, self->most_bytes + SPILLED_BYTES);
    const Node *root = self->nodes + (self->nodes[1].kind == JSON_CONTAINER);

    *value = (Bytes){start, (size_t)(write_container(self, root, start) - start)};
    return true;
}

bool parse_json(const FieldSpec *spec, Bytes text, Arena *arena, Bytes *value)
{
    Node nodes[NODES_ON_STACK];
    Document document = {text.data, text.data + text.length, spec->utf8,     nodes,
                         0,         NODES_ON_STACK,          .parent = arena};
    bool is_parsed = convert(&document, text, spec->type == FIELD_JSONB, value);

    if (document.scratch)
        arena_destroy(document.scratch);
    return is_parsed;
}
