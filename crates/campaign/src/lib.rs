//! Loads firmware and a campaign file, enumerates faults, judges the runs and groups the findings.

pub mod plan;
