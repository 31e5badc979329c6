//! The ratios as a bar chart.

use svg::Document;
use svg::node::element::{Rectangle, Text};

use crate::case::Target;
use crate::rounds::Row;

const WIDTH: f64 = 900.0;
const MARGIN: f64 = 16.0;
const BARS_LEFT: f64 = 420.0;
const BARS_WIDTH: f64 = 420.0;
const BARS_TOP: f64 = 64.0;
const ROW_HEIGHT: f64 = 26.0;

const INK: &str = "#1f2328";
const FAINT: &str = "#8c959f";
const MET: &str = "#2f6fba";
const MISSED: &str = "#d9822b";

/// One bar for each row that has a ratio and a target for it.
pub(crate) fn ratios(rows: &[Row], machine: &str) -> Document {
    let bars: Vec<_> = rows
        .iter()
        .filter_map(|row| match row.case.target {
            Target::Ratio(target) => Some((row, row.ratio()?, target)),
            Target::Within(_) | Target::Compared | Target::Stated => None,
        })
        .collect();
    let longest = bars.iter().map(|&(_, ratio, target)| ratio.max(target)).fold(1.0, f64::max);
    let length = |ratio: f64| BARS_WIDTH * ratio / longest;
    let bars_height = ROW_HEIGHT * bars.len() as f64;
    let height = BARS_TOP + bars_height + 40.0;

    let key =
        "Grey line: level with the best rival. Black mark: the target. Orange: target missed.";
    let mut chart = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, height))
        .set("font-family", "sans-serif")
        .set("font-size", 13)
        .set("fill", INK)
        .add(block(0.0, 0.0, WIDTH, height, "white"))
        .add(text(MARGIN, 26.0, "pooltask against its best rival").set("font-weight", "bold"))
        .add(text(MARGIN, 46.0, key))
        .add(text(MARGIN, height - MARGIN, machine))
        .add(block(BARS_LEFT + length(1.0), BARS_TOP - 4.0, 1.0, bars_height + 8.0, FAINT));
    for (index, &(row, ratio, target)) in bars.iter().enumerate() {
        let top = BARS_TOP + ROW_HEIGHT * index as f64;
        let colour = if row.meets_target() == Some(true) { MET } else { MISSED };
        let end = BARS_LEFT + length(ratio.max(target).max(1.0));
        chart = chart
            .add(text(BARS_LEFT - 8.0, top + 17.0, &row.title).set("text-anchor", "end"))
            .add(block(BARS_LEFT, top + 5.0, length(ratio), 16.0, colour))
            .add(block(BARS_LEFT + length(target) - 1.0, top + 2.0, 2.0, 22.0, INK))
            .add(text(end + 8.0, top + 17.0, &format!("{ratio:.2}×")));
    }
    chart
}

fn block(x: f64, y: f64, width: f64, height: f64, fill: &str) -> Rectangle {
    let place = [("x", x), ("y", y), ("width", width), ("height", height)];
    let block = Rectangle::new().set("fill", fill);
    place.into_iter().fold(block, |block, (name, value)| block.set(name, value.round()))
}

fn text(x: f64, y: f64, markdown: &str) -> Text {
    Text::new(markdown.replace('`', "")).set("x", x.round()).set("y", y)
}
