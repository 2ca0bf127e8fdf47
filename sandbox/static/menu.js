// A select that is searched by typing: the external ones, and all that take several options.
import { el } from "./dom.js";

const PAUSE_MS = 120;

export function searchMenu(control, field) {
  const many = control.type.startsWith("multi_");
  const most = control.max_selected_items ?? Infinity;
  const least = control.min_query_length ?? 3;
  const list = el("div.options", { id: crypto.randomUUID(), role: "listbox", popover: "manual", onmousedown: (event) => event.preventDefault() });
  const chips = el("span.chips");
  const input = el("input", { role: "combobox", ariaLabel: field.name, ariaExpanded: "false", autocomplete: "off", dir: "auto" });
  input.setAttribute("aria-controls", list.id);
  const box = el("div.menu", {}, chips, input, list);
  let turn = 0;

  function drawHeld() {
    const held = field.held();
    const remove = (option) => el("button", { type: "button", ariaLabel: `Remove ${option.text.text}`, onclick: () => choose(held.filter((one) => one !== option)) }, "×");
    if (many) chips.replaceChildren(...held.map((option) => el("span.chip", {}, el("bdi", {}, option.text.text), remove(option))));
    input.value = many ? "" : (held[0]?.text.text ?? "");
    input.placeholder = many && held.length ? "" : (control.placeholder?.text ?? "Select");
  }

  function close() {
    turn++;
    if (list.matches(":popover-open")) list.hidePopover();
    input.ariaExpanded = "false";
  }

  function choose(held) {
    field.use(held);
    close();
    drawHeld();
  }

  function open(...rows) {
    if (!box.isConnected) return;
    list.replaceChildren(...rows.flat(Infinity).filter(Boolean));
    const { left, top, bottom, width } = box.getBoundingClientRect();
    const below = innerHeight - bottom > 280;
    const place = { top: below ? `${bottom + 4}px` : "auto", bottom: below ? "auto" : `${innerHeight - top + 4}px` };
    Object.assign(list.style, place, { left: `${left}px`, width: `${Math.max(width, 260)}px` });
    if (!list.matches(":popover-open")) list.showPopover();
    input.ariaExpanded = "true";
    highlight(list.querySelector("[role=option]"));
  }

  const note = (words) => open(el("p", {}, words));

  function highlight(row) {
    for (const one of list.querySelectorAll("[role=option]")) one.ariaSelected = String(one === row);
    row?.scrollIntoView({ block: "nearest" });
  }

  function offer(source, matches) {
    const taken = many ? field.held().map(({ value }) => value) : [];
    const row = (option) => {
      const onclick = () => choose(many ? [...field.held(), option] : [option]);
      const node = el("div", { role: "option", onclick, onmousemove: () => highlight(node) }, el("div", {}, option.text.text), option.description && el("small", {}, option.description.text));
      return node;
    };
    const groups = (source.option_groups ?? [source]).map(({ label, options }) => {
      const rows = options.filter((option) => !taken.includes(option.value) && matches(option)).map(row);
      return rows.length && [label && el("h4", {}, label.text), rows];
    });
    if (groups.some(Boolean)) open(groups);
    else note("No results");
  }

  async function search(typed) {
    const mine = ++turn;
    if (many && field.held().length >= most) return note(`You can select up to ${most} ${most === 1 ? "item" : "items"}.`);
    if (control.type === "multi_static_select") return offer(control, (option) => option.text.text.toLowerCase().includes(typed.toLowerCase()));
    if (typed.length < least) return note(`Type at least ${least} ${least === 1 ? "character" : "characters"}.`);
    note("Loading…");
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    if (mine !== turn) return;
    const { found } = await field.search(typed);
    if (mine !== turn) return;
    if (found) offer(found, () => true);
    else note("There was a problem loading options.");
  }

  input.oninput = () => search(input.value);
  input.onclick = () => {
    if (!many) input.select();
    search(many ? input.value : "");
  };
  input.onblur = () => (close(), drawHeld());
  input.onkeydown = (event) => {
    const shown = input.ariaExpanded === "true";
    const rows = shown ? [...list.querySelectorAll("[role=option]")] : [];
    const at = rows.findIndex((row) => row.ariaSelected === "true");
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && shown) highlight(rows.at((at + step) % rows.length));
    else if (step) input.onclick();
    else if (event.key === "Enter") rows[at]?.click();
    else if (event.key === "Escape" && shown) close();
    else if (event.key === "Backspace" && many && !input.value && field.held().length) choose(field.held().slice(0, -1));
    else return;
    event.preventDefault();
  };
  drawHeld();
  return box;
}
