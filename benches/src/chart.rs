//! The ratios as a bar chart.

use svg::Document;
use svg::node::element::{Rectangle, Text};

use crate::case::Target;
use crate::rounds::{Distance, Row};

pub(crate) const WIDTH: f64 = 900.0;
pub(crate) const MARGIN: f64 = 16.0;
const BARS_LEFT: f64 = 420.0;
const BARS_WIDTH: f64 = 420.0;
const BARS_TOP: f64 = 64.0;
const ROW_HEIGHT: f64 = 28.0;
const BAR_HEIGHT: f64 = 11.0;

pub(crate) const INK: &str = "#1f2328";
pub(crate) const NEAR: &str = "#2f6fba";
pub(crate) const FAR: &str = "#9cc0e8";

/// A bar for each row that has a ratio. The near and the far rows of one workload share a label.
pub(crate) fn ratios(rows: &[Row], machine: &str) -> Document {
    let has_ratio = |row: &&Row| matches!(row.case.target, Target::Ratio(_));
    let bars =
        Vec::from_iter(rows.iter().filter(has_ratio).filter_map(|row| Some((row, row.ratio()?))));
    let workloads = Vec::from_iter(bars.chunk_by(|a, b| a.0.case.name == b.0.case.name));
    let longest = bars.iter().map(|&(_, ratio)| ratio).fold(1.0, f64::max);
    let length = |ratio: f64| BARS_WIDTH * ratio / longest;
    let bars_height = ROW_HEIGHT * workloads.len() as f64;
    let height = BARS_TOP + bars_height + 40.0;

    let key = "The line is level with the best rival. Dark bars: CPUs near. Light bars: CPUs far.";
    let mut chart =
        page(height, "pooltask against its best rival", machine).add(text(MARGIN, 46.0, key));
    for (index, bars) in workloads.into_iter().enumerate() {
        let top = BARS_TOP + ROW_HEIGHT * index as f64;
        chart = chart.add(
            text(BARS_LEFT - 8.0, top + 16.0, &bars[0].0.case.title).set("text-anchor", "end"),
        );
        for &(row, ratio) in bars {
            let (top, colour) = match row.distance {
                Some(Distance::Far) => (top + BAR_HEIGHT + 1.0, FAR),
                Some(Distance::Near) | None => (top, NEAR),
            };
            let figure =
                text(BARS_LEFT + length(ratio.max(1.0)) + 6.0, top + 10.0, &format!("{ratio:.2}×"));
            chart = chart
                .add(block(BARS_LEFT, top, length(ratio), BAR_HEIGHT, colour))
                .add(figure.set("font-size", 11));
        }
    }
    chart.add(block(BARS_LEFT + length(1.0), BARS_TOP - 4.0, 1.0, bars_height + 4.0, INK))
}

/// An empty chart, with its title above and the machine below.
pub(crate) fn page(height: f64, title: &str, machine: &str) -> Document {
    Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, height))
        .set("font-family", "sans-serif")
        .set("font-size", 13)
        .set("fill", INK)
        .add(block(0.0, 0.0, WIDTH, height, "white"))
        .add(text(MARGIN, 26.0, title).set("font-weight", "bold"))
        .add(text(MARGIN, height - MARGIN, machine))
}

pub(crate) fn block(x: f64, y: f64, width: f64, height: f64, fill: &str) -> Rectangle {
    let place = [("x", x), ("y", y), ("width", width), ("height", height)];
    let block = Rectangle::new().set("fill", fill);
    place.into_iter().fold(block, |block, (name, value)| block.set(name, value.round()))
}

pub(crate) fn text(x: f64, y: f64, markdown: &str) -> Text {
    Text::new(markdown.replace('`', "")).set("x", x.round()).set("y", y)
}
