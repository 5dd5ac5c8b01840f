//! Quantities, in the few characters that a status line has for them.

use std::time::Duration;

pub fn duration(time: Duration) -> String {
    match time.as_millis() {
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        _ => whole_seconds(time),
    }
}

pub fn whole_seconds(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..99_950 => format!("{:.1}k", count as f64 / 1e3),
        99_950..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_change_at_their_boundaries() {
        let times = [999, 1000, 9999, 59_999, 61_000, 3_660_000].map(|millis| duration(Duration::from_millis(millis)));
        assert_eq!(times, ["999ms", "1.0s", "9.9s", "59s", "1m 01s", "1h 01m"]);
        assert_eq!([999, 1000, 99_999, 999_999].map(tokens), ["999", "1.0k", "100k", "1.0M"]);
    }
}
