/*
 * caseless.c
 *    In the root collation each printable ASCII character has one primary weight of its own, which its other
 *    case shares.  Other text may equal ASCII too, as full-width letters do.  Its primary weights then spell
 *    that ASCII, and ICU confirms the guess.
 */
#include "postgres.h"

#include "engine/job.h"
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
    uint8 *small = arena_alloc(scratch, text.length);
    bool is_plain = true;

    for (size_t i = 0; i < text.length; i++) {
        is_plain &= is_printable(text.data[i]);
        small[i] = small_letter(text.data[i]);
    }
    *ascii = (Bytes){small, text.length};
    return is_plain || spell_by_weights(caseless, text, scratch, ascii);
}
#endif
