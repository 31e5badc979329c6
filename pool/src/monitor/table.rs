//! Laying out a table within a terminal's width, without cutting anything short.

use std::iter;

use pooltask_config::{padding, width};

const WIDTH: usize = 100;
const GAP: usize = 2;
/// A longer name gets a line of its own, so that it does not widen every row.
const WIDEST_NAME: usize = 30;

#[derive(Clone, Copy)]
pub(super) enum Align {
    Left,
    Right,
}

pub(super) struct Column {
    /// The heading, and then a cell for each row.
    cells: Vec<String>,
    width: usize,
    align: Align,
}

impl Column {
    pub(super) fn new(heading: &str, align: Align, cells: impl Iterator<Item = String>) -> Self {
        let cells = Vec::from_iter(iter::once(heading.to_owned()).chain(cells));
        Self { width: cells.iter().map(|cell| width(cell)).max().unwrap_or(0), cells, align }
    }

    fn padded(&self, row: usize) -> String {
        let cell = &self.cells[row];
        let padding = padding(cell, self.width);
        match self.align {
            Align::Left => format!("{cell}{padding}"),
            Align::Right => format!("{padding}{cell}"),
        }
    }
}

/// One table if every column fits. Otherwise each group of columns gets its own table, or several,
/// and each of those begins with the column of names.
pub(super) fn lay_out(mut names: Column, groups: &[Vec<Column>]) -> Vec<String> {
    let widths = names.cells.iter().map(|name| width(name));
    names.width = widths.filter(|&width| width <= WIDEST_NAME).max().unwrap_or(0);
    let room = WIDTH - names.width;

    let mut tables = pack(groups.iter().flatten(), room, |column| column.width);
    if tables.len() > 1 {
        tables = groups.iter().flat_map(|group| pack(group, room, |column| column.width)).collect();
    }
    Vec::from_iter(tables.iter().map(|columns| lines(&names, columns))).join(&String::new())
}

/// Splits columns or notes into runs that each fit in `room`, with a [`GAP`] before every item.
fn pack<T>(items: impl IntoIterator<Item = T>, room: usize, width: fn(&T) -> usize) -> Vec<Vec<T>> {
    let mut runs = Vec::<Vec<_>>::new();
    let mut used = 0;
    for item in items {
        used += GAP + width(&item);
        match runs.last_mut() {
            Some(run) if used <= room => run.push(item),
            _ => {
                used = GAP + width(&item);
                runs.push(vec![item]);
            }
        }
    }
    runs
}

fn lines(names: &Column, columns: &[&Column]) -> Vec<String> {
    let mut lines = Vec::new();
    for (row, name) in names.cells.iter().enumerate() {
        let mut line = names.padded(row);
        if width(name) > names.width {
            lines.extend(wrapped(name));
            line = " ".repeat(names.width);
        }
        line.extend(columns.iter().map(|column| " ".repeat(GAP) + &column.padded(row)));
        lines.extend(wrapped(line.trim_end()));
    }
    lines
}

/// A pool's notes, as many on a line as fit whole. Each line begins with the pool's name.
pub(super) fn note_lines(name: &str, notes: impl Iterator<Item = String>) -> Vec<String> {
    let runs = pack(notes, WIDTH.saturating_sub(width(name)), |note| width(note));
    runs.iter().flat_map(|run| wrapped(&format!("{name}: {}", run.join("; ")))).collect()
}

/// A combining mark takes no room, so it stays on the line of its letter.
fn wrapped(line: &str) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), line);
    while width(rest) > WIDTH {
        let ends = rest.char_indices().map(|(end, _)| end);
        let end = ends.take_while(|&end| width(&rest[..end]) <= WIDTH).last().unwrap_or(rest.len());
        lines.push(rest[..end].to_owned());
        rest = &rest[end..];
    }
    lines.push(rest.to_owned());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_packed_into_runs_that_fit_exactly() {
        let columns = [4, 4, 1, 7, 1]
            .map(|width| Column::new(&"x".repeat(width), Align::Left, iter::empty()));
        let runs = pack(columns.iter(), 8 + 2 * GAP, |column| column.width);
        assert_eq!(Vec::from_iter(runs.iter().map(Vec::len)), [2, 2, 1]);
    }
}
