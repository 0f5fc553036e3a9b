//! The step that unrolls loops as their metadata and the options ask.

use super::Subject;
use crate::driver::request;
use crate::pass::{Unrolled, unroll_as_requested};
use crate::remark::Reason;
use crate::report::{Remark, RewriteReport};

pub(super) fn run(subject: &mut Subject) {
    let options = subject.options;
    let unrolled = match options.annotate_schedule || options.expand_schedule {
        true => Err(Reason::NotAsked),
        false => unroll_as_requested(&subject.function, subject.module, options, &mut subject.budget),
    };
    let Unrolled { function, loops } = match unrolled {
        Ok(unrolled) => unrolled,
        Err(reason) => return subject.loops.iter_mut().for_each(|it| it.remark = Some(Remark::new(&reason, it.line))),
    };
    for outcome in loops {
        if let Some(report) = subject.report(outcome.blocks[0]) {
            report.trip_count = outcome.trip_count;
            report.rewrite = request::unrolling(&outcome).map(|(scheme, by)| RewriteReport::unrolled(scheme, by, 0));
            report.remark = outcome.declined.map(|reason| Remark::new(&reason, report.line));
        }
    }
    if let Some(function) = function {
        (subject.function, subject.changed, subject.manner.repeats) = (function, true, true);
    }
}
