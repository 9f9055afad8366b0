//! Loads firmware and a campaign file, enumerates faults, judges the runs and groups the findings.

pub mod firmware;
pub mod limits;
pub mod load;
pub mod plan;
