// Draws the timeline. Times are microseconds on the clock that all the processes share.

const AXIS_HEIGHT = 26;
const ROW_HEIGHT = 24;
const MAX_DEPTH = 16;
const MIN_VISIBLE_TIME = 0.5;
const FONT = "12px system-ui, sans-serif";
const LABEL_INK = "#10151f";
// For the longest kernels first. They keep clear of the colours of the other kinds of work.
const KERNEL_COLOURS = ["#62aef0", "#b9a2f2", "#f08f86", "#a5d66b", "#6fd6e6", "#8e9cf5", "#d9b08c", "#f0dc5a"];

const element = (id) => document.getElementById(id);
const [frame, canvas] = [element("timeline"), element("canvas")];
const pen = canvas.getContext("2d");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const data = JSON.parse(element("data").textContent);
const kernelColour = (rank) => KERNEL_COLOURS[rank] ?? `hsl(${(rank * 137.5) % 360} 55% 76%)`;
const kernelColours = new Map(data.kernels.map((name, rank) => [name, kernelColour(rank)]));
// A row is the heading of a process, a device's memory, or blocks of one track that do not overlap.
const rows = layOut(data);
const lastTime = rows.reduce((last, row) => Math.max(last, row.blocks.at(-1)?.end ?? 0), MIN_VISIBLE_TIME);
let view = { start: 0, length: lastTime };
let selected = null;

function layOut({ processes, tracks, names, blocks, curves }) {
  const lanes = tracks.map(() => []);
  for (const [[track, time, length], kind, name, [count, nanoseconds, bytes]] of blocks) {
    // A block's times come as nanoseconds, whose sum is exact.
    const [start, end] = [time, time + length].map((edge) => processes[tracks[track].file].start + edge / 1000);
    const block = { start, end, kind, name: names[name] ?? "Various", count, nanoseconds, bytes };
    const free = lanes[track].find((lane, depth) => lane.at(-1).end <= start || depth === MAX_DEPTH - 1);
    if (free) free.push(block);
    else lanes[track].push([block]);
  }
  const byThread = tracks.map((track, index) => ({ ...track, lanes: lanes[index] }));
  byThread.sort((a, b) => b.has_ranges - a.has_ranges || a.thread - b.thread);
  const memoryRow = ({ file, device, points }) => ({
    label: `Memory on ${device}`,
    blocks: [],
    peak: points.reduce((peak, [, bytes]) => Math.max(peak, bytes), 1),
    levels: points.map(([time, bytes], index) => {
      const [start, end] = [time, points[index + 1]?.[0] ?? Infinity].map((edge) => processes[file].start + edge / 1000);
      return { start, end, bytes };
    }),
  });
  const rowsOf = (track) => track.lanes.map((blocks, depth) => ({ label: track.name, depth, blocks }));
  return processes
    .map((process, file) => ({ ...process, file }))
    .sort((a, b) => a.rank - b.rank || a.start - b.start)
    .flatMap(({ label, file }) => [
      { label, isHeading: true, blocks: [] },
      ...byThread.filter((track) => track.file === file).flatMap(rowsOf),
      ...curves.filter((curve) => curve.file === file).map(memoryRow),
    ]);
}

const labelWidth = () => Math.min(250, canvas.clientWidth * 0.3);
const pixelsPerTime = () => (canvas.clientWidth - labelWidth() - 8) / view.length;
const timeAt = (x) => view.start + (x - labelWidth()) / pixelsPerTime();

// Shows as many digits as tell apart times that are `step` apart.
function formatTime(time, step = time / 100) {
  const [scale, unit] = time >= 1e6 ? [1e6, "s"] : time >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  const decimals = time ? clamp(Math.ceil(-Math.log10(step / scale) - 1e-9), 0, 9) : 0;
  return `${(time / scale).toFixed(decimals)} ${unit}`;
}

// The index of the first block that ends at `time` or later.
function firstReaching(blocks, time) {
  let [low, high] = [0, blocks.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (blocks[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function drawText(text, x, y, room, ink) {
  let shown = text.slice(0, Math.max(room / 4, 0));
  if (shown !== text || pen.measureText(shown).width > room) {
    while (shown && pen.measureText(`${shown}…`).width > room) shown = shown.slice(0, -1);
    shown += "…";
  }
  pen.fillStyle = ink;
  pen.fillText(shown, x, y);
}

function drawBlocks(blocks, y, { left, width, scale, colour }) {
  let paintedTo = 0;
  for (let index = firstReaching(blocks, view.start); index < blocks.length; index++) {
    const block = blocks[index];
    const x = Math.max(left + (block.start - view.start) * scale, left);
    if (x > width) break;
    const right = clamp(left + (block.end - view.start) * scale, x + 1, width + 1);
    const isSelected = block === selected?.block;
    if (right < paintedTo + 0.5 && !isSelected) continue;
    paintedTo = right;
    const box = [x, y + 3, right - x > 4 ? right - x - 1 : right - x, ROW_HEIGHT - 6];
    pen.fillStyle = block.kind === "kernel" ? (kernelColours.get(block.name) ?? kernelColour(0)) : colour(block.kind);
    pen.fillRect(...box);
    const label = block.count > 1 ? `${block.count} × ${block.name}` : block.name;
    if (right - x > 36) drawText(label, x + 4, y + ROW_HEIGHT / 2, right - x - 8, LABEL_INK);
    if (isSelected) pen.strokeRect(...box);
  }
}

function drawMemory({ levels, peak }, y, { left, width, scale, colour }) {
  pen.fillStyle = colour("memory");
  for (let index = firstReaching(levels, view.start); index < levels.length; index++) {
    const { start, end, bytes } = levels[index];
    const [x, right] = [start, end].map((time) => clamp(Math.round(left + (time - view.start) * scale), left, width));
    if (x === width) break;
    const height = ((ROW_HEIGHT - 4) * bytes) / peak;
    pen.fillRect(x, y + ROW_HEIGHT - 2 - height, Math.max(right - x, 1), height);
  }
}

function draw() {
  const [width, height] = [canvas.clientWidth, frame.clientHeight];
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [style, colours] = [getComputedStyle(canvas), {}];
  const colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
  const fill = (name, ...box) => {
    pen.fillStyle = colour(name);
    pen.fillRect(...box);
  };
  Object.assign(pen, { font: FONT, textBaseline: "middle", strokeStyle: colour("ink"), lineWidth: 2 });
  const [left, scale] = [labelWidth(), pixelsPerTime()];

  const roughStep = Math.max(100 / scale, 0.1);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(roughStep))).find((n) => n >= roughStep);
  const ticks = [];
  for (let tick = Math.ceil(view.start / step); tick * step <= view.start + view.length; tick++) {
    ticks.push({ time: tick * step, x: Math.round(left + (tick * step - view.start) * scale) });
  }
  for (const { x } of ticks) fill("rule", x, 0, 1, height);

  rows.forEach((row, index) => {
    const y = AXIS_HEIGHT + index * ROW_HEIGHT - frame.scrollTop;
    if (y < 0 || y > height) return;
    if (row.isHeading) fill("band", 0, y, width, ROW_HEIGHT);
    pen.font = row.isHeading ? `600 ${FONT}` : FONT;
    const room = (row.isHeading ? width : left) - 20;
    if (!row.depth) drawText(row.label, 12, y + ROW_HEIGHT / 2, room, colour("ink"));
    if (row.levels) drawMemory(row, y, { left, width, scale, colour });
    else drawBlocks(row.blocks, y, { left, width, scale, colour });
  });

  pen.font = FONT;
  fill("card", 0, 0, width, AXIS_HEIGHT);
  for (const { time, x } of ticks) {
    fill("rule", x, 6, 1, AXIS_HEIGHT - 6);
    if (x + 50 < width) drawText(formatTime(time, step), x + 4, AXIS_HEIGHT / 2, 100, colour("faint"));
  }
}

function show(start, length) {
  length = clamp(length, MIN_VISIBLE_TIME, lastTime);
  view = { start: clamp(start, 0, lastTime - length), length };
  const ends = [view.start, view.start + length].map((time) => formatTime(time, length / 100));
  element("range").textContent = ends.join(" to ");
  draw();
}

function zoom(factor, around = view.start + view.length / 2) {
  const length = clamp(view.length / factor, MIN_VISIBLE_TIME, lastTime);
  show(around - ((around - view.start) * length) / view.length, length);
}

const pan = (time) => show(view.start + time, view.length);
const showAll = () => show(0, lastTime);

function select(row, index) {
  const block = rows[row].blocks[index];
  if (block === selected?.block) return;
  selected = { row, index, block };
  const facts = [
    block.count > 1 ? `${block.name} (${block.count} merged)` : block.name,
    block.nanoseconds ? formatTime(block.nanoseconds / 1000) : "under 1 µs",
    block.bytes && `${block.bytes.toLocaleString("en")} bytes`,
    `at ${formatTime(block.start, Number.isInteger(block.start) ? 1 : 0.01)}`,
    rows[row].label,
  ];
  element("selection").textContent = facts.filter(Boolean).join(" · ");
  draw();
}

function describeMemory({ label, levels, peak }, time) {
  const level = levels[firstReaching(levels, time)];
  const [now, most] = [level.start <= time ? level.bytes : 0, peak].map((bytes) => bytes.toLocaleString("en"));
  element("selection").textContent = `${label} · ${now} bytes at ${formatTime(time)} · ${most} at the peak`;
  selected = null;
  draw();
}

function selectAt({ offsetX, offsetY }) {
  const row = Math.floor((offsetY - AXIS_HEIGHT + frame.scrollTop) / ROW_HEIGHT);
  if (!rows[row] || offsetX < labelWidth() || offsetY < AXIS_HEIGHT) return;
  if (rows[row].levels) return describeMemory(rows[row], timeAt(offsetX));
  const isNear = (pixels) => {
    const index = firstReaching(rows[row].blocks, timeAt(offsetX - pixels));
    const isFound = rows[row].blocks[index]?.start <= timeAt(offsetX + pixels);
    if (isFound) select(row, index);
    return isFound;
  };
  [0, 3].some(isNear);
}

function moveSelection(rowStep, blockStep) {
  let row = selected ? selected.row + rowStep : 0;
  while (rows[row]?.blocks.length === 0) row += selected ? rowStep : 1;
  if (!rows[row]) return;
  const { blocks } = rows[row];
  const index =
    selected && blockStep ? selected.index + blockStep : firstReaching(blocks, selected?.block.start ?? view.start);
  select(row, clamp(index, 0, blocks.length - 1));
  revealSelection();
}

function revealSelection() {
  const top = selected.row * ROW_HEIGHT;
  frame.scrollTop = clamp(frame.scrollTop, top + ROW_HEIGHT + AXIS_HEIGHT - frame.clientHeight, top);
  const { start, end } = selected.block;
  if (end < view.start || start > view.start + view.length) show(start - view.length / 2, view.length);
}

function zoomToSelection() {
  if (!selected) return;
  const length = Math.max(selected.block.end - selected.block.start, MIN_VISIBLE_TIME / 2);
  show(selected.block.start - length / 2, 2 * length);
}

// A call with a source line is named `call at line`, and is found by either part.
const subjectsOf = (name) => [name, ...name.split(" at ")];

// Selects the first block of a subject, or the next if one is selected already.
function find(subject) {
  const names = new Set(data.names.filter((name) => subjectsOf(name).includes(subject)));
  const found = rows.flatMap(({ blocks }, row) => blocks.flatMap((block, index) => (names.has(block.name) ? { row, index, block } : [])));
  found.sort((a, b) => a.block.start - b.block.start);
  const next = found[(found.findIndex(({ block }) => block === selected?.block) + 1) % found.length];
  if (!next) return (element("selection").textContent = `${subject} is merged with its neighbours.`);
  select(next.row, next.index);
  zoomToSelection();
  revealSelection();
}

function connectTables() {
  const subjects = new Set(data.names.flatMap(subjectsOf));
  for (const row of document.querySelectorAll("#tables tbody tr")) {
    const { subject } = row.dataset;
    if (kernelColours.has(subject)) row.style.setProperty("--colour", kernelColours.get(subject));
    if (!subjects.has(subject)) continue;
    row.tabIndex = 0;
    row.onclick = () => {
      find(subject);
      frame.closest(".card").scrollIntoView({ block: "nearest" });
      frame.focus({ preventScroll: true });
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
  }
}

const KEYS = new Map([
  ["+", () => zoom(2)],
  ["=", () => zoom(2)],
  ["-", () => zoom(0.5)],
  ["0", showAll],
  ["a", () => pan(-view.length / 5)],
  ["d", () => pan(view.length / 5)],
  ["arrowleft", () => moveSelection(0, -1)],
  ["arrowright", () => moveSelection(0, 1)],
  ["arrowup", () => moveSelection(-1, 0)],
  ["arrowdown", () => moveSelection(1, 0)],
  ["enter", zoomToSelection],
  ["n", () => selected && find(selected.block.name)],
]);

frame.onkeydown = (event) => {
  const action = KEYS.get(event.key.toLowerCase());
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
canvas.onwheel = (event) => {
  if (event.ctrlKey || event.metaKey) zoom(2 ** (-event.deltaY / 150), timeAt(event.offsetX));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / pixelsPerTime());
  else return;
  event.preventDefault();
};
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  selectAt(event);
};
canvas.onpointermove = (event) => (event.buttons ? pan(-event.movementX / pixelsPerTime()) : selectAt(event));
canvas.ondblclick = (event) => zoom(4, timeAt(event.offsetX));
element("zoom-in").onclick = () => zoom(2);
element("zoom-out").onclick = () => zoom(0.5);
element("show-all").onclick = showAll;
frame.onscroll = draw;
new ResizeObserver(draw).observe(frame);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;

element("extent").style.height = `${AXIS_HEIGHT + rows.length * ROW_HEIGHT + 4}px`;
showAll();
connectTables();
