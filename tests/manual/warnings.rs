//! The manual warns of what a reader could not guess.

#[test]
fn the_counterpart_of_a_completion_service_has_no_window() {
    let page = include_str!("../../docs/coming-from-java.md");
    let row = page.lines().find(|line| line.starts_with("| `ExecutorCompletionService`")).unwrap();
    // The page's snippet runs Java's idiom with this call.
    assert!(row.contains("window(usize::MAX)") && page.contains("output.window(usize::MAX);"));
}

#[test]
fn the_manual_names_the_timers_clock_and_what_a_suspend_does_to_it() {
    let mut sections = include_str!("../../docs/tasks.md").split("\n## ");
    let timers = sections.find(|section| section.starts_with("Timers")).unwrap();
    assert!(timers.contains("`Instant`") && timers.contains("suspended"));
}
