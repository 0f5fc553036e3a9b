/* Calls a sample of CMSIS-DSP.
 *
 *     sample check [TEXT]    prints a checksum for each function whose name contains TEXT, over many sizes
 *     sample trace [TEXT]    calls each of them once, between two marks, and prints its name
 */
#include <stdio.h>
#include <string.h>

#include "arm_math.h"

enum { TRACED_SIZE = 256, TAPS = 24, STAGES = 3, BUFFER_BYTES = 8192 };

void sample_mark(void);

static union {
    float32_t f32[BUFFER_BYTES / 4];
    q63_t q63[BUFFER_BYTES / 8];
    q31_t q31[BUFFER_BYTES / 4];
    uint32_t u32[BUFFER_BYTES / 4];
    q15_t q15[BUFFER_BYTES / 2];
    q7_t q7[BUFFER_BYTES];
} a, b, out, state;

#define MARKED(call) (sample_mark(), (call), sample_mark())

/* Sizes that follow from n: a matrix of about n elements, and a transform of at least n points. */
static uint16_t side(uint32_t n) { return n == TRACED_SIZE ? 16 : 1 + n % 19; }
static uint16_t points(uint32_t n) { return n <= 16 ? 32 : n <= 40 ? 64 : n <= 100 ? 128 : 256; }
/* Given one sample, the Helium form of the Q31 biquad runs off the end of its buffers. */
static uint32_t not_one(uint32_t n) { return n == 1 ? 2 : n; }

#define MATRICES(type)                                                                                       \
    arm_matrix_instance_##type left = {side(n), side(n), a.type}, right = {side(n), side(n), b.type},        \
                               result = {side(n), side(n), out.type}

/* The NEON transforms do not work in place, and take a scratch buffer. */
#ifdef ARM_MATH_NEON
#define COMPLEX_TRANSFORM(type) f(&transform, a.type, out.type, state.type, 0)
#define REAL_TRANSFORM(type) f(&transform, a.type, out.type, state.type, 0)
#else
#define COMPLEX_TRANSFORM(type) f(&transform, a.type, 0, 1)
#define REAL_TRANSFORM(type) f(&transform, a.type, out.type, 0)
#endif

/* Each entry gives a function, the type of its data, and the code that calls it as `f` on `n` elements. */
#define SAMPLE(X)                                                                                            \
    X(arm_add_f32, f32, MARKED(f(a.f32, b.f32, out.f32, n)))                                                 \
    X(arm_mult_q15, q15, MARKED(f(a.q15, b.q15, out.q15, n)))                                                \
    X(arm_scale_q31, q31, MARKED(f(a.q31, 0x51234567, -1, out.q31, n)))                                      \
    X(arm_dot_prod_f32, f32, MARKED(f(a.f32, b.f32, n, out.f32)))                                            \
    X(arm_dot_prod_q7, q7, MARKED(f(a.q7, b.q7, n, out.q31)))                                                \
    X(arm_clip_f32, f32, MARKED(f(a.f32, out.f32, -0.5f, 0.5f, n)))                                          \
    X(arm_cmplx_conj_q15, q15, MARKED(f(a.q15, out.q15, n)))                                                 \
    X(arm_cmplx_mag_squared_q31, q31, MARKED(f(a.q31, out.q31, n)))                                          \
    X(arm_cmplx_dot_prod_f32, f32, MARKED(f(a.f32, b.f32, n, out.f32, out.f32 + 1)))                         \
    X(arm_cmplx_mult_cmplx_f32, f32, MARKED(f(a.f32, b.f32, out.f32, n)))                                    \
    X(arm_power_q31, q31, MARKED(f(a.q31, n, out.q63)))                                                      \
    X(arm_var_f32, f32, MARKED(f(a.f32, n, out.f32)))                                                        \
    X(arm_max_q15, q15, MARKED(f(a.q15, n, out.q15, out.u32 + 1)))                                           \
    X(arm_mse_f32, f32, MARKED(f(a.f32, b.f32, n, out.f32)))                                                 \
    X(arm_float_to_q15, f32, MARKED(f(a.f32, out.q15, n)))                                                   \
    X(arm_q15_to_float, q15, MARKED(f(a.q15, out.f32, n)))                                                   \
    X(arm_q31_to_q7, q31, MARKED(f(a.q31, out.q7, n)))                                                       \
    X(arm_weighted_average_f32, f32, MARKED(out.f32[0] = f(a.f32, b.f32, n)))                                \
    X(arm_euclidean_distance_f32, f32, MARKED(out.f32[0] = f(a.f32, b.f32, n)))                              \
    X(arm_chebyshev_distance_f32, f32, MARKED(out.f32[0] = f(a.f32, b.f32, n)))                              \
    X(arm_quaternion_product_f32, f32, MARKED(f(a.f32, b.f32, out.f32, n)))                                  \
    X(arm_welch_f32, f32, MARKED(f(out.f32, n)))                                                             \
    X(arm_vlog_q15, q15, for (uint32_t i = 0; i < n; i++) a.q15[i] = (a.q15[i] & 0x7fff) | 1;                \
      MARKED(f(a.q15, out.q15, n)))                                                                          \
    X(arm_conv_f32, f32, MARKED(f(a.f32, n, b.f32, TAPS, out.f32)))                                          \
    X(arm_correlate_q31, q31, MARKED(f(a.q31, n, b.q31, TAPS, out.q31)))                                     \
    X(arm_fir_f32, f32, arm_fir_instance_f32 filter; arm_fir_init_f32(&filter, TAPS, b.f32, state.f32, n);   \
      MARKED(f(&filter, a.f32, out.f32, n)))                                                                 \
    X(arm_fir_q15, q15, arm_fir_instance_q15 filter; arm_fir_init_q15(&filter, TAPS, b.q15, state.q15, n);   \
      MARKED(f(&filter, a.q15, out.q15, n)))                                                                 \
    X(arm_lms_f32, f32, arm_lms_instance_f32 filter;                                                         \
      arm_lms_init_f32(&filter, TAPS, b.f32, state.f32, 0.01f, n);                                           \
      MARKED(f(&filter, a.f32, a.f32 + n, out.f32, out.f32 + n, n)))                                         \
    X(arm_biquad_cascade_df1_q31, q31, arm_biquad_casd_df1_inst_q31 filter;                                  \
      arm_biquad_cascade_df1_init_q31(&filter, STAGES, b.q31, state.q31, 1);                                 \
      MARKED(f(&filter, a.q31, out.q31, not_one(n))))                                                        \
    X(arm_biquad_cascade_df2T_f32, f32, arm_biquad_cascade_df2T_instance_f32 filter;                         \
      for (int i = 0; i < 5 * STAGES; i++) b.f32[i] *= 0.4f;                                                 \
      arm_biquad_cascade_df2T_init_f32(&filter, STAGES, b.f32, state.f32);                                   \
      MARKED(f(&filter, a.f32, out.f32, n)))                                                                 \
    X(arm_mat_add_q15, q15, MATRICES(q15); MARKED(f(&left, &right, &result)))                                \
    X(arm_mat_mult_f32, f32, MATRICES(f32); MARKED(f(&left, &right, &result)))                               \
    X(arm_mat_mult_q31, q31, MATRICES(q31); MARKED(f(&left, &right, &result)))                               \
    X(arm_mat_trans_f32, f32, MATRICES(f32); MARKED(f(&left, &result)))                                      \
    X(arm_mat_vec_mult_f32, f32, MATRICES(f32); MARKED(f(&left, b.f32, out.f32)))                            \
    X(arm_cfft_f32, f32, arm_cfft_instance_f32 transform; arm_cfft_init_f32(&transform, points(n));          \
      MARKED(COMPLEX_TRANSFORM(f32)))                                                                        \
    X(arm_cfft_q31, q31, arm_cfft_instance_q31 transform; arm_cfft_init_q31(&transform, points(n));          \
      MARKED(COMPLEX_TRANSFORM(q31)))                                                                        \
    X(arm_rfft_fast_f32, f32, arm_rfft_fast_instance_f32 transform;                                          \
      arm_rfft_fast_init_f32(&transform, points(n)); MARKED(REAL_TRANSFORM(f32)))                            \
    X(arm_spline_f32, f32, arm_spline_instance_f32 spline;                                                   \
      for (int i = 0; i < TAPS; i++) a.f32[i] = i;                                                           \
      for (uint32_t i = 0; i < n; i++) a.f32[TAPS + i] = (float)i * TAPS / n;                                \
      arm_spline_init_f32(&spline, ARM_SPLINE_NATURAL, a.f32, b.f32, TAPS, state.f32, state.f32 + 4 * TAPS); \
      MARKED(f(&spline, a.f32 + TAPS, out.f32, n)))                                                          \
    X(arm_svm_linear_predict_f32, f32, arm_svm_linear_instance_f32 machine; const int32_t classes[] = {3, 7}; \
      arm_svm_linear_init_f32(&machine, 4, n, 0.1f, a.f32 + n, b.f32, classes);                              \
      MARKED(f(&machine, a.f32, out.q31)))

#define DEFINE(function, type, ...)                                                                          \
    static void call_##function(uint32_t n) {                                                                \
        __typeof__(&function) f = function;                                                                  \
        __VA_ARGS__;                                                                                         \
    }
SAMPLE(DEFINE)

#define ENTRY(function, type, ...) {#function, #type, call_##function},
static const struct entry {
    const char *name, *type;
    void (*call)(uint32_t n);
} entries[] = {SAMPLE(ENTRY)};

static void fill_buffers(const struct entry *entry, uint32_t seed) {
    int is_float = !strcmp(entry->type, "f32");
    for (int i = 0; i < BUFFER_BYTES / 4; i++) {
        a.u32[i] = seed = seed * 747796405u + 2891336453u;
        b.u32[i] = seed = seed * 747796405u + 2891336453u;
        if (is_float) a.f32[i] = a.q31[i] * 0x1p-31f, b.f32[i] = b.q31[i] * 0x1p-31f;
        out.u32[i] = state.u32[i] = 0;
    }
}

static uint64_t fold_buffers(uint64_t checksum) {
    for (int i = 0; i < BUFFER_BYTES / 8; i++) {
        const uint64_t words[] = {a.q63[i], b.q63[i], out.q63[i], state.q63[i]};
        for (int j = 0; j < 4; j++) checksum = (checksum ^ checksum >> 29 ^ words[j]) * 0x9e3779b97f4a7c15u;
    }
    return checksum;
}

static void check(const struct entry *entry) {
    uint64_t checksum = 0;
    for (uint32_t n = 1; n <= TRACED_SIZE; n += n < 70 ? 1 : 31) {
        fill_buffers(entry, n);
        entry->call(n);
        checksum = fold_buffers(checksum);
    }
    /* Newlib may be built without `long long` formats. */
    printf("%s %08x%08x\n", entry->name, (unsigned)(checksum >> 32), (unsigned)checksum);
}

static void trace(const struct entry *entry) {
    fill_buffers(entry, TRACED_SIZE);
    entry->call(TRACED_SIZE);
    puts(entry->name);
}

int main(int count, char **arguments) {
    if (count < 2) return 2;
    const char *text = count > 2 ? arguments[2] : "";
    /* `check` and `trace` take the functions whose name holds the text, and `one` traces that of this very name. */
    int is_one = !strcmp(arguments[1], "one");
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (is_one ? !strcmp(entries[i].name, text) : strstr(entries[i].name, text) != NULL)
            (strcmp(arguments[1], "check") ? trace : check)(&entries[i]);
    return 0;
}
