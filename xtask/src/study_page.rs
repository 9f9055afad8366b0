//! `cargo xtask study-page`: brings docs/study.md and its figure up to date from a study's folder.
//!
//! A table under `<!-- generated: TITLE -->` is replaced by the one with that heading in the
//! folder's `study.md`. `TITLE | WORD` keeps only the rows that have WORD as a cell.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::Shell;

const PAGE: &str = "docs/study.md";

pub fn update(sh: &Shell, folder: &Path) -> Result<()> {
    let tables = sh.read_file(folder.join("study.md"))?;
    let page = with_tables(&sh.read_file(PAGE)?, &tables)?;
    sh.copy_file(folder.join("study.svg"), "docs/study.svg")?;
    sh.write_file(PAGE, page)?;
    eprintln!("The tables of {PAGE} are up to date. Now check the figures that its prose quotes.");
    Ok(())
}

fn with_tables(page: &str, tables: &str) -> Result<String> {
    let (mut updated, mut lines) = (Vec::new(), page.lines().peekable());
    while let Some(line) = lines.next() {
        updated.push(line);
        let marker = line.strip_prefix("<!-- generated: ");
        if let Some(name) = marker.and_then(|rest| rest.strip_suffix(" -->")) {
            while lines.next_if(is_row).is_some() {}
            updated.extend(table(tables, name)?);
        }
    }
    Ok(updated.join("\n") + "\n")
}

fn table<'a>(tables: &'a str, name: &str) -> Result<Vec<&'a str>> {
    let (title, word) = name.split_once(" | ").unzip();
    let title = title.unwrap_or(name);
    let (_, section) = tables
        .split_once(&format!("\n## {title}\n"))
        .with_context(|| format!("the study has no table `{title}`; run it without --order"))?;
    let rows = section.lines().skip_while(|line| !is_row(line));
    let mut rows = rows.take_while(is_row);
    let mut table: Vec<_> = rows.by_ref().take(2).collect();
    let is_kept = |row: &&str| word.is_none_or(|word| row.split('|').any(|it| it.trim() == word));
    table.extend(rows.filter(is_kept));
    Ok(table)
}

fn is_row(line: &&str) -> bool {
    line.starts_with('|')
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLES: &str =
        "# Study\n\n## A\n\nNote.\n\n| h |\n| - |\n| x |\n| y |\n\n## B\n\n| b |\n";

    #[test]
    fn marked_tables_are_replaced_and_the_rest_is_kept() -> Result<()> {
        let page = "| own |\n\n<!-- generated: A | y -->\n| old |\n\n<!-- generated: B -->\nEnd\n";
        assert_eq!(
            with_tables(page, TABLES)?,
            "| own |\n\n<!-- generated: A | y -->\n| h |\n| - |\n| y |\n\n\
             <!-- generated: B -->\n| b |\nEnd\n"
        );
        Ok(())
    }

    #[test]
    fn a_study_that_lacks_a_table_is_refused() {
        assert!(with_tables("<!-- generated: C -->\n", TABLES).is_err());
    }
}
