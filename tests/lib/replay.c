/*
 * replay.c
 *    Runs a fuzzing harness on each file that is named, and on its prefixes, with no need of libFuzzer.
 */
#include <string.h>

#include "../fuzz/fuzz.h"

#define MOST_BYTES (1 << 20)
#define MOST_PREFIXES 300

int main(int argc, char **argv)
{
    static uint8_t bytes[MOST_BYTES];

    REQUIRE(argc > 1);
    for (int at = 1; at < argc; at++) {
        FILE *file = fopen(argv[at], "rb");

        REQUIRE(file);

        size_t size = fread(bytes, 1, sizeof bytes, file);

        fclose(file);
        puts(argv[at]);
        fflush(stdout);

        /* Each in a block of its own size, so that the sanitizer sees a read past its end. */
        for (size_t step = size / MOST_PREFIXES + 1; size > 0; size -= size < step ? size : step) {
            uint8_t *input = malloc(size);

            REQUIRE(input);
            LLVMFuzzerTestOneInput(memcpy(input, bytes, size), size);
            free(input);
        }
    }
    return 0;
}
