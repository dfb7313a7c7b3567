/*
 * script.c
 *    Cuts a script into steps under each dialect and terminator, fills in its placeholders, and reads its
 *    commands.  The steps must move forward and stay inside the text.
 */
#include <string.h>

#include "fuzz.h"

#include "dialect/script/script.h"

static void read_steps(const char *text, const char *terminator, DialectOptions options)
{
    Variables variables = {(Variable[]){{"a", "it's"}, {"a.b", "-1"}}, 2};
    const char *done = text, *end = text + strlen(text);
    Script script = script_open(text, end - text, (Span){terminator, strlen(terminator)}, options);

    for (Step step; (step = script_next(&script)).kind != STEP_END; done = script.lexer.at) {
        char *filled;
        size_t length;
        FILE *out = open_memstream(&filled, &length);

        REQUIRE(out && script.lexer.at > done && step.source.text >= done &&
                step.source.text + step.source.length <= end);
        fill_placeholders(step.source, &variables, options, out);
        fclose(out);
        REQUIRE(offset_before_filling(step.source, &variables, options, length / 2) <= step.source.length);
        if (step.kind == STEP_COMMAND) {
            Directive directive = read_directive(filled);

            REQUIRE(directive.name.length <= length + 1 && directive.argument.length <= length);
            REQUIRE(directive.kind != DIRECTIVE_REFUSED || directive.reason);
        }
        free(filled);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const terminators[] = {";", "@", ""};
    char *text = strndup((const char *)data, size);

    REQUIRE(text);
    for (size_t i = 0; i < sizeof terminators / sizeof *terminators; i++) {
        read_steps(text, terminators[i], (DialectOptions){DIALECT_POSTGRES});
        read_steps(text, terminators[i], (DialectOptions){DIALECT_TERADATA, .backslash_escapes = true});
    }
    free(text);
    return 0;
}
