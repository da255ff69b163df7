// Sorts and filters the tables.

const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const isText = heading.classList.contains("text");
  const order = heading.ariaSort ? heading.ariaSort !== "ascending" : isText;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = order ? "ascending" : "descending";
  const cell = (row) => row.cells[heading.cellIndex];
  const value = (row) => Number(cell(row).dataset.value ?? -Number.MAX_VALUE);
  const compare = (a, b) => (isText ? collator.compare(cell(a).textContent, cell(b).textContent) : value(a) - value(b));
  const body = heading.closest("table").tBodies[0];
  for (const row of [...body.rows].sort((a, b) => (order ? compare(a, b) : compare(b, a)))) body.append(row);
}

function filter(text) {
  const wanted = text.trim().toLowerCase();
  let matches = 0;
  for (const section of document.querySelectorAll("#tables section")) {
    const before = matches;
    for (const row of section.querySelectorAll("tbody tr")) {
      row.hidden = ![...row.querySelectorAll(".text")].some((cell) => cell.textContent.toLowerCase().includes(wanted));
      matches += !row.hidden;
    }
    section.hidden = matches === before;
  }
  document.getElementById("matches").textContent = wanted && `${matches} ${matches === 1 ? "row" : "rows"}`;
}

for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);
document.getElementById("filter").oninput = (event) => filter(event.target.value);
