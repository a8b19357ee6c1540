//! The prompt in a real terminal, which is tmux's.

use std::path::Path;
use std::process::Command;

struct Terminal<'a>(&'a Path);

impl Terminal<'_> {
    fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("tmux");
        command.arg("-S").arg(self.0.join("socket")).args(["-f", "/dev/null"]).args(arguments);
        String::from_utf8(command.env("XDG_DATA_HOME", self.0).env_remove("NO_COLOR").output().unwrap().stdout).unwrap()
    }

    /// Presses keys, and waits until the screen ends in a text.
    #[track_caller]
    fn press(&self, keys: &[&str], ending: &str) {
        self.tmux(&[&["send-keys"], keys].concat());
        let screen = || self.tmux(&["capture-pane", "-p"]);
        let has_come =
            |_| (std::thread::sleep(std::time::Duration::from_millis(20)), screen().trim_end().ends_with(ending)).1;
        assert!((0..1000).any(has_come), "{}", screen());
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn it_edits_completes_colours_remembers_and_survives_ctrl_c() {
    let folder = tempfile::tempdir().unwrap();
    let terminal = Terminal(folder.path());
    terminal.tmux(&[
        "new-session",
        "-d",
        "-x",
        "100",
        "-y",
        "40",
        "sh",
        "-c",
        "trap : INT; \"$0\"; \"$0\"",
        env!("CARGO_BIN_EXE_lgc"),
    ]);
    terminal.press(&[""], "?-");
    terminal.press(&["0.3 :: drizzle(X) :-", "Enter"], "|");
    terminal.press(&["X = 1.", "Enter"], "1.\n?-");
    terminal.press(&["driz", "Tab", "(Y).", "Enter"], "drizzle(1): 0.3\n?-");
    assert!(terminal.tmux(&["capture-pane", "-p", "-e"]).contains("\x1b[36mY"));
    terminal.press(&["between(1, 99999999999, N), N < 0.", "Enter"], "N < 0.");
    std::thread::sleep(std::time::Duration::from_millis(300));
    terminal.press(&["C-c"], "?-");
    assert!(terminal.tmux(&["capture-pane", "-p"]).contains("cancelled"));
    terminal.press(&["Up", "Up", "Enter"], "drizzle(1): 0.3\n?-");
    terminal.press(&["C-d"], "commands.\n?-");
    terminal.press(&["Up"], "?- drizzle(Y).");
}
