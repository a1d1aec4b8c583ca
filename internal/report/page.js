"use strict";
const table = document.getElementById("tests");
const rows = [...table.tBodies[0].rows];
const bars = [...document.querySelectorAll(".lane a")];
for (const control of document.querySelectorAll(".control")) control.hidden = false;

document.getElementById("zoom").addEventListener("input", (event) => {
  const viewport = document.getElementById("viewport");
  const middle = (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth;
  document.getElementById("timeline").style.width = 100 * 2 ** event.target.value + "%";
  viewport.scrollLeft = middle * viewport.scrollWidth - viewport.clientWidth / 2;
});

document.getElementById("filter").addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  const hidden = new Set();
  for (const row of rows) {
    row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    if (row.hidden) hidden.add("#" + row.id);
  }
  for (const bar of bars) bar.classList.toggle("dimmed", hidden.has(bar.getAttribute("href")));
});

function sortBy(header) {
  const numeric = header.classList.contains("number");
  const current = header.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : numeric;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = numeric ? (a, b) => Number(a || -1) - Number(b || -1) : collator.compare;
  const keyed = rows.map((row) => [row.cells[header.cellIndex].textContent, row]);
  keyed.sort((a, b) => (descending ? -1 : 1) * compare(a[0], b[0]));
  const body = document.createElement("tbody");
  table.tBodies[0].remove();
  for (const [, row] of keyed) body.append(row);
  table.append(body);
}

for (const header of table.tHead.rows[0].cells) {
  header.tabIndex = 0;
  header.addEventListener("click", () => sortBy(header));
  header.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(header));
}
