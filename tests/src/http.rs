//! Just enough of an HTTP server, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub struct Request {
    pub path: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    fn read(stream: &mut TcpStream) -> Option<Self> {
        let (mut bytes, mut buffer) = (Vec::new(), [0; 16 << 10]);
        loop {
            let length = stream.read(&mut buffer).ok().filter(|length| *length > 0)?;
            bytes.extend(&buffer[..length]);
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut head = httparse::Request::new(&mut headers);
            let httparse::Status::Complete(end) = head.parse(&bytes).ok()? else { continue };
            let headers = head
                .headers
                .iter()
                .map(|header| (header.name.into(), String::from_utf8_lossy(header.value).into()))
                .collect();
            let request = Self { path: head.path?.into(), headers, body: bytes[end..].into() };
            if request.body.len() >= request.header("content-length").map_or(0, |length| length.parse().unwrap()) {
                return Some(request);
            }
        }
    }
}

/// Gives the port.
pub fn serve(handle: impl Fn(Request, &mut TcpStream) + Send + Sync + 'static) -> u16 {
    let (listener, handle) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handle));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let handle = Arc::clone(&handle);
            std::thread::spawn(move || Request::read(&mut stream).map(|request| handle(request, &mut stream)));
        }
    });
    port
}

/// `length` may promise more than `body` has, as a connection that breaks does.
pub fn respond(stream: &mut TcpStream, status: u16, length: usize, body: &[u8]) {
    _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n")
        .and_then(|()| stream.write_all(body));
}

/// A server that answers everything with one text. Gives its port.
pub fn serve_text(text: &'static str) -> u16 {
    serve(move |_, stream| respond(stream, 200, text.len(), text.as_bytes()))
}
