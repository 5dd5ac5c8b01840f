use qed_agent::{Approval, Dossier, Report, Way};
use qed_config::Dirs;
use qed_term::Key;
use serde_json::json;

use super::*;
use qed_draw::testing::{jumble, look};

fn desk() -> Desk {
    Desk {
        look: look(80),
        keys: Default::default(),
        themes: Default::default(),
        dirs: Dirs { agent: "/agent".into(), state: "/state".into() },
        saves: false,
        loaded: qed_link::Loaded { tools: vec![("read".into(), true)], ..Default::default() },
        status: Default::default(),
        is_busy: false,
        waker: Default::default(),
        effects: Vec::new(),
        queries: 0,
    }
}

fn questions(random: &mut fastrand::Rng) -> Vec<Question> {
    let mut text = || jumble(6, random);
    let mut choice = |count: usize, is_closed| {
        let options = (0..count).map(|_| option(&text(), &text())).collect();
        Choice { header: text(), question: text(), options, multi_select: count == 3, is_closed, ..Choice::default() }
    };
    let choices = [vec![choice(0, false), choice(3, false)], vec![choice(2, false)], vec![choice(20, true)]];
    let approval = Approval { subject: text(), reasons: vec![text()], diff: Some(text()), ..Approval::default() };
    let dossier = Dossier {
        title: text(),
        pages: vec![(text(), Body::Markdown(text())), (text(), Body::Diff(text()))],
        ways: ['y', 'n', 'e', 'l'].map(|key| Way { key, label: text(), description: text() }).into(),
    };
    let others =
        [Question::Approve(approval), Question::Decide(dossier), Question::Secret(text()), Question::Text(text())];
    choices.into_iter().map(Question::Choose).chain(others).collect()
}

#[tokio::test]
async fn every_dialog_takes_any_keys_at_any_size_and_fits_a_usable_one() {
    const KEYS: &str = "up down left right pageUp pageDown tab shift+tab enter space backspace ctrl+j ctrl+a ctrl+x \
        ctrl+p ctrl+s alt+up alt+down y n 1 3 e 語";
    let (keys, mut random) = (Vec::from_iter(KEYS.split(' ').flat_map(str::parse::<Key>)), fastrand::Rng::with_seed(6));
    let model = json!({
        "provider": "p", "id": jumble(9, &mut random), "name": "", "contextWindow": 1, "reasoning": true, "images": true,
        "local": false, "model": "m", "input_tokens": 5,
    });
    let data = json!({"models": [model], "days": [model, model], "quotas": [{"used_percent": 120}], "levels": ["off"]});
    let (mut desk, reported) = (desk(), Ok(Report::text("", data)));
    [models, thinking, scoped_models, settings, usage, hotkeys, agents].iter().for_each(|open| open(&mut desk));
    let mut dialogs =
        Vec::from_iter(questions(&mut random).into_iter().flat_map(|asked| question(1, asked, false, &mut desk)));
    tokio::time::sleep(guard::PAUSE).await;
    for _ in 0..1500 {
        for effect in std::mem::take(&mut desk.effects) {
            if let (Effect::Open(dialog), ..16) = (effect, dialogs.len()) {
                dialogs.push(dialog);
            }
        }
        let index = random.usize(..dialogs.len());
        let dialog = &mut dialogs[index];
        dialog.answered(random.u64(1..=desk.queries.min(12)), &reported, &mut desk);
        dialog.input(&Input::Key(keys[random.usize(..keys.len())]), &mut desk);
        desk.loaded.settings.borders = random.bool();
        let (width, height) = if random.bool() { (random.usize(1..12), random.usize(1..8)) } else { (40, 24) };
        desk.look.width = width;
        let rows = dialog.draw(height, &desk).rows;
        assert!(width < 40 || (rows.len() <= height && rows.iter().all(|row| row.width() <= width)), "dialog {index}");
    }
}

#[tokio::test]
async fn a_secret_that_is_asked_for_over_a_draft_takes_neither_its_end_nor_its_enter() {
    let mut desk = Desk { is_busy: true, ..desk() };
    let mut dialog = question(1, Question::Secret("Password".into()), true, &mut desk).unwrap();
    for key in ["x", "enter"] {
        dialog.input(&Input::Key(key.parse().unwrap()), &mut desk);
    }
    assert!(matches!(desk.effects[..], [Effect::Type(_)]));
}
