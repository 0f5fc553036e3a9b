//! A random C kernel around a loop nest with affine addresses.
//!
//! Its counts and its stride follow from `n`, by way of volatile variables, so that the compiler knows nothing of them.
//! Each count is zero for some `n`, and the stride is negative for some. A buffer is just long enough for the corners
//! of the nest.

use fastrand::Rng;

use super::c_loop::TYPES;
use super::{one_in, pick};

const HEADING: &str = "#include \"subject.h\"
#define ROWS (n % 21 - (n == 23))
#define COLUMNS (n * 7 % 37)
#define DEPTH (n * 5 % 11)
#define STRIDE ((n % 5 == 2 ? -1 : 1) * (n % 7 == 3 ? n % 4 : COLUMNS + n % 3))
static inline long most(long one, long other) { return one > other ? one : other; }
/* How far a counter that stays below `bound` moves an index up. */
static inline long rise(long step, long bound) { return most(step * most(bound - 1, 0), 0); }
";
const BUFFERS: [&str; 3] = ["out", "a", "b"];

/// Each with what its counter `#` stays below.
const OUTER_LOOPS: &[(&str, &str)] = &[
    ("for (index # = 0; # < rows; #++)", "ROWS"),
    ("for (index # = 0; # < rows; #++)", "ROWS"),
    ("for (index # = 0; # < rows; #++)", "ROWS"),
    ("for (index # = 1; # < rows - 1; #++)", "ROWS - 1"),
    ("for (index # = rows - 1; # >= 0; #--)", "ROWS"),
    ("for (index # = 0; # < columns; # += 2)", "COLUMNS"),
    ("for (unsigned # = 0; # != (unsigned)columns; #++)", "COLUMNS"),
    ("for (index # = 0; # + depth <= columns; #++)", "COLUMNS + 1"),
    ("for (index # = 0; # < 12; #++)", "12"),
];
/// `@` is the counter of the loop round it, and `^` what that stays below.
const INNER_LOOPS: &[(&str, &str)] = &[
    ("for (index # = 0; # < columns; #++)", "COLUMNS"),
    ("for (index # = 0; # < columns; #++)", "COLUMNS"),
    ("for (index # = 0; # < columns; #++)", "COLUMNS"),
    ("for (index # = 0; # < rows; #++)", "ROWS"),
    ("for (index # = 0; # < depth; #++)", "DEPTH"),
    ("for (index # = columns - 1; # >= 0; #--)", "COLUMNS"),
    ("for (unsigned # = columns; #--;)", "COLUMNS"),
    ("for (index # = 1; # < columns; # += 2)", "COLUMNS"),
    ("for (index # = 0; # < columns; # += depth + 1)", "COLUMNS"),
    ("for (index # = 0; # <= @; #++)", "^"),
    ("for (index # = @; # < columns; #++)", "COLUMNS"),
    ("for (index # = 0; # < 3; #++)", "3"),
    ("for (index # = 0; # < 20; #++)", "20"),
];
/// Four long loops within each other would run for minutes.
const SHORT_LOOPS: &[(&str, &str)] =
    &[("for (index # = 0; # < depth; #++)", "DEPTH"), ("for (index # = 0; # < 3; #++)", "3")];
/// What a counter is multiplied by in an index: along a row, and from row to row.
const SHORT_STEPS: &[&str] = &["1", "1", "1", "1", "1", "1", "2", "-1"];
const LONG_STEPS: &[&str] = &["stride", "stride", "columns", "columns", "-columns", "40"];

struct Counter {
    name: char,
    bound: String,
}

struct Generator {
    random: Rng,
    is_float: bool,
    /// Of the loops round the statement that is being made.
    counters: Vec<Counter>,
    /// For each buffer, how far each access reaches down and up.
    reaches: [Vec<[String; 2]>; 3],
}

/// A C file with a kernel for each seed.
pub fn file(seeds: impl Iterator<Item = u64>) -> String {
    format!("{HEADING}{}", seeds.map(kernel).collect::<String>())
}

fn kernel(seed: u64) -> String {
    let mut random = Rng::with_seed(seed).fork();
    let (element, work) = pick(&mut random, TYPES);
    let kernel = pick(&mut random, &["KERNEL", "KERNEL", "RESTRICT_KERNEL"]);
    let index = pick(&mut random, &["int", "int", "long"]);
    let is_float = matches!(element, "float" | "double");
    let mut generator = Generator { random, is_float, counters: Vec::new(), reaches: Default::default() };
    let nest = generator.nest();

    let farthest = |side: usize| {
        let most = |all: String, own: &[String; 2]| format!("most({all}, {})", own[side]);
        generator.reaches.each_ref().map(|reaches| reaches.iter().fold("0".to_owned(), most))
    };
    let [down, up] = [farthest(0), farthest(1)];
    let lengths = [0, 1, 2].map(|buffer| format!("{} + {}", down[buffer], up[buffer])).join(", ");
    let result = if is_float { "float_bits(total)" } else { "total" };
    format!(
        "GLOBAL volatile long $sizes[7];
{kernel}(nest_{seed}, {element}, {lengths}) {{
    typedef {work} work;
    typedef {index} index;
    $sizes[0] = ROWS, $sizes[1] = COLUMNS, $sizes[2] = DEPTH, $sizes[3] = STRIDE;
    $sizes[4] = {}, $sizes[5] = {}, $sizes[6] = {};
    index rows = $sizes[0], columns = $sizes[1], depth = $sizes[2], stride = $sizes[3];
    out += $sizes[4], a += $sizes[5], b += $sizes[6];
    work total = 1, gain = k & 7, sum = 0, other = 0;
    {nest}
    return {result};
}}
",
        down[0], down[1], down[2]
    )
    .replace('$', &format!("own_{seed}_"))
}

impl Generator {
    fn nest(&mut self) -> String {
        match self.random.u8(..13) {
            0 => self.the_loop(OUTER_LOOPS, Generator::filter),
            12 => self.the_loop(OUTER_LOOPS, Generator::delay_line),
            1..=3 => self.the_loop(OUTER_LOOPS, |it| it.the_loop(INNER_LOOPS, Generator::reduction)),
            4 => self.the_loop(OUTER_LOOPS, |it| it.the_loop(INNER_LOOPS, Generator::filter)),
            5 => self.the_loop(OUTER_LOOPS, |it| it.reduction() + &it.the_loop(INNER_LOOPS, Generator::term)),
            _ => self.the_loop(OUTER_LOOPS, Generator::reduction),
        }
    }

    fn the_loop(&mut self, shapes: &[(&str, &str)], body: impl Fn(&mut Generator) -> String) -> String {
        let (heading, bound) = pick(&mut self.random, shapes);
        let name = ['i', 'j', 'l', 'm'][self.counters.len()];
        let mut heading = heading.replace('#', &name.to_string());
        let mut bound = bound.to_owned();
        if let Some(outer) = self.counters.last() {
            heading = heading.replace('@', &format!("(index){}", outer.name));
            bound = bound.replace('^', &outer.bound);
        }

        self.counters.push(Counter { name, bound });
        let body = body(self);
        self.counters.pop();
        let indent = "    ".repeat(self.counters.len() + 1);
        format!("{heading} {{\n{indent}    {body}\n{indent}}}")
    }

    /// An inner loop, with what starts its sums and what is made of them.
    fn reduction(&mut self) -> String {
        let depth = self.counters.len();
        let start = match self.random.u8(..8) {
            0 => format!("sum = {}, other = 1;", self.leaf()),
            1 => format!("sum = other = 0, {} = {};", self.result(depth), self.leaf()),
            _ => "sum = other = 0;".to_owned(),
        };
        let inner = if depth < 3 && one_in(&mut self.random, 8) {
            let shapes = if depth == 1 { INNER_LOOPS } else { SHORT_LOOPS };
            self.the_loop(shapes, |it| it.the_loop(shapes, Generator::term))
        } else {
            self.the_loop(INNER_LOOPS, |it| (0..pick(&mut it.random, &[1, 1, 1, 2])).map(|_| it.term()).collect())
        };
        let end = match self.random.u8(..12) {
            0 => "total += sum + other;".to_owned(),
            1 => format!("if (sum > other) {} = sum;", self.result(depth)),
            2 => format!("{} = sum > 127 ? 127 : sum < 3 ? 3 : sum;", self.result(depth)),
            3 => format!("{} += sum * gain + other;", self.result(depth)),
            _ => format!("{} = sum + other;", self.result(depth)),
        };
        format!("{start} {inner} {end}")
    }

    /// Appends to `b` and sums over that. At some offsets a trip overwrites what the trip before has read.
    fn delay_line(&mut self) -> String {
        let step = pick(&mut self.random, &["1", "1", "1", "2", "-1"]);
        let offset = pick(&mut self.random, &["columns - 1", "columns - 1", "columns", "columns - 2", "stride", "0"]);
        let (newest, input) = (self.at(2, &[step], offset), self.read(1));
        let inner = self.the_loop(INNER_LOOPS, |it| {
            format!("sum += (work){} * {};", it.element(2, &[step, "1"]), it.element(1, &["0", "1"]))
        });
        format!("{newest} = {input}, sum = 0; {inner} {} = sum;", self.result(1))
    }

    /// A statement of an innermost loop.
    fn term(&mut self) -> String {
        let depth = self.counters.len();
        let value = self.expression();
        match self.random.u8(..16) {
            0..=2 => format!("{} += {value};", self.result(depth - 1)),
            3 => format!("{} += {value};", self.result(depth)),
            4 => format!("other = other * gain + {value}, sum += other;"),
            5 => format!("if ({} > gain) sum += {value};", self.leaf()),
            6 => format!("{{ work x = {value}; if (x > other) other = x; }}"),
            7 if !self.is_float => {
                let limb = self.element(0, &vec!["1"; depth]);
                format!("sum += {value} + {limb}, {limb} = sum, sum >>= 7;")
            }
            _ => format!("sum += {value};"),
        }
    }

    /// A stencil, or a filter whose state lies in memory.
    fn filter(&mut self) -> String {
        let depth = self.counters.len();
        let steps = self.steps(depth);
        let target = self.result(depth);
        let source = usize::from(!one_in(&mut self.random, 4));
        let taps: Vec<String> = (0..self.random.u8(2..6)).map(|_| self.displaced(source, &steps)).collect();
        let sum = taps.join(" + ");
        if self.random.bool() {
            return format!("{target} = ({sum}) * gain;");
        }
        let of_row = self.steps(depth - 1);
        let buffer = pick(&mut self.random, &[0, 2]);
        let [one, other] = [(); 2].map(|()| self.displaced(buffer, &of_row));
        format!("sum = {} + {one}, {one} = sum * gain + {other}, {other} = {}, {target} = sum;", taps[0], self.leaf())
    }

    fn expression(&mut self) -> String {
        let [left, right] = [1, 2].map(|buffer| self.read(buffer));
        match self.random.u8(..8) {
            0 => left,
            1 => format!("{left} * ({right} + {})", self.leaf()),
            2 => format!("({left} - {right}) * {}", self.leaf()),
            3 => format!("{left} * {}", self.read(1)),
            _ => format!("{left} * {right}"),
        }
    }

    fn leaf(&mut self) -> String {
        match self.random.u8(..8) {
            0 => "gain".to_owned(),
            1 => self.random.u8(3..).to_string(),
            2 => format!("(work){}", self.counters[self.random.usize(..self.counters.len())].name),
            3 => self.read(0),
            choice => self.read(1 + usize::from(choice % 2)),
        }
    }

    fn read(&mut self, buffer: usize) -> String {
        let mut steps = self.steps(self.counters.len());
        for step in &mut steps {
            *step = pick(&mut self.random, &[*step, *step, *step, "0", "1"]);
        }
        format!("(work){}", self.displaced(buffer, &steps))
    }

    /// An element of `out` that mostly differs for all trips of the first so many loops.
    fn result(&mut self, loops: usize) -> String {
        let steps = self.steps(loops);
        self.element(0, &steps)
    }

    /// For the first so many counters, of which one goes along a row.
    fn steps(&mut self, loops: usize) -> Vec<&'static str> {
        let along = if one_in(&mut self.random, 3) { 0 } else { loops.saturating_sub(1) };
        (0..loops).map(|level| pick(&mut self.random, if level == along { SHORT_STEPS } else { LONG_STEPS })).collect()
    }

    fn displaced(&mut self, buffer: usize, steps: &[&str]) -> String {
        let offset = pick(&mut self.random, &["0", "0", "0", "0", "1", "2", "-1", "columns"]);
        self.at(buffer, steps, offset)
    }

    fn element(&mut self, buffer: usize, steps: &[&str]) -> String {
        self.at(buffer, steps, "0")
    }

    fn at(&mut self, buffer: usize, steps: &[&str], offset: &str) -> String {
        let mut index = offset.to_owned();
        let offset = offset.to_uppercase();
        let mut reach = [format!("-({offset})"), format!("1 + {offset}")];
        for (step, Counter { name, bound }) in steps.iter().zip(&self.counters) {
            index += &format!(" + {step} * (index){name}");
            reach[0] += &format!(" + rise(-({}), {bound})", step.to_uppercase());
            reach[1] += &format!(" + rise({}, {bound})", step.to_uppercase());
        }
        self.reaches[buffer].push(reach);
        format!("{}[{index}]", BUFFERS[buffer])
    }
}
