//! Plain C whose rewrites are hard to prove, each for a reason of its own.

use crate::harness::Toolchain;
use crate::harness::target::{A9_ARM, AARCH64, M7, M55};
use crate::random::GROWTH;

/// The first loop of `f` has to be rewritten, and no proof may fail. Returns how many loops are rewritten.
#[track_caller]
fn proved(toolchain: Toolchain, flags: &str, arguments: &str, source: &str) -> usize {
    let assembly = toolchain.compile(&format!("#include <stdint.h>\n{source}"), flags);
    let optimized = toolchain.target.optimize(&assembly, &format!("{GROWTH} {arguments}"));
    optimized.rewrite("f");
    optimized.report.loops.iter().filter(|found| found.rewrite.is_some()).count()
}

#[test]
fn loops_in_a_row_that_touch_no_memory() {
    let fibonacci = |at: usize| {
        format!("{{ int a = {at}, b = 1, k = n[{at}]; while (k--) {{ int c = a + b; a = b; b = c; }} out[{at}] = a; }}")
    };
    let source = format!("void f(int *out, const int *n) {{ {} }}", (1..=6).map(fibonacci).collect::<String>());
    assert_eq!(proved(AARCH64.gcc(), "-O2 -mcpu=cortex-a55", "", &source), 6);
}

#[test]
fn conditional_products_that_start_from_constants() {
    let source = "int f(int weight, int steps, const int *gain) {
        int total = 0, level = 0;
        for (int i = 0; i < steps; i++) {
            if (gain) level = i * *gain;
            if (weight > 0) total += weight * level;
        }
        return total;
    }";
    proved(A9_ARM.clang(), "-O2", "", source);
}

#[test]
fn a_branch_on_the_low_bits_of_the_counter() {
    let source = "void f(float *out, const float *in, long from, long n) {
        for (long i = from; i < n; i++)
            if (!(i & 1)) out[i + 5] = (out[i] < 0 ? -out[i] : in[i]) + in[n - i];
    }";
    proved(AARCH64.gcc(), "-O2", "", source);
}

#[test]
fn branches_and_no_memory() {
    let source = "void f(int n) {
        for (int low = 0, high = 1; n; n--) {
            int step = low;
            while (step < high) step++;
            if (low < high) { int next = 2 * high - low; low = high; high = next; }
            else if (step != high) __builtin_abort();
        }
    }";
    // With a cost for taken branches, one way through the copies would be slower.
    proved(AARCH64.gcc(), "-O2", "--cpu generic", source);
}

#[test]
fn a_switch_with_cases_that_cannot_follow_one_another() {
    let source = "float gain;
    float f(float *out, float *a, float *b, long n, long k, long stride) {
        float p = 1;
        for (long i = k & 3; i < n; i++) {
            out[3] += gain * b[i * 5 & 15];
            out[2 * i] = a[stride * i + 5] + out[2 * i] + gain;
            switch (i * 5 & 7) {
                case 0: p = a[stride * i + 6] - b[2 * i + 2]; break;
                case 1: p = a[stride * i] + b[i * 5 & 15]; break;
                case 2: p = out[2 * i] + a[stride * i]; break;
                case 3: p = 130 - p; break;
                case 4: p = b[2 * i] + b[2 * i + 1]; break;
                case 5: p = b[2 * (i >> 1) + 6] * a[stride * i + 5]; break;
            }
        }
        return p;
    }";
    proved(AARCH64.gcc(), "-Os -fwrapv", "--cpu cortex-a53", source);
}

#[test]
fn a_register_that_the_first_passes_leave_alone() {
    let source = "long f(int *restrict out, int *restrict a, int *restrict b, long n) {
        int *cursor = out;
        for (int8_t i = n & 127; i--;) {
            out[i + 1] = a[i + 2] * b[i] < 0 ? -(a[i + 2] * b[i]) : b[8];
            out[9] += a[i] - b[n - i + 1];
            if (-49 > i && cursor < out + n) *cursor++ = out[i + 4] >> 15 ^ a[i + 4];
        }
        return cursor - out;
    }";
    proved(M7.clang(), "-Os -fno-omit-frame-pointer -fwrapv", "--keep-memory-order", source);
}

#[test]
fn a_value_that_is_narrow_in_the_first_passes() {
    let source = "static const int16_t table[16] = {3, 1, 4, 1, 5, 9, 2, 6, 53, 58, 97, 93, 23, 84, 62, 64};
    int f(int16_t *out, int16_t *a, int16_t *b, long stride) {
        int p = 1;
        for (unsigned long i = 36; i-- > 0;) {
            out[stride * i + 2] = a[i + 5] * b[10] < a[i] ? a[i + 5] * b[10] : a[i];
            switch (i * 5 & 7) {
                case 0: p -= a[i]; break;
                case 1: p = b[41 - i] > 127 ? 127 : b[41 - i] < -128 ? -128 : b[41 - i]; break;
                case 2: p = (int)i * a[i]; break;
                case 3: p = out[stride * i + 3] < 64 ? out[stride * i + 3] : 64; break;
                case 4: p = b[i] + b[i]; break;
                case 5: p = (int64_t)table[a[i + 4] & 15] * a[i + 6] >> 15; break;
            }
        }
        return p;
    }";
    proved(AARCH64.gcc(), "-O3 -fwrapv", "", source);
}

#[test]
fn a_value_that_is_read_in_two_widths() {
    let source = "long f(int16_t *a, int16_t *b, int r) {
        int p = 1, q = 2;
        long last = 0;
        for (long i = 1; i < 61; i++) {
            int kept = p + a[i] * 202 - a[i + 7];
            p = q, q = kept;
            int least = q < b[2 * i] ? q : b[2 * i];
            if (least > r) r = least, last = i;
        }
        return (p ^ q * r) + last;
    }";
    proved(AARCH64.clang(), "-O3 -fwrapv", "", source);
}

#[test]
fn a_prolog_with_other_copies_than_the_kernel() {
    let source = "long count;
    long f(int *restrict out, int *restrict a, int *restrict b, long n, long k) {
        int p = 1, q = 2, r = k & 7;
        count = n;
        for (long i = 0; i < count; i++) {
            int part = b[n - 1 - i] / ((b[i + 1] & 15) + 1);
            q += part > 127 ? 127 : part < -128 ? -128 : part;
            int kept = p;
            p = q, q = kept;
        }
        return p ^ q * r;
    }";
    proved(AARCH64.gcc(), "-Os -fwrapv", "--cpu cortex-a53", source);
}

#[test]
fn a_load_that_waits_while_a_later_one_has_its_address() {
    let source = "unsigned f(uint16_t *b, unsigned long n, unsigned k) {
        unsigned sum = 2, most = k & 15;
        for (unsigned long i = n; i-- > 0;) sum += b[2 * i + 3] * (most < b[2 * i + 7] ? most : b[2 * i + 7]);
        return sum;
    }";
    proved(AARCH64.gcc(), "-Os -fwrapv", "--passes pipeline --expected-trips 1000", source);
}

#[test]
fn loads_of_one_address_with_a_store_between_that_may_come_to_it() {
    let source = "float f(double *restrict out, double *restrict a, double *restrict b, long n, unsigned long k) {
        double sum = 1;
        long i = 0;
        for (uint16_t turn = 65500; turn != (uint16_t)(65500 + n); turn++, i++) {
            sum += (a[i + 1] * b[i * 5 & 15]) * (a[i + 5] * a[i >> 1]);
            double kept = out[3 * i];
            out[3 * i] = a[i], a[i] = kept;
        }
        return sum + 2.0 * (k & 7);
    }";
    proved(AARCH64.clang(), "-O3 -ffast-math -mcpu=cortex-a55 -fwrapv", "--expected-trips 1000", source);
}

#[test]
fn indices_that_may_wrap_and_move_at_different_speeds() {
    let source = "static const int8_t table[16] = {3, 1, 4, 1, 5, 9, 2, 6, 53, 58, 97, 93, 23, 84, 62, 64};
    int f(int8_t *restrict a, int8_t *restrict b, int n, int8_t gain) {
        int16_t sum = 2;
        for (int i = n - 1; i >= 0; i -= 3) {
            a[3 * i + 4] = b[i + 3] * a[3 * i + 2] - gain;
            sum += (int64_t)(a[3 * i] * table[a[3 * i + 1] & 15]) * (a[i] * b[a[3 * i] & 15]) >> 15;
        }
        return sum;
    }";
    proved(AARCH64.gcc(), "-O3 -ffast-math -mcpu=cortex-a55 -fwrapv", "--expected-trips 1000", source);
}

#[test]
fn a_counter_under_a_mask_that_repeats_in_the_first_passes() {
    let source = "int f(int n, int wanted, int found) {
        for (int i = 0; i < n; i++)
            if ((i & 37) == wanted) found = i;
        return found;
    }";
    proved(AARCH64.gcc(), "-O2 -mcpu=cortex-a55", "", source);
}

#[test]
fn an_overlap_test_that_passes_only_for_a_few_counts() {
    let source = "static const uint32_t table[16] = {3, 1, 4, 1, 5, 9, 2, 6, 53, 58, 97, 93, 23, 84, 62, 64};
    void f(int *out, int *a, long n) {
        for (long i = n - 1; i >= 0; i--) out[n - 1 - i] = (1 + (int)table[a[i] & 15]) / ((out[i + 6] & 15) + 1);
    }";
    proved(AARCH64.gcc(), "-Os -fwrapv -fno-pic", "--passes pipeline --expected-trips 1000", source);
}

/// Two loops with this body, of which the second goes on from the counter of the first.
fn in_two_halves(heading: &str, body: &str) -> String {
    format!("{heading} {{ long i = 0; for (; i < n >> 1; i++) {body} for (; i < n; i++) {body} }}")
}

#[test]
fn a_loop_that_is_entered_straight_from_the_one_before() {
    let heading = "void f(float *restrict out, float *restrict a, float *restrict b, long n)";
    let body = "out[i + 5] = (double)a[i] * b[i >> 1] < a[i + 2] ? (double)a[i] * b[i >> 1] : a[i + 2];";
    proved(AARCH64.gcc(), "-O3 -fwrapv", "--cpu generic", &in_two_halves(heading, body));
}

#[test]
fn an_overlap_test_that_is_of_the_count_and_of_its_start() {
    let heading = "void f(double *out, double *a, double *b, long n, long stride, double r)";
    let body = "{ out[2 * i + 7] = b[i * 5 & 15] + r; out[i + 2] = out[i] * 3 + (a[i + 1] + b[stride * i]); }";
    proved(AARCH64.gcc(), "-O2 -fwrapv", "", &in_two_halves(heading, body));
}

/// gcc unrolls the inner loop in full. Each of its ways out is then a path, for each way out of the hardware loop.
#[test]
fn a_last_iteration_with_many_paths() {
    let source = "double f(float *out, float *a, float *b, long n, uint64_t k) {
        double p = 1, q = 2, r = k & 7;
        long stride = k >> 8 & 3;
        for (long i = n - 1; i >= 0; i--) {
            out[2 * (n - 1 - i)] = (double)b[stride * i] - b[stride * i] + ((double)b[stride * i + 2] + out[2 * i]);
            for (int j = 0; j < (k >> 12 & 15); j++) p += (double)a[i + j] * b[j];
            r = q, q = p, p = (double)out[2 * i] + a[n - 1 - i] - b[stride * i + 4];
        }
        return p + q * r;
    }";
    proved(M55.gcc(), "-O3 -fwrapv", "--passes hardware-loops", source);
}

#[test]
fn an_address_that_moves_only_on_every_other_trip() {
    let source = "void f(uint64_t *out, uint64_t *a, uint64_t *b, long n) {
        for (uint64_t *at = a, *end = a + n; at != end; at++) {
            long i = at - a;
            out[i] = (uint64_t)((int64_t)b[2 * (i >> 1) + 6] * 23 >> 15) >> 12 ^ i * a[2 * i + 7];
        }
    }";
    proved(AARCH64.gcc(), "-O2", "--keep-memory-order", source);
}

/// gcc peels one trip for an odd count, so the counter starts from 0 or 1.
#[test]
fn half_of_a_counter_whose_start_is_small() {
    let source = "uint32_t f(uint8_t *restrict out, uint8_t *restrict a, uint8_t *restrict b, long n) {
        uint32_t sum1 = 1, sum2 = 2, sum3 = 3;
        for (uint32_t i = 0; i != (uint32_t)n; i++) {
            uint32_t gap = (uint32_t)b[(i >> 1) + 7] - a[i];
            a[(i >> 1) + 6] = gap < out[i] ? gap : out[i];
            sum1 += b[i], sum2 += (uint32_t)a[i + 3] + a[i], sum3 += i;
        }
        return sum1 - sum2 * sum3;
    }";
    proved(AARCH64.gcc(), "-O2 -funroll-loops -fno-strict-aliasing", "", source);
}

#[test]
fn a_byte_counter_whose_extension_is_needless() {
    let source = "float gain, bins[16];
    float f(float *out, float *a, float *b, long n) {
        float p = 1;
        for (int8_t i = n & 127; i--;) {
            p += a[i] * b[13] - gain;
            bins[i * 5 & 15] += b[2 * (i >> 1)];
            out[3 * (n - 1 - i) + 4] = 24824.0f * a[i];
        }
        return p;
    }";
    proved(M7.gcc(), "-O3 -funroll-loops", "--expander peel", source);
}

/// gcc enters the unrolled loop in its middle for an odd count.
#[test]
fn a_reordering_in_a_cycle_with_two_entries() {
    let source = "int16_t gain;
    int f(int16_t *out, int16_t *a, int16_t *b, long n, long k) {
        gain = k & 15;
        for (int row = 0; row <= (int)(k & 1); row++)
            for (long i = row; i < n; i++) {
                gain += a[i + 1] - a[n - 1 - i + 6];
                a[i] = (29 < b[i + 4] ? 29 : b[i + 4]) == 2;
                out[a[i + 2] & 15] += 1;
            }
        return 1 ^ (2 + gain) * (k & 7);
    }";
    let assembly = AARCH64.gcc().compile(&format!("#include <stdint.h>\n{source}"), "-O2 -funroll-loops");
    let optimized = AARCH64.optimize(&assembly, "--cpu cortex-a53");
    assert!(optimized.report.loops.iter().any(|found| found.rewrite.is_some()));
}
