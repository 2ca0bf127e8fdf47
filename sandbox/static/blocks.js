// Draws Block Kit. `use(blockId, actionId, chosenValues)` is called when a control is worked.
import { el } from "./dom.js";

const STYLES = { bold: "strong", italic: "em", strike: "s", code: "code" };
const MARKS = { "*": "strong", _: "em", "~": "s", "`": "code" };
const MARKUP = /```([^]+?)```|<([^<>]+)>|(?<![\w*_~`])([*_~`])(\S(?:[^\n]*?\S)?)\3(?!\w)/g;

const decode = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

function link(url, label) {
  if (!/^https?:/.test(url)) return label;
  return el("a", { href: url, target: "_blank", rel: "noreferrer" }, label);
}

export function mrkdwn(text) {
  const nodes = [];
  let from = 0;
  for (const match of text.matchAll(MARKUP)) {
    const [whole, fenced, bracketed, mark, inner] = match;
    nodes.push(decode(text.slice(from, match.index)));
    from = match.index + whole.length;
    if (fenced) nodes.push(el("pre", {}, decode(fenced)));
    else if (mark) nodes.push(el(MARKS[mark], {}, mark === "`" ? decode(inner) : mrkdwn(inner)));
    else if (/^[!@#]/.test(bracketed)) nodes.push(el("mark", {}, bracketed.replace(/^!/, "@")));
    else nodes.push(link(decode(bracketed.split("|")[0]), decode(bracketed.split("|").pop())));
  }
  return [...nodes, decode(text.slice(from))];
}

const text = (object) => (object.type === "mrkdwn" ? mrkdwn(object.text) : object.text);

function span(part) {
  if (part.type === "user" || part.type === "broadcast") return el("mark", {}, `@${part.user_id ?? part.range}`);
  const bare = part.type === "link" ? link(part.url, part.text ?? part.url) : part.text;
  return Object.keys(STYLES).reduce((node, style) => (part.style?.[style] ? el(STYLES[style], {}, node) : node), bare);
}

function richPart(part) {
  if (part.type === "rich_text_list") {
    return el(part.style === "ordered" ? "ol" : "ul", {}, part.elements.map((item) => el("li", {}, item.elements.map(span))));
  }
  const tag = { rich_text_preformatted: "pre", rich_text_quote: "blockquote" }[part.type] ?? "div";
  return el(tag, {}, part.elements.map(span));
}

const CONTROLS = {
  button(control, changed) {
    const onclick = () => {
      if (/^https?:/.test(control.url ?? "")) window.open(control.url, "_blank", "noreferrer");
      changed([]);
    };
    return el(`button.${control.style ?? "plain"}`, { type: "button", onclick }, control.text.text, control.url && " ↗");
  },
  static_select(control, changed) {
    const none = el("option", { value: "", hidden: true }, control.placeholder?.text ?? "Choose");
    const options = control.options.map((option) => el("option", { value: option.value }, option.text.text));
    const select = el("select", { onchange: () => changed([select.value]) }, none, options);
    select.value = control.initial_option?.value ?? "";
    return select;
  },
  overflow(control, changed) {
    const pick = (option) => () => {
      menu.open = false;
      changed([option.value]);
    };
    const items = control.options.map((option) => el("button", { type: "button", onclick: pick(option) }, option.text.text));
    const menu = el("details.overflow", {}, el("summary", { ariaLabel: "More" }, "•••"), el("div", {}, items));
    return menu;
  },
  checkboxes: (control, changed) => choices("checkbox", control, control.initial_options ?? [], changed),
  radio_buttons: (control, changed) => choices("radio", control, [control.initial_option], changed),
  plain_text_input(control) {
    const properties = { value: control.initial_value ?? "", placeholder: control.placeholder?.text ?? "" };
    return el(control.multiline ? "textarea" : "input", { ...properties, maxLength: control.max_length ?? 3000 });
  },
};

function choices(type, control, initial, changed) {
  const name = crypto.randomUUID();
  const boxes = control.options.map((option) => {
    const checked = initial.some((one) => one?.value === option.value);
    return el("label", {}, el("input", { type, name, value: option.value, checked }), option.text.text);
  });
  const group = el("div.choices", { onchange: () => changed(valuesOf(group)) }, boxes);
  return group;
}

export function valuesOf(node) {
  const fields = [...node.querySelectorAll("input, textarea, select")];
  return fields.filter((field) => field.checked || !["checkbox", "radio"].includes(field.type)).map((field) => field.value);
}

export function picture(fileId, alt) {
  const src = `/files/${fileId}`;
  return el("a.picture", { href: src, target: "_blank" }, el("img", { src, alt }));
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
  input(block) {
    const field = CONTROLS[block.element.type](block.element, () => {});
    field.ariaLabel = block.label.text;
    const hint = block.hint && el("div.context", {}, block.hint.text);
    const label = el("strong", {}, block.label.text, block.optional && " (optional)");
    return el("div.input", { blockId: block.block_id }, label, field, hint, el("div.error"));
  },
};

export function drawBlock(block, use) {
  const control = (one) => CONTROLS[one.type](one, (chosen) => use(block.block_id, one.action_id, chosen));
  const node = BLOCKS[block.type](block, control);
  node.classList.add("block");
  return node;
}
