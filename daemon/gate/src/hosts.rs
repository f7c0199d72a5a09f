//! Which hosts a command may reach when `allowedDomains` is set.

use std::net::IpAddr;

/// Domains below which anyone can get a name, so that a wildcard over one would allow everybody.
const SHARED_PLATFORMS: &str = "github.io githubusercontent.com gitlab.io pages.dev workers.dev r2.dev \
    trycloudflare.com \
    vercel.app netlify.app herokuapp.com fly.dev onrender.com railway.app replit.app replit.dev repl.co glitch.me \
    surge.sh deno.dev web.app firebaseapp.com firebaseio.com appspot.com run.app cloudfunctions.net \
    storage.googleapis.com googleusercontent.com script.google.com amazonaws.com cloudfront.net on.aws amplifyapp.com \
    azurewebsites.net azurestaticapps.net core.windows.net digitaloceanspaces.com ondigitalocean.app supabase.co \
    hf.space readthedocs.io blogspot.com wordpress.com pythonanywhere.com ngrok.io ngrok.app ngrok-free.app \
    ngrok-free.dev loca.lt serveo.net duckdns.org ddns.net nip.io sslip.io ts.net pipedream.net webhook.site";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Denied,
    /// An entry names this very host.
    Named,
    /// A wildcard covers it, which is not enough for a private address.
    Covered,
    Unlisted,
}

/// The host in the one spelling that entries are compared with; `None` if it is not a host name or an address.
pub fn normalise(host: &str) -> Option<String> {
    let host = host.trim().trim_start_matches('[').trim_end_matches([']', '.']).to_ascii_lowercase();
    if let Ok(address) = host.parse::<IpAddr>() {
        return Some(address.to_canonical().to_string());
    }
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    // Resolvers read `0x7f.1` and `2130706433` as addresses, which would slip past an entry for 127.0.0.1.
    let is_numeric = host.rsplit('.').next().is_some_and(|last| last.starts_with(|c: char| c.is_ascii_digit()));
    (host.len() <= 253 && host.split('.').all(is_label) && !is_numeric).then_some(host)
}

/// One item of `allowedDomains` or `deniedDomains`: a host, `*.domain` or `*`, with a port if only that one is meant.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    host: String,
    wildcard: bool,
    port: Option<u16>,
}

impl std::str::FromStr for Entry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let with_port = text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, port) = with_port.map_or((text, None), |(host, port)| (host, Some(port.parse())));
        let name = match host.strip_prefix("*.") {
            _ if host == "*" => Some(String::new()),
            Some(domain) => normalise(domain),
            None => normalise(host),
        };
        match (name, port.transpose()) {
            (Some(name), Ok(port)) => Ok(Self { host: name, wildcard: host.starts_with('*'), port }),
            _ => Err(format!("`{text}` is not a host; write it like example.com, *.example.com or example.com:8443")),
        }
    }
}

impl Entry {
    fn matches(&self, host: &str, port: u16) -> bool {
        self.port.is_none_or(|only| only == port)
            && if self.wildcard { is_below(host, &self.host) } else { host == self.host }
    }
}

fn is_below(host: &str, domain: &str) -> bool {
    domain.is_empty() || host.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
}

#[derive(Debug, Clone, Default)]
pub struct HostRules {
    pub allowed: Vec<Entry>,
    pub denied: Vec<Entry>,
}

impl HostRules {
    /// Whether an entry denies this very address, whatever name led to it.
    pub fn names_as_denied(&self, address: IpAddr, port: u16) -> bool {
        self.denied.iter().any(|entry| !entry.wildcard && entry.matches(&address.to_canonical().to_string(), port))
    }

    /// `host` is as [`normalise`] gives it.
    pub fn listing(&self, host: &str, port: u16) -> Listing {
        let allowing = || self.allowed.iter().filter(|entry| entry.matches(host, port));
        let platform =
            SHARED_PLATFORMS.split_ascii_whitespace().find(|platform| host == *platform || is_below(host, platform));
        if self.denied.iter().any(|entry| entry.matches(host, port)) {
            Listing::Denied
        } else if allowing().any(|entry| !entry.wildcard) {
            Listing::Named
        } else if allowing().next().is_some() && platform.is_none() && host.parse::<IpAddr>().is_err() {
            Listing::Covered
        } else {
            Listing::Unlisted
        }
    }
}

pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_start_matches('[').trim_end_matches(']');
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

/// This machine, its local network, or anything else that is not the public internet.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let is_shared = first == 100 && (64..128).contains(&second) || first == 198 && (18..20).contains(&second);
            v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_shared || first == 0 || first >= 224
        }
        // Only 2000::/3 is global; 6to4 within it can carry a private IPv4 address.
        IpAddr::V6(v6) => v6.segments()[0] & 0xe000 != 0x2000 || v6.segments()[0] == 0x2002,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(allowed: &[&str], denied: &[&str], host: &str) -> Listing {
        let entries = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        HostRules { allowed: entries(allowed), denied: entries(denied) }.listing(&normalise(host).unwrap(), 443)
    }

    #[test]
    fn denial_wins_and_a_wildcard_needs_a_dot() {
        assert_eq!(listing(&["Example.com"], &[], "example.COM."), Listing::Named);
        assert_eq!(listing(&["*.example.com"], &[], "a.b.example.com"), Listing::Covered);
        assert_eq!(listing(&["*.example.com"], &[], "badexample.com"), Listing::Unlisted);
        assert_eq!(listing(&["example.com:80"], &[], "example.com"), Listing::Unlisted);
        assert_eq!(listing(&["a.example.com"], &["*.example.com"], "a.example.com"), Listing::Denied);
    }

    #[test]
    fn a_wildcard_never_covers_a_shared_platform_or_an_address() {
        for wildcard in ["*", "*.io", "*.github.io"] {
            assert_eq!(listing(&[wildcard], &[], "anyone.github.io"), Listing::Unlisted);
        }
        assert_eq!(listing(&["mine.github.io"], &[], "mine.github.io"), Listing::Named);
        assert_eq!(listing(&["*"], &[], "203.0.113.9"), Listing::Unlisted);
    }

    #[test]
    fn odd_spellings_of_an_address_are_no_hosts() {
        for host in ["0x7f.1", "2130706433", "127.1", "a b", "", "a..b", "é.com"] {
            assert_eq!(normalise(host), None, "{host}");
        }
        assert_eq!(normalise("[::ffff:127.0.0.1]").unwrap(), "127.0.0.1");
        assert!("https://example.com".parse::<Entry>().is_err());
    }

    #[test]
    fn private_addresses() {
        for address in
            ["127.0.0.1", "10.1.2.3", "169.254.169.254", "100.64.0.1", "0.0.0.0", "::1", "fd00::1", "::ffff:10.0.0.1"]
        {
            assert!(is_private(address.parse().unwrap()), "{address}");
        }
        for address in ["8.8.8.8", "2606:4700::1"] {
            assert!(!is_private(address.parse().unwrap()), "{address}");
        }
    }
}
