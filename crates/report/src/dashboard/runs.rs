//! Finds the runs below a folder, and sums each one up.

use std::{
    collections::HashMap,
    error::Error,
    fs, iter,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use glitchwright_results::bench::{FaultResult, Status};
use itertools::Itertools;
use walkdir::WalkDir;

use crate::{
    folder::{BASELINE, EVIDENCE, EXPLOITABLE, LISTING, RESULTS},
    page::{
        self,
        shell::{Tone, spelled, text},
    },
    stored::{Stored, StoredCampaign, StoredError},
    words::plural,
};

const MOST_DEPTH: usize = 8;
/// The files that a run's page is made from.
const SOURCES: [&str; 5] = [EVIDENCE, RESULTS, LISTING, EXPLOITABLE, BASELINE];

pub(super) struct Runs {
    pub root: PathBuf,
    /// Large runs take long to read, so each is read again only when its files have changed.
    known: Mutex<HashMap<PathBuf, (Stamp, Reading)>>,
}

/// A summary, or what is wrong with the run.
type Reading = Result<Summary, String>;
type Stamp = [Option<(u64, SystemTime)>; SOURCES.len()];

pub(super) struct Place {
    pub path: PathBuf,
    /// Relative to the root.
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("{0} is a link or a special file, which the dashboard does not open")]
    NotPlain(&'static str),
    #[error(transparent)]
    Stored(#[from] StoredError),
}

#[derive(Clone)]
pub(super) struct Summary {
    pub is_bench: bool,
    pub name: String,
    /// What was tried.
    pub extent: String,
    /// Equal for runs whose `problems` can be compared.
    pub series: String,
    pub started: String,
    /// With `started`, it tells a copy of a run from another run.
    pub seconds: f64,
    pub commit: Option<String>,
    pub tone: Tone,
    pub verdict: String,
    /// The findings of a campaign, or the failed tests of a bench run.
    pub problems: u64,
    pub faults: String,
    pub partial: Option<String>,
}

impl Runs {
    pub fn below(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            known: Mutex::default(),
        }
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let walk = WalkDir::new(&self.root).max_depth(MOST_DEPTH + 1);
        let marks = walk.min_depth(1).into_iter().flatten();
        let marks = marks.filter(|it| it.file_name() == EVIDENCE || it.file_name() == RESULTS);
        let folders = marks.filter_map(|it| Some(it.path().parent()?.to_owned()));
        folders.unique().map(|path| Place {
            name: match path.strip_prefix(&self.root).map(Path::as_os_str) {
                Ok(name) if !name.is_empty() => spelled(name.as_encoded_bytes()),
                _ => ".".to_owned(),
            },
            path,
        })
    }

    pub fn find(&self, name: &str) -> Option<Place> {
        self.places().find(|place| place.name == name)
    }

    /// By the name of the folder.
    pub fn all(&self) -> Vec<(String, Reading)> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut earlier = std::mem::take(&mut *known);
        let runs = self.places().map(|place| {
            let stamp = place.stamp();
            let summary = match earlier.remove(&place.path) {
                Some((old, summary @ Ok(_))) if old == stamp => summary,
                _ => (place.open(|stored| Ok(Summary::of(stored)))).map_err(|it| it.explanation()),
            };
            known.insert(place.path, (stamp, summary.clone()));
            (place.name, summary)
        });
        runs.sorted_by(|a, b| a.0.cmp(&b.0)).collect()
    }
}

impl Place {
    fn metadata(&self, name: &str) -> Option<fs::Metadata> {
        fs::symlink_metadata(self.path.join(name)).ok()
    }

    fn stamp(&self) -> Stamp {
        SOURCES.map(|name| {
            let metadata = self.metadata(name)?;
            Some((metadata.len(), metadata.modified().ok()?))
        })
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.metadata(name).is_some_and(|it| it.is_file())
    }

    pub fn open<T>(
        &self,
        read: impl FnOnce(&Stored) -> Result<T, StoredError>,
    ) -> Result<T, Damage> {
        let is_odd = |name: &&str| self.metadata(name).is_some_and(|it| !it.is_file());
        match SOURCES.into_iter().find(is_odd) {
            Some(name) => Err(Damage::NotPlain(name)),
            None => Ok(read(&Stored::open(&self.path)?)?),
        }
    }
}

impl Damage {
    pub fn explanation(&self) -> String {
        iter::successors(Some(self as &dyn Error), |&error| error.source()).join(": ")
    }
}

impl Summary {
    fn of(stored: &Stored) -> Self {
        let (extent, series, problems, faults) = match stored {
            Stored::Campaign(run) => {
                let findings = run
                    .results
                    .vectors
                    .iter()
                    .map(|it| it.findings.len() as u64);
                let findings = findings.sum::<u64>();
                (
                    extent(run),
                    series(run),
                    findings,
                    plural(findings, "finding"),
                )
            }
            Stored::Bench(run) => {
                let (bench, faults) = (&run.record.bench, &run.record.fault_injections);
                let failed = bench.tests.iter().filter(|it| it.status == Status::Failed);
                let recovered = faults
                    .iter()
                    .filter(|it| it.result == FaultResult::Recovered);
                let all = plural(faults.len() as u64, "fault");
                let kind = if bench.is_virtual {
                    "virtual bench"
                } else {
                    "bench"
                };
                let extent = format!("{kind} {}", bench.name);
                let faults = format!("recovered from {} of {all}", recovered.count());
                (extent.clone(), extent, failed.count() as u64, faults)
            }
        };
        let (tone, verdict) = page::verdict(stored);
        Self {
            is_bench: matches!(stored, Stored::Bench(_)),
            name: text(stored.name()),
            extent,
            series,
            started: stored.header().started.clone(),
            seconds: stored.header().seconds,
            commit: stored.header().git_commit.clone(),
            tone,
            verdict,
            problems,
            faults,
            partial: stored.partial(),
        }
    }
}

fn extent(run: &StoredCampaign) -> String {
    let results = &run.results;
    let builds = match &results.builds[..] {
        [build] => build.name.iter().chain([&build.cpu]).unique().join(" on "),
        builds => plural(builds.len() as u64, "build"),
    };
    let vectors = results.vectors.iter().map(|it| &it.name).unique();
    let vectors = match vectors.exactly_one() {
        Ok(name) => name.clone(),
        Err(names) => plural(names.count() as u64, "vector"),
    };
    let order = results.orders().map(|it| it.order).max().unwrap_or(0);
    format!("{builds}, {vectors}, order {order}")
}

/// Another firmware file is the next version of the same, but another search is another series.
fn series(run: &StoredCampaign) -> String {
    let searches = run.vectors().map(|(build, _, vector)| {
        let (name, order) = (&vector.name, vector.orders.len());
        (
            &build.name,
            &build.cpu,
            &build.models,
            &build.scope,
            name,
            order,
        )
    });
    format!("{:?}", searches.collect_vec())
}
