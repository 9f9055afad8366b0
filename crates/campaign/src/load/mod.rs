//! From a campaign file to a checked [`Plan`].

mod derived_map;
mod error;
mod faults;
mod files;
mod memory;
mod place;
mod problem;
mod schema;
mod spelling;
mod suggest;
mod syntax;
mod target;
mod vectors;

use std::{io, path::Path, sync::Arc};

use glitchwright_cpu::Setup;
use miette::NamedSource;

pub use error::LoadError;
pub use problem::Problem;

use crate::plan::Plan;
use error::Checked;
use files::Files;
use place::Places;

impl Plan {
    /// Reads a campaign file and the files that it names.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        Self::load_from(path, &files::read_from_disk)
    }

    /// As [`Self::load`], with every file from `read`. It is asked for `path`, and then for each
    /// name in the file, joined to the folder of `path`.
    pub fn load_from(
        path: &Path,
        read: &dyn Fn(&Path) -> io::Result<Vec<u8>>,
    ) -> Result<Self, LoadError> {
        let mut files = Files::new(path, read);
        let text = files.campaign()?;
        let source = NamedSource::new(path.display().to_string(), Arc::new(text));
        check(&source, files).map_err(|error| error.in_file(source))
    }
}

fn check(source: &NamedSource<Arc<String>>, mut files: Files) -> Checked<Plan> {
    let file = syntax::parse(source.inner())?;
    let target = &file.target;
    let firmware = files.firmware(&target.firmware)?;
    let cpu = target::cpu(target, &firmware)?;
    let reset = target::reset(target, &firmware)?;
    let regions = memory::regions(&file, &firmware, reset)?;

    let places = Places {
        firmware: &firmware,
        cpu,
        regions: &regions,
    };
    target::check_mapped(target, &places, reset)?;
    let mut checker = vectors::Checker::new(&places, &mut files);
    let stops = checker.stops(&file.stops)?;
    let outputs = checker.outputs(&file.oracle)?;
    let confirm = checker.confirm(&file.oracle)?;
    let vectors = checker.vectors(&file.vector, &stops)?;

    Ok(Plan {
        build: None,
        setup: Setup {
            cpu,
            exceptions: target::exceptions(target)?,
            unaligned: target::unaligned(target, cpu)?,
            regions,
            image: firmware.image.clone(),
            reset,
        },
        map_is_derived: schema::each(&file.memory).next().is_none(),
        stops,
        outputs,
        confirm,
        vectors,
        faults: faults::check(&file.faults)?,
        firmware: Arc::new(firmware),
        firmware_name: target.firmware.get_ref().clone(),
        source: source.clone(),
        inputs: files.into_inputs(),
    })
}
