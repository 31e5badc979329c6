//! The results as Markdown.

use crate::case::Target;
use crate::method::Quartiles;
use crate::rounds::{Row, Score};

const ABSENT: &str = "–";

pub(crate) fn legend(rounds: u16) -> String {
    format!(
        "Each figure is a median over {rounds} rounds, with half the range of their middle half. \
         Times are for one task. A ratio above 1 favours pooltask. \
         Crossing is the time that a cache line took to pass between the CPUs."
    )
}

/// The verdicts, then every contender's figures.
pub(crate) fn tables(rows: &[Row]) -> String {
    let header = ["Workload", "pooltask", "Best rival", "Which", "Ratio", "Target", "Met"];
    let verdicts = table(&header, rows.iter().map(verdict));

    let mut header = vec!["Workload", "Crossing"];
    for score in rows.iter().flat_map(|row| &row.scores) {
        if !header.contains(&score.name) {
            header.push(score.name);
        }
    }
    let details = rows.iter().map(|row| {
        let find = |name: &&str| row.scores.iter().find(|score| score.name == *name).copied();
        let figures = header[2..].iter().map(|name| cell(find(name), |s| figure(s.figures, "")));
        [format!("`{}`", row.case.name), figure(row.crossing, " ns")]
            .into_iter()
            .chain(figures)
            .collect()
    });
    format!("{verdicts}\n\n{}", table(&header, details))
}

fn verdict(row: &Row) -> Vec<String> {
    let unit = format!(" {}", row.case.unit.symbol());
    let with_unit = |score: Score| figure(score.figures, &unit);
    let excess = || cell(row.excess(), |excess| format!("{excess:+.0}{unit}"));
    let ratio = || cell(row.ratio(), |ratio| format!("{ratio:.2}"));
    let (result, target) = match row.case.target {
        Target::Ratio(least) => (ratio(), least.to_string()),
        Target::Compared => (ratio(), ABSENT.into()),
        Target::Within(most) => (excess(), format!("{most:+}{unit}")),
        Target::Stated => (excess(), ABSENT.into()),
    };
    vec![
        row.title(),
        cell(row.ours(), with_unit),
        cell(row.best_rival(), with_unit),
        cell(row.best_rival(), |score| score.name.into()),
        result,
        target,
        cell(row.meets_target(), |met| if met { "yes" } else { "**no**" }.into()),
    ]
}

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or(ABSENT.into(), show)
}

pub(crate) fn figure(Quartiles { low, median, high }: Quartiles, unit: &str) -> String {
    let decimals = usize::from(median < 100.0);
    format!("{median:.decimals$}{unit} ±{:.0}%", 50.0 * (high - low) / median)
}

/// Padded, so that it reads in a terminal too.
pub(crate) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.insert(0, header.iter().map(ToString::to_string).collect());
    let widths: Vec<_> = (0..header.len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max))
        .collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|"
    });
    lines.collect::<Vec<_>>().join("\n")
}
