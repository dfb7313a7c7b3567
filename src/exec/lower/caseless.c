/*
 * caseless.c
 *    In the root collation each printable ASCII character has one primary weight of its own, which its other
 *    case shares.  Other text may equal ASCII too, as full-width letters do.  Its primary weights then spell
 *    that ASCII, and ICU confirms the guess.
 */
#include "postgres.h"

#include "engine/job.h"
#include "engine/text/format.h"
#include "exec/lower/caseless.h"

#ifdef USE_ICU
#include <unicode/ucoleitr.h>
#include <unicode/ustring.h>

/* As in collation.c. */
#define WEAK(function) extern __typeof__(function) function __attribute__((weak))
WEAK(ucol_getAttribute);
WEAK(ucol_getLocaleByType);
WEAK(ucol_getRules);
WEAK(ucol_getReorderCodes);
WEAK(ucol_strcollUTF8);
WEAK(ucol_openElements);
WEAK(ucol_next);
WEAK(ucol_closeElements);
WEAK(u_strFromUTF8);

/* The longest that spells ASCII is a sign of three bytes for "rad/s2". */
#define MOST_WEIGHTS_IN_A_BYTE 4

struct Caseless {
    const UCollator *collator;
};

/* By the first 16 bits of a weight.  The host fills it before any thread reads it. */
static uint8 character_of_weight[1 << 16];
static uint16 weight_of_character[256]; /* 0 unless it is printable */

static bool is_printable(uint8 c)
{
    return c >= ' ' && c <= '~';
}

static uint8 small_letter(uint8 c)
{
    return c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c;
}

/* False if ICU's root collation is not as described above. */
static bool learn_weights(const UCollator *collator)
{
    bool is_as_described = true;

    for (uint8 c = ' '; is_printable(c) && is_as_described; c++) {
        UErrorCode status = U_ZERO_ERROR;
        UChar character = c;
        UCollationElements *elements = ucol_openElements(collator, &character, 1, &status);
        uint32 weight = (uint32)ucol_next(elements, &status) >> 16;

        is_as_described = U_SUCCESS(status) && weight != 0 &&
                          ucol_next(elements, &status) == UCOL_NULLORDER &&
                          (!character_of_weight[weight] || character_of_weight[weight] == small_letter(c));
        character_of_weight[weight] = small_letter(c);
        weight_of_character[c] = (uint16)weight;
        ucol_closeElements(elements);
    }
    return is_as_described;
}

const Caseless *caseless_of(pg_locale_t locale)
{
    static const struct {
        UColAttribute name;
        UColAttributeValue value;
    } wanted[] = {{UCOL_STRENGTH, UCOL_SECONDARY},
                  {UCOL_ALTERNATE_HANDLING, UCOL_NON_IGNORABLE},
                  {UCOL_CASE_LEVEL, UCOL_OFF},
                  {UCOL_NUMERIC_COLLATION, UCOL_OFF}};
    static bool has_tried, has_weights;
    const UCollator *collator = locale->info.icu.ucol;
    UErrorCode status = U_ZERO_ERROR;
    int32 rule_length;

    const char *source = ucol_getLocaleByType(collator, ULOC_ACTUAL_LOCALE, &status);
    ucol_getRules(collator, &rule_length);
    if (!source || (*source && strcmp(source, "root") != 0) || rule_length > 0 ||
        ucol_getReorderCodes(collator, NULL, 0, &status) > 0)
        return NULL;
    for (size_t i = 0; i < lengthof(wanted); i++)
        if (ucol_getAttribute(collator, wanted[i].name, &status) != wanted[i].value)
            return NULL;
    if (!has_tried)
        has_weights = learn_weights(collator);
    has_tried = true;

    Caseless *caseless = has_weights ? palloc(sizeof *caseless) : NULL;
    if (caseless)
        caseless->collator = collator;
    return caseless;
}

static bool spell_by_weights(const Caseless *caseless, Bytes text, Arena *scratch, Bytes *ascii)
{
    UChar *units = arena_alloc(scratch, sizeof(UChar) * (text.length + 1));
    uint8 *spelt = arena_alloc(scratch, MOST_WEIGHTS_IN_A_BYTE * text.length);
    size_t length = 0;
    UErrorCode status = U_ZERO_ERROR;
    int32 unit_count = 0, element;

    u_strFromUTF8(units, (int32)text.length + 1, &unit_count, (const char *)text.data, (int32)text.length,
                  &status);

    UCollationElements *elements = ucol_openElements(caseless->collator, units, unit_count, &status);
    bool is_spelt = true;
    while (is_spelt && U_SUCCESS(status) && (element = ucol_next(elements, &status)) != UCOL_NULLORDER) {
        uint32 weight = (uint32)element >> 16;

        if (weight == 0)
            continue;
        is_spelt = character_of_weight[weight] && length < MOST_WEIGHTS_IN_A_BYTE * text.length;
        if (is_spelt)
            spelt[length++] = character_of_weight[weight];
    }
    ucol_closeElements(elements);
    *ascii = (Bytes){spelt, length};
    is_spelt = is_spelt && ucol_strcollUTF8(caseless->collator, (const char *)text.data, (int32)text.length,
                                            (const char *)spelt, (int32)length, &status) == UCOL_EQUAL;
    if (U_FAILURE(status))
        engine_fail(FAILURE_OUT_OF_MEMORY, "collation failed with ICU's error %d", (int)status);
    return is_spelt;
}

bool caseless_ascii(const Caseless *caseless, Bytes text, Arena *scratch, Bytes *ascii)
{
    typedef uint8 Sixteen __attribute__((vector_size(16), aligned(1)));
    const Sixteen places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    uint8 *small = arena_alloc(scratch, text.length + sizeof(Sixteen));
    Sixteen others = {0};

    for (size_t at = 0; at < text.length; at += sizeof(Sixteen)) {
        Sixteen bytes = *(const Sixteen *)(text.data + at);

        others |= (Sixteen)(bytes - ' ' > '~' - ' ') &
                  (Sixteen)(places < (uint8)LESSER(text.length - at, sizeof(Sixteen)));
        *(Sixteen *)(small + at) = bytes | ((Sixteen)(bytes - 'A' < 26) & ('a' - 'A'));
    }
    *ascii = (Bytes){small, text.length};
    return (load_word(&others) | load_word((const uint8 *)&others + 8)) == 0 ||
           spell_by_weights(caseless, text, scratch, ascii);
}

static ALWAYS_INLINE uint64 small_letters(uint64 ascii)
{
    return ascii |
           ((ascii + EACH_BYTE(0x80 - 'A')) & ~(ascii + EACH_BYTE(0x7f - 'Z')) & EACH_BYTE(0x80)) >> 2;
}

/* How many bytes at the start are printable, and the same but for case.  It may count some past `length`. */
static size_t count_alike(const uint8 *a, const uint8 *b, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(uint64)) {
        uint64 left = load_word(a + at), right = load_word(b + at), ascii = left & EACH_BYTE(0x7f);
        uint64 others =
            (left | right | ~(ascii + EACH_BYTE(0x80 - ' ')) | (ascii + EACH_BYTE(1))) & EACH_BYTE(0x80);
        uint64 stops = others | (small_letters(ascii) ^ small_letters(right & EACH_BYTE(0x7f)));

        if (stops)
            return at + (size_t)__builtin_ctzll(stops) / 8;
    }
    return length;
}

/* No later character changes a printable one's primary weight, so the first difference decides. */
bool caseless_compare(Bytes a, Bytes b, int *order)
{
    size_t shared = LESSER(a.length, b.length), at = count_alike(a.data, b.data, shared);

    if (at < shared) {
        int left = weight_of_character[a.data[at]], right = weight_of_character[b.data[at]];

        *order = left - right;
        return left != 0 && right != 0;
    }
    *order = (a.length > b.length) - (a.length < b.length);
    return *order == 0 || weight_of_character[(*order > 0 ? a : b).data[shared]] != 0;
}
#endif
