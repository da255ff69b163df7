// Appended to a report of traces/version-1.json. Uses the page as a person would, and writes down what it shows.

const element = (id) => document.getElementById(id);
const [range, canvas] = [() => element("range").textContent, element("canvas")];
const press = (key) => element("timeline").dispatchEvent(new KeyboardEvent("keydown", { key }));
const pixels = () => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
const results = [];
const check = (name, holds) => results.push(`${holds ? "ok" : "FAILED"} ${name}`);

function findColour(kind) {
  const wanted = parseInt(getComputedStyle(canvas).getPropertyValue(`--${kind}`).slice(1), 16);
  const data = pixels();
  for (let at = 0; at < data.length; at += 4) {
    if (((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]) !== wanted) continue;
    const box = canvas.getBoundingClientRect();
    return { clientX: box.x + ((at / 4) % canvas.width) + 1, clientY: box.y + at / 4 / canvas.width };
  }
}

function changesView(action) {
  const before = [range(), canvas.toDataURL()];
  action();
  return range() !== before[0] && canvas.toDataURL() !== before[1];
}

const wholeRange = range();
check("the page draws every kind of work", ["call", "kernel", "copy", "fill"].every(findColour));
canvas.dispatchEvent(new PointerEvent("pointermove", findColour("kernel")));
const pointedAt = element("selection").textContent;
check("pointing at a kernel describes it", /^(<\/script>|smooth).*Queue 2 on AMDGPU 0/.test(pointedAt));
press("ArrowRight");
check("an arrow key selects the next block", element("selection").textContent !== pointedAt);
check("the button zooms", changesView(() => element("zoom-in").click()));
const wheel = new WheelEvent("wheel", { deltaY: -100, ctrlKey: true, clientX: 600 });
check("the wheel zooms", changesView(() => canvas.dispatchEvent(wheel)));
const drag = new PointerEvent("pointermove", { buttons: 1, movementX: 50 });
check("dragging moves", changesView(() => canvas.dispatchEvent(drag)));
check("Enter zooms to the selection", changesView(() => press("Enter")));
press("0");
check("0 shows everything again", range() === wholeRange);
const cells = [...document.querySelectorAll("td")].map((cell) => cell.textContent);
check("markup in a name stays text", cells.includes("<\/script><img src=x>") && !document.querySelector("img"));
check("the page loads nothing else", performance.getEntriesByType("resource").length === 0);

document.documentElement.textContent = `\n${results.join("\n")}\n`;
