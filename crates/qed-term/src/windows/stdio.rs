//! The standard streams, which Windows can wait for only on a thread.

use std::io::{self, Read};
use std::os::windows::io::AsHandle;

use tokio::sync::mpsc::{self, error::TryRecvError};

const CHUNK_BYTES: usize = 64 << 10;

pub struct Input(mpsc::Receiver<Vec<u8>>);

impl Input {
    pub fn open() -> Self {
        let (sender, receiver) = mpsc::channel(1);
        // Not one of the runtime's, which would be waited for at the end.
        std::thread::spawn(move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            while let Ok(count @ 1..) = io::stdin().read(&mut chunk)
                && sender.blocking_send(chunk[..count].to_vec()).is_ok()
            {}
        });
        Self(receiver)
    }

    pub async fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        io::Write::write(buffer, &self.0.recv().await.unwrap_or_default())
    }

    pub fn try_read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        match self.0.try_recv() {
            Err(TryRecvError::Empty) => Err(io::ErrorKind::WouldBlock.into()),
            chunk => io::Write::write(buffer, &chunk.unwrap_or_default()),
        }
    }
}

pub struct Output(());

impl Output {
    pub fn open() -> Self {
        Self(())
    }

    pub async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let bytes = bytes.to_vec();
        tokio::task::spawn_blocking(move || super::write_all(io::stdout().lock().as_handle(), &bytes)).await?
    }
}
