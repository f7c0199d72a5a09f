//! The head of a request to the proxy.

use wisp_gate::hosts;

pub const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_HEADERS: usize = 100;

#[derive(Debug, PartialEq)]
pub struct ProxyRequest {
    pub host: String,
    pub port: u16,
    pub authorization: Vec<u8>,
    /// The head to send on. There is none for `CONNECT`, which is a tunnel.
    pub forwarded: Option<Vec<u8>>,
    /// How many of the bytes were the head.
    pub length: usize,
}

/// `None` until the head is complete.
pub fn parse(bytes: &[u8]) -> Result<Option<ProxyRequest>, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let length = match request.parse(bytes).map_err(|_| "this is not an HTTP request")? {
        httparse::Status::Complete(length) => length,
        httparse::Status::Partial if bytes.len() < MAX_HEAD_BYTES => return Ok(None),
        httparse::Status::Partial => return Err("the request's head is too large"),
    };
    let method = request.method.unwrap_or_default();
    let target: http::Uri =
        request.path.unwrap_or_default().parse().map_err(|_| "the request's target is malformed")?;
    let authority =
        target.authority().filter(|authority| !authority.as_str().contains('@')).ok_or("the request names no host")?;
    let is_tunnel = method == "CONNECT";
    if !is_tunnel && target.scheme_str() != Some("http") {
        return Err("only http URLs and CONNECT are proxied");
    }
    let is_named = |header: &httparse::Header, name: &str| header.name.eq_ignore_ascii_case(name);
    let forwarded = (!is_tunnel).then(|| {
        // The Host is the one that was checked, and the connection serves this request alone.
        let path = target.path_and_query().map_or("/", |path| path.as_str());
        let mut head = format!(
            "{method} {path} HTTP/1.{}\r\nHost: {authority}\r\nConnection: close\r\n",
            request.version.unwrap_or(1)
        )
        .into_bytes();
        let is_ours = |header: &&httparse::Header| {
            ["host", "connection", "proxy-connection", "proxy-authorization"].iter().any(|name| is_named(header, name))
        };
        for header in request.headers.iter().filter(|header| !is_ours(header)) {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        [head, b"\r\n".into()].concat()
    });
    Ok(Some(ProxyRequest {
        host: hosts::normalise(authority.host()).ok_or("the request's host is malformed")?,
        port: authority.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 }),
        authorization: request
            .headers
            .iter()
            .find(|header| is_named(header, "proxy-authorization"))
            .map(|header| header.value.into())
            .unwrap_or_default(),
        forwarded,
        length,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checked_host_is_the_one_sent_on() {
        let request = parse(
            b"GET http://A.example:81/x?y HTTP/1.1\r\nHost: b.example\r\nProxy-Authorization: \
            k\r\nAccept: */*\r\n\r\nbody",
        )
        .unwrap()
        .unwrap();
        assert_eq!(
            (request.host.as_str(), request.port, request.authorization.as_slice()),
            ("a.example", 81, &b"k"[..])
        );
        assert_eq!(
            request.forwarded.unwrap(),
            b"GET /x?y HTTP/1.1\r\nHost: A.example:81\r\nConnection: close\r\nAccept: */*\r\n\r\n"
        );
    }

    #[test]
    fn what_is_incomplete_waits_and_what_is_odd_is_refused() {
        assert_eq!(parse(b"CONNECT a.example:443 HTTP/1.1\r\n"), Ok(None));
        for target in ["GET /", "GET http://a.example@b.example/", "GET ftp://a.example/", "CONNECT 0x7f.1:80"] {
            assert!(parse(format!("{target} HTTP/1.1\r\n\r\n").as_bytes()).is_err(), "{target}");
        }
        assert!(parse(&[b"GET http://a/ HTTP/1.1\r\nA: ", &[b'a'; MAX_HEAD_BYTES][..]].concat()).is_err());
    }
}
