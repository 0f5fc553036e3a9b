// A program whose loops make known numbers of trips.
#define APART __attribute__((noinline))

float in[1100], out[1100];
int words[64];

APART void hot(float *to, const float *from, float by, long count) {
    for (long i = 0; i < count; i++) to[i] = from[i] * by;
}

APART void brief(int *to, const int *from, long count) {
    for (long i = 0; i < count; i++) to[i] = from[i] * from[i] + 3;
}

APART void cold(float *to, const float *from, long count) {
    for (long i = 0; i < count; i++) to[i] = from[i] * from[i];
}

APART float warm(const float *from, long count) {
    float sum = 0;
    for (long i = 0; i < count; i++) sum += from[i] * from[i + 1];
    return sum;
}

APART void begin(void) { __asm__ volatile(""); }
APART void finish(void) { __asm__ volatile("nop"); }

volatile long counts[] = {1000, 100, 2, 0};

int main(void) {
    brief(words, words + 32, counts[2]);
    begin();
    for (int call = 0; call < 30; call++) hot(out, in, 2, counts[call % 3 != 0]);
    for (int call = 0; call < 500; call++) brief(words, words + 32, counts[2]);
    out[0] = warm(in, counts[0]);
    if (counts[3]) cold(out, in, counts[3]);
    finish();
    return 0;
}

#ifdef BOARD
void on_reset(void) {
    // Lets the floating-point unit and Helium be used.
    *(volatile unsigned *)0xe000ed88 = 0xf00000;
    __asm__ volatile("isb" ::: "memory");
    main();
    __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab");
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {(void *)0x20070000, on_reset};
#endif
