//! Just enough HTTP/1.1 for a server that controls every write.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use crate::Request;
use crate::reply::Interruption;

pub(crate) struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// The body in stretches, each with what happens after it.
    pub stretches: Vec<(Vec<u8>, Option<Interruption>)>,
    pub dribble: Option<(usize, Duration)>,
}

pub(crate) struct Connection {
    pub stream: BufReader<TcpStream>,
    number: usize,
}

impl Connection {
    pub fn new(stream: TcpStream, number: usize) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream: BufReader::new(stream), number })
    }

    pub fn receive(&mut self) -> io::Result<Request> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(self.line()?);
        }
        let mut slots = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(&head).map_err(io::Error::other)?;
        let text = |header: &httparse::Header| String::from_utf8_lossy(header.value).into_owned();
        let headers: Vec<_> = parsed.headers.iter().map(|h| (h.name.to_ascii_lowercase(), text(h))).collect();
        let bytes = self.body(&headers)?;
        Ok(Request::new(
            parsed.method.unwrap_or_default(),
            parsed.path.unwrap_or_default(),
            headers,
            bytes,
            self.number,
        ))
    }

    fn body(&mut self, headers: &[(String, String)]) -> io::Result<Vec<u8>> {
        let header = |name: &str| headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
        if header("transfer-encoding").is_none() {
            return self.exactly(header("content-length").unwrap_or("0").parse().map_err(io::Error::other)?);
        }
        let mut body = Vec::new();
        loop {
            let size = usize::from_str_radix(String::from_utf8_lossy(&self.line()?).trim(), 16);
            let chunk = self.exactly(size.map_err(io::Error::other)?)?;
            self.line()?;
            if chunk.is_empty() {
                return Ok(body);
            }
            body.extend(chunk);
        }
    }

    fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        match self.stream.read_until(b'\n', &mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line),
        }
    }

    fn exactly(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes).map(|()| bytes)
    }

    /// An error means that the connection is over, by the script's choice or the client's.
    pub fn send(&mut self, response: Response, answered: &OnceLock<Instant>) -> io::Result<()> {
        let mut out = format!("HTTP/1.1 {} \r\ntransfer-encoding: chunked\r\n", response.status).into_bytes();
        for (name, value) in &response.headers {
            write!(out, "{name}: {value}\r\n")?;
        }
        out.extend(b"\r\n");
        let flush = |stream: &mut BufReader<TcpStream>, out: &mut Vec<u8>| {
            answered.get_or_init(Instant::now);
            stream.get_mut().write_all(out).map(|()| out.clear())
        };
        for (stretch, interruption) in &response.stretches {
            for chunk in stretch.chunks(response.dribble.map_or(usize::MAX, |(bytes, _)| bytes)) {
                write!(out, "{:x}\r\n", chunk.len())?;
                out.extend(chunk);
                out.extend(b"\r\n");
                if let Some((_, pause)) = response.dribble {
                    flush(&mut self.stream, &mut out)?;
                    thread::sleep(pause);
                }
            }
            let Some(interruption) = interruption else { continue };
            flush(&mut self.stream, &mut out)?;
            match interruption {
                Interruption::Hold(gate) if gate.pass() => continue,
                Interruption::Stall => drop(io::copy(&mut self.stream, &mut io::sink())),
                Interruption::Hold(_) | Interruption::Cut => {}
            }
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        out.extend(b"0\r\n\r\n");
        flush(&mut self.stream, &mut out)
    }
}
