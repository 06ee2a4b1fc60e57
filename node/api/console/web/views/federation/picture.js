// The federation as bands, from the top: members reached directly, this node,
// the relays with their rooms, members reached through them, and the rest.
// It is laid out for the width at hand, so that text keeps its size on a phone.
import { s } from "../../lib/dom.js";
import { address, nodeName, PATHS, relayState, roomName, roomState } from "./facts.js";

/** @typedef {Api.api.Map} FederationMap */
/** @typedef {Api.api.MappedRoom} MappedRoom */
/** @typedef {Api.federation.RelayStatus} RelayStatus */
/** @typedef {Api.federation.Peer} Peer */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{url: string, relay?: RelayStatus, rooms: MappedRoom[]}} Carrier */

const MARGIN = 12, GAP = 12, LINK = 52;
const CHIP = 28, CHIP_GAP = 6, CARD_HEAD = 54;
const LETTER = 7.3; // the width of one in the picture's monospaced font

/**
 * Shortens in the middle, since names and addresses often differ only at their end.
 * @param {string} text
 * @param {number} width
 */
function fit(text, width) {
  const letters = Math.max(3, Math.floor(width / LETTER)), tail = Math.floor((letters - 1) / 2);
  return text.length <= letters ? text : `${text.slice(0, letters - 1 - tail)}…${text.slice(-tail)}`;
}

/** @type {(from: Point, to: Point) => string} */
const curve = (from, to) => `M${from.x} ${from.y}C${from.x} ${(from.y + to.y) / 2} ${to.x} ${(from.y + to.y) / 2} ${to.x} ${to.y}`;

/**
 * Centred columns for so many things, each between two widths.
 * @type {(count: number, width: number, least: number, most: number, gap: number) => {cols: number, size: number, x: (i: number) => number}}
 */
function columns(count, width, least, most, gap) {
  const room = width - 2 * MARGIN + gap;
  const cols = Math.max(1, Math.min(count, Math.floor(room / (least + gap))));
  const size = Math.min(most, room / cols - gap);
  return { cols, size, x: (i) => (width - cols * (size + gap) + gap) / 2 + (i % cols) * (size + gap) };
}

/**
 * Each relay with its rooms, and after them the rooms on no announced relay.
 * @param {FederationMap} map
 */
function carriers(map) {
  /** @type {Map<string, Carrier>} */
  const all = new Map(map.relays.map((relay) => [relay.url, { url: relay.url, relay, rooms: [] }]));
  for (const room of map.rooms) {
    const url = room.relay ?? "";
    if (!all.has(url)) all.set(url, { url, rooms: [] });
    all.get(url)?.rooms.push(room);
  }
  return [...all.values()];
}

/** A Sheet is one drawing, made from the top down. */
class Sheet {
  /** @param {number} width */
  constructor(width) {
    this.width = width;
    this.y = MARGIN;
    this.edges = s("g", {});
    this.shapes = s("g", {});
    /** @type {(Point & {room: MappedRoom, width: number})[]} */
    this.places = [];
  }

  /** @type {(kind: string, d: string) => void} */
  edge(kind, d) {
    this.edges.append(s("path", { class: `map-edge ${kind}`, d }));
  }

  /**
   * A band of members. One row gets a line to each; more get a frame, with one line.
   * @param {Peer[]} peers
   * @param {string} path
   * @returns {{top: Point[], bottom: Point[]}} where lines may end
   */
  members(peers, path) {
    const longest = Math.max(...peers.map((peer) => peer.name.length));
    const least = Math.min(Math.max(84, 34 + longest * LETTER), 140);
    const { cols, size, x } = columns(peers.length, this.width, least, least + 24, CHIP_GAP);
    const framed = peers.length > cols || path === "none", top = this.y;
    const first = top + (framed ? 30 : 0);
    this.y = first + Math.ceil(peers.length / cols) * (CHIP + CHIP_GAP) + (framed ? 2 : -CHIP_GAP);
    if (framed) {
      this.shapes.append(
        s("rect", { class: `map-frame ${path}`, x: x(0) - 8, y: top, width: x(cols - 1) + size - x(0) + 16, height: this.y - top, rx: 12 }),
        s("text", { class: "map-caption", x: x(0) + 4, y: top + 16 }, `${PATHS[path]} · ${peers.length}`));
    }
    peers.forEach((peer, i) => this.shapes.append(
      s("g", { class: `map-node ${path}`, transform: `translate(${x(i)} ${first + Math.floor(i / cols) * (CHIP + CHIP_GAP)})` },
        s("title", {}, `${peer.name}${peer.root ? " (keeper)" : ""}: ${PATHS[path]}`),
        s("rect", { width: size, height: CHIP, rx: CHIP / 2 }),
        s("circle", { cx: 14, cy: CHIP / 2, r: 4 }),
        s("text", { x: 24, y: CHIP / 2 }, fit(peer.name, size - 32)))));
    const ends = framed ? [this.width / 2] : peers.map((_, i) => x(i) + size / 2);
    return { top: ends.map((x) => ({ x, y: top })), bottom: ends.map((x) => ({ x, y: this.y })) };
  }

  /** @param {FederationMap} map */
  self(map) {
    const width = Math.min(this.width - 2 * MARGIN, Math.max(150, 40 + map.name.length * LETTER * 1.2)), height = 52;
    this.shapes.append(s("g", { class: "map-self", transform: `translate(${this.width / 2} ${this.y})` },
      s("rect", { x: -width / 2, width, height, rx: height / 2 }),
      s("text", { class: "map-title", y: 19 }, fit(map.name, (width - 32) / 1.2)),
      s("text", { class: "map-note", y: 37 }, map.root ? "this node · keeper" : "this node")));
    this.y += height;
  }

  /**
   * The band of relays. Lines to a farther row run between the cards of a nearer one.
   * @param {Carrier[]} all
   * @returns {{exit: Point, lead: string}[]} the ways on, from those that are connected
   */
  relays(all) {
    const from = { x: this.width / 2, y: this.y }, top = this.y + LINK;
    const { cols, size, x } = columns(all.length, this.width, 144, 260, GAP);
    /** @type {(Point & {bottom: number})[]} */
    const through = [];
    this.y = top - GAP;
    for (let start = 0; start < all.length; start += cols) {
      const row = all.slice(start, start + cols), y = this.y + GAP;
      const height = CARD_HEAD + Math.max(1, ...row.map((c) => c.rooms.length)) * (CHIP + CHIP_GAP) + 4;
      this.y = y + height;
      row.forEach((carrier, i) => {
        this.card(carrier, { x: x(i), y }, size, height);
        if (!carrier.relay) return;
        const line = start ? `${curve(from, { x: x(i) - 4, y: top })}V${y + 20}h4` : curve(from, { x: x(i) + size / 2, y });
        this.edge(carrier.relay.connected ? "relay" : "down", line);
        if (carrier.relay.connected) through.push({ x: x(i), y, bottom: this.y });
      });
    }
    return through.map(({ x, bottom }) => bottom === this.y
      ? { exit: { x: x + size / 2, y: this.y }, lead: "" }
      : { exit: { x: x + size + 4, y: this.y }, lead: `M${x + size} ${bottom - 20}h4V${this.y}` });
  }

  /** @type {(carrier: Carrier, at: Point, width: number, height: number) => void} */
  card({ url, relay, rooms }, at, width, height) {
    const title = url ? address(url) : "No relay";
    const note = !relay ? (url ? "not announced" : "local rooms") : relay.connected && relay.host ? `relay on ${relay.host}` : relay.connected ? "relay" : relayState(relay);
    this.shapes.append(s("g", { class: `map-relay ${relay ? relayState(relay) : "absent"}`, transform: `translate(${at.x} ${at.y})` },
      s("title", {}, relay?.error ? `${title}: ${relay.error.message}` : title),
      s("rect", { width, height, rx: 12 }),
      s("text", { class: "map-title", x: 12, y: 20 }, fit(title, width - 22)),
      s("circle", { cx: 16, cy: 39, r: 4 }),
      s("text", { class: "map-note", x: 26, y: 39 }, fit(note, width - 28)),
      rooms.length ? "" : s("text", { class: "map-note", x: 12, y: CARD_HEAD + CHIP / 2 }, relay?.connected ? "standing by" : "no rooms")));
    rooms.forEach((room, i) => this.places.push({ room, x: at.x + 8, y: at.y + CARD_HEAD + i * (CHIP + CHIP_GAP), width: width - 16 }));
  }
}

/**
 * @param {FederationMap} map
 * @param {number} width
 */
function lay(map, width) {
  const sheet = new Sheet(width), middle = width / 2;
  const [direct = [], relayed = [], none = []] = Object.keys(PATHS).map((path) => map.peers.filter((peer) => peer.path === path));
  if (direct.length) {
    const { bottom } = sheet.members(direct, "direct");
    sheet.y += LINK;
    for (const end of bottom) sheet.edge("direct", curve(end, { x: middle, y: sheet.y }));
  }
  sheet.self(map);
  const all = carriers(map), ways = all.length ? sheet.relays(all) : [];
  if (relayed.length) {
    // The link may use any connected relay for a member, so their lines meet first.
    const junction = { x: middle, y: sheet.y + LINK * 0.7 };
    for (const { exit, lead } of ways) sheet.edge("relay", lead + curve(exit, junction));
    sheet.y = junction.y + LINK * 0.7;
    for (const end of sheet.members(relayed, "relay").top) sheet.edge("relay", curve(junction, end));
  }
  if (none.length) {
    sheet.y += 2 * GAP;
    sheet.members(none, "none");
  }
  return sheet;
}

/** An element, and the function that shows a map in it. */
export function picture() {
  const backdrop = s("g", {}), layer = s("g", {});
  const element = s("svg", { class: "map", role: "img" }, backdrop, layer);
  // A room keeps its element, so that a failover slides it to its next relay.
  /** @type {Map<string, {chip: SVGElement, epoch: number}>} */
  let chips = new Map();

  /** @type {(map: FederationMap, width: number) => void} */
  function draw(map, width) {
    const sheet = lay(map, width), earlier = chips;
    element.setAttribute("height", String(sheet.y + MARGIN));
    element.setAttribute("aria-label",
      `The federation from ${map.name}. Other members: ${map.peers.length}. Relays: ${map.relays.length}. Rooms: ${map.rooms.length}. The tables below say the same.`);
    backdrop.replaceChildren(sheet.edges, sheet.shapes);
    chips = new Map();
    for (const { room, x, y, width } of sheet.places) {
      const was = earlier.get(room.id), chip = was?.chip ?? s("g", { class: "map-room" });
      const epoch = room.epoch ? `${width < 170 ? "e" : "epoch "}${room.epoch}` : "";
      chip.style.transform = `translate(${x}px, ${y}px)`;
      chip.classList.toggle("interrupted", roomState(room) === "interrupted");
      chip.replaceChildren(
        s("title", {}, `${roomName(room)}, hosted by ${nodeName(map, room.host)}: ${roomState(room)}`),
        s("rect", { width, height: CHIP, rx: 7 }),
        s("text", { x: 9, y: CHIP / 2 }, fit(roomName(room), width - 24 - epoch.length * LETTER)),
        s("text", { class: "map-epoch", x: width - 9, y: CHIP / 2 }, epoch));
      if (!was) {
        layer.append(chip);
        chip.addEventListener("transitionend", () => chip.classList.remove("moving"));
      } else if (was.epoch !== room.epoch) {
        chip.classList.add("moving"); // at any other change of layout it keeps up with its card
        chip.animate({ strokeWidth: [4, 4, 1] }, 4000);
      }
      chips.set(room.id, { chip, epoch: room.epoch });
    }
    for (const [id, { chip }] of earlier) if (!chips.has(id)) chip.remove();
  }

  return { element, draw };
}
