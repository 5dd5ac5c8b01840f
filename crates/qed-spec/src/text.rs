//! A spec as a person edits it.

use qed_mission::Plan;

pub fn to_yaml(plan: &Plan) -> String {
    // JSON is YAML too.
    serde_saphyr::to_string(plan).unwrap_or_else(|_| format!("{:#}", serde_json::json!(plan)))
}

/// Read as any mission file is.
pub fn from_yaml(text: &str) -> Result<Plan, String> {
    // An editor's last line break is dropped on the way, and a block of text may end in it.
    qed_runner::checked_plan(qed_files::parse_untagged_yaml(&format!("{text}\n"))?, "the spec")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_the_editor() {
        let pieces = [
            "a", " ", "\n", ": ", "#", "- ", "'", "\"", "\\", "\t", "é", "null", "1.0", "|", "~", "no", "*", "{", "! ",
        ];
        let mut random = fastrand::Rng::with_seed(10);
        let mut text = || (0..random.usize(1..40)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        for _ in 0..500 {
            let plan = Plan {
                goal: text() + "g",
                debt: vec![text(), text()],
                budget: [(qed_mission::Resource::Usd, 1.5)].into(),
                ..Plan::default()
            };
            assert_eq!(from_yaml(to_yaml(&plan).trim_end_matches('\n')).as_ref(), Ok(&plan), "{}", to_yaml(&plan));
        }
    }
}
