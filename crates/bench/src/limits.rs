//! Every limit of the bench. `docs/limits.md` lists them for users.

// The ceilings that no policy lifts.
pub const MAX_FAULT_MS: u64 = 60_000;
pub const MAX_RECOVERY_MS: u64 = 300_000;
pub const MAX_NOISE_BYTES: u64 = 4096;

/// Any other wait or timeout.
pub const MAX_WAIT_MS: u64 = 86_400_000;
pub const MAX_SWEEP_POINTS: u64 = 1000;
pub const MAX_YAML_BYTES: u64 = 4 << 20;
pub const MAX_YAML_DEPTH: usize = 32;
/// With every alias expanded, as [`MAX_YAML_BYTES`] is too.
pub const MAX_YAML_VALUES: usize = 250_000;
/// In one map, so also the nodes of a bench and the outlets of a controller.
pub const MAX_YAML_KEYS: usize = 1000;
pub const MAX_ARTIFACT_BYTES: u64 = 256 << 20;
/// For each transport.
pub const MAX_UART_LOG_BYTES: usize = 16 << 20;
pub const MAX_REPLY_BYTES: u64 = 64 << 10;
pub const MAX_PROBLEMS_SHOWN: usize = 200;
