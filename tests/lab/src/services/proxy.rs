//! An HTTP CONNECT proxy that leads to the lab's own services and nowhere else.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::world::Shared;

pub async fn serve(world: Shared, listener: TcpListener) {
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(tunnel(world.clone(), BufReader::new(client)));
    }
}

async fn tunnel(world: Shared, mut client: BufReader<TcpStream>) -> Option<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        client
            .read_line(&mut head)
            .await
            .ok()
            .filter(|&length| length > 0)?;
    }
    let target = head.split(' ').nth(1)?;
    world.lock().proxied.push(target.to_owned());
    let services = world.lock().services;
    let port: u16 = target.rsplit(':').next()?.parse().ok()?;
    let mut server = TcpStream::connect((services, port)).await.ok()?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
    copy_bidirectional(&mut client, &mut server)
        .await
        .ok()
        .map(drop)
}
