// Calls one kernel as its authors did when they timed it. The build defines KERNEL, SET_UP, ROUNDS, and CALLS,
// which is a series of `TIME(n, argument...)`.
//
// The program has no C library, so that it is quick to link and to read.

// No kernel's path depends on its data, so the arrays and the tables stay zero.
enum { BYTES = 1 << 16, MARGIN = 1 << 12, TABLE_BYTES = 1 << 12 };
static _Alignas(64) char arrays[4][BYTES];
#define a (arrays[0] + MARGIN)
#define b (arrays[1] + MARGIN)
#define c (arrays[2] + MARGIN)
#define d (arrays[3] + MARGIN)

// What the assembly expects from the rest of its library.
unsigned OPENSSL_armcap_P;
_Alignas(64) char dav1d_mc_subpel_filters[TABLE_BYTES], dav1d_mc_warp_filter[TABLE_BYTES],
    dav1d_obmc_masks[TABLE_BYTES], dav1d_sm_weights[TABLE_BYTES], dav1d_filter_intra_taps[TABLE_BYTES];

void KERNEL(), aes_hw_set_encrypt_key(), vpaes_set_encrypt_key();
static void (*volatile pointer)() = KERNEL;

// The compiler must not know it, so that programs that differ in ROUNDS have the same code.
static volatile int rounds = ROUNDS;

// dav1d's checkasm times four calls in a row, through a pointer, and repeats that before it goes on to the next size.
#define TIME(size, ...)                                                                     \
    for (int left = rounds; left > 0; left--) {                                             \
        enum { n = size };                                                                  \
        kernel(__VA_ARGS__), kernel(__VA_ARGS__), kernel(__VA_ARGS__), kernel(__VA_ARGS__); \
    }

__attribute__((noipa)) static void calls(void) {
    void (*kernel)() = pointer;
    CALLS
}

__attribute__((noipa)) void start_timing(void) {}
__attribute__((noipa)) void stop_timing(void) {}

void _start(void) {
    SET_UP;
    start_timing();
    calls();
    stop_timing();
    // Linux's `exit(0)`.
#ifdef __aarch64__
    __asm__ volatile("mov x0, #0\n\tmov x8, #93\n\tsvc #0");
#else
    __asm__ volatile("mov r0, #0\n\tmov r7, #1\n\tsvc #0");
#endif
}
