//! Runs the passes on one region, and turns their rewrites into edits of the text, whose size is then known.

use crate::analysis::{LoopAnalysis, validate};
use crate::error::Error;
use crate::format::asm::{AsmRegion, AsmWriter, LiftedRegion, Patch, Program, RegionCode};
use crate::machine::{Cpu, RegisterEnv};
use crate::options::Options;
use crate::pass::{self, Assessment, Context, Insight, LoopPlan, LoopProfile, SearchBudget, TripCounts};
use crate::remark::{Bug, Declined, Failure, Reason, UnlessBug};
use crate::rewrite::{NestCycles, Rewrite, Summary};

/// One way of rewriting a region.
pub(super) struct Offer {
    pub summary: Summary,
    pub patch: Patch,
}

/// There is at least one, or else a reason.
pub(super) type Offers = Result<Vec<Offer>, Failure>;

pub(super) struct RegionPlanner<'a> {
    pub file: &'a Program<'a>,
    pub cpu: &'a Cpu,
    /// As they hold in this region.
    pub options: &'a Options,
    pub region: &'a AsmRegion<'a>,
    /// Of its loop, where it is lifted whole.
    pub analysis: Option<&'a LoopAnalysis<'a>>,
    pub profile: LoopProfile<'a>,
    pub budget: SearchBudget,
    pub explains: bool,
}

impl RegionPlanner<'_> {
    fn context<'c>(&'c self, lifted: &'c LiftedRegion, env: &'c RegisterEnv) -> Context<'c> {
        let RegionPlanner { options, profile, budget, .. } = *self;
        Context {
            function: &lifted.function,
            env,
            timings: self.cpu.timings(),
            options,
            profile,
            budget,
            annotation: None,
        }
    }

    pub fn insight(&self) -> Option<Insight> {
        let RegionCode::Whole(lifted) = &self.region.code else { return None };
        pass::insight(self.context(lifted, &lifted.register_env()), self.analysis?)
    }

    /// Fails if comments give the loop a schedule that is wrong.
    pub fn plan(&self) -> Result<(Option<Assessment>, Offers), Error> {
        let waits = || pass::why_it_waits(&self.region.unfenced.as_ref()?.function, self.options);
        let has_comments = self.options.has_schedule_comments();
        let (assessment, offers) = match (&self.region.code, self.analysis) {
            (RegionCode::Untouchable(declined), _) => (None, Err(declined.clone().into())),
            _ if let Some(declined) = waits() => (None, Err(declined.into())),
            (RegionCode::Stretches(_, why), _) if has_comments => (None, Err(why.clone().into())),
            (RegionCode::Stretches(stretches, why), _) => (None, self.plan_stretches(stretches, why.clone())),
            (RegionCode::Whole(_), None) => (None, Err(Bug("the lifted code holds no loop".into()).into())),
            (RegionCode::Whole(lifted), Some(analysis)) if has_comments => self.plan_comments(lifted, analysis)?,
            (RegionCode::Whole(lifted), Some(analysis)) => {
                let LoopPlan { assessment, rewrites } =
                    pass::plan_loop(self.context(lifted, &lifted.register_env()), analysis);
                (assessment, rewrites.and_then(|rewrites| self.patches(lifted, &rewrites)))
            }
        };
        let offers = self.with_last_resort(offers, assessment.as_ref());
        Ok((assessment, offers))
    }

    /// What is offered for an outer loop together with the loops within it.
    pub fn plan_nest(&self, histogram: &[TripCounts], has_inner_guards: bool) -> Option<Offers> {
        let lifted = self.region.nest.as_ref()?;
        let env = &lifted.register_env();
        let rewrites = pass::plan_nest(Context {
            profile: LoopProfile { histogram, has_inner_guards, ..self.profile },
            ..self.context(lifted, env)
        });
        Some(rewrites.and_then(|rewrites| self.patches(lifted, &rewrites)))
    }

    pub fn price_nest(&self) -> Option<NestCycles> {
        let lifted = self.region.nest.as_ref()?;
        pass::price_nest(self.context(lifted, &lifted.register_env()))
    }

    /// Expands the schedule that comments give, or finds one to write down.
    fn plan_comments(
        &self,
        lifted: &LiftedRegion,
        analysis: &LoopAnalysis,
    ) -> Result<(Option<Assessment>, Offers), Error> {
        let mut given = None;
        if self.options.expand_schedule {
            given = AsmWriter::new(self.file).schedule_annotation(lifted)?;
            if given.is_none() {
                return Ok((None, Err(Reason::Unscheduled.into())));
            }
        }
        let env = &lifted.register_env();
        let context = Context { annotation: given.as_ref(), ..self.context(lifted, env) };
        let LoopPlan { assessment, rewrites } = pass::plan_loop(context, analysis);
        if let Err(Failure::Declined(Declined { reason: Reason::Flawed(flaw), .. })) = rewrites {
            return Err(flaw.error(&|at| self.file.line(at), self.profile.line));
        }

        let offers = rewrites.and_then(|rewrites| {
            let rewrite = rewrites.first().ok_or(Reason::NoGain)?;
            let Some(found) = &rewrite.summary.annotation else { return self.patches(lifted, &rewrites) };
            // A schedule is written down only if its expansion could be written too.
            if rewrite.size() > 0 {
                self.patches(lifted, &rewrites)?;
            }
            let patch = AsmWriter::new(self.file).annotated(lifted, self.region.start, found);
            Ok(vec![Offer { summary: rewrite.summary.clone(), patch }])
        });
        Ok((assessment, offers))
    }

    /// The stretches that gain make one offer. `why` is the reason if none does.
    fn plan_stretches(&self, stretches: &[LiftedRegion], mut why: Declined) -> Offers {
        let mut profile = self.profile;
        let mut offers = Vec::new();
        for lifted in stretches {
            let rewrite = pass::plan_block(Context { profile, ..self.context(lifted, &lifted.register_env()) });
            match rewrite.and_then(|rewrite| self.patches(lifted, &[rewrite])).unless_bug()? {
                Ok(own) => {
                    if let Some(quota) = &mut profile.quota {
                        *quota -= own[0].summary.replaced;
                    }
                    offers.extend(own);
                }
                // What keeps the region from being taken whole is no news if no pass would have taken it whole.
                Err(declined) if declined.reason == Reason::NotAsked && !pass::makes_fast_paths(self.options) => {
                    why = declined
                }
                Err(_) => {}
            }
        }

        // The offer goes by the name of the first stretch that replaces the most.
        let join = |one: Offer, other: Offer| {
            let replaced = one.summary.replaced + other.summary.replaced;
            let named = if other.summary.replaced > one.summary.replaced { other.summary } else { one.summary };
            Offer { summary: Summary { replaced, ..named }, patch: one.patch.joined(other.patch) }
        };
        Ok(vec![offers.into_iter().reduce(join).ok_or(why)?])
    }

    /// Instructions that must be replaced can be replaced one at a time, which needs the fewest registers and moves
    /// nothing. That becomes the offer of last resort, and only the offers that replace as many stay beside it.
    fn with_last_resort(&self, offers: Offers, assessment: Option<&Assessment>) -> Offers {
        if self.region.singles.is_empty() || self.profile.quota == Some(0) {
            return offers;
        }
        let offers = offers.unless_bug()?;
        let Ok(mut all) = self.plan_stretches(&self.region.singles, Reason::Registers.into()).unless_bug()? else {
            return Ok(offers?);
        };

        let last_resort = &mut all[0].summary;
        last_resort.gain = f64::MIN_POSITIVE;
        last_resort.cycles = assessment.map_or(0.0, |assessment| assessment.cycles);
        let most = last_resort.replaced;
        all.extend(offers.into_iter().flatten().filter(|offer| offer.summary.replaced >= most));
        Ok(all)
    }

    /// The rewrites that can be written, or why the last one cannot.
    fn patches(&self, lifted: &LiftedRegion, rewrites: &[Rewrite]) -> Offers {
        let mandatory = rewrites.iter().find(|rewrite| rewrite.summary.is_mandatory);
        let mut offers = Vec::new();
        let mut refusal = Reason::NoGain.into();
        for rewrite in rewrites {
            match self.options.timed("spell", || self.patch(lifted, rewrite, mandatory)).unless_bug()? {
                Ok(patch) => {
                    let mut summary = rewrite.summary.clone();
                    if self.explains {
                        summary.timeline = pass::timeline_of(rewrite, &self.cpu.timings()[0]);
                    }
                    offers.push(Offer { summary, patch });
                }
                Err(declined) => refusal = declined,
            }
        }
        if offers.is_empty() { Err(refusal.into()) } else { Ok(offers) }
    }

    /// The loop that a fast path leaves behind gets the `mandatory` rewrite.
    fn patch(&self, lifted: &LiftedRegion, rewrite: &Rewrite, mandatory: Option<&Rewrite>) -> Result<Patch, Failure> {
        if cfg!(debug_assertions) {
            validate(&rewrite.function).map_err(|fault| Bug(format!("{fault}\n{}", rewrite.function)))?;
        }
        let writer = AsmWriter::new(self.file);
        let patch = writer.patch(lifted, rewrite, self.cpu)?;
        match mandatory {
            Some(behind) if !rewrite.is_in_place() && patch.keeps_original => {
                Ok(patch.joined(writer.patch(lifted, behind, self.cpu)?))
            }
            _ => Ok(patch),
        }
    }
}
