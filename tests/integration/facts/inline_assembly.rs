//! Inline assembly that touches memory.

use super::*;
use crate::harness::Scratch;

fn with_operand(name: &str, qualifier: &str) -> String {
    format!(
        "void {name}(int *out, const int *in, int n) {{ for (int i = 0; i < n; i++) {{
             int x; __asm__ {qualifier}(\"ldr %w0, %1; mul %w0, %w0, %w0\" : \"=&r\"(x) : \"m\"(in[i])); out[i] = x * 3;
         }} }}\n"
    )
}

fn whole_loop(name: &str, clobbers: &str) -> String {
    format!(
        "void {name}(int *out, const int *in, long n) {{
             __asm__ volatile(\"1: ldr w9, [%1], 4; mul w9, w9, w9; str w9, [%0], 4; subs %2, %2, 1; b.ne 1b\"
                              : \"+r\"(out), \"+r\"(in), \"+r\"(n) : : \"x9\", \"cc\" {clobbers});
         }}\n"
    )
}

#[test]
fn a_volatile_statement_is_freed_only_by_a_promise_for_its_own_function() {
    let source = with_operand("plain", "")
        + &with_operand("kept", "volatile")
        + &whole_loop("promised", ", \"memory\"")
        + &whole_loop("unpromised", ", \"memory\"")
        + &whole_loop("unfenced", "");
    let main = "#include <stdio.h>
        void plain(int *, int *, int), promised(int *, int *, long);
        int main(void) {
            for (int n = 1; n < 70; n++) for (int shift = -2; shift < 3; shift++) {
                int all[80]; unsigned sum = 0;
                for (int i = 0; i < 80; i++) all[i] = i + 2;
                plain(all + 4 + shift, all + 4, n), promised(all + 4, all + 4 + shift, n);
                for (int i = 0; i < 80; i++) sum = sum * 31 + all[i];
                printf(\"%x\\n\", sum);
            }
        }";
    let files = Scratch::new();
    let config = files
        .write("own.toml", "[function.promised]\nassume-ordinary = true\n[function.unfenced]\nassume-ordinary = true");
    for toolchain in AARCH64.toolchains() {
        let optimized = launch(toolchain, &source, "", &format!("--assume-ordinary --config {}", config.display()));
        assert!(optimized.expansion("plain").promises.is_empty());
        assert_eq!(optimized.expansion("promised").promises, ["assume-ordinary"]);
        for name in ["kept", "unpromised", "unfenced"] {
            optimized.declined(name, &["inline-assembly"]);
        }
        assert_eq!(toolchain.run_with_main(&optimized.text, main), toolchain.run_with_main(&optimized.input, main));
        // Without the compiler's word, nothing shows what is volatile or clobbered.
        toolchain.target.optimize(&optimized.input, ROOM).declined("plain", &["inline-assembly"]);
    }
}

#[test]
fn a_clobber_of_memory_fences_both_edges() {
    let source =
        "void f(int *restrict out, const int *restrict in, int *restrict more, int n) { for (int i = 0; i < n; i++) {
            int x, y;
            out[i] = more[i] * n * n;
            __asm__(\"ldr %w0, [%2]\\n mul %w0, %w0, %w0\\n ldr %w1, [%2, 4]\\n mul %w1, %w1, %w1\"
                    : \"=&r\"(x), \"=&r\"(y) : \"r\"(in + i) : \"memory\");
            more[i] = x + y;
        } }";
    for toolchain in AARCH64.toolchains() {
        let optimized = launch(toolchain, source, "", "--assume-no-alias");
        assert_eq!(optimized.rewrite("f").pass, "schedule");
        assert_eq!(accesses(optimized.function("f")), "lslls", "{}", optimized.describe("f"));
        let inside = instructions(optimized.function("f")).into_iter().skip_while(|it| !it.starts_with("str")).skip(1);
        let names: Vec<String> = inside.filter_map(|it| Some(it.split(' ').next()?.to_owned())).collect();
        assert!(names.join(" ").contains("ldr ldr"), "{}", optimized.describe("f"));
    }
}

#[test]
fn a_nest_is_jammed_round_assembly_that_is_not_volatile() {
    let source = "void f(float *out, const float *matrix, const float *vector, int rows, int n) {
            for (int row = 0; row < rows; row++) {
                float sum = 0;
                for (int i = 0; i < n; i++) __asm__(\"fmadd %s0, %s1, %s2, %s0\" : \"+w\"(sum) : \"w\"(matrix[row * n + i]), \"w\"(vector[i]));
                out[row] = sum;
            }
        }";
    for toolchain in AARCH64.toolchains() {
        let optimized = launch(toolchain, source, "", "");
        assert!(optimized.report.loops.iter().any(|it| it.is_jammed()), "{}", optimized.describe("f"));
    }
}
