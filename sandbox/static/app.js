// The workspace page: channels, messages, the thread pane, modals and the sidebar's extras.
import { drawBlock, mrkdwn, picture, valuesOf } from "./blocks.js";
import { el, reconcile } from "./dom.js";

const $ = (id) => document.getElementById(id);
let state = { version: -1, channels: [], modals: [], panel: {} };
let channelId = null;
let threadTs = null;
let toastTimer = null;

function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 9000);
}

async function send(path, body) {
  try {
    const response = await fetch(path, { method: "POST", body: body instanceof FormData ? body : JSON.stringify(body) });
    const answer = await response.json();
    if (answer.problem ?? answer.note) toast(answer.problem ?? answer.note);
    return answer;
  } catch {
    toast("The sandbox did not answer. Is it still running?");
    return {};
  }
}

function say(text, thread = null) {
  if (!text.trim()) return;
  const list = $(thread ? "replies" : "messages");
  list.scrollTop = list.scrollHeight;
  send("/page/say", { channel: channelId, text, thread });
}

function drawMessage({ message, replies }) {
  const use = (block, action, chosen) => send("/page/use", { channel: channelId, ts: message.ts, block, action, chosen });
  const name = message.bot_id ? state.bot : message.username;
  const time = new Date(message.ts * 1000).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
  const body = message.blocks?.length ? message.blocks.map((block) => drawBlock(block, use)) : el("div.block", {}, mrkdwn(message.text));
  const open = () => {
    threadTs = message.ts;
    draw();
  };
  return el(
    message.visible_to ? "article.private" : "article",
    {},
    message.bot_id ? el("img.avatar", { src: "/static/icon.svg", alt: "" }) : el("div.avatar", {}, name[0].toUpperCase()),
    el(
      "div.body",
      {},
      el("div.byline", {}, el("strong", {}, name), message.bot_id && el("span.badge", {}, "APP"), el("time", {}, time), message.visible_to && el("span", {}, "Only visible to you")),
      body,
      (message.files ?? []).map((file) => picture(file.id, file.name)),
      replies > 0 && el("button.replies", { onclick: open }, `${replies} ${replies === 1 ? "reply" : "replies"}`),
    ),
  );
}

function drawList(list, entries) {
  // Stay at the newest message, as long as the reader has not scrolled away from it.
  const following = list.scrollHeight - list.scrollTop - list.clientHeight < 60;
  reconcile(list, entries, drawMessage);
  if (!following) return;
  const follow = () => (list.scrollTop = list.scrollHeight);
  follow();
  for (const image of list.querySelectorAll("img")) if (!image.complete) image.onload = follow;
}

function drawModal() {
  const dialog = $("modal");
  const view = state.modals.at(-1);
  if (!view) {
    dialog.close();
    dialog.shown = null;
    return;
  }
  if (dialog.shown?.hash === view.hash) return;
  const inputs = () => [...dialog.querySelectorAll(".input")];
  const values = () => Object.fromEntries(inputs().map((node) => [node.blockId, valuesOf(node)]));
  const use = (block, action, chosen) => send("/page/use", { view: view.id, block, action, chosen, state: values() });
  const close = (everything) => () => send("/page/close", { everything });
  const submit = async () => {
    const { errors = {} } = await send("/page/submit", { state: values() });
    for (const node of inputs()) node.querySelector(".error").textContent = errors[node.blockId] ?? "";
  };
  // What was typed survives an update of the same view.
  const typed = new Map(dialog.shown?.id === view.id ? inputs().map((node) => [node.blockId, node]) : []);
  dialog.replaceChildren(
    el("header", {}, el("h2", {}, view.title.text), el("button.icon", { ariaLabel: "Close all", onclick: close(true) }, "×")),
    el("div.content", { tabIndex: -1, autofocus: true }, view.blocks.map((block) => typed.get(block.block_id) ?? drawBlock(block, use))),
    el("footer", {}, el("button.plain", { onclick: close(false) }, view.close?.text ?? "Close"), view.submit && el("button.primary", { onclick: submit }, view.submit.text)),
  );
  dialog.shown = view;
  dialog.oncancel = (event) => {
    event.preventDefault();
    close(false)();
  };
  if (!dialog.open) dialog.showModal();
}

function drawPanel({ note, suggestions = [], buttons = [], drop }) {
  const upload = (files) => {
    const form = new FormData();
    for (const file of files) form.append("file", file);
    if (files.length) send(`${drop.path}?channel=${channelId}`, form);
  };
  const chooser = el("input", { type: "file", multiple: true, onchange: () => (upload([...chooser.files]), (chooser.value = "")) });
  const ondrop = (event) => {
    event.preventDefault();
    upload([...event.dataTransfer.files]);
  };
  return el(
    "div",
    {},
    suggestions.length > 0 && el("h2", {}, "Try typing"),
    suggestions.map((text) => el("button.suggestion", { onclick: () => say(text) }, text)),
    (buttons.length > 0 || drop) && el("h2", {}, "Send a run"),
    buttons.map(({ label, path }) => el("button.deed", { onclick: () => send(path, {}) }, label)),
    drop && el("label.drop", { ondrop, ondragover: (event) => event.preventDefault() }, drop.label, chooser),
    note && el("p", {}, note),
  );
}

function draw() {
  channelId ??= state.channels[0].id;
  const channel = state.channels.find(({ id }) => id === channelId);
  const title = ({ kind, name }) => (kind === "public" ? `# ${name}` : `${name} (private)`);
  reconcile($("channels"), state.channels.map((one) => [one.id, title(one), one === channel]), ([id, label, current]) => {
    const onclick = () => {
      [channelId, threadTs] = [id, null];
      draw();
    };
    return el(current ? "button.current" : "button", { onclick }, label);
  });
  reconcile($("panel"), [state.panel], drawPanel);
  $("channel-name").replaceChildren(title(channel), el("small", {}, channel.hasBot ? "" : `${state.bot} is not a member`));
  $("composer").firstElementChild.placeholder = `Message ${title(channel)}, or type a slash command`;

  const repliesTo = (ts) => channel.messages.filter((message) => message.thread_ts === ts);
  const posts = channel.messages.filter((message) => !message.thread_ts);
  drawList($("messages"), posts.map((message) => ({ message, replies: repliesTo(message.ts).length })));
  $("thread").hidden = !threadTs;
  reconcile($("replies"), threadTs ? repliesTo(threadTs).map((message) => ({ message })) : [], drawMessage);
  drawModal();
}

for (const [id, thread] of [["composer", () => null], ["reply", () => threadTs]]) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    const input = $(id).firstElementChild;
    say(input.value, thread());
    input.value = "";
  };
}
$("close-thread").onclick = () => {
  threadTs = null;
  draw();
};

for (;;) {
  const next = await fetch(`/page/state?after=${state.version}`).then((response) => response.json()).catch(() => null);
  if (next) {
    state = next;
    draw();
  } else {
    toast("The sandbox has stopped.");
    await new Promise((resume) => setTimeout(resume, 2000));
  }
}
