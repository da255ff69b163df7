// Appended to a report of traces/version-1.json. Uses the page as a person would, and writes down what it shows.

const element = (id) => document.getElementById(id);
const [range, canvas] = [() => element("range").textContent, element("canvas")];
const press = (key) => element("timeline").dispatchEvent(new KeyboardEvent("keydown", { key }));
const pixels = () => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
const results = [];
const check = (name, holds) => results.push(`${holds ? "ok" : "FAILED"} ${name}`);

const table = (key) => document.querySelector(`table[aria-labelledby=${key}]`);
const names = (key) => [...table(key).tBodies[0].rows].filter((row) => !row.hidden).map((row) => row.cells[0].textContent);
const kernelRows = [...table("kernels").tBodies[0].rows];

function findColour(kind, source = canvas) {
  const wanted = parseInt(getComputedStyle(source).getPropertyValue(`--${kind}`).slice(1), 16);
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
check("the page draws every kind of work", ["call", "copy", "fill", "range", "memory"].every((kind) => findColour(kind)));
const [first, second] = kernelRows.map((row) => findColour("colour", row));
check("each kernel has the colour of its row", first && second && first.clientX !== second.clientX);
canvas.dispatchEvent(new PointerEvent("pointermove", findColour("memory")));
check("pointing at the memory curve gives its peak", element("selection").textContent.includes("50,331,648 at the peak"));
canvas.dispatchEvent(new PointerEvent("pointermove", first));
const pointedAt = element("selection").textContent;
check("pointing at a kernel describes it", /^smooth.*Queue 2 on AMDGPU 0/.test(pointedAt));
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
check("clicking a row finds it", changesView(() => kernelRows[1].click()) && element("selection").textContent.startsWith("<\/"));
check("clicking it again finds the next", changesView(() => kernelRows[1].click()));
const totalHeading = table("transfers").tHead.rows[0].cells[2];
const longestFirst = names("transfers");
totalHeading.click();
totalHeading.click();
check("a heading sorts by value", names("transfers").reverse().join() === longestFirst.join());
element("filter").value = "SMOO";
element("filter").dispatchEvent(new Event("input"));
check("the filter hides the other rows", names("kernels").join() === "smooth" && !table("transfers").checkVisibility());
check("the summary comes first", document.querySelector("h2").textContent.includes("Peak device memory: 48.0 MiB"));
const cells = [...document.querySelectorAll("td")].map((cell) => cell.textContent);
check("markup in a name stays text", cells.includes("<\/script><img src=x>") && !document.querySelector("img"));
check("the page loads nothing else", performance.getEntriesByType("resource").length === 0);

document.documentElement.textContent = `\n${results.join("\n")}\n`;
