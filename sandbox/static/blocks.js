// Draws Block Kit's blocks, and files.
import { drawControl } from "./controls.js";
import { el } from "./dom.js";
import { richPart, text } from "./text.js";

function picture(fileId, alt) {
  const src = `/files/${fileId}`;
  return el("a.picture", { href: src, target: "_blank" }, el("img", { src, alt }));
}

export function drawFile({ id, name, title, size }) {
  if (/\.(png|jpe?g|gif)$/i.test(name)) return picture(id, title);
  const kind = name.match(/\.(\w{1,5})$/)?.[1].toUpperCase() ?? "File";
  const amount = size < 1000 ? `${size} B` : size < 1e6 ? `${Math.round(size / 1000)} kB` : `${(size / 1e6).toFixed(1)} MB`;
  return el(
    "a.file",
    { href: `/files/${id}`, download: name, ariaLabel: `Download ${name}` },
    el("span.kind", {}, kind),
    el("span.about", {}, el("strong", {}, title), el("small", {}, `${kind} · ${amount}`)),
    el("span.arrow", {}, "↓"),
  );
}

const BLOCKS = {
  header: (block) => el("h3", {}, block.text.text),
  divider: () => el("hr"),
  context: (block) => el("div.context", {}, block.elements.map((part) => el("span", {}, text(part)))),
  rich_text: (block) => el("div.rich", {}, block.elements.map(richPart)),
  image: (block) => el("div", {}, block.title && el("div.context", {}, block.title.text), picture(block.slack_file.id, block.alt_text)),
  actions: (block, control) => el("div.actions", {}, block.elements.map(control)),
  section(block, control) {
    const fields = block.fields && el("div.fields", {}, block.fields.map((field) => el("div", {}, text(field))));
    return el("div.section", {}, el("div", {}, block.text && text(block.text), fields), block.accessory && control(block.accessory));
  },
  table(block) {
    const cell = (content, column) =>
      el(`td.${block.column_settings?.[column]?.align ?? "left"}`, {}, content.text ?? content.elements.map(richPart));
    return el("div.table", {}, el("table", {}, block.rows.map((row) => el("tr", {}, row.map(cell)))));
  },
  input(block, control) {
    const hint = block.hint && el("div.context", {}, block.hint.text);
    const label = el("strong", {}, block.label.text, block.optional && el("span.optional", {}, " (optional)"));
    const error = el("div.error", { role: "alert" });
    const clear = () => (error.textContent = "");
    return el("div.input", { blockId: block.block_id, oninput: clear }, label, control(block.element), hint, error);
  },
};

export function drawBlock(block, form) {
  const node = BLOCKS[block.type](block, (control) => drawControl(control, form.field(block, control)));
  node.classList.add("block");
  return node;
}
