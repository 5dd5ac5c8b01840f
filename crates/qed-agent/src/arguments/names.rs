//! Which tool, field or choice a wrong name stands for.

/// Each line is a name, and then what models that learned other agents' tools call it, in [`plain`] form.
const TOOLS: &str = "\
bash shell sh terminal runcommand runshellcommand runterminalcmd execcommand executecommand executebash
read readfile viewfile openfile
write writefile writetofile createfile
edit editfile strreplace replaceinfile
ls listdir listdirectory listfiles
find glob
ask_question askuser askuserquestion";

const FIELDS: &str = "\
path filepath file filename absolutepath targetfile directory dir dirpath
command cmd commandline
content contents text filetext filecontent
oldText oldstring oldstr old
newText newstring newstr new
edits replacements
pattern regex
offset startline
ignoreCase caseinsensitive";

/// Without case and separators.
fn plain(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

/// The one of `names` that differs from `given` only in case and separators.
pub fn respelled<'a>(given: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let given = plain(given);
    let mut alike = names.filter(|name| plain(name) == given);
    alike.next().filter(|_| alike.next().is_none())
}

pub fn tool<'a>(given: &str, mut names: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    // Some chat templates leak their namespace, or the token that follows the name.
    let given = given.split_once("<|").map_or(given, |(name, _)| name);
    let given = given.strip_prefix("functions.").unwrap_or(given);
    respelled(given, names.clone()).or_else(|| meant(TOOLS, given).and_then(|meant| names.find(|name| *name == meant)))
}

pub fn field(given: &str) -> Option<&'static str> {
    meant(FIELDS, given)
}

fn meant(table: &'static str, given: &str) -> Option<&'static str> {
    let given = plain(given);
    let mut rows = table.lines().filter_map(|row| row.split_once(' '));
    rows.find(|(_, aliases)| aliases.split(' ').any(|alias| alias == given)).map(|(name, _)| name)
}
