//! The operator's caps, which bound every mission.

use qed_config::Settings;
use qed_mission::{Amounts, Resource};

const PREFIX: &str = "QED_GOVERNANCE_";

/// A cap, and where it was given.
type Given = (Resource, f64, String);

/// The lowest of each, and all that were given.
pub fn operator_caps(settings: &Settings) -> Result<(Amounts, Vec<Given>), String> {
    let mut given = Vec::from_iter(settings.max_cost.map(|dollars| (Resource::Usd, dollars, "maxCost".to_owned())));
    for (name, cap) in &settings.governance {
        let source = format!("governance.{name}");
        given.push((Resource::named(name).map_err(|fault| format!("{source}: {fault}"))?, *cap, source));
    }
    for (variable, value) in std::env::vars_os() {
        let (variable, value) = (variable.to_string_lossy(), value.to_string_lossy());
        if let Some(name) = variable.strip_prefix(PREFIX).filter(|_| !value.trim().is_empty()) {
            let cap = value.trim().parse().map_err(|_| format!("{variable}: `{value}` is not a number"))?;
            given.push((
                Resource::named(name).map_err(|fault| format!("{variable}: {fault}"))?,
                cap,
                variable.to_string(),
            ));
        }
    }
    let mut caps = Amounts::default();
    for (resource, cap, source) in &given {
        let one = Amounts::from([(*resource, *cap)]);
        one.check().map_err(|fault| format!("{source}: {fault}"))?;
        caps = caps.tightened(&one);
    }
    Ok((caps, given))
}
