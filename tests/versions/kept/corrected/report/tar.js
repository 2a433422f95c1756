// Reading a tar in place: where its audio lies, and what is wrong with it.
"use strict";

const TAR_BLOCK = 512;
const HASH_BYTES = 6;
const READ_AHEAD = 4 << 20; // a browser takes about as long to read this much as to read one header

async function whyNoTar(file) {
  const head = String.fromCharCode(...new Uint8Array(await file.slice(0, 64).arrayBuffer()));
  if (!head) return "is empty. Download it again";
  if (head.startsWith("version https://git-lfs")) return "is only a Git LFS pointer. Run git lfs pull";
  if (head.startsWith("\x1f\x8b") || head.startsWith("PK\x03\x04")) return "is compressed. Unpack it first";
  return "is not a tar file";
}

// The start of the SHA-256, as rows.py writes it.
async function hashOf(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes), 0, HASH_BYTES);
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// `members` maps the name of each whole FLAC to its `hash` and its `audio`, a slice of the file.
// `fault` follows the file's name.
async function readTar(file) {
  const decoder = new TextDecoder();
  const members = new Map();
  const hashing = []; // awaited together, since waiting for each takes longer than the hash
  const hashed = () => Promise.all(hashing.splice(0)).then(() => members);
  let longName = null;
  let [read, readAt, offset] = [new ArrayBuffer(0), 0, 0];

  async function bytesAt(start, size) {
    if (start + size > readAt + read.byteLength) {
      await hashed();
      [read, readAt] = [await file.slice(start, start + Math.max(size, READ_AHEAD)).arrayBuffer(), start];
    }
    return read.slice(start - readAt, start - readAt + size);
  }

  while (offset + TAR_BLOCK <= file.size) {
    const header = await bytesAt(offset, TAR_BLOCK);
    const text = (start, end) => decoder.decode(header.slice(start, end)).split("\0")[0];
    const size = parseInt(text(124, 136), 8);
    const start = offset + TAR_BLOCK;
    if (!text(257, 262).startsWith("ustar") || !(size >= 0)) {
      if (!offset) break;
      const isEnd = new Uint8Array(header).every((byte) => !byte);
      return { members: await hashed(), fault: isEnd ? null : `is damaged at byte ${counted(offset)}. Download it again` };
    }
    const content = file.slice(start, start + size, "audio/flac");
    const name = longName ?? text(0, 100);
    const kind = text(156, 157);
    longName = null;
    if (kind === "x") longName = (await content.text()).match(/^\d+ path=(.*)$/m)?.[1];
    else if (kind === "L") longName = (await content.text()).split("\0")[0];
    else if (name.endsWith(".flac") && content.size === size) {
      const bytes = await bytesAt(start, size);
      hashing.push(hashOf(bytes).then((hash) => members.set(name, { audio: content, hash })));
    }
    offset = start + Math.ceil(size / TAR_BLOCK) * TAR_BLOCK;
  }
  return {
    members: await hashed(),
    fault: offset ? `is cut short, after ${counted(file.size)} bytes. Download it again` : await whyNoTar(file),
  };
}
