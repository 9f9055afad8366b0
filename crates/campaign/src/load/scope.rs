//! The `[scope]` table.

use std::ops::Range;

use itertools::Itertools;

use super::{
    Problem,
    error::Checked,
    faults::count,
    hardware::ticks,
    place::{self, Places},
    schema::{self, Scalar, Span, borrow, each},
    spanned::Spanned,
};
use crate::{
    firmware::Symbol,
    limits::{MAX_TICKS, MAX_ZONES},
    plan::{Extent, Scope, Zone},
};

/// What follows the demangled name of a C++ function in that of a copy.
const CLONE: &str = " [clone ";

pub(super) fn check(table: &Option<Spanned<schema::Scope>>, places: &Places) -> Checked<Scope> {
    let Some(table) = table else {
        return Ok(Scope::default());
    };
    let (span, table) = (table.span(), table.get_ref());
    let mut scope = Scope {
        include: zones(table, places)?,
        exclude: Vec::new(),
        visits: count("`visits`", &table.visits, MAX_TICKS)?,
        is_by_number: is_by_number(table, places),
    };
    if let Some(except) = &table.except {
        if except.get_ref().visits.is_some() || except.get_ref().except.is_some() {
            let key = if except.get_ref().visits.is_some() {
                "visits"
            } else {
                "except"
            };
            return Err(Problem::DoesNotApply {
                key,
                reason: "`[scope.except]`",
            }
            .at(except.span()));
        }
        scope.exclude = zones(except.get_ref(), places)?;
        scope.is_by_number |= is_by_number(except.get_ref(), places);
    }
    if scope.include.len() + scope.exclude.len() > MAX_ZONES {
        return Err(Problem::TooMany {
            what: "entries in the scope",
            limit: MAX_ZONES,
        }
        .at(span));
    }
    if scope.is_everything() {
        Err(Problem::Empty("`[scope]`").at(span))
    } else {
        Ok(scope)
    }
}

fn is_by_number(table: &schema::Scope, places: &Places) -> bool {
    let is_no_name =
        |end: &schema::Value| places.firmware.symbols.named(&end.to_string()).is_empty();
    let between = each(&table.between).flat_map(|span| ends(&span));
    let is_address = |name: Spanned<&Scalar>| {
        (name.to_string().trim_start()).starts_with(|first: char| first.is_ascii_digit())
    };
    table.ticks.is_some()
        || table.addresses.is_some()
        || between.into_iter().any(is_no_name)
        || each(&table.functions)
            .chain(each(&table.calls))
            .any(is_address)
}

fn zones(table: &schema::Scope, places: &Places) -> Checked<Vec<Zone>> {
    let mut zones = Vec::new();
    let mut add = |description, extent| {
        zones.push(Zone {
            description,
            extent,
        })
    };
    for name in each(&table.functions) {
        for part in function(&name, places)? {
            if part.range.is_empty() {
                return Err(Problem::NoFunctionSize(part.name).at(name.span()));
            }
            add(format!("in `{}`", part.name), Extent::Addresses(part.range));
        }
    }
    for name in each(&table.calls) {
        for part in function(&name, places)? {
            let extent = match part.is_called {
                true => Extent::Call(part.range),
                false => Extent::Addresses(part.range),
            };
            add(format!("in `{}` and what it calls", part.name), extent);
        }
    }
    for span in each(&table.addresses) {
        let [from, to] =
            ends(&span).map(|end| Ok(place::resolve(places.firmware, &borrow(end))?.address & !1));
        let range = ascending(from, to, &span)?;
        add(
            format!(
                "from address {:#010x} up to {:#010x}",
                range.start, range.end
            ),
            Extent::Addresses(range),
        );
    }
    for span in each(&table.ticks) {
        let [from, to] = ends(&span).map(|end| ticks("a tick", end, 0));
        let range = ascending(from, to, &span)?;
        add(
            format!("from tick {} up to {}", range.start, range.end),
            Extent::Ticks(range),
        );
    }
    for span in each(&table.between) {
        let [first, last] = ends(&span);
        let [from, to] = [first, last].map(|end| places.code("the end of the span", &borrow(end)));
        add(
            format!("between `{first}` and `{last}`"),
            Extent::Between {
                from: from?,
                to: to?,
            },
        );
    }
    Ok(zones)
}

fn ends<'a>(span: &Spanned<&'a Span>) -> [&'a schema::Value; 2] {
    [&span.get_ref().from, &span.get_ref().to]
}

fn ascending(from: Checked<u32>, to: Checked<u32>, span: &Spanned<&Span>) -> Checked<Range<u32>> {
    Some(from?..to?)
        .filter(|range| !range.is_empty())
        .ok_or_else(|| Problem::EmptyRange.at(span.span()))
}

/// A function, or one of the copies that a compiler makes of it, such as `check.constprop.0`.
struct Part {
    name: String,
    /// Empty if it has no size.
    range: Range<u32>,
    is_called: bool,
}

fn function(name: &Spanned<&Scalar>, places: &Places) -> Checked<Vec<Part>> {
    let (wanted, symbols) = (name.to_string(), &places.firmware.symbols);
    let is_copy = |other: &&str| {
        let rest = other.strip_prefix(&wanted);
        rest.is_some_and(|rest| rest.starts_with('.') || rest.starts_with(CLONE))
    };
    let copies = symbols.names().filter(is_copy);
    // A function's static variables can be named as its copies are.
    let copies = (copies.flat_map(|name| symbols.named(name))).filter(|it| it.is_function);
    let named = symbols.named(&wanted);
    // A C++ name without its parameters stands for the copies too, and for any overloads.
    let is_one = named.iter().map(|it| it.origin()).all_equal()
        && named.iter().map(|it| it.linker_name()).all_unique();
    let found = named.into_iter().chain(copies).collect_vec();
    let extent = |start: u32, size| start..start.saturating_add(size);
    if found.is_empty() || !is_one {
        let start = places.code("the function", name)?;
        let place = place::resolve(places.firmware, name)?;
        let own = symbols.at(start).filter(|symbol| symbol.address == start);
        let size = place.room.or(own.map(|symbol| symbol.size));
        return Ok(vec![Part {
            name: place.name,
            range: extent(start, size.unwrap_or(0)),
            is_called: true,
        }]);
    }
    let part = |symbol: &Symbol| {
        let start = symbol.address & !1;
        places.check_executable("the function", start, name.span())?;
        Ok(Part {
            name: symbol.name().to_owned(),
            range: extent(start, symbol.size),
            is_called: !symbol.is_cold_part(),
        })
    };
    let found = found.into_iter().unique_by(|symbol| symbol.address);
    found.map(part).collect()
}
