// Which items the network shows, and where each stands.
"use strict";

// The first rules that fit. Two items are linked by the first rule that has them on opposite sides.
function graphOf(rules, mostNodes, mostLinks) {
  const nodes = new Map();
  const links = [];
  for (const rule of rules) {
    if (links.length >= mostLinks) break;
    const added = rule.items.filter((item) => !nodes.has(item));
    if (nodes.size + added.length > mostNodes) continue;
    for (const item of added) nodes.set(item, { item, neighbours: new Set() });
    for (const from of rule.antecedent.map((item) => nodes.get(item))) {
      for (const to of rule.consequent.map((item) => nodes.get(item))) {
        if (!from.neighbours.has(to)) links.push({ from, to, rule });
        from.neighbours.add(to);
        to.neighbours.add(from);
      }
    }
  }
  return { nodes: [...nodes.values()], links };
}

// Seats are staggered like bricks, each with room for a label, so that no labels overlap. Items swap seats
// for as long as that brings linked ones closer.
function seat(nodes, columns, rows) {
  const seats = [];
  for (let row = 0; row < rows; row++) {
    for (let x = 0.5 + (row % 2) / 2; x < columns; x++) seats.push({ x, y: row + 0.5 });
  }
  const apart = (a, b) => Math.hypot(1.5 * (a.x - b.x), a.y - b.y) ** 1.5;
  const centre = { x: columns / 2, y: rows / 2 };
  const strain = (node) =>
    node ? [...node.neighbours].reduce((sum, other) => sum + apart(node.at, other.at), apart(node.at, centre) / 50) : 0;
  const sit = (node, at) => {
    at.node = node;
    if (node) node.at = at;
  };
  const swap = (a, b, displaced = a.node) => {
    sit(b.node, a);
    sit(displaced, b);
  };
  seats.sort((a, b) => apart(a, centre) - apart(b, centre));
  nodes.forEach((node, place) => sit(node, seats[place]));
  for (let hasMoved = true; hasMoved;) {
    hasMoved = false;
    for (const a of seats) {
      for (const b of seats) {
        const before = strain(a.node) + strain(b.node);
        swap(a, b);
        if (strain(a.node) + strain(b.node) < before - 1e-9) hasMoved = true;
        else swap(a, b);
      }
    }
  }
}
