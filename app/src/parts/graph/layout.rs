//! Lays tasks out in columns, each to the right of all that it waits for.
//!
//! A crowded column is folded, so the drawing's size is bounded whatever the number of tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;

use slotwise_units::{Arrange, Gather};

pub const BOX_WIDTH: u32 = 168;
pub const BOX_HEIGHT: u32 = 50;
const COLUMN_STEP: u32 = BOX_WIDTH + 44;
const ROW_GAP: u32 = 10;
const MOST_ROWS: usize = 5;
/// Tasks that wait for nothing are set side by side, where there is room for more.
const MOST_UNLINKED: usize = 12;
/// What lies deeper is folded into the last.
const MOST_COLUMNS: usize = 40;

/// A task's name, and the positions of the tasks that it waits for.
pub type Task<'a> = (&'a str, &'a [usize]);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Layout {
    /// By column, then from the top.
    pub boxes: Vec<TaskBox>,
    /// All the edges, as an SVG path. Empty if there are none.
    pub path: String,
    pub width: u32,
    pub height: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TaskBox {
    pub label: String,
    /// More than one, if it is a fold.
    pub tasks: Vec<usize>,
    /// The labels of the boxes that it waits for.
    pub after: Vec<String>,
    pub x: u32,
    pub y: u32,
}

/// Room in a column: for a box, or for edges from one that pass on to a later column.
#[derive(Default)]
struct Place {
    of_box: usize,
    is_passing: bool,
    /// Places in the column before.
    from: BTreeSet<usize>,
    middle: u32,
}

impl Place {
    const fn height(&self) -> u32 {
        if self.is_passing { 0 } else { BOX_HEIGHT }
    }
}

pub fn lay_out(tasks: &[Task]) -> Layout {
    let mut members = Vec::<Vec<usize>>::new();
    for (task, depth) in depths(tasks).into_iter().enumerate() {
        let column = depth.min(MOST_COLUMNS - 1);
        members.resize(members.len().max(column + 1), Vec::new());
        members[column].push(task);
    }
    let room = if members.len() == 1 { MOST_UNLINKED } else { MOST_ROWS };

    let (mut boxes, mut homes) = (Vec::new(), Vec::new());
    let mut box_of = vec![0; tasks.len()];
    let mut columns = Vec::<Vec<Place>>::new();
    for (column, members) in members.iter().enumerate() {
        let room = if column == MOST_COLUMNS - 1 { 1 } else { room };
        let mut places = Vec::new();
        for fold in fold(tasks, members, room) {
            fold.tasks.iter().for_each(|&task| box_of[task] = boxes.len());
            homes.push((column, places.len()));
            places.push(Place { of_box: boxes.len(), ..Place::default() });
            boxes.push(fold);
        }
        columns.push(places);
    }

    let mut edges = BTreeSet::new();
    for (task, (_, after)) in tasks.iter().enumerate() {
        let sources = after.iter().filter_map(|&earlier| box_of.get(earlier));
        edges.extend(sources.map(|&from| (from, box_of[task])));
    }
    for (from, to) in edges.into_iter().filter(|&(from, to)| homes[from].0 < homes[to].0) {
        let label = boxes[from].label.clone();
        boxes[to].after.push(label);
        connect(&mut columns, from, homes[from], homes[to]);
    }
    let height = stack(&mut columns);
    for (task_box, &(column, place)) in boxes.iter_mut().zip(&homes) {
        task_box.x = column as u32 * COLUMN_STEP;
        task_box.y = columns[column][place].middle - BOX_HEIGHT / 2;
    }
    boxes.arrange_by_key(|task_box| (task_box.x, task_box.y));
    let width = boxes.last().map_or(0, |last| last.x + BOX_WIDTH);
    Layout { boxes, path: path(&columns), width, height }
}

/// The longest chain of tasks before each. Tasks in a cycle stay where its first link left them.
fn depths(tasks: &[Task]) -> Vec<usize> {
    let (mut unmet, mut followers) = (vec![0; tasks.len()], vec![Vec::new(); tasks.len()]);
    for (task, (_, after)) in tasks.iter().enumerate() {
        for &earlier in after.iter().filter(|&&earlier| earlier < tasks.len()) {
            unmet[task] += 1;
            followers[earlier].push(task);
        }
    }
    let mut depths = vec![0; tasks.len()];
    let mut ready: Vec<_> = (0..tasks.len()).filter(|&task| unmet[task] == 0).collect();
    while let Some(task) = ready.pop() {
        for &follower in &followers[task] {
            depths[follower] = depths[follower].max(depths[task] + 1);
            unmet[follower] -= 1;
            ready.extend((unmet[follower] == 0).then_some(follower));
        }
    }
    depths
}

/// At most `room` boxes: one for each task, else for each family of names, else for all.
fn fold(tasks: &[Task], members: &[usize], room: usize) -> Vec<TaskBox> {
    let mut families = BTreeMap::<&str, Vec<usize>>::new();
    for &task in members {
        let name = tasks[task].0;
        let stem = name.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
        families.entry(stem.trim_end_matches(['-', '_', '.'])).or_default().push(task);
    }
    let folds: Vec<_> = match () {
        () if members.len() <= room => members.iter().map(|&task| ("", vec![task])).collect(),
        () if families.len() <= room => families.into_iter().collect(),
        () => vec![("", members.to_vec())],
    };
    let boxed = |(stem, members): (&str, Vec<usize>)| {
        let label = match (stem, members.len()) {
            (_, 1) => tasks[members[0]].0.to_owned(),
            ("", count) => format!("{count} tasks"),
            (_, count) => format!("{count} × {stem}"),
        };
        TaskBox { label, tasks: members, ..TaskBox::default() }
    };
    folds.into_iter().map(boxed).collect()
}

/// Joins two places, each a column and a position in it. One box's edges share their way through
/// the columns between.
fn connect(columns: &mut [Vec<Place>], of_box: usize, from: (usize, usize), to: (usize, usize)) {
    let mut previous = from.1;
    for places in &mut columns[from.0 + 1..to.0] {
        previous = places.iter().position(|place| place.of_box == of_box).unwrap_or_else(|| {
            places.push(Place {
                of_box,
                is_passing: true,
                from: once(previous).gather(),
                middle: 0,
            });
            places.len() - 1
        });
    }
    columns[to.0][to.1].from.insert(previous);
}

/// Orders each column by where its edges come from, so that few cross, and centres it. Returns
/// the height of the tallest.
fn stack(columns: &mut [Vec<Place>]) -> u32 {
    let height_of = |places: &Vec<Place>| {
        places.iter().map(|place| place.height() + ROW_GAP).sum::<u32>().saturating_sub(ROW_GAP)
    };
    let height = columns.iter().map(height_of).max().unwrap_or(0);
    let mut before = Vec::<u32>::new();
    for places in columns {
        let pull = |place: &Place| {
            let sum: u32 = place.from.iter().map(|&from| before[from]).sum();
            sum.checked_div(place.from.len() as u32)
        };
        let mut order: Vec<_> = places.iter().map(pull).zip(0..).collect();
        order.arrange();
        let mut top = (height - height_of(places)) / 2;
        for (_, position) in order {
            let place: &mut Place = &mut places[position];
            place.middle = top + place.height() / 2;
            top += place.height() + ROW_GAP;
        }
        before = places.iter().map(|place| place.middle).collect();
    }
    height
}

fn path(columns: &[Vec<Place>]) -> String {
    let mut path = String::new();
    for (pair, column) in columns.windows(2).zip(0..) {
        let (left, right) = (column * COLUMN_STEP + BOX_WIDTH, (column + 1) * COLUMN_STEP);
        let bend = left.midpoint(right);
        for place in pair[1].iter().filter(|place| !place.from.is_empty()) {
            let end = place.middle;
            for start in place.from.iter().map(|&from| pair[0][from].middle) {
                path += &format!("M{left} {start}C{bend} {start} {bend} {end} {right} {end}");
            }
            path += &match place.is_passing {
                true => format!("h{BOX_WIDTH}"),
                false => "m-6 -4l5 4l-5 4".to_owned(),
            };
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(tasks: &[(String, Vec<usize>)]) -> Layout {
        let tasks: Vec<Task> = tasks.iter().map(|(name, after)| (&**name, &**after)).collect();
        let layout = lay_out(&tasks);
        let mut drawn: Vec<_> = layout.boxes.iter().flat_map(|it| it.tasks.clone()).collect();
        drawn.sort();
        assert!(drawn.into_iter().eq(0..tasks.len()), "each task is in exactly one box");
        for pair in layout.boxes.windows(2).filter(|pair| pair[0].x == pair[1].x) {
            assert!(pair[0].y + BOX_HEIGHT < pair[1].y, "{pair:?} overlap");
        }
        assert!(layout.boxes.iter().all(|it| it.y + BOX_HEIGHT <= layout.height));
        layout
    }

    fn columns(layout: &Layout) -> String {
        let labels = |column: &[TaskBox]| {
            column.iter().map(|it| it.label.as_str()).collect::<Vec<_>>().join(", ")
        };
        layout.boxes.chunk_by(|a, b| a.x == b.x).map(labels).collect::<Vec<_>>().join(" | ")
    }

    fn named(tasks: &[(&str, &[usize])]) -> Layout {
        layout(&tasks.iter().map(|it| (it.0.to_owned(), it.1.to_vec())).collect::<Vec<_>>())
    }

    #[test]
    fn tasks_follow_what_they_wait_for_and_edges_do_not_cross_needlessly() {
        assert_eq!(columns(&named(&[("b", &[1]), ("a", &[])])), "a | b");
        let crossed = named(&[("a", &[]), ("b", &[]), ("of-b", &[1]), ("of-a", &[0])]);
        assert_eq!(columns(&crossed), "a, b | of-a, of-b");
        assert_eq!(named(&[]), Layout::default());
        assert_eq!(columns(&named(&[("a", &[1]), ("b", &[0]), ("c", &[9])])), "a, b, c");
    }

    #[test]
    fn an_edge_over_a_column_passes_beside_its_boxes() {
        let layout = named(&[("a", &[]), ("b", &[0]), ("c", &[0, 1])]);
        assert_eq!(layout.boxes[2].after, ["a", "b"]);
        let beside = layout.boxes[1].y + BOX_HEIGHT + ROW_GAP;
        assert!(layout.path.contains(&format!(" {beside}h{BOX_WIDTH}")), "{}", layout.path);
    }

    #[test]
    fn a_sweep_folds_by_name() {
        let mut tasks = vec![("prepare".to_owned(), vec![]), ("baseline".to_owned(), vec![0])];
        tasks.extend((0..1000).map(|n| (format!("trial-{n}-lr3"), vec![0])));
        tasks.extend((0..1000).map(|n| (format!("score{n}"), vec![n + 2])));
        tasks.push(("report".to_owned(), (1002..2002).collect()));
        let expected = "prepare | baseline, 1000 × trial | 1000 × score | report";
        assert_eq!(columns(&layout(&tasks)), expected);
    }

    #[test]
    fn the_drawing_is_bounded_for_any_shape() {
        let letters = |n: usize| n.to_string().bytes().map(|d| char::from(d + 49)).collect();
        let wide: Vec<_> = (0..10_000).map(|n| (letters(n), vec![])).collect();
        assert_eq!(columns(&layout(&wide)), "10000 tasks");
        let deep: Vec<_> =
            (0..10_000_usize).map(|n| (letters(n), Vec::from_iter(n.checked_sub(1)))).collect();
        assert!(columns(&layout(&deep)).ends_with("| di | 9961 tasks"));
    }
}
