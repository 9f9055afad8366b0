//! The `[faults]` table.

use std::collections::BTreeSet;

use super::{
    Problem,
    error::Checked,
    schema::{Faults, Value},
    spelling,
};
use crate::{
    limits::{MAX_ORDER, MAX_RUNGS, MAX_SKIP_WIDTH, MAX_TICKS},
    plan::FaultSpace,
};

const DEFAULT_WIDTHS: [u8; 4] = [1, 2, 3, 4];
const DEFAULT_RUNGS: u32 = 16;

pub(super) fn check(faults: &Faults) -> Checked<FaultSpace> {
    let limit = &faults.max_instructions;
    Ok(FaultSpace {
        skip_widths: widths(faults)?,
        order: order(&faults.order)?.unwrap_or(1),
        max_instructions: count("`max_instructions`", limit, MAX_TICKS)?,
        max_instructions_span: limit.as_ref().map(|value| value.span().into()),
        horizon: count("`horizon`", &faults.horizon, MAX_TICKS)?,
        rungs: count("`rungs`", &faults.rungs, MAX_RUNGS)?.unwrap_or(DEFAULT_RUNGS),
    })
}

pub(super) fn order(value: &Option<Value>) -> Checked<Option<u32>> {
    count("`order`", value, MAX_ORDER)
}

fn count(what: &'static str, value: &Option<Value>, most: u32) -> Checked<Option<u32>> {
    let checked = |value| Ok(spelling::number(what, value, 1..=most.into())? as u32);
    value.as_ref().map(checked).transpose()
}

fn widths(faults: &Faults) -> Checked<Vec<u8>> {
    let Some(list) = &faults.skip else {
        return Ok(DEFAULT_WIDTHS.to_vec());
    };
    let mut widths = BTreeSet::new();
    for width in list.get_ref() {
        widths.insert(spelling::number("a skip's width", width, 1..=MAX_SKIP_WIDTH.into())? as u8);
    }
    if widths.is_empty() {
        return Err(Problem::Empty("`skip`").at(list.span()));
    }
    Ok(widths.into_iter().collect())
}
