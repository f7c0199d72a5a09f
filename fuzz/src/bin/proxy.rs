//! What the proxy sends on is one request, for the very host that it checked.
#![no_main]

#[path = "../../../daemon/door/src/egress/request.rs"]
mod request;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(Some(parsed)) = request::parse(bytes) else { return };
    assert!(parsed.length <= bytes.len());
    assert_eq!(wisp_gate::hosts::normalise(&parsed.host).as_ref(), Some(&parsed.host));
    let Some(head) = parsed.forwarded else { return };
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut sent = httparse::Request::new(&mut headers);
    assert_eq!(sent.parse(&head), Ok(httparse::Status::Complete(head.len())));
    let hosts: Vec<_> = sent.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host")).collect();
    let [host] = hosts[..] else { panic!("it has {} hosts", hosts.len()) };
    let named = http::uri::Authority::try_from(host.value).ok();
    assert_eq!(named.and_then(|it| wisp_gate::hosts::normalise(it.host())), Some(parsed.host));
});
