/*
 * memory_rate.c
 *    Prints the bytes a second at which one thread reads an array that no cache can hold.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define WORDS ((size_t)1 << 26)
#define PASSES 60

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    uint64_t *words = malloc(WORDS * sizeof *words), sum = 0;

    if (!words)
        return 1;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = i;

    double began = seconds();
    for (int pass = 0; pass < PASSES; pass++) {
        for (size_t i = 0; i < WORDS; i++)
            sum += words[i];
        __asm__ volatile("" : "+r"(sum) : "r"(words) : "memory");
    }
    printf("%.0f\n", (double)(PASSES * WORDS * sizeof *words) / (seconds() - began));
    free(words);
    return 0;
}
