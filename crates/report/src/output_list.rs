//! `outputs.csv`: the golden outputs of each vector, then each distinct faulty value.

use std::io;

use crate::{folder::Draft, run_list::cell};

pub struct OutputList(csv::Writer<Draft>);

pub struct OutputRow<'a> {
    pub build: Option<&'a str>,
    pub vector: &'a str,
    pub bytes: &'a [u8],
    pub runs: u64,
    /// The first run that gives them; empty for the golden run.
    pub faults: &'a str,
}

impl OutputList {
    pub fn new(draft: Draft) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(draft);
        writer.write_record(["vector", "outputs", "runs", "faults", "build"])?;
        Ok(Self(writer))
    }

    pub fn add(&mut self, row: &OutputRow<'_>) -> io::Result<()> {
        let (vector, build) = (cell(row.vector), cell(row.build.unwrap_or_default()));
        Ok(self.0.write_record([
            &*vector,
            &hex::encode(row.bytes),
            &row.runs.to_string(),
            row.faults,
            &build,
        ])?)
    }

    pub fn finish(self) -> io::Result<Draft> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}
