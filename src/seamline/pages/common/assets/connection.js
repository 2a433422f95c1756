// Requests to a LocalServer (server.py), and watching that it is still there and the same. Needs problems.js.
"use strict";

const WATCH_EVERY_MS = 2000;
const WATCH_TIMEOUT_MS = 4000;

class Connection {
  // `command` starts the server, and `identity` is that of the server that sent this page.
  // `explain(name, now, before)` says how a part of the identity differs.
  // `onCheck({ status, recovered })` follows each check, with no status if the server is away or another.
  constructor({ command, identity, explain, onCheck }) {
    Object.assign(this, { command, identity, explain, onCheck });
  }

  async request(path, options) {
    let response, body;
    try {
      response = await fetch(path, options);
      body = await response.json();
    } catch {
      throw new Error(
        `The server at ${location.host} does not answer. ` +
          `Resume it, or start ${this.command} again as before, with --port ${location.port}.`,
      );
    }
    if (!response.ok) throw new Error(body.error);
    return body;
  }

  get(path, query = {}) {
    return this.request(`${path}?${new URLSearchParams(query)}`);
  }

  // It has no time limit, because a request that was given up could still land on top of a newer one.
  post(path, values) {
    const body = JSON.stringify({ ...values, identity: this.identity });
    const headers = { "Content-Type": "application/json" };
    return this.request(path, { method: "POST", headers, body, keepalive: true });
  }

  // Whether the right server answers. If not, the banner says why.
  async check() {
    const wasAway = Boolean(problems.server);
    let status, fault;
    try {
      status = await this.request("status", { signal: AbortSignal.timeout(WATCH_TIMEOUT_MS) });
      const differences = Object.entries(this.identity).filter(([name, value]) => status.identity[name] !== value);
      fault = differences.map(([name, value]) => this.explain(name, status.identity[name], value)).join(" ");
      if (fault) fault += " Or reload this page to go on with the server as it is, which drops unsaved changes.";
    } catch (error) {
      fault = `${error.message} Unsaved changes wait in this page.`;
    }
    complain("server", fault);
    this.onCheck({ status: fault ? null : status, recovered: wasAway && !fault });
    return !fault;
  }

  // A suspended server refuses nothing, so only asking shows that it is away.
  async watch() {
    await this.check();
    setTimeout(() => this.watch(), WATCH_EVERY_MS);
  }
}
