//! Extensions on the screen.

use qed_testkit::{Reply, Terminal, World, eventually, json};

use super::extensions::{call, done, rewrite, with};
use super::installed;

/// A world with this extension, which also says when it has started.
fn ready(body: &str) -> World {
    with(&format!("{body}; pi.on('session_start', (_, {{ ui }}) => ui.setStatus('s', 'all set'));"))
}

fn open(world: &World) -> Terminal {
    let terminal = world.terminal(&["qed"]);
    terminal.expect("all set");
    terminal
}

fn click(terminal: &Terminal, text: &str) {
    let screen = terminal.expect(text).screen();
    let place = |(row, line): (usize, &str)| Some((line[..line.find(text)?].chars().count() + 1, row + 1));
    let (x, y) = screen.lines().enumerate().find_map(place).unwrap();
    terminal.type_keys(&format!("\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m"));
}

#[test]
#[ignore = "needs pi"]
fn the_screen_shows_what_extensions_put_there_and_survives_them() {
    let body = |word: &str| {
        format!(
            "pi.on('session_start', (_, {{ ui }}) => {{ ui.setStatus('s', '{word} status'); ui.setWidget('w', () => ({{ render: (width) => [`${{width}} wide`] }})); }});
            pi.registerShortcut('ctrl+alt+u', {{ handler: ({{ ui }}) => ui.setEditorText(ui.getEditorText().toUpperCase()) }});
            pi.registerCommand('stick', {{ handler: (_, {{ ui }}) => ui.custom(() => ({{ render: () => ['stuck'], handleInput() {{ for (;;); }} }})) }});"
        )
    };
    let world = with(&body("first"));
    let terminal = world.terminal(&["qed"]);
    terminal.expect("first status").expect("80 wide").resize(24, 70).expect("70 wide");
    terminal
        .type_keys("quiet")
        .expect("quiet")
        .type_keys("\x1b[117;7u")
        .expect("QUIET")
        .type_keys("\x15/stick \r")
        .expect("stuck");
    qed_testkit::eventually("the keys are back", || terminal.type_keys("\x1b[27u").screen().contains("do not answer"));
    rewrite(&world, &body("second"));
    terminal.type_keys("/reload \r").expect("second status");
}

#[test]
#[ignore = "needs pi"]
fn an_extension_borrows_the_terminal_for_a_program() {
    let world = ready(
        "const { spawnSync, spawn } = await import('node:child_process');
        pi.registerCommand('lend', { handler: (_, { ui }) => ui.custom(async (tui, t, k, done) => {
            tui.stop();
            console.log('Your name?');
            const first = spawnSync('sh', ['-c', 'read name </dev/tty; echo $name'], { stdio: ['inherit', 'pipe', 'inherit'] });
            const child = spawn('echo Sleeping; exec sleep 100', { shell: true, stdio: 'inherit' });
            const signal = await new Promise((resolve) => child.on('close', (_, signal) => resolve(signal)));
            tui.start();
            ui.notify(`${first.stdout.toString().trim()} sent ${signal}`);
            done();
            return { render: () => [] };
        }) })",
    );
    let terminal = open(&world);
    terminal.type_keys("/lend \r").expect("Your name?").type_keys("Ada\r").expect("Sleeping");
    assert!(!terminal.emulated().alternate_screen());
    terminal.type_keys("\x03").expect("Ada sent SIGINT").type_keys("still here").expect("still here");
    assert!(terminal.emulated().alternate_screen());
}

#[test]
#[ignore = "needs pi"]
fn markdown_is_reworded_for_the_screen_alone() {
    let world = ready(
        "pi.registerMarkdownTransformer((text, { messageType }) => text.replace('cat', messageType + '-dog'));
        pi.on('session_start', (_, { ui }) => ui.setHiddenThinkingLabel('Pondering'))",
    );
    world.settings(json!({"hideThinkingBlock": true, "toolCallDisplay": "print"}));
    world.server.script([Reply::new().thinking("Hmm.", "").say("One cat.")]);
    let terminal = open(&world);
    terminal.enter("a cat").expect("One assistant-dog.").expect("a user-dog").expect("Pondering").type_keys("\x04");
    terminal.wait();
    assert!(!world.read(world.session_file()).contains("-dog"));
    world.terminal(&["qed", "-c"]).expect("One assistant-dog.").expect("a user-dog");
}

#[test]
#[ignore = "needs pi"]
fn renderers_draw_again_on_a_resize_and_when_they_ask_to() {
    let world = ready(
        "let mood = 'calm', redraw;
        const line = (say) => ({ render: (width) => [`${say()} in ${width}`] });
        pi.registerTool(tool('show', () => text(''), { renderResult: (r, o, t, context) => ((redraw = context.invalidate), line(() => mood)) }));
        pi.registerMessageRenderer('m', () => line(() => 'message'));
        pi.registerEntryRenderer('e', () => line(() => 'entry'));
        pi.registerCommand('stir', { handler() { mood = 'wild'; redraw(); pi.appendEntry('e'); pi.sendMessage({ customType: 'm', content: 'x', display: true }); } })",
    );
    world.server.script([call("show"), done()]);
    let terminal = open(&world);
    terminal.enter("go").expect("calm in 76").expect("Done.").type_keys("/stir \r").expect("wild in 76");
    terminal.expect("message in 76").resize(24, 60).expect("wild in 56").expect("message in 56").expect("entry in 56");
}

#[test]
#[ignore = "needs pi"]
fn a_dialog_counts_down_and_shows_its_placeholder() {
    let world = ready(
        "pi.registerCommand('who', { handler: async (_, { ui }) => ui.notify('got ' + await ui.input('Name', 'such as Ada', { timeout: 3000 })) })",
    );
    let terminal = open(&world);
    terminal.type_keys("/who \r").expect("Name (such as Ada)").expect("Closes in").expect("got undefined");
    eventually("the countdown is gone", || !terminal.screen().contains("Closes in"));
}

#[test]
#[ignore = "needs pi"]
fn components_get_the_mouse() {
    let world = ready(
        "const button = (ui, name) => ({ render: () => ['', `  [${name}]`], handleMouse: (e) => (e.type === 'click' && ui.notify(`${name} at ${e.x},${e.y}`), { handled: true }) });
        pi.on('session_start', (_, { ui }) => { ui.setWidget('a', () => button(ui, 'above')); ui.setWidget('b', () => button(ui, 'below'), { placement: 'belowEditor' }); });
        pi.registerCommand('pop', { handler: (words, { ui }) => ui.custom((t, h, k, done) => ({ ...button(ui, words), handleInput: done }), { overlay: words === 'overlay', overlayOptions: { anchor: 'top-right', width: 20 } }) })",
    );
    let terminal = open(&world);
    for name in ["above", "below", "dialog", "overlay"] {
        let is_opened = matches!(name, "dialog" | "overlay");
        terminal.type_keys(&if is_opened { format!("/pop {name}\r") } else { String::new() });
        click(&terminal, &format!("[{name}]"));
        terminal.expect(&format!("{name} at 2,1")).type_keys(if is_opened { "q" } else { "" });
        eventually("it is closed", || !is_opened || !terminal.screen().contains(&format!("[{name}]")));
    }
}

#[test]
#[ignore = "needs pi"]
fn an_extension_adds_completions() {
    let world = ready(
        "pi.on('session_start', (_, { ui }) => ui.addAutocompleteProvider((usual) => ({
            triggerCharacters: ['#'],
            getSuggestions: async (lines, row, column, options) => lines[row].endsWith('#')
                ? { prefix: '#', items: [{ value: '#42', label: 'the answer' }] } : usual.getSuggestions(lines, row, column, options),
            applyCompletion: (...given) => usual.applyCompletion(...given),
        })))",
    );
    world.server.script([done()]);
    open(&world)
        .type_keys("fix #")
        .expect("the answer")
        .type_keys("\t")
        .expect("fix #42")
        .type_keys("\r")
        .expect("Done.");
    assert!(world.server.last_request().mentions("fix #42"));
}

#[test]
#[ignore = "needs pi"]
fn an_extension_asks_about_trust() {
    let world = with(
        "pi.on('project_trust', async (_, { ui }) => ({ trusted: await ui.select('Let it in?', ['yes', 'no']) }));",
    );
    world.write(".pi/extensions/theirs.ts", "export default () => console.log('theirs ran');");
    let terminal = world.terminal(&["qed"]);
    terminal.expect("Let it in?").expect("Enter").type_keys("\r").expect("theirs ran");
}

#[test]
#[ignore = "needs pi"]
fn a_command_completes_its_arguments() {
    let world = ready(
        "pi.registerCommand('fly', { handler: (words, { ui }) => ui.notify(`off to ${words}.`), getArgumentCompletions: async (typed) =>
            ['Lima', 'Lisbon', 'Oslo'].filter((it) => it.startsWith(typed)).map((value) => ({ value, label: value.toUpperCase() })) })",
    );
    let terminal = open(&world);
    terminal.type_keys("/fly L").expect("→ LIMA");
    eventually("the list is that of the draft", || {
        let screen = terminal.screen();
        screen.contains("LISBON") && !screen.contains("OSLO")
    });
    terminal.type_keys("\x1b[B\t").expect("/fly Lisbon").type_keys("\r").expect("off to Lisbon.");
    terminal.type_keys("/fly O").expect("→ OSLO").type_keys("\r").expect("off to O.");
}

#[test]
#[ignore = "needs pi"]
fn a_component_gets_every_member_that_pis_types_promise() {
    let folder = installed("pi/node_modules/@earendil-works/pi-tui/dist");
    let world = ready(&format!(
        r"const members = (file, name) => fs.readFileSync({folder:?} + file, 'utf8').split(`interface ${{name}} `)[1].split('\n}}')[0].match(/(?<=^ {{4}}(readonly |get )?)\w+(?=[(:])/gm);
        pi.on('session_start', (_, {{ ui }}) => ui.setWidget('w', (tui) => {{
            const all = [...members('/tui.d.ts', 'TUI').map((it) => [it, tui]), ...members('/terminal.d.ts', 'Terminal').map((it) => [it, tui.terminal])];
            return {{ render: () => [`${{all.length}} but [${{all.flatMap(([name, owner]) => name in owner ? [] : name)}}]`] }};
        }}))"
    ));
    open(&world).expect("41 but []");
}
