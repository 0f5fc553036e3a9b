//! An explanation as one page that needs no other file.

use std::fmt::Write;

use super::text::LoopFact;
use super::{Detail, Explanation, svg, text};
use crate::report::LoopReport;
use crate::report::page::{escaped, page};
use crate::report::terminal::described;

const HEADINGS: [&str; 9] = ["Function", "Line", "Source", "Now", "Achievable", "Speed-up", "Bound", "Bytes", "Result"];

fn row(page: &mut String, index: usize, the_loop: &LoopReport) {
    // The script sorts by `data-key`, which is not rounded.
    let number = |value: Option<f64>, places: usize, unit: &str| match value {
        Some(value) => format!("<td class=\"number\" data-key=\"{value}\">{value:.places$}{unit}</td>"),
        None => "<td class=\"number\" data-key=\"\">–</td>".into(),
    };
    let now = the_loop.cycles_before;
    let after = the_loop.cycles_after.or(the_loop.cycles_before);
    let source = the_loop.source.as_ref().map(|place| {
        let name = place.file.rsplit('/').next().unwrap_or_default();
        format!("{name}:{}", place.line)
    });
    let why_not = the_loop.remark.as_ref().map(|remark| remark.message.clone());
    let result = the_loop.rewrite.as_ref().map(described).or(why_not);

    let cells = [
        format!("<td><a href=\"#loop{index}\">{}</a></td>", escaped(&the_loop.demangled)),
        number(Some(the_loop.line as f64), 0, ""),
        format!("<td>{}</td>", escaped(&source.unwrap_or_default())),
        number(now, 1, ""),
        number(after, 1, ""),
        number(now.zip(after).map(|(now, after)| now / after), 2, "×"),
        number(the_loop.bound.as_ref().map(|it| it.cycles), 1, ""),
        number(the_loop.rewrite.as_ref().map(|it| it.added_bytes as f64), 0, ""),
        format!("<td>{}</td>", escaped(&result.unwrap_or_default())),
    ];
    _ = writeln!(page, "<tr>{}</tr>", cells.concat());
}

fn section(page: &mut String, index: usize, the_loop: &LoopReport, detail: &Detail) {
    let name = escaped(&the_loop.demangled);
    _ = writeln!(page, "<section id=\"loop{index}\"><h2>{name} <small>line {}</small></h2><dl>", the_loop.line);
    for LoopFact { heading, sentence, lines } in text::facts(the_loop, detail) {
        let lines = if lines.is_empty() { String::new() } else { format!("<pre>{}</pre>", escaped(&lines.join("\n"))) };
        _ = writeln!(page, "<dt>{heading}</dt><dd class=\"{heading}\">{}{lines}</dd>", escaped(&sentence));
    }
    *page += "</dl>\n";

    let mut figure = |title: &str, caption: &str, content: String| {
        _ = writeln!(page, "<h3>{title}</h3><p class=\"caption\">{caption}</p><div class=\"figure\">{content}</div>");
    };
    let caption = "Cycles run to the right. Each cell has the number and the colour of its iteration.";
    for (title, slots) in ["Timeline now", "Timeline after"].into_iter().zip(&detail.timelines) {
        if !slots.is_empty() {
            figure(title, caption, svg::timeline(detail, slots));
        }
    }
    if let Some(limits) = &detail.limits {
        let caption = "Left: within an iteration. Right: to a later one. Red is the critical cycle, and dashed is an order \
                       with no value.";
        figure("Dependences", caption, svg::graph(detail, limits));
    }

    *page += "<div class=\"code\">";
    for (title, code) in [("Before", Some(&detail.before)), ("After", detail.after.as_ref())] {
        if let Some(code) = code {
            _ = write!(page, "<div><h3>{title}</h3><pre>{}</pre></div>", escaped(code));
        }
    }
    *page += "</div></section>\n";
}

impl Explanation {
    /// A page with a table of the loops, and for each its findings, timelines, dependence graph and code. `title` is
    /// plain text.
    pub fn to_html(&self, title: &str) -> String {
        let report = &self.0.0;
        let mut body = format!(
            "<p class=\"caption\">Cycles are per iteration, on the {} model. Click a heading to sort.</p>\n",
            escaped(report.cpu.as_deref().unwrap_or_default())
        );
        for note in &report.notes {
            _ = writeln!(body, "<p>Note: {}</p>", escaped(note));
        }

        body += "<div class=\"figure\"><table><thead><tr>";
        for heading in HEADINGS {
            let class = if ["Function", "Source", "Result"].contains(&heading) { "" } else { "number" };
            _ = write!(body, "<th class=\"{class}\"><button>{heading}</button></th>");
        }
        body += "</tr></thead><tbody>\n";
        for (index, (the_loop, _)) in self.loops().enumerate() {
            row(&mut body, index, the_loop);
        }
        body += "</tbody></table></div>\n";
        for (index, (the_loop, detail)) in self.loops().enumerate() {
            section(&mut body, index, the_loop, detail);
        }
        page(&format!("Loops of {title}"), "", &body)
    }
}
