// What the picture and its tables both say of a map, and what changed between two.

/** @typedef {Api.api.Map} FederationMap */
/** @typedef {Api.api.MappedRoom} MappedRoom */
/** @typedef {Api.federation.RelayStatus} RelayStatus */

/** @type {Record<string, string>} */
export const PATHS = { direct: "Direct", relay: "Relayed", none: "No path" };

/**
 * A relay's URL without its scheme and key.
 * @param {string} url
 */
export const address = (url) => url.replace(/^wss:\/\/|#.*$/g, "");

/**
 * @param {FederationMap} map
 * @param {string} node
 */
export const nodeName = (map, node) =>
  node === map.node ? map.name : map.peers.find((peer) => peer.node === node)?.name ?? `…${node.slice(-8)}`;

/** @param {MappedRoom} room */
export const roomName = (room) => room.name ?? `temporary ${room.id.slice(-4)}`;

/** @param {RelayStatus} relay */
export const relayState = (relay) => (relay.connected ? "connected" : "unreachable");

/** @param {MappedRoom} room */
export const roomState = (room) => (room.live ? "live" : room.epoch ? "interrupted" : "no relay yet");

/**
 * The changes that a failover is made of, as sentences.
 * @param {FederationMap} before
 * @param {FederationMap} after
 * @returns {{text: string, tone: "good" | "warn" | "bad"}[]}
 */
export function changes(before, after) {
  /** @type {ReturnType<typeof changes>} */
  const news = [];
  for (const relay of after.relays) {
    const was = before.relays.find((r) => r.url === relay.url);
    if (was && was.connected !== relay.connected) {
      news.push({ text: `Relay ${address(relay.url)} is ${relayState(relay)}.`, tone: relay.connected ? "good" : "bad" });
    }
  }
  const earlier = new Map(before.rooms.map((room) => [room.id, room]));
  for (const room of after.rooms) {
    const was = earlier.get(room.id);
    if (!was?.relay || !room.relay) continue;
    if (room.epoch !== was.epoch) {
      const where = room.relay === was.relay ? `stays on ${address(room.relay)}` : `moved from ${address(was.relay)} to ${address(room.relay)}`;
      news.push({ text: `${roomName(room)} ${where}: epoch ${was.epoch} → ${room.epoch}.`, tone: "warn" });
    }
    if (room.live !== was.live) news.push({ text: `${roomName(room)} is ${roomState(room)}.`, tone: room.live ? "good" : "bad" });
  }
  return news;
}
