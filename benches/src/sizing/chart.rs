//! The size and the throughput of one pool, as its work changes.

use svg::Document;
use svg::node::element::Polyline;

use super::Oracle;
use super::run::{Level, MAX, Trace};
use crate::chart::{FAR, INK, MARGIN, NEAR, WIDTH, block, page, text};

const LEFT: f64 = 56.0;
const HEIGHT: f64 = 480.0;
/// The top and the height of each plot.
const SIZES: (f64, f64) = (84.0, 200.0);
const SHARES: (f64, f64) = (330.0, 90.0);
const GRID: &str = "#d8dee4";

/// A stretch of one kind of work.
pub(super) struct Phase {
    pub(super) name: &'static str,
    pub(super) oracle: Oracle,
    pub(super) trace: Trace,
}

pub(super) fn draw(phases: &[Phase], machine: &str) -> Document {
    let length = |phase: &Phase| phase.trace.0.last().map_or(0.0, |point| point.seconds);
    let (total, width) = (phases.iter().map(length).sum::<f64>(), WIDTH - LEFT - MARGIN);
    let x = |seconds: f64| LEFT + width * seconds / total;
    let size_y = |size: usize| SIZES.0 + SIZES.1 * (1.0 - (size as f64).log(MAX as f64));
    let share_y = |share: f64| SHARES.0 + SHARES.1 * (1.0 - share.min(1.15));

    let mut chart = page(HEIGHT, "One pool with grow = \"auto\", as its work changes", machine)
        .add(text(
            MARGIN,
            46.0,
            "The dark line is the pool's size. The light bars are the knee of each kind of work.",
        ))
        .add(text(MARGIN, SHARES.0 - 18.0, "Throughput, as a share of the best fixed size's"));
    let sizes = [1, 4, 16, 64, MAX].map(|size| (size_y(size), size.to_string()));
    let shares =
        [0, 50, 100].map(|percent| (share_y(f64::from(percent) / 100.0), format!("{percent}%")));
    for (y, label) in sizes.into_iter().chain(shares) {
        chart = chart
            .add(block(LEFT, y, width, 1.0, GRID))
            .add(text(LEFT - 6.0, y + 4.0, &label).set("text-anchor", "end"));
    }
    for second in (0..=total as u32).step_by(2) {
        chart = chart.add(
            text(x(second.into()), share_y(0.0) + 18.0, &format!("{second} s"))
                .set("text-anchor", "middle"),
        );
    }

    let (mut start, mut sizes, mut shares) = (0.0, Vec::new(), Vec::new());
    for phase @ Phase { name, oracle, trace } in phases {
        chart = chart
            .add(block(x(start), SIZES.0 - 22.0, 1.0, SIZES.1 + 22.0, GRID))
            .add(block(x(start), size_y(oracle.knee) - 4.0, x(length(phase)) - LEFT, 8.0, FAR))
            .add(text(x(start) + 4.0, SIZES.0 - 8.0, name).set("font-size", 12));
        let steady =
            trace.0.chunk_by(|a, b| a.size == b.size).flat_map(|run| [run[0], run[run.len() - 1]]);
        sizes.extend(steady.map(|point| (x(start + point.seconds), size_y(point.size))));
        shares.extend(trace.0.chunks_exact(10).map(|points| {
            (
                x(start + points[5].seconds),
                share_y(Level::of(points).throughput / oracle.throughput),
            )
        }));
        start += length(phase);
    }
    chart.add(line(&sizes, INK)).add(line(&shares, NEAR))
}

fn line(points: &[(f64, f64)], colour: &str) -> Polyline {
    let points = Vec::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ");
    Polyline::new()
        .set("points", points)
        .set("fill", "none")
        .set("stroke", colour)
        .set("stroke-width", 1.5)
}
