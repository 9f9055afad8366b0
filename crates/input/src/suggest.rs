//! "Did you mean" for a name that is not known.

/// Longer names are not compared: the cost grows with the product of the lengths.
const LONGEST_COMPARED: usize = 256;

/// The known name that the fewest edits lead to, in any letter case, if `tolerance` of them do.
pub fn closest<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str>,
    tolerance: usize,
) -> Option<&'a str> {
    if name.len() > LONGEST_COMPARED {
        return None;
    }
    let name = name.to_lowercase();
    let distances = known.filter_map(|candidate| {
        let lower = candidate.to_lowercase();
        // `check` for `check.constprop.0` or `boot::check`, and `m3` for `cortex-m3`.
        let is_part = lower
            .strip_prefix(&name)
            .is_some_and(|rest| rest.starts_with('.'))
            || lower
                .strip_suffix(&name)
                .is_some_and(|rest| rest.ends_with([':', '-']));
        let distance = if is_part {
            0
        } else if lower.len().abs_diff(name.len()) <= tolerance {
            strsim::osa_distance(&name, &lower)
        } else {
            return None;
        };
        (distance <= tolerance).then_some((distance, candidate))
    });
    distances
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
