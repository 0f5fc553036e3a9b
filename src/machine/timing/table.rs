//! Reads and checks one timing table of a CPU file.

use std::collections::BTreeMap;
use std::num::NonZeroU8;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Class, DEFAULT, MAX_HAZARDS, MAX_INSTANCES, Output, ROLES, Timed, Timing, Unit, Use};
use crate::ir::Role;
use crate::machine::Prediction;

const MAX_CLASSES: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::machine) struct TimingTable {
    issue_width: u8,
    #[serde(default)]
    in_order_write_back: bool,
    #[serde(default)]
    taken_branch: u8,
    prediction: Option<Prediction>,
    queue: Option<QueueRow>,
    #[serde(default)]
    store_forwarding: u8,
    #[serde(default)]
    address_update: AddressUpdate,
    #[serde(default)]
    units: BTreeMap<String, u8>,
    classes: BTreeMap<String, ClassRow>,
    #[serde(default)]
    same_as: BTreeMap<String, String>,
    #[serde(default)]
    forwarding: Vec<ForwardingRow>,
    #[serde(default)]
    hazards: Vec<HazardRow>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QueueRow {
    entries: NonZeroU8,
    /// The classes that the core runs itself.
    except: Vec<String>,
}

/// What a write-back adds to an access.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AddressUpdate {
    latency: u8,
    #[serde(default)]
    slots: u8,
}

impl Default for AddressUpdate {
    fn default() -> Self {
        AddressUpdate { latency: 1, slots: 0 }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClassRow {
    latency: u8,
    first_write: Option<u8>,
    #[serde(default)]
    uses: Vec<String>,
    slots: Option<u8>,
    #[serde(default)]
    first_slot: bool,
    #[serde(default)]
    out_of_order: bool,
    taken: Option<u8>,
    forwards: Option<u8>,
    #[serde(default)]
    late: u8,
    pointer: Option<String>,
    words_per_cycle: Option<NonZeroU8>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ForwardingRow {
    from: Vec<String>,
    to: Vec<String>,
    operands: Vec<Role>,
    cycles: i8,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HazardRow {
    from: Vec<String>,
    to: Vec<String>,
    first: u8,
    last: u8,
}

impl Timing {
    pub(in crate::machine) fn new(table: TimingTable) -> Result<Timing, String> {
        if !(1..=16).contains(&table.issue_width) {
            return Err("`issue_width` must be from 1 to 16".into());
        }
        if !table.classes.contains_key(DEFAULT) || table.classes.len() > MAX_CLASSES {
            return Err(format!("`classes` needs a class named `{DEFAULT}`, and holds at most {MAX_CLASSES}"));
        }

        if let Some(prediction) = &table.prediction {
            prediction.check()?;
        }

        let units = read_units(&table.units)?;
        let by_name = read_names(&table)?;
        let unqueued = table.queue.as_ref().map(|queue| matching(&table, "queue", &queue.except)).transpose()?;
        let mut classes = Vec::new();
        for (index, (name, row)) in table.classes.iter().enumerate() {
            let timed = Timed {
                class: index as u8,
                latency: row.latency,
                first_write: row.first_write.unwrap_or(row.latency).min(row.latency),
                slots: row.slots.unwrap_or(1).min(64),
                first_slot: row.first_slot,
                in_order: table.in_order_write_back && !row.out_of_order,
                taken: row.taken.unwrap_or(table.taken_branch),
                forwards: row.forwards.unwrap_or(table.store_forwarding),
                late: row.late,
                is_queued: unqueued.as_ref().is_some_and(|rows| !rows.contains(&index)),
                ..Timed::default()
            };
            let uses = read_uses(&row.uses, &units).map_err(|cause| format!("class `{name}`: {cause}"))?;
            let pointer = match &row.pointer {
                None => Output { class: None, latency: table.address_update.latency },
                Some(other) => match table.classes.get(other) {
                    Some(other_row) => Output { class: by_name.get(other).copied(), latency: other_row.latency },
                    None => return Err(format!("class `{name}`: `pointer` names `{other}`, which is no class")),
                },
            };

            // Only the integer classes have variants.
            let variant = |suffix: &str| {
                if name.starts_with("int.") { by_name.get(&format!("{name}.{suffix}")).copied() } else { None }
            };
            let offset = variant("offset");
            let flags = variant("flags");
            classes.push(Class { timed, uses, words_per_cycle: row.words_per_cycle, pointer, offset, flags });
        }
        Ok(Timing {
            issue_width: table.issue_width,
            prediction: table.prediction,
            flash: None,
            queue_entries: table.queue.as_ref().map(|queue| queue.entries),
            forwards_stores: classes.iter().any(|class| class.timed.forwards > 0),
            update_slots: table.address_update.slots,
            padded: &[],
            fuses: false,
            forwarding: read_forwarding(&table)?,
            hazards: read_hazards(&table, &mut classes)?,
            by_name,
            units,
            classes,
        })
    }
}

fn read_units(counts: &BTreeMap<String, u8>) -> Result<Vec<Unit>, String> {
    let mut units = Vec::new();
    let mut first = 0;
    for (name, &count) in counts {
        if count == 0 || usize::from(first) + usize::from(count) > MAX_INSTANCES {
            return Err(format!("unit `{name}`: each unit needs an instance, and all have at most {MAX_INSTANCES}"));
        }
        units.push(Unit { name: name.clone(), first, count });
        first += count;
    }
    Ok(units)
}

/// Reads `unit`, `unit:cycles`, `count*unit` and `count*unit:cycles`.
fn read_uses(texts: &[String], units: &[Unit]) -> Result<Vec<Use>, String> {
    let mut uses = Vec::<Use>::new();
    for text in texts {
        let (rest, cycles) = text.split_once(':').unwrap_or((text, "1"));
        let (count, name) = rest.split_once('*').unwrap_or(("1", rest));
        let unit = units.iter().position(|unit| unit.name == name).ok_or(format!("no unit is named `{name}`"))?;
        match (count.parse(), cycles.parse()) {
            (Ok(count @ 1..), Ok(cycles @ 1..))
                if count <= units[unit].count && uses.iter().all(|other| usize::from(other.unit) != unit) =>
            {
                uses.push(Use {
                    unit: unit as u8,
                    first: units[unit].first,
                    end: units[unit].first + units[unit].count,
                    count,
                    cycles,
                });
            }
            _ => return Err(format!("`{text}` must name a unit once, as COUNT*UNIT:CYCLES, within its instances")),
        }
    }
    Ok(uses)
}

/// The row of each name.
fn read_names(table: &TimingTable) -> Result<FxHashMap<String, u8>, String> {
    let rows: FxHashMap<_, _> = table.classes.keys().enumerate().map(|(row, name)| (name.clone(), row as u8)).collect();
    let mut names = rows.clone();
    for (name, other) in &table.same_as {
        let row = rows.get(other).ok_or_else(|| format!("`same_as` names `{other}`, which is no class"))?;
        if names.insert(name.clone(), *row).is_some() {
            return Err(format!("`{name}` is both in `classes` and in `same_as`"));
        }
    }
    Ok(names)
}

/// The rows that a rule under `key` names. A name stands for every row that it is a prefix of.
fn matching(table: &TimingTable, key: &str, patterns: &[String]) -> Result<Vec<usize>, String> {
    let mut all = Vec::new();
    for pattern in patterns {
        let covers = |name: &str| {
            pattern == "*" || name.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let before = all.len();
        all.extend(table.classes.keys().enumerate().filter(|(_, name)| covers(name)).map(|(index, _)| index));
        if all.len() == before {
            return Err(format!("`{key}` names `{pattern}`, which matches no class"));
        }
    }
    Ok(all)
}

/// Later rules replace earlier ones.
fn read_forwarding(table: &TimingTable) -> Result<Vec<i8>, String> {
    let count = table.classes.len();
    let mut forwarding = vec![0; count * count * ROLES];
    for rule in &table.forwarding {
        let consumers = matching(table, "forwarding", &rule.to)?;
        for producer in matching(table, "forwarding", &rule.from)? {
            for consumer in &consumers {
                for &role in &rule.operands {
                    forwarding[(producer * count + consumer) * ROLES + role as usize] = rule.cycles;
                }
            }
        }
    }
    Ok(forwarding)
}

/// Marks the classes on both sides of each hazard, and returns the cycles that each closes.
fn read_hazards(table: &TimingTable, classes: &mut [Class]) -> Result<[u32; MAX_HAZARDS], String> {
    if table.hazards.len() > MAX_HAZARDS {
        return Err(format!("`hazards` holds at most {MAX_HAZARDS} rules"));
    }
    let mut windows = [0; MAX_HAZARDS];
    for (index, rule) in table.hazards.iter().enumerate() {
        if rule.first > rule.last || u32::from(rule.last) >= u32::BITS {
            return Err(format!("a hazard needs `first` <= `last` < {}", u32::BITS));
        }
        windows[index] = (rule.first..=rule.last).map(|cycle| 1 << cycle).sum();
        for row in matching(table, "hazards", &rule.from)? {
            classes[row].timed.raises |= 1 << index;
        }
        for row in matching(table, "hazards", &rule.to)? {
            classes[row].timed.heeds |= 1 << index;
        }
    }
    Ok(windows)
}
