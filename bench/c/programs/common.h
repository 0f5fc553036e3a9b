/* What the whole programs share. Each has a job between `job_start` and `job_end`, and prints a checksum of what it made.
   The argument `training` gives it other data, of other sizes, than it is judged on. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_training;
static unsigned seed, checksum;

static unsigned next(void) { return (seed = seed * 1664525 + 1013904223) >> 16; }

__attribute__((noinline)) void job_start(void) { __asm__ volatile("" ::: "memory"); }
__attribute__((noinline)) void job_end(void) { __asm__ volatile("nop" ::: "memory"); }

static void add_to_checksum(const void *made, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) checksum = checksum * 31 + ((const unsigned char *)made)[i];
}

/* Words from a vocabulary in which a few are common. `text` has 16 bytes to spare. */
static inline void make_text(char *text, size_t bytes) {
    static char words[600][12];
    for (int i = 0; i < 600; i++)
        for (int k = 2 + next() % 8; k--;) words[i][k] = "eeettaaooiinnsshrdlucmfwypvbg"[next() % 29];
    for (size_t at = 0; at < bytes;) at += sprintf(text + at, "%s ", words[next() % (1 + next() % 600)]);
}

/* A vowel: the harmonics of a gliding pitch, with some noise. */
static inline void make_sound(short *sound, int samples, int rate, int channels) {
    float pitch = is_training ? 210 : 140, glide = is_training ? -60 : 90;
    for (int i = 0; i < samples * channels; i++) {
        float time = (float)(i / channels) / rate, value = next() % 400;
        for (int k = 1; k < 16; k++) value += 4000.0f / k * sinf(6.2832f * k * (pitch + glide * time) * time + k * (i % channels));
        sound[i] = value;
    }
}

static void run(void);

int main(int count, char **arguments) {
    is_training = count > 1 && !strcmp(arguments[1], "training");
    seed = is_training ? 77 : 1;
    run();
    printf("%08x\n", checksum);
}
