//! What a search would cost.

/// For one vector and order.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    pub build: Option<String>,
    pub vector: String,
    pub order: u32,
    pub runs: f64,
    /// Whether `runs` was counted, and not sampled.
    pub is_exact: bool,
    /// On the threads that the search would use.
    pub seconds: f64,
}
