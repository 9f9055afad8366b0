mod matrix;

use glitchwright_campaign::{Campaign, search::Options};
use glitchwright_report::{
    folder, study,
    terminal::{Conclusion, CostByOrder},
};
use itertools::Itertools;

use crate::{
    console,
    exit::{Failure, Status},
    out::{Out, OutError},
    session::Session,
};

const EXAMPLES: &str = "Examples:
  glitchwright study --order 1
  glitchwright study --out study";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Study {
    #[command(flatten)]
    out: Out,
    /// Try no more than N faults in one run; 1 takes seconds
    #[arg(
        long,
        value_name = "N",
        default_value_t = matrix::HIGHEST_ORDER,
        value_parser = clap::value_parser!(u32).range(1..=matrix::HIGHEST_ORDER.into())
    )]
    order: u32,
}

impl Study {
    pub fn execute(self) -> Result<Status, Failure> {
        let folder = self.out.open_with_firmware("study")?;
        let unwritable = OutError::writing(folder.path());
        let (labels, plans) = matrix::load(folder.path(), self.order)?;
        let options = Options::default();
        let session = Session::new(&plans, &options)?;
        console::show(format_args!(
            "The controls of all {} builds passed. The study will cost\n{}",
            labels.iter().dedup().count(),
            CostByOrder(&session.estimate())
        ));
        if self.order > 1 {
            console::show("For single faults alone, use --order 1.\n");
        }

        let (results, evidence) = &session.run(&self.out, &folder)?;
        let work = session.campaigns().iter().map(work);
        let study = study::Study::new(results, labels.into_iter().zip(work));
        study.publish(&folder).map_err(&unwritable)?;
        study.overview().iter().for_each(console::show);
        console::show(format_args!(
            "\n{} has more tables and the commands that check them, {} the figure, and {} every count.\n",
            folder::STUDY_TABLES,
            folder::STUDY_FIGURE,
            folder::STUDY_CSV
        ));
        let conclusion = Conclusion {
            results,
            evidence,
            folder: folder.path(),
            most_findings: 0,
        };
        console::show(conclusion.totals());
        Ok(Status::Clean)
    }
}

/// The instructions that the first vector, the harmless one, takes to get to its stop: from reset
/// or, in a loop, from the last time that it was there.
fn work(campaign: &Campaign<'_>) -> u32 {
    let subject = &campaign.subjects[0];
    let stop = &campaign.plan.stops[subject.vector.expect];
    let (length, mut last_visit) = (subject.summary().instructions, 0);
    let mut machine = subject.machine();
    for tick in 0..length {
        if machine.run_to(tick).is_ok() && stop.addresses.contains(&machine.pc()) {
            last_visit = tick;
        }
    }
    length - last_visit
}
