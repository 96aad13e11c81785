//! A TCP proxy that injects network faults between a server and its store.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::{StoreAddress, sleep_ms};

const PING_OPCODE: [u8; 4] = 11i32.to_be_bytes();
const MULTI_OPCODE: [u8; 4] = 14i32.to_be_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyMode {
    Forward,
    /// Accepts connections and discards every packet.
    DropPackets,
    /// Forwards the next write request and closes the connection before its reply. The mode then
    /// returns to `Forward`.
    DropNextWriteReply,
    /// Delays each reply, as a network with this round-trip time does.
    DelayReplies {
        delay_ms: u64,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Reply,
}

/// Displays as the target's address with the proxy's port.
pub struct Proxy(Arc<ProxyState>);

struct ProxyState {
    address: StoreAddress,
    mode: Mutex<ProxyMode>,
    request_count: AtomicUsize,
}

impl Proxy {
    pub fn start(target: impl Into<StoreAddress>) -> Self {
        let target = target.into();
        let target_port = target.get_port();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(ProxyState {
            address: target.with_port(listener.local_addr().unwrap().port()),
            mode: Mutex::new(ProxyMode::Forward),
            request_count: AtomicUsize::new(0),
        });
        let proxy = Self(Arc::clone(&state));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", target_port)) {
                    spawn_relay(&client, &server, &state, Direction::Request);
                    spawn_relay(&server, &client, &state, Direction::Reply);
                }
            }
        });
        proxy
    }

    pub fn set_mode(&self, mode: ProxyMode) {
        *self.0.mode.lock().unwrap() = mode;
    }

    pub fn get_mode(&self) -> ProxyMode {
        *self.0.mode.lock().unwrap()
    }

    /// Includes the messages of a login, and excludes heartbeats.
    pub fn get_request_count(&self) -> usize {
        self.0.request_count.load(Ordering::Relaxed)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.address.fmt(formatter)
    }
}

fn spawn_relay(
    source: &TcpStream,
    destination: &TcpStream,
    state: &Arc<ProxyState>,
    direction: Direction,
) {
    let source = source.try_clone().unwrap();
    let destination = destination.try_clone().unwrap();
    destination.set_nodelay(true).unwrap();
    let state = Arc::clone(state);
    std::thread::spawn(move || {
        // An I/O error means that one side has closed the connection.
        let _ = state.relay_packets(&source, &destination, direction);
        let _ = destination.shutdown(Shutdown::Both);
    });
}

impl ProxyState {
    fn relay_packets(
        &self,
        source: &TcpStream,
        mut destination: &TcpStream,
        direction: Direction,
    ) -> io::Result<()> {
        let is_request = direction == Direction::Request;
        let mut has_dropped_packet = false;
        loop {
            let packet = self.read_packet(source)?;
            if is_request && !self.has_marker(&packet, PING_OPCODE, "SKIP LOCKED") {
                self.request_count.fetch_add(1, Ordering::Relaxed);
            }
            let is_write =
                is_request && self.has_marker(&packet, MULTI_OPCODE, "snowflake_store.request");
            let mut mode = self.mode.lock().unwrap();
            if *mode == ProxyMode::DropNextWriteReply && is_write {
                *mode = ProxyMode::Forward;
                source.shutdown(Shutdown::Both)?;
                destination.write_all(&packet)?;
                drop(mode);
                // The store may discard a request if its connection closes immediately.
                sleep_ms(500);
                return Ok(());
            }
            // TCP never delivers the data that follows a lost packet.
            has_dropped_packet |= *mode == ProxyMode::DropPackets;
            let current_mode = *mode;
            drop(mode);
            if let ProxyMode::DelayReplies { delay_ms } = current_mode
                && !is_request
            {
                sleep_ms(delay_ms);
            }
            if !has_dropped_packet {
                destination.write_all(&packet)?;
            }
        }
    }

    /// Identifies a request by its opcode in ZooKeeper, and by a part of its SQL in PostgreSQL.
    fn has_marker(&self, packet: &[u8], opcode: [u8; 4], sql: &str) -> bool {
        match self.address {
            StoreAddress::ZooKeeper(_) => packet.get(8..12) == Some(&opcode),
            StoreAddress::Postgres(_) => String::from_utf8_lossy(packet).contains(sql),
        }
    }

    fn read_packet(&self, mut source: &TcpStream) -> io::Result<Vec<u8>> {
        if let StoreAddress::Postgres(_) = self.address {
            // libpq sends a request with one system call, and then waits for the reply.
            let mut buffer = [0; 65_536];
            return match source.read(&mut buffer)? {
                0 => Err(io::ErrorKind::UnexpectedEof.into()),
                length => Ok(buffer[..length].to_vec()),
            };
        }
        // A ZooKeeper packet has a 4-byte length prefix.
        let mut prefix = [0; 4];
        source.read_exact(&mut prefix)?;
        let mut packet = prefix.to_vec();
        packet.resize(prefix.len() + u32::from_be_bytes(prefix) as usize, 0);
        source.read_exact(&mut packet[prefix.len()..])?;
        Ok(packet)
    }
}
