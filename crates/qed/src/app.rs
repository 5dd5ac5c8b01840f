//! Carries out what the command line asks for.

use std::path::{Path, PathBuf};

use qed_agent::{Arguments, CommandError, CommandSpec, Event, Events, Needs, Person, Stop};
use qed_config::{Config, Dirs};
use qed_files::os::Canonical;
use qed_harness::{Commands, Harness, Models};
use qed_secrets::{Secrets, Sources};
use qed_session::{Session, Terminals};

use crate::cli::{Action, Flags, Invocation, Style};
use crate::families::{Call, Exit};
use crate::front::{self, Console, Front};
use crate::prompt::{self, Input};
use crate::session::{self, Chosen};
use crate::setup::Wired;
use crate::{acp, auth, host, jobs, mcp, packages, proof, rpc, setup, signals};

struct App {
    flags: Flags,
    console: Console,
    dirs: Dirs,
    cwd: PathBuf,
}

/// Returns the exit code.
pub async fn run(Invocation { flags, action }: Invocation) -> u8 {
    let console = Console::new(&flags);
    let work = async {
        let dirs = Dirs::locate(flags.agent_dir.clone(), flags.state_dir.clone()).map_err(CommandError::failed)?;
        let cwd = flags.cwd.as_deref().unwrap_or(Path::new("."));
        let cwd = (cwd.canonical().ok().filter(|cwd| cwd.is_dir()))
            .ok_or_else(|| CommandError::Usage(format!("{} is not a directory", cwd.display())))?;
        let app = App { flags, console, dirs, cwd };
        match action {
            Action::Talk { words, style } => app.talk(words, style).await,
            Action::Command { spec, arguments } => app.command(spec, arguments).await,
            Action::Rpc => app.rpc().await,
            Action::Acp => acp::serve(&app.flags, app.dirs, app.cwd).await,
            Action::Mcp(words) => mcp::run(words, app.config()?, &console).await,
            Action::Family { family, matches, profile } => {
                let App { flags, console, dirs, cwd } = app;
                (family.run)(Call { flags, profile, console, dirs, cwd, matches }).await
            }
            Action::Jobs { words, all } => app.jobs(&words, all),
            Action::Auth(arguments) => Ok(auth::run(&arguments, &app.flags, app.dirs, &console).await),
            Action::Verify { what } => {
                let config = setup::settle_trust(&app.flags, app.config()?, &console)?;
                proof::verify(&app.flags, &config, what.as_deref(), &console).await
            }
            Action::Init { yes } => Ok(console.report(&proof::init(&app.config()?, yes, &console)?, true)),
            Action::ListModels { search } => app.list_models(search.as_deref()).await,
            Action::Export { session, page } => app.export(&session, page),
        }
    };
    work.await.unwrap_or_else(|error| console.fail(&error))
}

impl App {
    async fn talk(&self, words: Vec<String>, style: Style) -> Exit {
        let config = self.config()?;
        let input = Input::gather(&self.flags, words, &config, &self.console)?;
        let attended = self.console.is_attended();
        let converses = attended && (style != Style::Ask || input.is_empty());
        if input.is_empty() && !converses {
            return Err(CommandError::Usage(
                "there is no prompt; try `qed -p \"fix the failing test\"`, or --help".into(),
            ));
        }

        let terminals = Terminals::new(&self.dirs.state);
        let binds = style != Style::Plain || self.flags.session.new;
        let has_screen = converses && self.console.can_draw();
        // A screen has a picker of its own.
        let console = Some(&self.console).filter(|_| !has_screen);
        let chosen = session::choose(&self.flags, &config, Needs::Writing, binds.then_some(&terminals), console)
            .map_err(|error| match error {
                CommandError::Usage(reason) if style == Style::Resume => {
                    CommandError::Usage(format!("{reason}. To send these words as a prompt, put `qed ask` before them"))
                }
                error => error,
            })?;
        if has_screen {
            let bind = |session: &Session| drop(session.path().filter(|_| binds).map(|path| terminals.bind(path)));
            bind(&chosen.session);
            let config = self.moved(config, &chosen.cwd)?;
            return host::on_this_terminal(&self.flags, config, chosen.session, input, &bind).await;
        }
        let config = self.judged(config, &chosen.cwd).await?;
        let (mut wired, mut front) =
            self.open(config, chosen, style == Style::Ask, style == Style::Ask || attended).await?;
        front.start(&mut wired, &self.flags).await?;
        let bind = || {
            if binds {
                self.bind(&terminals, &wired.harness);
            }
        };
        let code = self.converse(&wired, &mut front, input, converses, bind).await;
        front.close(&wired).await;
        code
    }

    /// Sends `input`, and then whatever the person types if `converses`.
    async fn converse(&self, wired: &Wired, front: &mut Front, input: Input, converses: bool, bind: impl Fn()) -> Exit {
        let Wired { harness, secrets, .. } = wired;
        let mut messages = input.into_messages(harness, secrets)?;
        if messages.is_empty() && harness.has_open_question() {
            messages.push(Vec::new());
        }
        front.begin(harness).await?;
        bind();

        let mut code = 0;
        if !messages.is_empty() {
            code = front.converse(harness, messages).await?;
        }
        while converses && let Some(line) = front.read_prompt().await {
            code = self.answer_line(harness, front, &line).await.unwrap_or_else(|error| self.console.fail(&error));
            bind();
        }
        Ok(code)
    }

    async fn answer_line(&self, harness: &Harness, front: &mut Front, line: &str) -> Exit {
        match line.split_whitespace().next().and_then(|word| harness.commands.find(word)) {
            Some(spec) => {
                let code = front.command(harness, spec.name, &Arguments::parse(spec, line)).await?;
                if harness.take_reload().is_some() {
                    self.console.warn("this takes effect the next time qed starts");
                }
                Ok(code)
            }
            None => front.converse(harness, vec![prompt::typed(harness, line).await?]).await,
        }
    }

    async fn command(&self, spec: CommandSpec, mut arguments: Arguments) -> Exit {
        if let Some(report) = Commands::default().run_without_settings(spec.name, &arguments, &self.dirs, &self.cwd) {
            return Ok(self.console.report(&report?, true));
        }
        let config = self.config()?;
        let terminals = Terminals::new(&self.dirs.state);
        // `qed -p` changes files from a session that is no terminal's.
        if qed_undo::COMMANDS.iter().any(|it| it.name == spec.name)
            && let Some(id) = session::passed_over(&self.flags, &config, &terminals)
        {
            let name = spec.name;
            self.console.warn(&format!("this is the terminal's session; for the latest here: qed resume {id} /{name}"));
        }
        let chosen = session::choose(&self.flags, &config, spec.needs, Some(&terminals), Some(&self.console))?;
        let (id, is_new) = (chosen.session.id().to_owned(), !chosen.session.path().is_some_and(Path::exists));
        let config =
            if qed_ext::needs_extensions(&spec, &arguments) { self.judged(config, &chosen.cwd).await? } else { config };
        let (wired, mut front) = self.open(config, chosen, true, self.console.is_attended()).await?;
        let Wired { harness, secrets, .. } = &wired;
        if spec.takes_prompt() {
            let input = Input::gather(&self.flags, arguments.words, &harness.config, &self.console)?;
            let parts = input.into_messages(harness, secrets)?.concat();
            let texts = parts.iter().map(|part| part.as_text().map(str::to_owned)).collect::<Option<_>>();
            arguments.words = texts.ok_or_else(|| CommandError::Usage(format!("/{} takes no images", spec.name)))?;
        }
        let code = front.command(harness, spec.name, &arguments).await;
        front.close(&wired).await;
        let code = code?;
        if spec.switches_model() && code == 0 && !(arguments.words.is_empty() && arguments.flags.is_empty()) {
            // The next qed in this terminal has only the file to go by.
            harness.conversation.session().materialize()?;
        }
        if harness.conversation.session().id() != id || (is_new && spec.needs == Needs::Writing) {
            self.bind(&terminals, harness);
        }
        Ok(code)
    }

    async fn rpc(&self) -> Exit {
        let config = self.config()?;
        let Chosen { session, cwd } = session::choose(&self.flags, &config, Needs::Writing, None, None)?;
        rpc::serve(&self.flags, self.moved(config, &cwd)?, session).await
    }

    fn jobs(&self, words: &[String], all: bool) -> Exit {
        let secrets = Secrets::new(Sources { workspace: None, agent_dir: self.dirs.agent.clone() });
        let report = jobs::run(words, all, &setup::registry(&self.dirs.state, secrets))?;
        Ok(self.console.report(&report, true))
    }

    async fn list_models(&self, search: Option<&str>) -> Exit {
        let config = self.config()?;
        let providers = self.attending(async |events, _| setup::providers(&self.flags, &config, events).await).await?;
        let models = Models::load(&config)?.with_providers(providers);
        config.warnings.iter().chain(models.warnings()).for_each(|warning| self.console.warn(warning));
        let listing = models.listing(search, |warning| self.console.warn(warning)).await?;
        Ok(self.console.report(&listing, config.settings.color))
    }

    /// Shows the warnings and asks the questions of work that comes before any conversation.
    async fn attending<T>(&self, work: impl AsyncFnOnce(Events, Person) -> T) -> T {
        let ((events, mut received), (person, mut questions)) = (Events::channel(), Person::channel());
        let mut work = std::pin::pin!(work(events, if self.console.has_person() { person } else { Person::default() }));
        let show = |event| {
            if let Event::Warning { message } = event {
                self.console.warn(&message);
            }
        };
        loop {
            tokio::select! {
                Some(event) = received.recv() => show(event),
                Some(asked) = questions.recv() => front::put(asked, false, None).await,
                done = &mut work => {
                    std::iter::from_fn(|| received.try_recv().ok()).for_each(show);
                    return done;
                }
            }
        }
    }

    fn export(&self, session: &str, page: Option<String>) -> Exit {
        let source = session::sessions(&self.flags, &self.config()?).find(session, &self.cwd)?;
        let session = Session::view(&source)?;
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let page = qed_files::resolve(&self.cwd, &page.unwrap_or_else(|| format!("qed-session-{stem}.html")));
        session.warnings().iter().for_each(|warning| self.console.warn(warning));
        Ok(self.console.report(&qed_html::export(session.reader()?, &page)?, false))
    }

    fn config(&self) -> Result<Config, CommandError> {
        setup::config(&self.flags, self.dirs.clone(), &self.cwd)
    }

    fn moved(&self, config: Config, cwd: &Path) -> Result<Config, CommandError> {
        if cwd == config.cwd { Ok(config) } else { setup::config(&self.flags, config.dirs, cwd) }
    }

    /// With what extensions say of trusting `cwd`.
    async fn judged(&self, config: Config, cwd: &Path) -> Result<Config, CommandError> {
        let config = self.moved(config, cwd)?;
        self.attending(async |events, person| setup::judge_trust(&self.flags, config, (events, person, false)).await)
            .await
    }

    async fn open(
        &self,
        config: Config,
        Chosen { session, cwd }: Chosen,
        keep_shell_state: bool,
        show_progress: bool,
    ) -> Result<(Wired, Front), CommandError> {
        let config = setup::settle_trust(&self.flags, self.moved(config, &cwd)?, &self.console)?;
        let quit = signals::cancellation().map_err(CommandError::failed)?;
        quit.run_until_cancelled(packages::provide(&config, &self.console)).await.ok_or_else(Stop::cancelled)?;
        let (events, received) = Events::channel();
        let (person, questions) = Person::channel();
        let person = if self.console.has_person() { person } else { Person::default() };
        let parts = setup::Parts {
            config,
            session,
            keep_shell_state,
            events,
            person,
            extras: Default::default(),
            earlier: None,
        };
        let mut wired = setup::wire(&self.flags, parts)?;
        wired.warnings.drain(..).for_each(|warning| self.console.warn(&warning));
        let front = Front::new(self.console, &wired.harness.config, show_progress, (received, questions), quit);
        Ok((wired, front))
    }

    /// Makes the harness's session the one that `qed ask` goes on with in this terminal.
    fn bind(&self, terminals: &Terminals, harness: &Harness) {
        if let Some(Err(error)) = harness.conversation.session().path().map(|path| terminals.bind(path)) {
            self.console.warn(&format!("cannot remember this terminal's session: {error}"));
        }
    }
}
