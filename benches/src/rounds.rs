//! Interleaved rounds of samples, each in a process of its own, and what they add up to.

use std::env;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::case::{Case, Side, Suite, Target};
use crate::machine;
use crate::method::{Method, Quartiles};

/// A case, and the figures of each of its contenders.
pub(crate) struct Row<'a> {
    pub(crate) case: &'a Case,
    pub(crate) scores: Vec<Score>,
    /// The cache-line crossing time during its rounds.
    pub(crate) crossing: Quartiles,
    /// Which of the case's rounds these are, if they are not all.
    pub(crate) distance: Option<Distance>,
    rounds: usize,
}

/// How far apart the CPUs were.
#[derive(Clone, Copy)]
pub(crate) enum Distance {
    Near,
    Far,
}

#[derive(Clone, Copy)]
pub(crate) struct Score {
    pub(crate) name: &'static str,
    side: Side,
    pub(crate) figures: Quartiles,
}

impl<'a> Row<'a> {
    fn new(case: &'a Case, distance: Option<Distance>, rounds: &[Round]) -> Self {
        let scores = case.contenders.iter().enumerate().map(|(index, contender)| Score {
            name: contender.name,
            side: contender.side,
            figures: Quartiles::of(rounds.iter().map(|round| round.figures[index]).collect()),
        });
        let crossing = Quartiles::of(rounds.iter().map(|round| round.crossing).collect());
        Self { case, scores: scores.collect(), crossing, distance, rounds: rounds.len() }
    }

    pub(crate) fn title(&self) -> String {
        let Self { case: Case { title, .. }, rounds, .. } = self;
        match self.distance {
            None => title.clone(),
            Some(Distance::Near) => format!("{title} ({rounds} near)"),
            Some(Distance::Far) => format!("{title} ({rounds} far)"),
        }
    }

    /// The worst of our interfaces.
    pub(crate) fn ours(&self) -> Option<Score> {
        self.best_first(Side::Ours).pop()
    }

    pub(crate) fn best_rival(&self) -> Option<Score> {
        self.best_first(Side::Rival).first().copied()
    }

    /// Above 1 where we are ahead.
    pub(crate) fn ratio(&self) -> Option<f64> {
        Some(self.cost(&self.best_rival()?) / self.cost(&self.ours()?))
    }

    pub(crate) fn excess(&self) -> Option<f64> {
        Some(self.ours()?.figures.median - self.best_rival()?.figures.median)
    }

    pub(crate) fn meets_target(&self) -> Option<bool> {
        match self.case.target {
            Target::Ratio(least) => Some(self.ratio()? >= least),
            Target::Within(most) => Some(self.excess()? <= most),
            Target::Compared | Target::Stated => None,
        }
    }

    fn cost(&self, score: &Score) -> f64 {
        self.case.unit.cost(score.figures.median)
    }

    fn best_first(&self, side: Side) -> Vec<Score> {
        let mut scores: Vec<_> = self.scores.iter().filter(|s| s.side == side).copied().collect();
        scores.sort_by(|a, b| self.cost(a).total_cmp(&self.cost(b)));
        scores
    }
}

/// One sample of each contender in a case.
struct Round {
    figures: Vec<f64>,
    crossing: f64,
}

pub(crate) fn measure(
    suite: &Suite,
    count: u16,
    method: Method,
    split: Option<f64>,
) -> Result<Vec<Row<'_>>> {
    let options = [
        format!("--millis={}", method.millis),
        format!("--steps-per-micro={}", method.steps_per_micro()),
    ];
    let mut rounds: Vec<Vec<Round>> = suite.cases.iter().map(|_| Vec::new()).collect();
    for number in 0..usize::from(count) {
        eprintln!("{}: round {} of {count}", suite.name, number + 1);
        for (case, rounds) in suite.cases.iter().zip(&mut rounds) {
            rounds.push(steady_round(case, number, &options)?);
        }
    }
    let rows = suite.cases.iter().zip(rounds).flat_map(|(case, rounds)| {
        let Some(split) = split else { return vec![Row::new(case, None, &rounds)] };
        let (near, far): (Vec<_>, _) = rounds.into_iter().partition(|round| round.crossing < split);
        let groups = [(Distance::Near, near), (Distance::Far, far)]
            .into_iter()
            .filter(|group| !group.1.is_empty());
        groups.map(|(distance, rounds)| Row::new(case, Some(distance), &rounds)).collect()
    });
    Ok(rows.collect())
}

/// Starts again if the CPUs move closer or further apart, which would favour some contenders.
fn steady_round(case: &Case, number: usize, options: &[String]) -> Result<Round> {
    const RESTARTS: usize = 5;
    let count = case.contenders.len();
    let mut round = Round { figures: Vec::new(), crossing: machine::crossing_time()? };
    let mut restarts = 0;
    while round.figures.len() < count {
        // A different contender goes first in each round.
        let contender = &case.contenders[(number + round.figures.len()) % count];
        let mut command = Command::new(env::current_exe()?);
        command.args(["sample", &case.name, contender.name]).args(options);
        round.figures.push(output_of(&mut command)?.trim().parse()?);

        let crossing = machine::crossing_time()?;
        if !(0.5..2.0).contains(&(crossing / round.crossing)) {
            if restarts < RESTARTS {
                restarts += 1;
                round = Round { figures: Vec::new(), crossing };
            } else {
                eprintln!("{}: the machine is unsteady; keeping this round", case.name);
                round.crossing = crossing;
            }
        }
    }
    round.figures.rotate_right(number % count);
    Ok(round)
}

/// The standard output of a command that must succeed.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}\n{errors}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Unit;

    #[test]
    fn our_worst_figure_is_set_against_the_best_rival() {
        let verdict = |unit| {
            let case = Case { unit, ..Case::new("", "", Target::Ratio(2.0), Vec::new()) };
            let scores = [
                (Side::Ours, 16.0),
                (Side::Ours, 32.0),
                (Side::Rival, 64.0),
                (Side::Rival, 128.0),
                (Side::Bystander, 1.0),
            ];
            let score =
                |(side, figure)| Score { name: "", side, figures: Quartiles::of(vec![figure]) };
            let row = Row {
                distance: None,
                rounds: 1,
                case: &case,
                scores: scores.map(score).into(),
                crossing: Quartiles::of(vec![1.0]),
            };
            (row.ratio(), row.meets_target())
        };
        assert_eq!(verdict(Unit::Nanos), (Some(2.0), Some(true)));
        assert_eq!(verdict(Unit::Percent), (Some(0.125), Some(false)));
    }
}
