//! Every limit of the bench.

// The ceilings that no policy lifts.
pub const MAX_FAULT_MS: u64 = 60_000;
pub const MAX_RECOVERY_MS: u64 = 300_000;
pub const MAX_NOISE_BYTES: u64 = 4096;

/// Any other wait or timeout.
pub const MAX_WAIT_MS: u64 = 86_400_000;
pub const MAX_SWEEP_POINTS: u64 = 1000;
pub const MAX_YAML_BYTES: u64 = 4 << 20;
pub const MAX_YAML_DEPTH: usize = 32;
/// Values and bytes of text, with every alias expanded.
pub const MAX_YAML_WEIGHT: usize = 8 << 20;
pub const MAX_ARTIFACT_BYTES: u64 = 256 << 20;
/// For each transport.
pub const MAX_UART_LOG_BYTES: usize = 16 << 20;
pub const MAX_REPLY_BYTES: u64 = 64 << 10;
pub const MAX_PROBLEMS_SHOWN: usize = 200;
