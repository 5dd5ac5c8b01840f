//! Everything that a key can be bound to. The ids and default keys are pi's, but for those that start with `qed`.

macro_rules! actions {
    ($($action:ident $id:literal $keys:literal $meaning:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($action,)* }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$action,)*];
            /// One string, so that a run without a screen has no table of pointers to relocate.
            const TABLE: &str = concat!($($id, "\t", $keys, "\t", $meaning, "\n",)*);
        }
    };
}

impl Action {
    /// Each action with its id, its default keys and its meaning.
    pub fn described() -> impl Iterator<Item = (Self, [&'static str; 3])> {
        Self::ALL.iter().copied().zip(Self::TABLE.lines().map(|row| {
            let mut cells = row.split('\t');
            std::array::from_fn(|_| cells.next().unwrap_or_default())
        }))
    }
}

actions! {
    CursorUp "tui.editor.cursorUp" "up" "Up a line, or to an earlier prompt"
    CursorDown "tui.editor.cursorDown" "down" "Down a line, or to a later prompt"
    HistoryPrevious "tui.editor.historyPrevious" "" "The prompt before"
    HistoryNext "tui.editor.historyNext" "" "The prompt after"
    HistorySearch "qed.editor.historySearch" "ctrl+r" "Search earlier prompts"
    CursorLeft "tui.editor.cursorLeft" "left ctrl+b" "Left"
    CursorRight "tui.editor.cursorRight" "right ctrl+f" "Right"
    WordLeft "tui.editor.cursorWordLeft" "alt+left ctrl+left alt+b" "A word left"
    WordRight "tui.editor.cursorWordRight" "alt+right ctrl+right alt+f" "A word right"
    LineStart "tui.editor.cursorLineStart" "home ctrl+a" "Start of the line"
    LineEnd "tui.editor.cursorLineEnd" "end ctrl+e" "End of the line"
    JumpForward "tui.editor.jumpForward" "ctrl+]" "On to the character typed next"
    JumpBackward "tui.editor.jumpBackward" "ctrl+alt+]" "Back to the character typed next"
    EditorPageUp "tui.editor.pageUp" "pageUp ctrl+pageUp" "A page up in the draft"
    EditorPageDown "tui.editor.pageDown" "pageDown ctrl+pageDown" "A page down in the draft"
    DeleteBackward "tui.editor.deleteCharBackward" "backspace shift+backspace" "Delete to the left"
    DeleteForward "tui.editor.deleteCharForward" "delete shift+delete ctrl+d" "Delete to the right"
    DeleteWordBackward "tui.editor.deleteWordBackward" "ctrl+w alt+backspace" "Cut the word before"
    DeleteWordForward "tui.editor.deleteWordForward" "alt+d alt+delete" "Cut the word after"
    DeleteToLineStart "tui.editor.deleteToLineStart" "ctrl+u" "Cut to the start of the line"
    DeleteToLineEnd "tui.editor.deleteToLineEnd" "ctrl+k" "Cut to the end of the line"
    Yank "tui.editor.yank" "ctrl+y" "Put back what was cut"
    YankPop "tui.editor.yankPop" "alt+y" "Swap that for an older cut"
    Undo "tui.editor.undo" "ctrl+-" "Undo"
    NewLine "tui.input.newLine" "shift+enter ctrl+j" "New line"
    Submit "tui.input.submit" "enter" "Send; during a run, steer"
    Complete "tui.input.tab" "tab" "Complete"
    Copy "tui.input.copy" "ctrl+c" "Copy the selection"
    SelectUp "tui.select.up" "up" "Up"
    SelectDown "tui.select.down" "down" "Down"
    SelectPageUp "tui.select.pageUp" "pageUp" "A page up"
    SelectPageDown "tui.select.pageDown" "pageDown" "A page down"
    Confirm "tui.select.confirm" "enter" "Choose"
    Cancel "tui.select.cancel" "escape ctrl+c" "Close"
    PageUp "tui.altScreen.pageUp" "pageUp" "Scroll a page up"
    PageDown "tui.altScreen.pageDown" "pageDown" "Scroll a page down"
    HalfPageUp "tui.altScreen.halfPageUp" "" "Scroll half a page up"
    HalfPageDown "tui.altScreen.halfPageDown" "" "Scroll half a page down"
    LineUp "tui.altScreen.lineUp" "" "Scroll a line up"
    LineDown "tui.altScreen.lineDown" "" "Scroll a line down"
    PreviousPrompt "tui.altScreen.previousPrompt" "ctrl+up ctrl+shift+up shift+pageUp" "To the prompt before"
    NextPrompt "tui.altScreen.nextPrompt" "ctrl+down ctrl+shift+down shift+pageDown" "To the prompt after"
    Search "tui.altScreen.search" "ctrl+shift+f alt+/" "Search the conversation"
    SearchNext "tui.altScreen.searchNext" "enter ctrl+g" "The next match"
    SearchPrevious "tui.altScreen.searchPrevious" "shift+enter ctrl+shift+g" "The match before"
    SearchClose "tui.altScreen.searchClose" "escape" "End the search"
    Top "tui.altScreen.top" "ctrl+home" "To the start"
    Bottom "tui.altScreen.bottom" "ctrl+end" "To the end, and follow it"
    Interrupt "app.interrupt" "escape" "Cancel the run, and take back what is queued"
    ClearDraft "app.clear" "ctrl+c" "Clear the draft; twice, quit"
    Exit "app.exit" "ctrl+d" "Quit, if the draft is empty"
    Suspend "app.suspend" "ctrl+z" "Suspend"
    ExternalEditor "app.editor.external" "ctrl+g" "Edit the draft in $EDITOR"
    TailAgents "qed.spec.agents" "ctrl+_ ctrl+- ctrl+shift+-" "Follow a spec's agents"
    PasteImage "app.clipboard.pasteImage" "ctrl+v" "Paste an image or text"
    NewSession "app.session.new" "" "Start a fresh session"
    Tree "app.session.tree" "" "Open the session's tree"
    Fork "app.session.fork" "" "Fork the session"
    Resume "app.session.resume" "" "Pick a session"
    TogglePath "app.session.togglePath" "ctrl+p" "Show paths"
    ToggleSort "app.session.toggleSort" "ctrl+s" "Change the order"
    ToggleNamed "app.session.toggleNamedFilter" "ctrl+n" "Only named sessions"
    RenameSession "app.session.rename" "ctrl+r" "Rename"
    DeleteSession "app.session.delete" "ctrl+d" "Delete"
    DeleteSessionIfNoQuery "app.session.deleteNoninvasive" "ctrl+backspace" "Delete, if nothing is typed"
    NextShelf "qed.session.nextShelf" "shift+tab" "Active, archived or all sessions"
    SearchTranscripts "qed.session.searchText" "ctrl+f" "Search what was said too"
    PreviewSession "qed.session.preview" "ctrl+o right" "Read the session"
    ArchiveSession "qed.session.archive" "ctrl+a" "Archive or restore"
    MarkSession "qed.session.mark" "space ctrl+t" "Mark"
    MarkUp "qed.session.markUp" "shift+up" "Mark, and go up"
    MarkDown "qed.session.markDown" "shift+down" "Mark, and go down"
    SessionKeys "qed.session.keys" "?" "List the picker's keys"
    SelectModel "app.model.select" "ctrl+l" "Pick a model"
    NextModel "app.model.cycleForward" "ctrl+p" "The next model"
    PreviousModel "app.model.cycleBackward" "ctrl+shift+p" "The model before"
    SaveModels "app.models.save" "ctrl+s" "Save as the default"
    CycleThinking "app.thinking.cycle" "shift+tab" "The next thinking level"
    SaveThinking "app.thinking.save" "ctrl+s" "Save as the default"
    ToggleThinking "app.thinking.toggle" "ctrl+t" "Fold or unfold thinking"
    ExpandTools "app.tools.expand" "ctrl+o" "Fold or unfold tool calls"
    CopyMessage "app.message.copy" "ctrl+x" "Copy the last answer"
    FollowUp "app.message.followUp" "alt+enter" "Send once the run is done"
    TakeBack "app.message.dequeue" "alt+up" "Take back what is queued"
    FoldOrUp "app.tree.foldOrUp" "ctrl+left alt+left" "Fold, or go to the branch's start"
    UnfoldOrDown "app.tree.unfoldOrDown" "ctrl+right alt+right" "Unfold, or go to the branch's end"
    EditLabel "app.tree.editLabel" "shift+l" "Label"
    ToggleLabelTimes "app.tree.toggleLabelTimestamp" "shift+t" "Show when labels were set"
    FilterDefault "app.tree.filter.default" "ctrl+d" "The usual entries"
    FilterNoTools "app.tree.filter.noTools" "ctrl+t" "No tool results"
    FilterUserOnly "app.tree.filter.userOnly" "ctrl+u" "Only prompts"
    FilterLabeledOnly "app.tree.filter.labeledOnly" "ctrl+l" "Only labelled entries"
    FilterAll "app.tree.filter.all" "ctrl+a" "Every entry"
    NextFilter "app.tree.filter.cycleForward" "ctrl+o" "The next filter"
    PreviousFilter "app.tree.filter.cycleBackward" "ctrl+shift+o" "The filter before"
    EnableAll "app.models.enableAll" "ctrl+a" "Tick all"
    ClearAll "app.models.clearAll" "ctrl+x" "Tick none"
    ToggleProvider "app.models.toggleProvider" "ctrl+p" "Tick this provider's"
    MoveUp "app.models.reorderUp" "alt+up" "Move up"
    MoveDown "app.models.reorderDown" "alt+down" "Move down"
}
