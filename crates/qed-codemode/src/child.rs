//! The child's side of a script: QuickJS, with nothing but a line to its parent.

use std::io::{self, Write};
use std::process;

use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Context, Ctx, Function, Runtime, Value};
use serde_json::json;

pub(crate) const ARGUMENT: &str = "--internal-codemode";
/// Of its own computing. Waiting for a tool or a person takes none.
pub(crate) const MAX_CPU_SECONDS: u64 = 30;
const MAX_HEAP_BYTES: usize = 256 << 20;
const MAX_STACK_BYTES: usize = 1 << 20;

const PRELUDE: &str = include_str!("prelude.js");

/// Does the child's work and exits, if that is what this process was started for.
pub fn serve_if_asked() {
    if qed_exec::helper::started_with(ARGUMENT).is_some() {
        // The kernel keeps the time, since QuickJS cannot be interrupted inside every built-in.
        qed_exec::helper::limit(None, MAX_CPU_SECONDS);
        process::exit(serve().is_err().into());
    }
}

fn serve() -> rquickjs::Result<()> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MAX_HEAP_BYTES);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    Context::full(&runtime)?.with(|context| {
        // What the prelude could not report itself.
        if let Err(error) = listen(&context) {
            let thrown = context.catch().get::<Coerced<String>>().ok().filter(|_| error.is_exception());
            send(json!({ "failed": thrown.map_or_else(|| error.to_string(), |it| it.0) }).to_string(), true);
        }
    });
    Ok(())
}

fn listen(context: &Ctx<'_>) -> rquickjs::Result<()> {
    let start: Function = evaluate(context, "prelude", PRELUDE)?.get()?;
    let hear: Function =
        start.call((Function::new(context.clone(), send)?, Function::new(context.clone(), compile)?))?;
    for line in io::stdin().lines() {
        hear.call::<_, ()>((line?,))?;
        if let Err(job) = context.drain_jobs() {
            return Err(context.throw(job.into_value(context)?));
        }
        hear.call::<_, ()>(())?;
    }
    Ok(())
}

/// After its last line the child leaves at once, so that no `catch` can carry on from `exit()`.
fn send(line: String, is_last: bool) {
    if writeln!(io::stdout(), "{line}").is_err() || is_last {
        process::exit(0);
    }
}

fn compile(context: Ctx<'_>, code: String) -> rquickjs::Result<Value<'_>> {
    evaluate(&context, "script", &format!("(async () => {{{code}\n}})"))
}

fn evaluate<'js>(context: &Ctx<'js>, name: &str, code: &str) -> rquickjs::Result<Value<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(name.to_owned()));
    context.eval_with_options(code, options)
}
