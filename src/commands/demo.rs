use glitchwright_campaign::{plan::Plan, search::Options};
use glitchwright_report::terminal::Conclusion;

use crate::{
    console,
    exit::{Failure, Status},
    out::Out,
    session::Session,
};

const CPUS: [&str; 2] = ["cortex-m3", "rv32i"];
const FINDINGS_SHOWN: usize = 3;

const EXAMPLES: &str = "Examples:
  glitchwright demo
  glitchwright demo --out demo

Exits with 0, although it finds bypasses.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Demo {
    #[command(flatten)]
    out: Out,
}

impl Demo {
    pub fn execute(self) -> Result<Status, Failure> {
        let folder = self.out.open_with_firmware("demo")?;
        let mut plans = Vec::new();
        for cpu in CPUS {
            let plan = Plan::load(
                &folder
                    .path()
                    .join(format!("firmware/secure-boot/{cpu}.toml")),
            )?;
            plans.push(Plan {
                build: Some(cpu.to_owned()),
                ..plan
            });
        }
        let options = Options {
            vector: Some("forged".to_owned()),
            ..Options::default()
        };
        let (results, evidence) = &Session::prepare(&plans, &options)?.run(&self.out, &folder)?;
        console::show(Conclusion {
            results,
            evidence,
            folder: folder.path(),
            most_findings: FINDINGS_SHOWN,
        });
        Ok(Status::Clean)
    }
}
