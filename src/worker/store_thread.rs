//! The thread that communicates with the store. The main thread never waits for it, so an
//! unresponsive store delays neither a write of the state file nor a shutdown.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, TryRecvError};

use snowflake_core::config::StoreConfig;
use snowflake_core::store::{Snapshot, StoreEvent, StoreRequest};
pub use snowflake_store::check_store_config;
use snowflake_store::{ClientIdentity, LocalServer, StoreClient};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::pg::{bgworker, process, server};
use crate::shared::request_counter::RequestNumber;

pub enum StoreCommand {
    Request(StoreRequest),
    /// Reads the nodes of every datacenter.
    ListWorkers(RequestNumber),
    Reconfigure(StoreConfig),
}

pub enum StoreMessage {
    Event(StoreEvent),
    WorkerList(RequestNumber, Snapshot),
}

pub struct StoreThreadHandle {
    command_sender: UnboundedSender<StoreCommand>,
    message_receiver: mpsc::Receiver<StoreMessage>,
    /// Receives a byte with each message, because only the main thread may set a latch.
    wakeup_reader: UnixStream,
}

impl StoreThreadHandle {
    pub fn spawn(config: StoreConfig) -> io::Result<Self> {
        process::skip_library_exit_handlers();
        let (command_sender, command_receiver) = unbounded_channel();
        let (message_sender, message_receiver) = mpsc::channel();
        let (wakeup_reader, wakeup_writer) = UnixStream::pair()?;
        wakeup_reader.set_nonblocking(true)?;
        wakeup_writer.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let identity = ClientIdentity {
            holder: server::describe_server(),
            local_server: Some(LocalServer {
                start_time_us: process::get_postmaster_start_time_us(),
                // The working directory is the data directory.
                pid_file: "postmaster.pid".into(),
            }),
        };
        let client = StoreClient::new(config, identity);
        let send_message = move |message: StoreMessage| {
            // These fail only if the main thread is exiting, or already has a wake-up pending.
            let _ = message_sender.send(message);
            let _ = (&wakeup_writer).write(&[0]);
        };
        bgworker::spawn_thread_with_signals_blocked("snowflake store", move || {
            runtime.block_on(serve_commands(client, command_receiver, send_message));
        })?;
        Ok(Self {
            command_sender,
            message_receiver,
            wakeup_reader,
        })
    }

    pub fn send_command(&self, command: StoreCommand) {
        // If the thread has exited, `try_receive_message` reports that.
        let _ = self.command_sender.send(command);
    }

    pub fn try_receive_message(&mut self) -> Option<StoreMessage> {
        let _ = self.wakeup_reader.read(&mut [0; 64]);
        match self.message_receiver.try_recv() {
            Ok(message) => Some(message),
            Err(TryRecvError::Empty) => None,
            // The error ends this process, and the postmaster starts a new background worker.
            Err(TryRecvError::Disconnected) => pgrx::error!("snowflake store thread has exited"),
        }
    }

    pub fn wakeup_socket(&self) -> BorrowedFd<'_> {
        self.wakeup_reader.as_fd()
    }
}

async fn serve_commands(
    mut client: StoreClient,
    mut command_receiver: UnboundedReceiver<StoreCommand>,
    send_message: impl Fn(StoreMessage),
) {
    loop {
        let message = tokio::select! {
            event = client.wait_for_event() => Some(StoreMessage::Event(event)),
            command = command_receiver.recv() => match command {
                Some(command) => execute_command(&mut client, command).await,
                None => return,
            },
        };
        if let Some(message) = message {
            send_message(message);
        }
    }
}

async fn execute_command(client: &mut StoreClient, command: StoreCommand) -> Option<StoreMessage> {
    match command {
        StoreCommand::Request(request) => {
            let response = client.execute_request(request).await;
            Some(StoreMessage::Event(StoreEvent::Response(response)))
        }
        StoreCommand::ListWorkers(request) => match client.read_pool().await {
            Ok(snapshot) => Some(StoreMessage::WorkerList(request, snapshot)),
            Err(_) => Some(StoreMessage::Event(StoreEvent::Disconnected)),
        },
        StoreCommand::Reconfigure(config) => {
            client.set_config(config);
            None
        }
    }
}
