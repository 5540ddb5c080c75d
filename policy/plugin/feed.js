// Serves what is known of model calls to the guest, as JSON lines on a socket. A line is the whole
// record of one turn, so a guest that connects late, or again, misses nothing that still matters.
import { randomUUID } from "node:crypto";
import net from "node:net";
import { watchRequests } from "./calls.js";
import { ID, shared } from "./shared.js";

/**
 * @typedef {object} Feed
 * @property {string} socket Its name, in Linux's abstract namespace.
 * @property {number} users How many copies of the plugin hold it open.
 * @property {(run: import("./calls.js").Run) => void} send
 * @property {() => void} close
 */

const FORMAT_VERSION = 1;
/** Releases of Node differ on whether they pad a shorter name. */
const NAME_LENGTH = 107;
const MAX_READERS = 4;
/** A reader that is this far behind is dropped, so that it cannot cost the gateway memory. */
const MAX_UNREAD_BYTES = 1 << 19;

/** @type {(value: object) => string} */
const line = (value) => `${JSON.stringify(value)}\n`;

/** @type {() => Feed} */
function listen() {
  /** @type {Set<net.Socket>} */
  const readers = new Set();
  const server = net.createServer((reader) => {
    readers.add(reader);
    reader.on("error", () => reader.destroy()).on("close", () => readers.delete(reader));
    reader.unref().resume();
    reader.write([{ version: FORMAT_VERSION }, ...shared.runs.values()].map(line).join(""));
  });
  const socket = `${ID}-${randomUUID()}`.padEnd(NAME_LENGTH, "-");
  server.maxConnections = MAX_READERS;
  // Without a socket, the guest judges by OpenClaw's own events.
  server.on("error", () => {});
  server.listen(`\0${socket}`).unref();
  const stopWatching = watchRequests();
  return {
    socket,
    users: 0,
    send(run) {
      for (const reader of readers) {
        if (reader.writableLength > MAX_UNREAD_BYTES) reader.destroy();
        else reader.write(line(run));
      }
    },
    close() {
      stopWatching();
      server.close();
      readers.forEach((reader) => reader.destroy());
    },
  };
}

/**
 * Opens the process's one feed, or joins it, and returns the name of its socket.
 * @type {() => string}
 */
export function openFeed() {
  shared.feed ??= listen();
  shared.feed.users++;
  return shared.feed.socket;
}

/** Closes the feed once every copy that opened it has called this. */
export function closeFeed() {
  if (!shared.feed || --shared.feed.users > 0) return;
  shared.feed.close();
  shared.feed = undefined;
}
