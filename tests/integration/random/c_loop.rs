//! A random C kernel around one loop. Compilers turn these into shapes that nobody writes by hand.
//!
//! Every index stays within its buffer whatever the data is, since stores to overlapping buffers change the data.

use fastrand::Rng;

use super::{one_in, ordered_accesses, pick};

/// What the kernels need of a compiler: signed arithmetic wraps.
pub const FLAGS: &str = "-fwrapv -w";

/// The element type, and the type that arithmetic is done in.
pub(super) const TYPES: &[(&str, &str)] = &[
    ("uint8_t", "uint32_t"),
    ("int8_t", "int16_t"),
    ("int16_t", "int32_t"),
    ("uint16_t", "uint32_t"),
    ("int32_t", "int32_t"),
    ("uint32_t", "uint32_t"),
    ("int32_t", "int64_t"),
    ("uint64_t", "uint64_t"),
    ("float", "float"),
    ("float", "float"),
    ("float", "float"),
    ("float", "double"),
    ("double", "double"),
];
/// Each of these keeps `i` within `0..n`. `last` outlives the loop.
const LOOPS: &[&str] = &[
    "for (long i = 0; i < n; i++) BODY",
    "for (int i = 0; i < (int)n; i++) BODY",
    "for (uint32_t i = 0; i != (uint32_t)n; i++) BODY",
    "for (uint16_t i = 0; i < (uint16_t)n; i++) BODY",
    "for (uint8_t i = 0; i != (uint8_t)n; i++) BODY",
    "for (int8_t i = n & 127; i--;) BODY",
    "for (int i = 0; i <= (int)n - 1; i += 2) BODY",
    "for (long i = n - 1; i >= 0; i--) BODY",
    "for (int i = n - 1; i >= 0; i -= 3) BODY",
    "for (unsigned long i = n; i-- > 0;) BODY",
    "for (int64_t i = 0; i < n; i++) BODY",
    "for (long i = k >> 4 & 3; i < n; i++) BODY",
    "for (long i = 0; i < n; i += 1 + (k >> 6 & 1)) BODY",
    "for (long i = 0, j = n - 1; i < j; i++, j--) BODY",
    "for (long i = 0, left = n >> 1; left > 0; left--, i++) BODY",
    "for (long i = 0; i < n; last = ++i) BODY",
    "for (long i = 0; i < $count; i++) BODY",
    "for (element *at = a, *end = a + n; at != end; at++) { long i = at - a; BODY }",
    "if (n) { long i = 0; uint8_t left = n; do BODY while (i++, --left); last = i; }",
    "{ long i = 0; for (uint16_t turn = 65500; turn != (uint16_t)(65500 + n); turn++, i++) BODY }",
    "{ long i = 0; for (; i < n >> 1; i++) BODY for (; i < n; i++) BODY }",
    "for (int row = 0; row <= (int)(k & 1); row++) for (long i = row; i < n; i++) BODY",
    "for (long from = 0; from < n; from += 24) for (long i = from; i < n && i < from + 24; i++) BODY",
];
const BUFFERS: [&str; 3] = ["out", "a", "b"];
const MOST_OFFSET: u32 = 7;
const TABLE_ELEMENTS: u32 = 16;
const MOST_RUN_TIME_STRIDE: u32 = 3;

/// What a kernel declares only if its loop names it: the name, the definition, a statement ahead of the loop, and one
/// after it. `$` makes a name the kernel's own. Nothing is left over from one call to the next.
const STATE: &[[&str; 4]] = &[
    ["$count", "GLOBAL long $count;", "$count = n;", ""],
    ["$gain", "GLOBAL ELEMENT $gain;", "$gain = k & 15;", "q += $gain;"],
    ["$source", "GLOBAL ELEMENT *$source;", "$source = a;", ""],
    [
        "$bins",
        "GLOBAL ELEMENT $bins[16];",
        "for (int j = 0; j < 16; j++) $bins[j] = j;",
        "for (int j = 0; j < 16; j++) q = q * 3 + $bins[j];",
    ],
    ["$table", "static const ELEMENT $table[16] = {3, 1, 4, 1, 5, 9, 2, 6, 53, 58, 97, 93, 23, 84, 62, 64};", "", ""],
    ["$call", "__attribute__((noinline)) static WORK $call(WORK x) { return x * x + 1; }", "", ""],
    ["window", "", "element window[8] = {1, 2, 3, 4};", "q += window[k & 7];"],
    ["cursor", "", "element *cursor = out;", "last += cursor - out;"],
    ["port", "GLOBAL uint32_t *$port;", "$port = (uint32_t *)ORDERED; fence(); uint32_t *port = $port;", ""],
    ["local", "", "DECLARE_LOCAL;", "last += local;"],
    ["sum0", "", "work sum0 = 0, sum1 = 1, sum2 = 2, sum3 = 3;", "q += sum0 * sum1 - sum2 * sum3;"],
];

#[derive(Clone, Copy)]
struct Buffer {
    /// `None` is known only at run time, and may be zero.
    stride: Option<u32>,
    /// Elements past those of the last iteration. With no more than it uses, a stray access meets the guard page.
    reach: u32,
}

struct Generator {
    random: Rng,
    is_float: bool,
    /// Some accesses are volatile, atomic or fenced.
    is_ordered: bool,
    buffers: [Buffer; 3],
}

/// A C file with a kernel for each seed.
pub fn file(seeds: impl Iterator<Item = u64>) -> String {
    format!("#include \"subject.h\"\n{}", seeds.map(generate).collect::<String>())
}

/// The same with volatile, atomic and fenced accesses in each loop. It is C++ too.
pub fn ordered_file(seeds: impl Iterator<Item = u64>) -> String {
    let kernels: String = seeds.map(|seed| kernel(seed, true)).collect();
    let for_cxx = |text: &str| format!("#ifdef __cplusplus\n{text}\n#endif\n");
    format!("#include \"ordered.h\"\n#include \"subject.h\"\n{}{kernels}{}", for_cxx("extern \"C\" {"), for_cxx("}"))
}

pub fn generate(seed: u64) -> String {
    kernel(seed, false)
}

fn kernel(seed: u64, is_ordered: bool) -> String {
    let mut random = Rng::with_seed(seed).fork();
    let (element, work) = pick(&mut random, TYPES);
    let shape = pick(&mut random, LOOPS);
    let kernel = pick(&mut random, &["KERNEL", "RESTRICT_KERNEL"]);
    let count = if one_in(&mut random, 8) { random.u32(5..70).to_string() } else { "n".to_owned() };
    let strides = [Some(1), Some(1), Some(1), Some(1), Some(1), Some(1), Some(2), Some(2), Some(3), None];
    let buffers = [(); 3].map(|()| Buffer { stride: pick(&mut random, &strides), reach: 0 });

    let mut generator = Generator { random, is_float: matches!(element, "float" | "double"), is_ordered, buffers };
    let the_loop = shape.replace("BODY", &generator.body());

    let mut definitions = String::new();
    let mut ahead = String::new();
    let mut after = String::new();
    for [name, definition, before_loop, after_loop] in STATE {
        if the_loop.contains(name) {
            definitions += &definition.replace("ELEMENT", element).replace("WORK", work);
            ahead += before_loop;
            after += after_loop;
        }
    }

    let length = |it: Buffer| format!("{} * {count} + {}", it.stride.unwrap_or(MOST_RUN_TIME_STRIDE), it.reach);
    let lengths = generator.buffers.map(length).join(", ");
    let result = if generator.is_float { "float_bits(p + q * r)" } else { "(p ^ q * r)" };
    format!(
        "{definitions}
{kernel}(loop_{seed}, {element}, {lengths}) {{
    typedef {element} element;
    typedef {work} work;
    work p = 1, q = 2, r = k & 7;
    long last = 0, stride = k >> 8 & {MOST_RUN_TIME_STRIDE};
    n = {count};
    {ahead}
    {the_loop}
    {after}
    return {result} + last;
}}
"
    )
    .replace('$', &format!("own_{seed}_"))
}

impl Generator {
    fn body(&mut self) -> String {
        let count = pick(&mut self.random, &[0, 0, 1, 1, 1, 2, 2, 3]);
        let mut statements: Vec<String> = (0..count).map(|_| self.statement()).collect();
        let result = if one_in(&mut self.random, 6) { self.sum() } else { self.store() };
        statements.insert(self.random.usize(..=count), result);
        if self.is_ordered {
            for _ in 0..self.random.u8(1..=2) {
                let statement = ordered_accesses::statement(&mut self.random);
                statements.insert(self.random.usize(..=statements.len()), statement);
            }
        }
        format!("{{\n        {}\n    }}", statements.join("\n        "))
    }

    fn statement(&mut self) -> String {
        match self.random.u8(..14) {
            0..=2 => self.sum(),
            3 => format!("r = q, q = p, p = {};", self.expression(2)),
            4 => "{ work kept = p; p = q; q = kept; }".to_owned(),
            5..=7 => self.control(),
            8..=11 => self.update(),
            _ => self.store(),
        }
    }

    fn sum(&mut self) -> String {
        if one_in(&mut self.random, 6) {
            return (0..4).map(|index| format!("sum{index} += {};", self.expression(1))).collect();
        }
        format!("{} += {};", pick(&mut self.random, &["p", "q"]), self.expression(2))
    }

    fn control(&mut self) -> String {
        match self.random.u8(..10) {
            0 | 1 => format!("if ({}) {}", self.condition(), self.store()),
            2 => format!("if ({}) {{ {} }} else {{ {} }}", self.condition(), self.store(), self.sum()),
            3 => format!("if ({}) continue;", self.condition()),
            4 => format!("if ({}) break;", self.rare_condition()),
            5 => format!("if ({}) return i;", self.rare_condition()),
            6 => format!("{{ work x = {}; if (x > r) r = x, last = i; }}", self.expression(1)),
            7 => {
                let selector = self.index(8);
                let cases: String =
                    (0..6).map(|case| format!("case {case}: p = {}; break; ", self.expression(1))).collect();
                format!("switch ({selector}) {{ {cases}}}")
            }
            8 => {
                let taps = pick(&mut self.random, &["3", "(k >> 12 & 15)"]);
                let sample = self.at(1, "i + j", TABLE_ELEMENTS);
                let tap = self.at(2, "j", TABLE_ELEMENTS);
                format!("for (int j = 0; j < {taps}; j++) p += (work){sample} * {tap};")
            }
            _ => format!("q = $call({});", self.expression(1)),
        }
    }

    /// A store that a later load may read.
    fn update(&mut self) -> String {
        match self.random.u8(..9) {
            0 | 1 => {
                let distance = self.random.u32(1..=MOST_OFFSET);
                let later = self.at(0, &format!("i + {distance}"), distance);
                let earlier = self.at(0, "i", 0);
                format!("{later} = (work){earlier} * 3 + {};", self.expression(1))
            }
            2 => format!("{} += p;", self.look_up(0)),
            3 => format!("{} += {};", self.fixed(0), self.expression(1)),
            4 => format!("$gain += {};", self.expression(1)),
            5 => format!("$bins[{}] += {};", self.index(TABLE_ELEMENTS), self.expression(0)),
            6 => format!("window[i & 7] = {}, p += window[(i + 5) & 7];", self.expression(1)),
            7 => format!("if ({} && cursor < out + n) *cursor++ = {};", self.condition(), self.expression(1)),
            _ => {
                let left = self.element(0);
                let right = self.element(1);
                format!("{{ element kept = {left}; {left} = {right}; {right} = kept; }}")
            }
        }
    }

    fn store(&mut self) -> String {
        let buffer = usize::from(one_in(&mut self.random, 8));
        format!("{} = {};", self.element(buffer), self.expression(2))
    }

    fn condition(&mut self) -> String {
        match self.random.u8(..6) {
            0 => format!("(i & {})", self.random.u8(1..4)),
            _ => format!("{} {} {}", self.expression(1), pick(&mut self.random, &[">", "<="]), self.expression(0)),
        }
    }

    fn rare_condition(&mut self) -> String {
        let element = self.element(1);
        if self.is_float { format!("{element} > 1.9f") } else { format!("({element} & 31) == 0") }
    }

    /// An element of a buffer, which is made long enough for `reach` elements past those of the last iteration.
    fn at(&mut self, buffer: usize, index: &str, reach: u32) -> String {
        self.buffers[buffer].reach = self.buffers[buffer].reach.max(reach);
        format!("{}[{index}]", BUFFERS[buffer])
    }

    fn element(&mut self, buffer: usize) -> String {
        let offset = if self.random.bool() { 0 } else { self.random.u32(..=MOST_OFFSET) };
        let index = match self.random.u8(..20) {
            0 | 1 => "(n - 1 - i)",
            2 => "(i >> 1)",
            _ => "i",
        };
        let stride = self.buffers[buffer].stride.map_or("stride".to_owned(), |stride| stride.to_string());
        self.at(buffer, &format!("{stride} * {index} + {offset}"), offset)
    }

    fn fixed(&mut self, buffer: usize) -> String {
        let index = self.random.u32(..TABLE_ELEMENTS);
        self.at(buffer, &index.to_string(), index + 1)
    }

    /// A number below `bound`, which is a power of two.
    fn index(&mut self, bound: u32) -> String {
        let source = if self.is_float || one_in(&mut self.random, 4) { "(i * 5)".to_owned() } else { self.element(1) };
        format!("{source} & {}", bound - 1)
    }

    fn look_up(&mut self, buffer: usize) -> String {
        let index = self.index(TABLE_ELEMENTS);
        self.at(buffer, &index, TABLE_ELEMENTS)
    }

    fn expression(&mut self, depth: u8) -> String {
        if depth == 0 {
            return self.leaf();
        }
        let right_depth = self.random.u8(..depth);
        let left = self.expression(depth - 1);
        let right = self.expression(right_depth);
        match (self.random.u8(..24), self.is_float) {
            (0 | 1, _) => format!("({left} < {right} ? {left} : {right})"),
            (2, _) => format!("({left} < 0 ? -{left} : {right})"),
            (3, true) => format!("({left} / {right})"),
            (3, false) => format!("({left} / (({right} & 15) + 1))"),
            (4 | 5, false) => format!("({left} >> {} ^ {right})", self.random.u8(1..16)),
            (6, false) => format!("({left} >> ({right} & 7))"),
            (7, false) => format!("({left} > 127 ? 127 : {left} < -128 ? -128 : {left})"),
            (8, false) => format!("(work)((int64_t){left} * {right} >> 15)"),
            (9, false) => format!("(work)({left} {} {right})", pick(&mut self.random, &["&", "|", "<", "=="])),
            _ => format!("({left} {} {right})", pick(&mut self.random, &["+", "-", "*", "*"])),
        }
    }

    fn leaf(&mut self) -> String {
        if self.is_ordered && one_in(&mut self.random, 10) {
            return format!("(work){}", ordered_accesses::read(&mut self.random));
        }
        let value = match self.random.u8(..40) {
            0..=5 => pick(&mut self.random, &["p", "q", "r", "i"]).to_owned(),
            6..=8 => self.random.u8(3..).to_string(),
            9 | 10 => self.fixed(2),
            11 | 12 => self.look_up(2),
            13..=15 => self.element(0),
            16 => "$gain".to_owned(),
            17 => "$source[i]".to_owned(),
            18 => format!("$table[{}]", self.index(TABLE_ELEMENTS)),
            19 => format!("((uint8_t *)&{})[k >> 16 & (sizeof(element) - 1)]", self.element(0)),
            choice => self.element(1 + usize::from(choice % 2)),
        };
        format!("(work){value}")
    }
}
