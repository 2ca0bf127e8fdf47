// Everything is built from nodes, never from HTML strings, so a message's text stays text.
export function el(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

// Keeps the nodes whose data has not changed, and so their focus, open menus and loaded images.
export function reconcile(parent, entries, build) {
  const old = new Map([...parent.children].map((node) => [node.signature, node]));
  const nodes = entries.map((entry) => {
    const signature = JSON.stringify(entry);
    return old.get(signature) ?? Object.assign(build(entry), { signature });
  });
  for (const node of [...parent.children]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}
