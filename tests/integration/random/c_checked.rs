//! Random C loops with bounds checks, which fail in some calls: early, late, or in the last trip.

use fastrand::Rng;

use crate::harness::seeds::{one_in, pick};

const TYPES: [&str; 4] = ["uint8_t", "int16_t", "uint32_t", "float"];
const COUNTERS: [&str; 4] = ["unsigned long", "long", "unsigned", "int"];
/// A check that fails does not return, and what it was given is the function's result.
const PRELUDE: &str = "#include \"subject.h\"
int setjmp(void *) __attribute__((returns_twice));
void longjmp(void *, int) __attribute__((noreturn));
#ifdef __arm__
/* The board's library is built with no floating point. */
#define KEEP_VECTORS __asm__ volatile(\"\" ::: \"d8\", \"d9\", \"d10\", \"d11\", \"d12\", \"d13\", \"d14\", \"d15\")
#else
#define KEEP_VECTORS
#endif
static uint64_t caught, jump[128];
__attribute__((noinline, noreturn)) static void panic(int check, long index, int datum) {
    caught = check + 16 * index + 4096 * datum;
    longjmp(jump, 1);
}
";

pub fn file(seeds: impl Iterator<Item = u64>) -> String {
    format!("{PRELUDE}{}", seeds.map(kernel).collect::<String>())
}

fn kernel(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed).fork();
    let element = pick(random, &TYPES);
    let counter = pick(random, &COUNTERS);
    let strides = [(); 3].map(|()| pick(random, &[1, 1, 1, 2, 3]));
    let (header, index) =
        pick(random, &[("i = 0; i < n; i++", "i"), ("i = 0; i != n; i++", "i"), ("i = n; i > 0; i--", "(i - 1)")]);

    let mut bounds = String::new();
    let mut number = 0;
    let mut checked = |random: &mut Rng, buffer: usize| {
        let place = format!("{} * {index} + {}", strides[buffer], random.u32(..3));
        if one_in(random, 5) {
            return (String::new(), place);
        }
        // Most calls have room, and the others lack a little or all of it.
        number += 1;
        let lack =
            pick(random, &["(k >> $ & 7) * (k >> 8 + $ & 1)", "(k >> $ & 3) ? 0 : n", "(k >> $ & 3) ? 0 : 3 * n + 9"]);
        let lack = lack.replace('$', &(3 * number).to_string());
        bounds += &format!("{counter} bound{number} = {} * n + 3 - ({lack});\n", strides[buffer]);
        let test = pick(random, &[">=", ">=", ">", "=="]);
        (format!("if ({place} {test} bound{number}) panic({number}, i, x > 9);\n"), place)
    };

    let mut body = String::new();
    for _ in 0..random.u32(1..3) {
        let [(first, a), (second, b), (third, out)] = [1, 2, 0].map(|buffer| checked(random, buffer));
        let value = pick(random, &["x * y", "(x * x + y) * y", "x > y ? x - y : y"]);
        body += &format!("{first} x = a[{a}];\n{second} y = b[{b}];\n{third} out[{out}] = {value};\n");
    }
    let work = if element == "float" { "float" } else { "unsigned" };
    let lengths = strides.map(|stride| format!("{stride} * n + 3")).join(", ");
    format!(
        "__attribute__((noinline)) static void body_{seed} PARAMETERS({element}, ) {{
    {bounds}{work} x = 0, y;
    for ({counter} {header}) {{ {body} }}
}}
KERNEL(loop_{seed}, {element}, {lengths}) {{
    KEEP_VECTORS;
    if (setjmp(jump)) return caught;
    body_{seed}(out, a, b, n, k);
    return 0;
}}
"
    )
}
